"""Counts each token once, however many spans recorded it, and prices it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ingest.content import billing
from ingest.content.duplicate_calls import MODEL_CALLS, Call, one_per_call
from tracelens_client.wire import Span, Usage

COUNTS = tuple(field for field in Usage.__struct_fields__ if field != "cost")
TOTALLED = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
MOST_DOLLARS = 10**6  # For one call. A greater figure is a sender's mistake, and would drown every sum that it joined.
WRAPPERS = ("agent", "chain")  # With no tokens to go by, only their cost covers the spans under them.


class Totals(Struct):
    input_tokens: int = 0  # Fresh and cached together.
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    fresh_input_tokens: int = 0
    cost: float | None = None  # US dollars for the calls whose price is known.
    unpriced_calls: int = 0


class Subtree(Struct):
    """What was used under a span."""

    counts: list[int] = []
    stated: float = 0  # The cost that senders stated.
    estimated: list[Usage] = []  # The calls for which none did.

    def absorb(self, other: "Subtree") -> None:
        self.counts = [a + b for a, b in zip(self.counts, other.counts, strict=False)] or self.counts or other.counts
        self.stated += other.stated
        shorter, self.estimated = sorted((self.estimated, other.estimated), key=len)
        self.estimated += shorter


def own_usage(spans: Sequence[Span]) -> dict[str, Usage]:
    """By span id, what each span used beyond its descendants, with its cost where the price is known."""
    if not any(span.usage for span in spans):
        return {}
    order = _children_first(spans)
    calls = one_per_call(order)
    by_model = {span.model: span for span in spans if span.model and span.type in MODEL_CALLS}
    only_model = by_model.popitem()[1] if len(by_model) == 1 else None  # For counts that only an agent states.
    below: defaultdict[str, Subtree] = defaultdict(Subtree)
    own: dict[str, Usage] = {}
    for span in order:
        call = calls.get(span.span_id)
        if call and not span.model and span.type in WRAPPERS:
            call = Call(call.usage, only_model or span)
        if call and (usage := _count(*call, span.type, below[span.span_id])):
            own[span.span_id] = usage
        if span.span_id in below and span.parent_span_id:
            subtree = below.pop(span.span_id)
            below[span.parent_span_id].absorb(subtree)
    return own


def totals(usages: Iterable[Usage]) -> Totals:
    result = Totals()
    for usage in usages:
        for name in TOTALLED:
            setattr(result, name, getattr(result, name) + (getattr(usage, name) or 0))
        if usage.cost is None:
            result.unpriced_calls += 1
        else:
            result.cost = (result.cost or 0) + usage.cost
    result.fresh_input_tokens = max(result.input_tokens - result.cache_read_tokens - result.cache_write_tokens, 0)
    return result


def _count(sent: Usage, named_by: Span, kind: str | None, below: Subtree) -> Usage | None:
    """A span's own share, which is added to `below`."""
    counts = [getattr(sent, name) or 0 for name in COUNTS]
    cost = sent.cost if 0 <= (sent.cost or 0) <= MOST_DOLLARS else None
    # A model call with other figures than the calls under it is a call of its own; any other parent is a wrapper.
    wraps = bool(below.counts) and (
        counts[:2] == below.counts[:2] or (kind != "llm" if any(counts) else kind in (*WRAPPERS, None))
    )
    if wraps:
        counts = [max(count - inner, 0) for count, inner in zip(counts, below.counts, strict=True)]
        counts = counts if any(counts[:2]) else [0] * len(COUNTS)
    usage = Usage(**dict(zip(COUNTS, counts, strict=True)), cost=None if wraps else cost)
    if usage.cost is not None:
        below.absorb(Subtree(counts, usage.cost))
    elif any(counts):
        usage.cost = billing.cost(named_by, usage)
        below.absorb(Subtree(counts, 0, [usage]))
    if wraps and cost and (rest := cost - below.stated) > 1e-9:
        if below.estimated:
            _share(rest, below.estimated)
        else:
            usage = replace(usage, cost=rest)
        below.stated, below.estimated = cost, []
    return usage if any(counts) or usage.cost else None


def _share(cost: float, calls: list[Usage]) -> None:
    """A stated cost wins over the table: it is split by the calls' list prices or, if one has none, their tokens."""
    priced = all(call.cost for call in calls)
    weights = [(call.cost if priced else (call.input_tokens or 0) + (call.output_tokens or 0)) or 1 for call in calls]
    whole = sum(weights)
    for call, weight in zip(calls, weights, strict=True):
        call.cost = cost * weight / whole


def _children_first(spans: Sequence[Span]) -> list[Span]:
    by_id = {span.span_id: span for span in spans}
    waiting = Counter(span.parent_span_id for span in spans)
    order = [span for span in spans if not waiting[span.span_id]]
    for span in order:
        waiting[span.parent_span_id] -= 1
        if not waiting[span.parent_span_id] and (parent := by_id.get(span.parent_span_id or "")):
            order.append(parent)
    in_a_cycle = [span for span in spans if waiting[span.span_id]]
    return order + sorted(in_a_cycle, key=lambda span: span.span_id)
