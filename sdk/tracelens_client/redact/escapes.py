"""Takes one layer of encoding off a text, and finds the way back from a place in the result."""

import base64
import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple
from urllib.parse import unquote_plus

from tracelens_client.redact.markers import Found

_COLOUR = r"(?:\x1b|\\(?:e|033)|␛|\^\[)\[[0-9;?]*[A-Za-z]"
_ENTITY = r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,8});"
_BYTE = "%[0-9a-fA-F]{2}"
_HEX = "[0-9a-fA-F]"
_WIDTHS = {"u": "utf-16-be", "U": "utf-32-be"}
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}

# Hints, in RE2. The built-in rules' own hints see through a plain backslash, and a user's rule does not.
HIDING = rf"\\u[0-9a-fA-F]{{4}}|\\x[0-9a-fA-F]{{2}}|\\/|{_BYTE}|&(?:#\w+|quot|apos);|{_COLOUR}"
ANY_ESCAPE = rf"{HIDING}|{_ENTITY}|\\|=\S*\+"


def _in_base64(word: str) -> Iterable[str]:
    """The characters that a word always gives, for each of the three places where it can begin."""
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + word.encode()).decode()
        yield re.escape(encoded[(offset * 4 + 2) // 3 : (offset + len(word)) * 4 // 3])


_WORDS_IN_BASE64 = (
    *("assword", "ASSWORD", "secret", "Secret", "SECRET", "api_key", "api-key", "apiKey", "API_KEY", "token", "TOKEN"),
    *("PRIVATE KEY", "Bearer ", "sk-proj-", "sk-svcacct", "sk-ant-", "sk-or-", "sk-lf-", "sk_live_", "lsv2_", "ghp_"),
    *("postgres", "mysql:", "mongodb", "redis:"),
)
# Most base64 is images. It is decoded only if it shows one of these words.
BASE64_HINT = "|".join(form for word in _WORDS_IN_BASE64 for form in _in_base64(word))
BASE64 = r"([A-Za-z0-9+/]{16,}(?:\r?\n[A-Za-z0-9+/]{60,})*(?:\r?\n[A-Za-z0-9+/]+=)?={0,2})"


def _unescape(escape: str) -> str:
    if escape[1] == "x":
        data = bytes.fromhex(escape.replace("\\x", ""))
        return data.decode("latin-1" if len(data) == 1 else "utf-8", "replace")
    if escape[1] in "uU":
        return bytes.fromhex(re.sub(r"\\.", "", escape)).decode(_WIDTHS[escape[1]], "replace")
    return _LETTERS.get(escape[1], escape[1])


class Encoding(NamedTuple):
    signs: str  # A text with none of these characters is passed over, which is far quicker than a search.
    present: re.Pattern[str]
    escape: re.Pattern[str]
    decode: Callable[[str], str]

    def decoded(self, text: str) -> str:
        return self.escape.sub(lambda match: self.decode(match[0]), text)

    def in_original(self, text: str, found: Iterable[Found]) -> Iterable[Found]:
        """Where stretches of `decoded(text)` stand in `text`."""
        places, shifts = [0], [0]
        for match in self.escape.finditer(text):
            shifts.append(shifts[-1] + len(match[0]) - len(self.decode(match[0])))
            places.append(match.end() - shifts[-1])
        for start, end, rule in found:
            first, last = bisect_right(places, start) - 1, bisect_right(places, end) - 1
            while last and places[last - 1] == end:  # A colour code after the stretch is no part of it.
                last -= 1
            yield Found(start + shifts[first], end + shifts[last], rule)


def _encoding(signs: str, escape: str, decode: Callable[[str], str], present: str | None = None) -> Encoding:
    return Encoding(signs, re.compile(present or escape), re.compile(escape), decode)


def _utf8(prefix: str) -> str:
    """A pattern for one character, written as its bytes in hex with `prefix` before each."""
    more = f"(?:{prefix}[89abAB]{_HEX})"
    return f"{prefix}(?:[cdCD]{_HEX}{more}|[eE]{_HEX}{more}{{2}}|[fF][0-4]{more}{{3}}|{_HEX}{{2}})"


_BACKSLASH = rf"""\\(?:[nrt"'/\\]|u(?:[dD][89abAB]{_HEX}{{2}}\\u)?{_HEX}{{4}}|U000{_HEX}{{5}})|""" + _utf8(r"\\x")
_ENCODINGS = (
    _encoding("[", _COLOUR, lambda code: ""),
    _encoding("\\", _BACKSLASH, _unescape),
    _encoding("%+", _utf8("%") + r"|\+", unquote_plus, present=rf"{_BYTE}|=[\w.-]+\+\w"),
    _encoding("&", _ENTITY, html.unescape),
)


def outer_layer(text: str) -> tuple[Encoding, str] | None:
    """An encoding that the text shows, and the text without it."""
    for encoding in _ENCODINGS:
        is_present = any(sign in text for sign in encoding.signs) and encoding.present.search(text)
        if is_present and (decoded := encoding.decoded(text)) != text:
            return encoding, decoded
    return None
