"""Lines up two traces step by step, and finds the first step at which they differ. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, pairwise, zip_longest
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from ingest.content.shapes import without_media
from ingest.record import Record
from tracelens_client.wire import Error, Span

Change = Literal["same", "changed", "added", "removed"]
FIELDS = ("model", "input", "output", "error")
MOST_ROWS, MOST_OPEN_ROWS, MOST_WORDS, CONTEXT_CHARACTERS = 200, 30, 1500, 160
MOST_INDENTS, MOST_CLAUSES, LONGEST_CHANGE, MOST_PIECES = 4, 5000, 3000, 400
# Aligning is quadratic in the worst case, so past this many pairs of steps they are paired by position.
MOST_COMPARISONS = 1_000_000
# What differs between any two runs: the ids that a provider or a framework made up,
_ID_KEYS = frozenset(("tool_call_id", "request_id", "response_id", "run_id", "trace_id", "system_fingerprint"))
# and what a model's reply says about itself. In any other value these keys are data.
_REPLY_KEYS = frozenset(
    (
        *("id", "created", "created_at", "timestamp", "usage", "usage_metadata", "token_usage", "response_metadata"),
        *("latency", "latency_ms", "elapsed", "elapsed_ms", "duration_ms"),
    )
)
_REPLY_PARTS = frozenset(("choices", "generations", "response_metadata", "token_usage"))
_SPEAKERS = ("human", "user", "ai", "assistant", "model", "system", "tool")
_SAID = frozenset(("content", "parts", "tool_calls"))
_CLAUSE = re.compile(r"[^\n.,;。，]*+[\n.,;。，]?")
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
            old, new = (readable(_compared(span, name)) for span in (self.old, self.new))
            found.append(FieldDiff(name, *marked(old, new)))
        return found


class Row(NamedTuple):
    step: int
    pair: StepPair
    has_content: bool
    is_open: bool


class TraceDiff(Struct):
    pairs: list[StepPair]  # In the order of the trees.
    first: StepPair | None

    @property
    def differing(self) -> int:
        return sum(pair.change != "same" for pair in self.pairs)

    def rows(self, step: int | None = None) -> list[Row]:
        """The steps around one of them, by default the first difference."""
        at = next((index for index, pair in enumerate(self.pairs) if pair is self.first), 0) if step is None else step
        at = max(min(at, len(self.pairs) - 1), 0)
        start = max(min(at - MOST_ROWS // 4, len(self.pairs) - MOST_ROWS), 0)
        window = list(enumerate(self.pairs))[start : start + MOST_ROWS]
        nearest = sorted((index for index, pair in window if pair.fields), key=lambda index: abs(index - at))
        return [
            Row(index, pair, index in nearest[:MOST_OPEN_ROWS], index == at and bool(pair.fields))
            for index, pair in window
        ]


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
    fields = [name for name in ("component_key", *FIELDS) if not _same(old, new, name)]
    return StepPair(old, new, "changed" if fields else "same", fields, depth)


def _same(old: Span, new: Span, name: str) -> bool:
    return bool(getattr(old, name) == getattr(new, name) or _compared(old, name) == _compared(new, name))


def _compared(span: Span | None, name: str) -> Any:
    return span and _steady(getattr(span, name), is_reply=span.type == "llm" and name == "output")


def _steady(value: Any, *, is_reply: bool = False) -> Any:
    if isinstance(value, Error):  # Its stack moves with every edit of the code.
        return Error(type=value.type, message=value.message)
    if isinstance(value, dict):
        is_message = value.get("role", value.get("type")) in _SPEAKERS and not _SAID.isdisjoint(value)
        is_reply = is_reply or bool(_CALL_ID.fullmatch(str(value.get("id", ""))[:200]) and not _SAID.isdisjoint(value))
        about_itself = _REPLY_KEYS if is_reply or is_message or not _REPLY_PARTS.isdisjoint(value) else ()
        return {key: _steady(item) for key, item in value.items() if key not in _ID_KEYS and key not in about_itself}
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


def marked(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    """Two texts with their differences marked, and what is long folded."""
    if not (old and new):
        return _folded([Piece(old, False)]), _folded([Piece(new, False)])
    start = _common_start(old, new)
    end = _common_start(old[start:][::-1], new[start:][::-1])
    # Back to the edges of words, so that "14" against "19" marks both digits.
    while start and old[start - 1].isalnum() and old[start - 1].isascii():
        start -= 1
    while end and old[-end].isalnum() and old[-end].isascii():
        end -= 1
    changes = list(_changes(*(text[start : len(text) - end] for text in (old, new))))
    more = sum(before != after for before, after in changes[MOST_PIECES:])
    last = (
        f" … and {more:,} more differences, which are in the download"
        if more
        else "".join(text for text, _ in changes[MOST_PIECES:]) + old[len(old) - end :]
    )
    pairs = [(old[:start],) * 2, *changes[:MOST_PIECES], (last, last)]
    return _folded([Piece(a, a != b) for a, b in pairs]), _folded([Piece(b, a != b) for a, b in pairs])


def _changes(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Stretches that are the same or not. Long texts are lined up by clause, and then each change word by word."""
    for before, after in (
        [(old, new)] if max(len(old), len(new)) < MOST_WORDS else _lined_up(_CLAUSE, old, new, MOST_CLAUSES)
    ):
        is_short = before != after and max(len(before), len(after)) < MOST_WORDS * 8
        yield from _lined_up(_WORD, before, after, MOST_WORDS) if is_short else [(before, after)]


def _lined_up(unit: re.Pattern[str], old: str, new: str, most: int) -> Iterator[tuple[str, str]]:
    """Past `most` units a side, several count as one, which bounds the time."""
    sides = [unit.findall(text) for text in (old, new)]
    size = max(map(len, sides)) // most + 1
    a, b = (["".join(side[at : at + size]) for at in range(0, len(side), size)] for side in sides)
    for _, i, end_i, j, end_j in SequenceMatcher(None, a, b).get_opcodes():
        yield "".join(a[i:end_i]), "".join(b[j:end_j])


def _common_start(old: str, new: str) -> int:
    low, high = 0, min(len(old), len(new))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if old[low:middle] == new[low:middle] else (low, middle - 1)
    return low


def _folded(pieces: list[Piece]) -> list[Piece]:
    folded = []
    for changed, run in groupby((piece for piece in pieces if piece.text), key=lambda piece: piece.changed):
        text, keep = "".join(piece.text for piece in run), LONGEST_CHANGE if changed else CONTEXT_CHARACTERS
        gap = f" … {len(text) - 2 * keep:,} more characters … " if changed else " … "
        folded.append(Piece(text[:keep] + gap + text[-keep:] if len(text) > 3 * keep else text, changed))
    return folded
