"""Images and other files in base64. Given enough of it, every short word turns up, so the rules see only its ends."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from tracelens_client.redact.markers import Found

SHORTEST_DATA = 1024  # An unbroken run of base64 this long is a file or a signature, unless it has a secret's name.
HEAD, TAIL = 32, 8
_FILLER = "A" * SHORTEST_DATA
_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-"
# Unbroken, or in lines as PEM and MIME have them.
_DATA = re.compile(
    rf"(?<![A-Za-z0-9+/_-])(?:[A-Za-z0-9+/_-]{{{SHORTEST_DATA},}}"
    r"|(?:[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{12})?\r?\n){16,})"
)


class Shortened:
    """A text with the middle of each run of data replaced by a filler."""

    def __init__(self, text: str) -> None:
        self._places, self._shifts, done = [0], [0], 0
        pieces: list[str] = []
        for run in _DATA.finditer(text) if _may_hold_data(text) else ():
            if sum(map(run[0].count, "+/_-")) * 10 < len(run[0]):  # Not words that are joined by signs.
                start, end = run.start() + HEAD, run.end() - TAIL
                pieces += (text[done:start], _FILLER)
                self._shifts.append(self._shifts[-1] + end - start - len(_FILLER))
                self._places.append(end - self._shifts[-1])
                done = end
        self.text = "".join((*pieces, text[done:])) if pieces else text

    def in_original(self, found: Iterable[Found]) -> Iterator[Found]:
        return (Found(self._moved(start), self._moved(end), rule) for start, end, rule in found)

    def _moved(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._places, position) - 1]


def _may_hold_data(text: str) -> bool:
    """A run covers one of these windows, and prose has a space in each."""
    window = SHORTEST_DATA // 2
    return any(text.find(" ", start, start + window) < 0 for start in range(0, len(text) - window + 1, window))


def is_inside_data(text: str, position: int) -> bool:
    before, after = text[max(position - SHORTEST_DATA, 0) : position], text[position : position + SHORTEST_DATA]
    return len(before) - len(before.rstrip(_ALPHABET)) + len(after) - len(after.lstrip(_ALPHABET)) >= SHORTEST_DATA
