import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detection.results import Excerpt
from tests.console.samples import Html
from tracelens.console.traces.highlights import Mark, Marker
from tracelens.console.traces.values import value_html

TRICKY = st.text(alphabet="ab <>&\"'{}[]/=\n中😀")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TRICKY | st.sampled_from(["user", "<img src=x onerror=a>"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(TRICKY | st.sampled_from(["role", "content", "documents", "id", "name"]), inner, max_size=4)
    ),
    max_leaves=12,
)
OUR_TAGS = {"div", "span", "code", "details", "summary", "ol", "li", "header", "b", "button"}


def quoting(quote, path=(), start=0, kind="focus"):
    excerpt = Excerpt(span_id="s", field="output", quote=quote, path=path, start=start, end=start + len(quote))
    return Mark(excerpt, kind)


@pytest.mark.parametrize(
    ("value", "shown"),
    [(None, "Not recorded"), ("", "Empty text"), ([], "[]"), ({}, "{}"), (0, "0"), (False, "false")],
)
def test_not_recorded_is_not_the_same_as_empty(value, shown):
    assert Html(value_html(value)).text == shown


def test_big_integers_keep_their_digits_also_inside_a_json_string():
    numbers = [107505301260286111, 2**64 + 1]
    for value in (numbers, json.dumps(numbers)):
        assert Html(value_html(value)).texts("code") == ["107505301260286111", "18446744073709551617"]


def test_escaped_chinese_reads_as_text_unless_asked_for_as_sent():
    value = json.dumps({"city": "北京"})
    assert "北京" in value_html(value)
    assert Html(value_html(value, raw=True)).text == value


def test_a_chat_shows_its_turns_its_calls_and_the_fields_beside_it():
    call = {"id": "c", "function": {"name": "get_order", "arguments": '{"id": 7'}}
    chat = {"temperature": 0.2, "messages": [{"role": "user", "content": "Hi"}, {"role": "ai", "tool_calls": [call]}]}
    page = Html(value_html(chat))
    assert page.texts("li", "message") == ["userHi", 'assistantCalls get_orderNot valid JSON{"id": 7']
    assert page.texts("div", "leaf") == ["temperature0.2"]


def test_documents_show_rank_id_and_score_and_keep_their_query():
    page = Html(value_html({"query": "kettle", "documents": [{"id": "d1", "content": "Thirty days.", "score": 0.8}]}))
    assert page.texts("li", "document") == ["1d1score 0.8Thirty days."]
    assert page.texts("div", "leaf") == ["querykettle"]


def test_the_quoted_occurrence_is_marked_and_no_other():
    html = value_html({"a": "30 or 30", "b": "30"}, [quoting("30", ("a",), start=6)])
    assert html.count("<mark") == 1
    assert "30 or <mark" in html


def test_a_quote_is_found_in_a_message_made_of_parts():
    parts = [{"type": "text", "text": "First."}, {"type": "text", "text": "Ninety days."}]
    html = value_html([{"role": "user", "content": parts}], [quoting("Ninety", (0, "content", 1, "text"))])
    assert Html(html).texts("mark") == ["Ninety"]
    assert Html(html).all("li", "message")


def test_evidence_in_a_field_that_the_readable_form_hides_is_still_shown():
    value = {"choices": [{"message": {"role": "assistant", "content": "Half"}, "finish_reason": "length"}]}
    assert Html(value_html(value, [quoting("length", ("choices", 0, "finish_reason"))])).texts("mark") == ["length"]


def test_a_huge_value_is_cut_but_never_its_evidence():
    text = "word " * 400_000 + "needle" + " word" * 400_000
    html = value_html([*range(50_000), text], [quoting("needle", (50_000,), start=2_000_000)])
    assert len(html) < 700_000
    assert Html(html).texts("mark") == ["needle"]
    assert "48,000 more items are in the download" in html


def test_media_is_shown_small_and_named_when_large():
    assert Html(value_html("data:image/png;base64,AAAA")).all("img")
    assert not Html(value_html("data:image/svg+xml;base64,AAAA")).all("img")
    assert "MB of base64 data" in value_html({"image": "data:image/png;base64," + "Ab" * 2_000_000})


def test_deep_nesting_does_not_overflow_the_stack():
    value = "bottom"
    for _ in range(400):
        value = [value]
    assert "bottom" in value_html(value)


@given(JSON, st.booleans())
def test_no_value_adds_an_element_of_its_own(value, raw):
    assert {element["tag"] for element in Html(value_html(value, raw=raw, lists_documents=True)).elements} <= OUR_TAGS


@given(TRICKY, st.lists(st.tuples(st.integers(0, 20), st.integers(1, 9), st.sampled_from(["focus", "unsupported"]))))
def test_marks_cover_exactly_the_quoted_characters_however_they_overlap(text, ranges):
    page = Html(Marker(quoting(text[at : at + n], start=at, kind=kind) for at, n, kind in ranges).html(text))
    quoted = "".join(c for i, c in enumerate(text) if any(at <= i < at + n for at, n, _ in ranges))
    assert page.text == text
    assert "".join(mark["text"] for mark in page.all("mark")) == quoted
