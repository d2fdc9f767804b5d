"""Lines up two traces step by step, and finds the first step at which they differ. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise, zip_longest
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from ingest.content.shapes import without_media
from ingest.record import Record
from tracelens_client.wire import Error, Span

Change = Literal["same", "changed", "added", "removed"]
FIELDS = ("model", "input", "output", "error")
MOST_ROWS, MOST_OPEN_ROWS, MOST_WORDS, CONTEXT_CHARACTERS = 200, 30, 1500, 160
MOST_INDENTS = 4
# Aligning is quadratic in the worst case, so past this many pairs of steps they are paired by position.
MOST_COMPARISONS = 1_000_000
# What differs between any two runs: ids that a provider or the app made up, clocks, and token counts.
_VOLATILE_KEYS = frozenset(
    (
        *(
            "tool_call_id",
            "request_id",
            "response_id",
            "run_id",
            "trace_id",
            "system_fingerprint",
            "created",
            "timestamp",
        ),
        *("usage", "usage_metadata", "token_usage", "latency", "latency_ms", "elapsed", "elapsed_ms", "duration_ms"),
    )
)
_CALL_ID = re.compile(r"(?:chatcmpl|call|toolu|msg|resp|req|run|lc_run)[-_]{1,2}(?=[\w-]*(?:\d|[a-z][A-Z]))[\w-]{6,}")
_WORD = re.compile(r"[\u2e80-\u9fff]|\w+|\s+|.", re.DOTALL)


class Piece(NamedTuple):
    text: str
    changed: bool


class FieldDiff(NamedTuple):
    name: str
    old: list[Piece]
    new: list[Piece]


class StepPair(Struct, dict=True):
    old: Span | None
    new: Span | None
    change: Change
    fields: list[str]  # Those that differ.
    depth: int

    @property
    def span(self) -> Span:
        span = self.new or self.old
        assert span
        return span

    @property
    def indent(self) -> int:
        return min(self.depth, MOST_INDENTS)

    @cached_property
    def differences(self) -> list[FieldDiff]:
        """Word by word. Worked out only for the steps that are shown."""
        found = []
        for name in self.fields:
            old, new = (readable(getattr(span, name, None)) for span in (self.old, self.new))
            sides = _marked(old, new) if old and new else (_folded([Piece(old, False)]), _folded([Piece(new, False)]))
            found.append(FieldDiff(name, *sides))
        return found


class TraceDiff(Struct):
    pairs: list[StepPair]  # In the order of the trees.
    first: StepPair | None

    @property
    def differing(self) -> int:
        return sum(pair.change != "same" for pair in self.pairs)

    @property
    def rows(self) -> list[tuple[StepPair, bool]]:
        """The steps around the first difference, and whether each shows its content."""
        at = next((index for index, pair in enumerate(self.pairs) if pair is self.first), 0)
        start = max(min(at - MOST_ROWS // 4, len(self.pairs) - MOST_ROWS), 0)
        window = list(enumerate(self.pairs))[start : start + MOST_ROWS]
        nearest = sorted((index for index, pair in window if pair.fields), key=lambda index: abs(index - at))
        return [(pair, index in nearest[:MOST_OPEN_ROWS]) for index, pair in window]


def compare(old: Record, new: Record) -> TraceDiff:
    """Steps are matched by component under matched parents.

    The first difference is the earliest innermost one: a parent whose output changed because a child's did is not
    it. When the two runs were given different inputs, the first top-level step is.
    """
    old_children, new_children = _children(old), _children(new)
    pairs: list[StepPair] = []
    finished: list[StepPair] = []
    stack: list[tuple[StepPair | None, Iterator[tuple[Span | None, Span | None]]]] = []
    stack.append((None, _aligned(old_children[None], new_children[None])))
    while stack:
        parent, siblings = stack[-1]
        if (matched := next(siblings, None)) is None:
            stack.pop()
            finished += [parent] if parent else []
            continue
        before, after = matched
        pair = _pair(before, after, depth=len(stack) - 1)
        pairs.append(pair)
        # A step that is new, gone or given other input differs from its start, before any of its children does.
        if pair.change in ("added", "removed") or "input" in pair.fields:
            finished.append(pair)
        below_old = old_children[before.span_id] if before else []
        stack.append((pair, _aligned(below_old, new_children[after.span_id] if after else [])))
    return TraceDiff(pairs, next((pair for pair in finished if pair.change != "same"), None))


def _children(record: Record) -> defaultdict[str | None, list[Span]]:
    """By parent id; under None are the top spans, and one span of each parent cycle."""
    parents = {span.span_id: span.parent_span_id for span in record.spans}
    walk_of: dict[str, str] = {}
    for start in list(parents):
        current: str | None = start
        while current in parents and current not in walk_of:
            walk_of[current], current = start, parents[current]
        if current and walk_of.get(current) == start:
            parents[current] = None
    children: defaultdict[str | None, list[Span]] = defaultdict(list)
    for span in record.spans:
        parent = parents[span.span_id]
        children[parent if parent in parents else None].append(span)
    return children


def _aligned(old: list[Span], new: list[Span]) -> Iterator[tuple[Span | None, Span | None]]:
    old_keys, new_keys = ([span.component_key for span in side] for side in (old, new))
    if old_keys == new_keys or len(old) * len(new) > MOST_COMPARISONS:
        yield from zip_longest(old, new)
        return
    # The same steps in another order ran in parallel.
    if sorted(map(str, old_keys)) == sorted(map(str, new_keys)) and _overlap(old) and _overlap(new):
        waiting: defaultdict[str | None, list[Span]] = defaultdict(list)
        for span in reversed(old):
            waiting[span.component_key].append(span)
        yield from ((waiting[span.component_key].pop(), span) for span in new)
        return
    for tag, i, end_i, j, end_j in SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes():
        # A lone parent that was renamed still holds the same steps.
        if tag == "equal" or len(old) == len(new) == 1:
            yield from zip(old[i:end_i], new[j:end_j], strict=True)
        else:
            yield from ((span, None) for span in old[i:end_i])
            yield from ((None, span) for span in new[j:end_j])


def _overlap(spans: list[Span]) -> bool:
    return any(a.end_time and b.start_time and b.start_time < a.end_time for a, b in pairwise(spans))


def _pair(old: Span | None, new: Span | None, depth: int) -> StepPair:
    if old is None or new is None:
        present = [name for name in FIELDS if getattr(old or new, name) is not None]
        return StepPair(old, new, "added" if old is None else "removed", present, depth)
    fields = [name for name in ("component_key", *FIELDS) if not _same(getattr(old, name), getattr(new, name))]
    return StepPair(old, new, "changed" if fields else "same", fields, depth)


def _same(old: Any, new: Any) -> bool:
    return bool(old == new or _steady(old) == _steady(new))


def _steady(value: Any) -> Any:
    if isinstance(value, Error):  # Its stack moves with every edit of the code.
        return value.type, value.message
    if isinstance(value, dict):
        return {key: _steady(item) for key, item in value.items() if key not in _VOLATILE_KEYS}
    if isinstance(value, list):
        return [_steady(item) for item in value]
    return "an id" if isinstance(value, str) and _CALL_ID.fullmatch(value) else value


def readable(value: Any) -> str:
    """An indented outline in which text keeps its own line breaks, where JSON would show escapes."""
    if isinstance(value, Error):
        return ": ".join(filter(None, (value.type, value.message)))
    return "" if value is None else "\n".join(_outline(value))


def _outline(value: Any) -> list[str]:
    if isinstance(value, str):
        return without_media(value).split("\n")
    if not (value and isinstance(value, dict | list)):
        return [msgspec.json.encode(value).decode()]
    lines = []
    for key, item in value.items() if isinstance(value, dict) else ((None, item) for item in value):
        inner = _outline(item)
        label = "-" if key is None else f"{key}:"
        below = key is not None and item and isinstance(item, dict | list)
        lines += [label if below else f"{label} {inner.pop(0)}", *(f"  {line}" for line in inner)]
    return lines


def _marked(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    start = _common_start(old, new)
    end = _common_start(old[start:][::-1], new[start:][::-1])
    # Back to the edges of words, so that "14" against "19" marks both digits.
    while start and old[start - 1].isalnum() and old[start - 1].isascii():
        start -= 1
    while end and old[-end].isalnum() and old[-end].isascii():
        end -= 1
    middles = [text[start : len(text) - end] for text in (old, new)]
    words = [_WORD.findall(middle[: MOST_WORDS * 8])[:MOST_WORDS] for middle in middles]
    sides: tuple[list[Piece], list[Piece]] = [Piece(old[:start], False)], [Piece(old[:start], False)]
    for tag, i, end_i, j, end_j in SequenceMatcher(None, words[0], words[1]).get_opcodes():
        sides[0].append(Piece("".join(words[0][i:end_i]), tag != "equal"))
        sides[1].append(Piece("".join(words[1][j:end_j]), tag != "equal"))
    for side, middle, taken in zip(sides, middles, words, strict=True):
        left = len(middle) - sum(map(len, taken))
        side.append(Piece(f" … {left + end:,} more characters" if left else old[len(old) - end :], False))
    return _folded(sides[0]), _folded(sides[1])


def _common_start(old: str, new: str) -> int:
    low, high = 0, min(len(old), len(new))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if old[low:middle] == new[low:middle] else (low, middle - 1)
    return low


def _folded(pieces: list[Piece]) -> list[Piece]:
    keep = CONTEXT_CHARACTERS
    return [
        Piece(f"{text[:keep]} … {text[-keep:]}" if not changed and len(text) > 3 * keep else text, changed)
        for text, changed in pieces
        if text
    ]
