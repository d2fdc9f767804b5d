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

    assert (len(diff.pairs), diff.first.span.span_id, len(diff.rows())) == (5000, "4999", MOST_ROWS)
    assert (4999, diff.first, True, True) in diff.rows()
    assert diff.rows(step=300)[50].step == 300


@given(st.text("ab1 é汉\n", max_size=40), st.text("ab1 é汉\n", max_size=40))
def test_the_marked_pieces_spell_both_texts(old, new):
    first = compare(trace(output=old), trace(output=new)).first
    assert (first is None) == (old == new)
    if first:
        _, before, after = first.differences[0]
        assert ["".join(text for text, _ in side) for side in (before, after)] == [old, new]


@pytest.mark.parametrize("key", ["usage", "created", "timestamp", "id"])
def test_in_a_tools_result_every_key_is_data(key):
    old, new = (trace(("meter", "acme", {"account": {key: n}, key: n})) for n in (1, 2))
    assert compare(old, new).first.span.name == "meter"


def test_a_changed_prompt_is_found_behind_the_ids_of_messages():
    def run(prompt, n):
        asked = {"type": "human", "content": "Hi", "id": f"5f0c6e1a-000{n}"}
        return trace(("agent", [asked], None), ("model", [{"role": "system", "content": prompt}, asked], "Hello"))

    first = compare(run("Be brief.", 1), run("Be thorough.", 2)).first
    assert (first.span.name, [text for text, changed in first.differences[0].new if changed]) == ("model", ["thorough"])


def test_a_late_difference_in_a_long_value_is_shown():
    old = "".join(f"Row {n} holds {n * 7} units. " for n in range(20_000))
    new = old.replace("Row 3 holds", "Row 3 lacks").replace("Row 19000 holds", "Row 19000 wants")
    _, _, shown = compare(trace(output=old), trace(output=new)).first.differences[0]
    assert [text for text, changed in shown if changed] == ["lacks", "wants"]
