"""Reads a log as turns, and works out each speaker's part from what it does, never from its name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from detection.results import Excerpt
from ingest.content.shapes import Path, leaves
from ingest.record import Record
from tracelens_client.wire import Span

# user: asks. worker: acts or reasons. executor: runs the code of others. coordinator: hands out the work.
Part = Literal["user", "worker", "executor", "coordinator"]

MOST_CHARACTERS = 20_000  # Read from each turn.
MOST_QUOTED = 240
OPENING = 60
# Scripts without spaces count by the character.
WORD = re.compile(r"\d+(?:[.,:]\d+)*|[぀-ヿ㐀-鿿]|[^\W\d_぀-ヿ㐀-鿿]{3,}")
CODE = re.compile(r"```(?:python|py|sh|bash|shell|sql|js|javascript|typescript|r)\s", re.IGNORECASE)
RESULT = re.compile(r"\W{0,3}(?:observation|(?:tool|function)[ _](?:result|output|response))\b", re.IGNORECASE)
EXIT_CODE = re.compile(r"\b(?:exit|return) ?(?:code|status)\W{0,3}(\d+)", re.IGNORECASE)


@dataclass(slots=True)
class Turn:
    span: Span
    speaker: str
    text: str
    path: Path
    words: frozenset[str]
    code: re.Match[str] | None
    part: Part = "worker"

    def quote(self, start: int = 0) -> Excerpt:
        """The line around a position."""
        begin = max(self.text.rfind("\n", 0, start) + 1, start - MOST_QUOTED // 2)
        line = self.text[begin : begin + MOST_QUOTED]
        end = begin + (line.find("\n", start - begin + 1) % (len(line) + 1))
        quote = self.text[begin:end]
        return Excerpt(span_id=self.span.span_id, field="output", path=self.path, quote=quote, start=begin, end=end)


def words_of(text: str) -> frozenset[str]:
    return frozenset(WORD.findall(text.lower()))


def read_turns(record: Record) -> list[Turn]:
    turns = [_turn(span) for span in record.spans]
    by_speaker: defaultdict[str, list[Turn]] = defaultdict(list)
    for turn in turns:
        by_speaker[turn.speaker].append(turn)
    executors = {speaker for speaker, spoken in by_speaker.items() if _runs_code(spoken)}
    for turn in turns:
        if turn.span.type not in ("agent", "llm", "tool"):
            # Agents that lack a tool role get their results in the user's name.
            relayed = RESULT.match(turn.text) or EXIT_CODE.match(turn.text)
            turn.part = "executor" if relayed and turn is not turns[0] else "user"
        elif turn.speaker in executors:
            turn.part = "executor"
    hub = _coordinator(turns)
    for turn in turns:
        if turn.speaker == hub:
            turn.part = "coordinator"
    return turns


def _turn(span: Span) -> Turn:
    texts = [(path, leaf) for path, leaf in leaves(span.output) if isinstance(leaf, str)]
    path, text = max(texts, key=lambda pair: len(pair[1]), default=((), ""))
    text = text[:MOST_CHARACTERS]
    # "Planner (to Coder)" and "Planner (thinking)" are one speaker.
    speaker = (span.name or "").partition("(")[0].strip()
    return Turn(span, speaker, text, path, words_of(text), CODE.search(text))


def _runs_code(turns: Sequence[Turn]) -> bool:
    """Most of a speaker's turns open with an exit code, or with the complaint that it was given no code."""
    openings = [turn.text[:OPENING] for turn in turns]
    return 2 * sum(bool(EXIT_CODE.search(text)) or "no code" in text.lower() for text in openings) > len(turns)


def _coordinator(turns: Sequence[Turn]) -> str | None:
    """The speaker who comes before every turn of the other workers, and mostly calls them by name."""
    workers = [turn for turn in turns if turn.part == "worker" and turn.span.type != "tool"]
    if not workers:
        return None
    hub = workers[0].speaker
    handovers = [(before, after) for before, after in pairwise(workers) if after.speaker != hub]
    if not handovers or any(before.speaker != hub for before, _ in handovers):
        return None
    named = sum(after.speaker in f"{before.span.name} {before.text}" for before, after in handovers)
    return hub if 2 * named > len(handovers) else None
