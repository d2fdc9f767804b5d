"""Chooses what the data-flow graph shows. static/js/graph.js lays it out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from detection.results import Edge
from forensics.results import Diagnosis
from tracelens_client.wire import Span

MOST_NODES, MOST_EDGES = 250, 600
UNCLUTTERED_EDGES = 24
KNOWN = ("declared", "tool_call")  # Any other edge was inferred.


class Flow(NamedTuple):
    spans: list[Span]
    edges: list[Edge]
    all_edges: int


def flow(spans: Sequence[Span], diagnosis: Diagnosis | None, selected: str) -> Flow:
    edges = diagnosis.edges if diagnosis else []
    blamed = [span_id for span_id, role in diagnosis.roles.items() if role != "healthy"] if diagnosis else []
    cause = (
        [diagnosis.root_cause.span_id]
        if diagnosis and diagnosis.root_cause and diagnosis.root_cause.trace_id == diagnosis.trace_id
        else []
    )
    # A span that only wraps others, and that no data flows through, is in the waterfall alone.
    wrappers = {span.parent_span_id for span in spans} - {e.source for e in edges} - {e.target for e in edges}
    wrappers -= set(blamed)
    shown = [span for span in spans if span.span_id not in wrappers] or list(spans)
    if len(shown) > MOST_NODES:
        starts = [selected, *cause, *blamed[: MOST_NODES // 5]]
        near = _nearest(starts, edges, (span.span_id for span in shown))
        shown = [span for span in shown if span.span_id in near]
    ids = {span.span_id for span in shown}
    between = [edge for edge in edges if edge.source in ids and edge.target in ids]
    return Flow(shown, _thinned(between, shown)[:MOST_EDGES], len(between))


def _nearest(starts: list[str], edges: list[Edge], others: Iterable[str]) -> set[str]:
    neighbours = defaultdict(list)
    for edge in edges:
        neighbours[edge.source].append(edge.target)
        neighbours[edge.target].append(edge.source)
    queue, found = starts, set[str]()
    for source in (queue, others):
        for span_id in source:
            if len(found) < MOST_NODES and span_id not in found:
                found.add(span_id)
                queue += neighbours[span_id]
    return found


def _thinned(edges: list[Edge], spans: list[Span]) -> list[Edge]:
    """The transitive reduction of a crowded graph. In a chat, every turn feeds every later one."""
    if len(edges) <= UNCLUTTERED_EDGES:
        return edges
    import networkx  # Imported late: it takes 11 MB, and few graphs need it.

    # Only edges that go forward in time are dropped, as those cannot form a cycle.
    position = {span.span_id: index for index, span in enumerate(spans)}
    forward = networkx.DiGraph((e.source, e.target) for e in edges if position[e.source] < position[e.target])
    implied = forward.edges - networkx.transitive_reduction(forward).edges
    return [edge for edge in edges if (edge.source, edge.target) not in implied]
