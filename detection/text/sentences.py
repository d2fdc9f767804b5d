"""Where sentences begin and end."""

import re
from collections.abc import Iterator

_BREAK = re.compile(r"""[.!?\n。！？।](?:(?<![.!?])\s*|["'”’)*]{0,4}\s++(?![a-z])|["'”’)*]{0,4}[ \t\r]*+\n\s*)""")
_ABBREVIATION = re.compile(
    r"(?<!°)\b(?:[A-Za-z]|Mrs?|Ms|Dr|St|Jr|Sr|Lt|Mt|No|vs|Sen|Rep|Gov|Gen|Sgt|Rev|Prof|Inc|Co|Ave)$"
)
_SHORT_MONTHS = ("Jan", "Feb", "Aug", "Sep", "Sept", "Oct", "Nov", "Dec")
_TRAILER = re.compile(r"\n(?:-- ?\r?\n|On .{5,120} wrote:\s*\n>|-+ ?Original Message|Sent from my )")
REACH = 400  # How far the sentence around a place is sought, in characters.


def sentences(raw: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence or line."""
    end = len(raw) if end is None else min(end, len(raw))
    for stop in _BREAK.finditer(raw, start, end):
        at = stop.start()
        shortened = raw[at] == "." and (_ABBREVIATION.search(raw, at - 4, at) or raw.endswith(_SHORT_MONTHS, 0, at))
        if shortened and "\n" not in stop[0]:
            continue
        if (last := at + len(stop[0].rstrip())) > start:
            yield start, last
        start = stop.end()
    if start < end:
        yield start, end


def without_trailer(raw: str) -> str:
    """An email without its signature block and the earlier ones that it quotes."""
    found = _TRAILER.search(raw)
    return raw[: found.start()] if found else raw


def sentence_at(raw: str, at: int) -> tuple[int, int]:
    """The start and end of the sentence that holds a place."""
    nearby = sentences(raw, max(at - REACH, 0), at + REACH)
    return next(((start, end) for start, end in nearby if end > at), (at, at))
