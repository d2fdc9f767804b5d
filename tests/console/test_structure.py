from datetime import UTC, datetime, timedelta
from itertools import combinations, pairwise

from hypothesis import given
from hypothesis import strategies as st

from detection.results import Edge
from forensics.results import Cause, Diagnosis
from tracelens.console.traces import flow, waterfall
from tracelens_client.wire import Span

NOON = datetime(2026, 12, 1, 12, tzinfo=UTC)


def span(span_id, parent=None, **fields):
    return Span(trace_id="t", span_id=str(span_id), parent_span_id=None if parent is None else str(parent), **fields)


def diagnosed(pairs, cause=None):
    root = cause and Cause(span_id=cause, component_key=cause, family="unknown", confidence=1)
    edges = [Edge(str(source), str(target), "text") for source, target in pairs]
    return Diagnosis(trace_id="t", health="failed", root_cause=root, edges=edges)


@given(st.lists(st.none() | st.integers(0, 12), max_size=12))
def test_every_span_has_one_row_below_its_parent_whatever_the_parents(parents):
    rows = waterfall.in_tree_order([span(i, parent) for i, parent in enumerate(parents)])
    assert sorted(int(row.span.span_id) for row in rows) == list(range(len(parents)))
    for position, row in enumerate(rows):
        if row.depth:
            above = next(other for other in reversed(rows[:position]) if other.depth < row.depth)
            assert above.span.span_id == row.span.parent_span_id


def test_gaps_are_named_and_a_trace_id_as_parent_is_none():
    rows = waterfall.in_tree_order([span("root", "t"), span("lost", "gone"), span("a", "b"), span("b", "a")])
    assert [row.gap for row in rows] == ["", "Its parent never arrived", "Its parents form a cycle", ""]


def test_a_wrong_clock_is_marked_and_leaves_the_other_bars_alone():
    second = timedelta(seconds=1)
    spans = [
        span("whole", start_time=NOON, end_time=NOON + 4 * second),
        span("half", start_time=NOON + 2 * second, end_time=NOON + 4 * second),
        span("backwards", start_time=NOON + second, end_time=NOON),
        span("open", start_time=NOON),
        span("future", start_time=NOON.replace(year=9999)),
    ]
    timeline = waterfall.Timeline(spans)
    assert [timeline.bar(one) for one in (spans[1], spans[4])] == [("50.00", "50.00"), None]
    odd = [waterfall.odd_time(one, NOON) for one in spans]
    assert odd == ["", "", "Ends before it starts", "Never ended", "Starts in the future"]


def test_a_span_that_only_wraps_others_is_left_to_the_waterfall():
    shown = flow.flow([span("root"), span("a", "root"), span("b", "root")], diagnosed([("a", "b")]), "a")
    assert [one.span_id for one in shown.spans] == ["a", "b"]


def test_edges_that_a_longer_path_implies_go_when_there_are_many():
    shown = flow.flow([span(i) for i in range(30)], diagnosed(combinations(range(30), 2)), "0")
    assert [(int(edge.source), int(edge.target)) for edge in shown.edges] == list(pairwise(range(30)))
    assert shown.all_edges == 435


def test_a_large_graph_shows_what_is_near_the_cause_and_the_open_span():
    shown = flow.flow([span(i) for i in range(5000)], diagnosed(pairwise(range(5000)), cause="4000"), "1000")
    ids = {int(one.span_id) for one in shown.spans}
    assert len(ids) == flow.MOST_NODES
    assert ids >= {*range(950, 1050), *range(3950, 4050)}
