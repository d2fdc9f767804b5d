"""Makes a value fit a prompt by keeping the passages that bear on the matter, wherever in it they are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from ingest.content.shapes import leaves
from ingest.query import words

GAP = "[…]"
PASSAGE_CHARS = 240
# Up to the end of a sentence or line where there is one in reach, else of a word, else anywhere.
_PASSAGE = re.compile(
    rf".{{1,{PASSAGE_CHARS}}}\Z|.{{40,{PASSAGE_CHARS}}}(?:[.!?]\s|[\n。])|.{{40,{PASSAGE_CHARS}}}\s|.{{1,{PASSAGE_CHARS}}}",
    re.DOTALL,
)


class Fitted(NamedTuple):
    text: str
    whole: bool


def as_text(value: Any) -> str:
    """A line for each scalar, under its own key. Media is left out."""
    lines = []
    for path, leaf in leaves(value):
        key = next((part for part in reversed(path) if isinstance(part, str)), None)
        lines.append(f"{key}: {leaf}" if key else str(leaf))
    if lines or not isinstance(value, dict | list):
        return "\n".join(lines)
    hollow = msgspec.json.encode(value).decode()
    return hollow if len(hollow) <= PASSAGE_CHARS else "(no text)"


def terms(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in words.of_query(text)}


def fit(text: str, focus: set[str], chars: int) -> Fitted:
    if len(text) <= chars:
        return Fitted(text, True)
    passages = _PASSAGE.findall(text)
    shared = [terms([passage]) & focus for passage in passages]
    spread = Counter(word for found in shared for word in found)
    # Shared words are weighted by inverse document frequency (IDF). The first and last passages get a bonus.
    scores = [sum(1 / spread[word] for word in sorted(found)) for found in shared]
    scores[0] += 0.5
    scores[-1] += 0.5
    kept, room = set(), chars - len(GAP)
    for index in sorted(range(len(passages)), key=lambda i: -scores[i]):
        if (size := len(passages[index]) + len(GAP)) <= room:
            kept.add(index)
            room -= size
    pieces = (p if i in kept else GAP if i == 0 or i - 1 in kept else "" for i, p in enumerate(passages))
    return Fitted("".join(pieces), False)


def fit_all(texts: Sequence[str], focus: set[str], chars: int) -> list[Fitted]:
    """Short texts stay whole, and the long ones share the room that is left."""
    fitted: dict[int, Fitted] = {}
    for index in sorted(range(len(texts)), key=lambda i: len(texts[i])):
        fitted[index] = fit(texts[index], focus, chars // (len(texts) - len(fitted)))
        chars -= len(fitted[index].text)
    return [fitted[index] for index in range(len(texts))]
