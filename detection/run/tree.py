"""Puts the steps of a trace in their tree and in the order in which they finished, whatever arrived."""

from collections.abc import Iterator
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

from detection.run.payload import Payload
from detection.run.steps import KINDS, Step
from ingest.record import Record

MISSING_PARENT = "Some spans name a parent that never arrived, so steps may be missing."
MISSING_SOURCE = "Some spans take input from a span that never arrived, so steps may be missing."
PARENT_CYCLE = "Some spans are their own ancestors; the cycle was cut at its first span."
SOURCE_CYCLE = "Some spans take input from each other in a circle; their order of starting was used."
ODD_TIMES = "Some spans end before they start or lie far from the others in time, so their order may be wrong."
UNFINISHED = "Some spans never ended."
NOT_RECORDED = "Inputs or outputs were not recorded for some steps, so those steps could not be checked."
NO_CONTENT = (
    "This trace recorded no prompts or answers, so only its errors could be checked. "
    "To record them, see docs/sending.md#switching-content-on."
)
MOST_DAYS = 366
NO_START = datetime.min.replace(tzinfo=UTC)


def start_of(record: Record) -> datetime:
    """By which the turns of a session are ordered."""
    return min((span.start_time for span in record.spans if span.start_time), default=NO_START)


def arrange(record: Record, steps: dict[str, Step], offset: int) -> tuple[list[Step], list[Step], list[str]]:
    """The steps in order of finishing, the roots, and what is amiss.

    The order comes from the tree, as clocks differ between services: only siblings are compared by time.
    `offset` is the number of steps in the session's earlier turns.
    """
    notes: list[str] = []
    roots = _link(record, steps, notes)
    order = _number(roots)
    if len(order) < len(steps):
        notes.append(PARENT_CYCLE)
        roots += _cut_cycles(steps, set(order))
        order = _number(roots)
    declared = [(steps.get(source), step) for step in order for source in step.span.inputs_from or ()]
    if any(source is None for source, _ in declared):
        notes.append(MISSING_SOURCE)
    if any(source and source.first > step.index for source, step in declared):
        for siblings in (roots, *(step.children for step in order if len(step.children) > 1)):
            _sort_by_declared_flow(siblings, notes)
        order = _number(roots)
    for step in order:
        step.index, step.first = step.index + offset, step.first + offset
    return order, roots, list(dict.fromkeys([*notes, *_oddities(order)]))


def _link(record: Record, steps: dict[str, Step], notes: list[str]) -> list[Step]:
    roots = []
    for step in steps.values():
        parent_id = step.span.parent_span_id
        if parent := steps.get(parent_id or ""):
            step.parent = parent
            parent.children.append(step)
        else:
            roots.append(step)
            if parent_id and parent_id != record.trace.trace_id:
                notes.append(MISSING_PARENT)
    for holder in steps.values():
        if len(holder.children) > 1 and (adopted := {b: a for a, b in pairwise(holder.children) if _ran(a, b)}):
            holder.children[:] = [child for child in holder.children if child not in adopted]
            for child, parent in adopted.items():
                child.parent, parent.children = parent, [child]
    return roots


def _ran(step: Step, sibling: Step) -> bool:
    """LangGraph's prebuilt agent records the model's call beside the function that made it and returned its reply."""
    outer, inner = step.span.end_time, sibling.span.end_time
    if step.children or step.type in KINDS or not (outer and inner and outer > inner and step.output.chat):
        return False
    return step.output.main is sibling.output.main and step.output.calls == sibling.output.calls


def _number(roots: list[Step]) -> list[Step]:
    order: list[Step] = []
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        step, finished = stack.pop()
        if finished:
            step.index = len(order)
            order.append(step)
        else:
            step.first = len(order)
            stack += [(step, True), *((child, False) for child in reversed(step.children))]
    return order


def _cut_cycles(steps: dict[str, Step], reached: set[Step]) -> Iterator[Step]:
    for step in steps.values():
        path = set()
        while step not in reached and step not in path and step.parent:
            path.add(step)
            step = step.parent
        if step in path and step.parent:
            step.parent.children.remove(step)
            step.parent = None
            yield step
        reached |= path


def _sort_by_declared_flow(siblings: list[Step], notes: list[str]) -> None:
    """Without times, spans are in the order of sending. A declared edge knows better."""
    places = {step.id: place for place, step in enumerate(siblings)}
    needs = {
        place: [places[source] for source in step.span.inputs_from or () if source in places and source != step.id]
        for place, step in enumerate(siblings)
    }
    sorter, ready, ordered = TopologicalSorter(needs), list[int](), []
    try:
        sorter.prepare()
    except CycleError:
        notes.append(SOURCE_CYCLE)
        return
    while sorter.is_active():
        for place in sorter.get_ready():
            heappush(ready, place)
        sorter.done(place := heappop(ready))
        ordered.append(siblings[place])
    siblings[:] = ordered


def _oddities(order: list[Step]) -> Iterator[str]:
    spans = [step.span for step in order]
    starts = [span.start_time for span in spans if span.start_time]
    # The LangSmith client for JavaScript rounds ends to the millisecond, so a little less than nothing is normal.
    backward = any((s.end_time - s.start_time).total_seconds() < -0.002 for s in spans if s.start_time and s.end_time)
    if backward or (starts and (max(starts) - min(starts)).days > MOST_DAYS):
        yield ODD_TIMES
    if any(span.start_time and not span.end_time and not span.error and span.output is None for span in spans):
        yield UNFINISHED
    models = [step for step in order if KINDS.get(step.type) == "model"]
    # With no model, the work is a search's or a tool's. Otherwise their results alone show nothing of the answer.
    speakers = [step for step in order if KINDS.get(step.type) not in ("tool", "search", "embedding") or not models]
    prompts = (step.input for step in models if step.type != "agent") if models else (step.input for step in order)
    if not any(map(_has_content, (*(step.output for step in speakers), *prompts))):
        yield NO_CONTENT
    elif any(map(_lacks_content, order)):
        yield NOT_RECORDED


def _has_content(payload: Payload) -> bool:
    return payload.recorded and payload.value != ""


def _lacks_content(step: Step) -> bool:
    silent = step.type in ("llm", "retriever") and step.span.output is None and not step.span.error
    return (silent or step.partial) and step.kind not in ("embedding", "wrapper")
