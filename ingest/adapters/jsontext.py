"""JSON as senders really write it, read into values that every database and page can hold."""

import gc
import json
import math
import re
from typing import Any

import msgspec

from ingest.delivery import BadInput, TooLarge

MOST_DEPTH = 200
MOST_CONTAINERS = 5_000_000  # An empty list is 3 bytes on the wire and 64 in memory.
TOO_DEEP = f"values are nested more than {MOST_DEPTH} levels deep"
LONGEST_INTEGER = 4300  # Digits. Python converts no more; a longer one is kept as a string.
REPLACEMENT = "\ufffd"
BACKSLASH = ord("\\")

_decode = msgspec.json.Decoder().decode
_ENCODED_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")
# An escaped backslash and a whole surrogate pair are matched too, so that they are stepped over.
_ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u0000|u[dD][89a-fA-F][0-9a-fA-F]{2}))")


def loads(body: bytes) -> Any:
    """NaN and Infinity become strings, NUL and lone surrogates U+FFFD, and integers keep every digit."""
    value = parse(body)
    if too_deep(value):
        raise TooLarge(TOO_DEEP)
    return value


def parse(body: bytes) -> Any:
    """As `loads`, for a caller that checks `too_deep` item by item."""
    if len(body) > MOST_CONTAINERS and body.count(b"[") + body.count(b"{") > MOST_CONTAINERS:
        raise TooLarge(f"the JSON holds more than {MOST_CONTAINERS:,} lists and objects")
    try:
        # A search for one byte is many times quicker than one for six.
        if BACKSLASH not in body or b"\\u0000" not in body:
            try:
                return _decode(body)
            except ValueError:
                pass
        return _lenient.decode(_ESCAPE.sub(_repair, text_of(body).removeprefix("\ufeff")))
    except RecursionError:
        raise TooLarge(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise BadInput(f"not valid JSON: {error}") from None


def embedded(text: str) -> Any:
    """The value of JSON that was sent inside a string, or that string if it is not JSON."""
    try:
        value = parse(text.encode())
    except BadInput:
        return text
    # Well inside the limit, so that the span around it can be exported and imported again.
    return text if too_deep(value, MOST_DEPTH // 2) else value


def too_deep(value: Any, most: int = MOST_DEPTH) -> bool:
    level = [value]
    for _ in range(most + 1):
        # For parsed JSON these are exactly the items of the lists and dicts, gathered without a Python loop.
        level = gc.get_referents(*level)
        if not level:
            return False
    return True


def text_of(raw: bytes) -> str:
    return _ENCODED_SURROGATE.sub(REPLACEMENT.encode(), raw).decode(errors="replace").replace("\0", REPLACEMENT)


def as_text(value: Any) -> str | None:
    """For a field that must be text, whatever was put in it."""
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def finite(number: float) -> float | str:
    return number if math.isfinite(number) else json.dumps(number)


def _repair(escape: re.Match[str]) -> str:
    return "\\ufffd" if escape[1] else escape[0]


def _float(literal: str) -> float | str:
    return number if math.isfinite(number := float(literal)) else literal


def _integer(literal: str) -> int | str:
    return int(literal) if len(literal) <= LONGEST_INTEGER else literal


_lenient = json.JSONDecoder(parse_constant=str, parse_float=_float, parse_int=_integer)
