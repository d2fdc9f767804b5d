import pytest

from ingest.content.usage import own_usage, totals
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
