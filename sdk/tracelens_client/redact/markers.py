"""What stands in place of masked text."""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

MARKER = re.compile(r"\[REDACTED:[^\]\[\"\\]{1,256}\]")
ALIAS = re.compile("hidden-[g-v]{24}")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?=\s*(?:\\+n\s*)?[,}\]])")
_JSON_SLOT = re.compile(r'(\\*")\s*:\s*(?:\[(?:[^\[\]]*,)?\s*)?$')


class Found(NamedTuple):
    start: int
    end: int
    rule: str


def marker(rule: str) -> str:
    return f"[REDACTED:{rule}]"


def alias_of(sent_id: str) -> str:
    """A digest in letters alone, which no rule for numbers or keys matches."""
    digest = hashlib.sha256(f"tracelens:{sent_id}".encode(errors="replace")).hexdigest()[:24]
    return "hidden-" + digest.translate(str.maketrans("0123456789abcdef", "ghijklmnopqrstuv"))


def with_markers(text: str, found: Iterable[Found]) -> str:
    """Stretches that overlap get one marker, named by the leftmost, then the longest, then the first given."""
    # Markers take part as stretches with no rule, so that nothing inside one is masked again.
    kept = [Found(*match.span(), "") for match in MARKER.finditer(text)]
    pieces: list[str] = []
    done = 0
    for start, end, rule in sorted((*kept, *found), key=lambda one: (one.start, -one.end)):
        if start >= done:
            quote = _quote_for(text, start, end)
            pieces += (text[done:start], quote + marker(rule) + quote if rule else text[start:end])
        done = max(done, end)
    return "".join((*pieces, text[done:]))


def _quote_for(text: str, start: int, end: int) -> str:
    """A number of some JSON amid other text has to become a string."""
    number = _NUMBER.match(text, start, end + 64)
    slot = number and number.end() == end and _JSON_SLOT.search(text, max(start - 256, 0), start)
    return slot[1] if slot else ""
