from datetime import UTC, datetime

import pytest

from ingest.content.usage import own_usage, totals
from ingest.record import RESPONSE_ID, SCOPE
from tracelens_client.wire import Span, Usage


def span(span_id, parent=None, kind="llm", tokens=None, model=None, **usage):
    used = Usage(input_tokens=tokens[0], output_tokens=tokens[1], **usage) if tokens else None
    return Span(trace_id="t", span_id=span_id, parent_span_id=parent, type=kind, usage=used, model=model)


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        (
            [span("p", kind="chain", tokens=(30, 3)), span("a", "p", tokens=(10, 1)), span("b", "p", tokens=(20, 2))],
            (30, 3),
        ),
        ([span("p", tokens=(10, 1)), span("m", "p", "chain"), span("a", "m", tokens=(10, 1))], (10, 1)),
        ([span("p", kind="agent", tokens=(50, 5)), span("a", "p", tokens=(10, 1))], (50, 5)),
        ([span("p", tokens=(100, 9)), span("t", "p", "tool"), span("a", "t", tokens=(30, 3))], (130, 12)),
        ([span("a", "b", tokens=(1, 1)), span("b", "a", "chain"), span("c", "c", tokens=(2, 2))], (3, 3)),
        ([span(str(i), str(i - 1), "chain" if i < 4999 else "llm", (7, 1)) for i in range(5000)], (7, 1)),
    ],
    ids=["wrapper", "traced twice", "a call is missing", "a call inside a call", "cycles", "deep"],
)
def test_tokens_are_counted_once(spans, expected):
    for ordered in (spans, spans[::-1]):
        total = totals(own_usage(ordered).values())
        assert (total.input_tokens, total.output_tokens) == expected


def test_cached_tokens_are_apart_and_cheaper():
    cached = totals(own_usage([span("a", tokens=(100, 0), model="gpt-4o-mini", cache_read_tokens=90)]).values())
    fresh = totals(own_usage([span("a", tokens=(100, 0), model="gpt-4o-mini")]).values())
    assert (cached.fresh_input_tokens, cached.cache_read_tokens) == (10, 90)
    assert 0 < cached.cost < fresh.cost


def test_an_unknown_price_is_unknown_not_zero():
    total = totals(own_usage([span("a", tokens=(100, 5), model="our-own-finetune")]).values())
    assert (total.cost, total.unpriced_calls) == (None, 1)


def timed(call, start, end, **attributes):
    call.start_time, call.end_time = (datetime.fromtimestamp(second, UTC) for second in (start, end))
    call.attributes = attributes
    return call


def twins(second_start, first, second):
    return [
        timed(span("a", "p", tokens=(100, 9)), 0, 5, **first),
        timed(span("b", "p", tokens=(100, 9)), second_start, second_start + 3, **second),
    ]


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        (twins(1, {RESPONSE_ID: "r"}, {RESPONSE_ID: "r"}), (100, 9)),
        (twins(1, {SCOPE: "ours"}, {SCOPE: "theirs", RESPONSE_ID: "r"}), (100, 9)),
        ([span("p", tokens=(60, 9)), span("a", "p", tokens=(100, 9))], (100, 9)),
        ([span("p", tokens=(100, 9)), span("a", "p", tokens=(100, 4)), span("b", "a", tokens=(100, 9))], (100, 9)),
        (twins(6, {RESPONSE_ID: "r"}, {RESPONSE_ID: "r"}), (200, 18)),
        (twins(1, {SCOPE: "ours"}, {SCOPE: "ours"}), (200, 18)),
        (twins(1, {SCOPE: "ours", RESPONSE_ID: "q"}, {SCOPE: "theirs", RESPONSE_ID: "r"}), (200, 18)),
    ],
    ids=["one id", "two scopes", "one without the cache", "three times", "an id used again", "parallel", "two ids"],
)
def test_a_call_counts_once_and_two_calls_twice(spans, expected):
    for ordered in (spans, spans[::-1]):
        total = totals(own_usage(ordered).values())
        assert (total.input_tokens, total.output_tokens) == expected


@pytest.mark.parametrize(
    ("parent", "first", "expected"),
    [
        (span("p", kind="agent", tokens=(30, 3), cost=3), {}, {"a": 1, "b": 2}),
        (span("p", kind="chain", tokens=(None, None), cost=3), {"cost": 2.5}, {"a": 2.5, "b": 0.5}),
        (span("p", kind="agent", tokens=(30, 3), cost=3), {"model": "our-own"}, {"a": 1, "b": 2}),
        (span("p", kind="tool", tokens=(None, None), cost=3), {"cost": 1}, {"p": 3, "a": 1, "b": 0.00007}),
    ],
    ids=["split by price", "a child's own", "split by tokens", "a tool's own"],
)
def test_a_stated_cost_wins(parent, first, expected):
    calls = [span("a", "p", tokens=(10, 1), **{"model": "gpt-4o"} | first), span("b", "p", "llm", (20, 2), "gpt-4o")]
    assert {key: used.cost for key, used in own_usage([parent, *calls]).items()} == pytest.approx(expected)
