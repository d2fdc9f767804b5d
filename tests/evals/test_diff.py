import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.runs.diff import MOST_ROWS, compare
from ingest.merge import build_record
from tracelens_client.wire import Span, Trace

pytestmark = pytest.mark.once


def trace(*steps, ids="a", **root):
    """A root with these (name, input, output) under it."""
    spans = [Span(trace_id="t", span_id=ids, name="root", **root)]
    spans += [
        Span(trace_id="t", span_id=f"{ids}{n}", parent_span_id=ids, name=name, input=given, output=output)
        for n, (name, given, output) in enumerate(steps)
    ]
    return build_record(Trace(trace_id="t"), spans)


def test_the_first_difference_is_the_inner_step_and_not_the_root_that_it_changed():
    old = trace(("rewrite", "q", "k"), ("search", "k", "within 30 days"), ("read", "30", "30"), output="30")
    new = trace(("rewrite", "q", "k"), ("search", "k", "within 39 days"), ("read", "39", "39"), output="39", ids="b")

    first = compare(old, new).first

    assert (first.span.name, first.fields) == ("search", ["output"])
    assert first.differences[0].new == [("within ", False), ("39", True), (" days", False)]


def test_an_added_or_removed_step_does_not_shift_the_others():
    diff = compare(trace(("a", 1, 1), ("b", 2, 2), ("c", 3, 3)), trace(("retry", 0, 0), ("a", 1, 1), ("c", 3, 3)))
    assert [(pair.span.name, pair.change) for pair in diff.pairs[1:]] == [
        ("retry", "added"),
        ("a", "same"),
        ("b", "removed"),
        ("c", "same"),
    ]
    assert diff.first.span.name == "retry"


def test_ids_and_clocks_that_differ_in_every_run_are_no_difference():
    def reply(n):
        return {"id": f"chatcmpl-abcdef{n}", "created": n, "usage": {"total_tokens": n}, "content": "Hello"}

    assert compare(trace(("llm", "Hi", reply(1))), trace(("llm", "Hi", reply(2)))).first is None


def test_an_empty_result_differs_from_another_kind_of_nothing():
    assert compare(trace(("parse", 1, {"items": []})), trace(("parse", 1, {"items": None}))).first.span.name == "parse"


def test_a_deep_chain_and_a_parent_cycle_are_lined_up_whole():
    def chain(last):
        spans = [Span(trace_id="t", span_id=str(n), parent_span_id=str((n - 1) % 5000)) for n in range(5000)]
        spans[-1].output = last
        return build_record(Trace(trace_id="t"), spans)

    diff = compare(chain("a"), chain("b"))

    assert (len(diff.pairs), diff.first.span.span_id, len(diff.rows)) == (5000, "4999", MOST_ROWS)
    assert (diff.first, True) in diff.rows


@given(st.text("ab1 é汉\n", max_size=40), st.text("ab1 é汉\n", max_size=40))
def test_the_marked_pieces_spell_both_texts(old, new):
    first = compare(trace(output=old), trace(output=new)).first
    assert (first is None) == (old == new)
    if first:
        _, before, after = first.differences[0]
        assert ["".join(text for text, _ in side) for side in (before, after)] == [old, new]
