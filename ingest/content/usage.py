"""Counts each token once, though parents often repeat what their children used, and prices it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ingest.content import prices
from tracelens_client.wire import Span, Usage

COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
MOST_DOLLARS = 10**6  # For one call. A greater figure is a sender's mistake, and would drown every sum that it joined.


class Totals(Struct):
    input_tokens: int = 0  # Fresh and cached together.
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    fresh_input_tokens: int = 0
    cost: float | None = None  # US dollars for the calls whose price is known.
    unpriced_calls: int = 0


def own_usage(spans: Sequence[Span]) -> dict[str, Usage]:
    """By span id, what each span used beyond its descendants, with its cost where the price is known."""
    if not any(span.usage for span in spans):
        return {}
    below: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(COUNTS))
    own: dict[str, Usage] = {}
    for span in _children_first(spans):
        subtree = below.get(span.span_id)
        if span.usage and (usage := _beyond(span, span.usage, subtree)):
            if usage.cost is None and span.model:
                usage.cost = prices.cost(span.model, usage)
            own[span.span_id] = usage
            subtree = [total + (getattr(usage, n) or 0) for n, total in zip(COUNTS, below[span.span_id], strict=True)]
        if subtree and span.parent_span_id:
            below[span.parent_span_id] = [a + b for a, b in zip(below[span.parent_span_id], subtree, strict=True)]
    return own


def totals(usages: Iterable[Usage]) -> Totals:
    result = Totals()
    for usage in usages:
        for name in COUNTS:
            setattr(result, name, getattr(result, name) + (getattr(usage, name) or 0))
        if usage.cost is None:
            result.unpriced_calls += 1
        else:
            result.cost = (result.cost or 0) + usage.cost
    result.fresh_input_tokens = max(result.input_tokens - result.cache_read_tokens - result.cache_write_tokens, 0)
    return result


def _beyond(span: Span, usage: Usage, below: list[int] | None) -> Usage | None:
    counts = [getattr(usage, name) or 0 for name in COUNTS]
    cost = usage.cost if 0 <= (usage.cost or 0) <= MOST_DOLLARS else None
    # A model call with other figures than the calls under it is a call of its own; any other parent is a wrapper.
    if below and (span.type != "llm" or counts[:2] == below[:2]):
        counts, cost = [max(count - inner, 0) for count, inner in zip(counts, below, strict=True)], None
        if not any(counts[:2]):
            return None
    return Usage(**dict(zip(COUNTS, counts, strict=True)), cost=cost) if any(counts) or cost else None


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
