"""Token counts, under every name that providers and clients give them."""

from typing import Any

from tracelens_client.wire import Usage

MOST = 2**40
# By the last part of a name, so `prompt_tokens_details.cached_tokens` is found as `cached_tokens`.
NAMES = {
    "input_tokens": "input_tokens input prompt_tokens promptTokens inputTokens prompt_token_count promptTokenCount",
    "output_tokens": "output_tokens output completion_tokens completionTokens outputTokens candidates_token_count "
    "candidatesTokenCount",
    "cache_read_tokens": "cache_read_tokens cache_read cached_tokens cache_read_input_tokens input_cache_read "
    "input_cached_tokens cachedInputTokens cached_content_token_count cachedContentTokenCount",
    "cache_write_tokens": "cache_write_tokens cache_creation cache_creation_input_tokens input_cache_creation",
    "reasoning_tokens": "reasoning_tokens reasoning output_reasoning output_reasoning_tokens reasoningTokens",
    "total": "total_tokens total totalTokens",
    "cost": "cost total_cost",
}
FIELDS = {name: field for field, names in NAMES.items() for name in names.split()}
# Anthropic and Langfuse count these beside the input or output, where everyone else counts them within it.
CACHED_APART = frozenset(
    ("cache_read_input_tokens", "cache_creation_input_tokens", "input_cache_read", "input_cached_tokens",
     "input_cache_creation")
)  # fmt: skip
REASONING_APART = frozenset(("output_reasoning", "output_reasoning_tokens"))


def read_usage(sent: Any, *, inclusive: bool = False) -> Usage | None:
    """`inclusive` is for a sender whose input count is known to include cached tokens, whatever it calls them."""
    if not isinstance(sent, dict):
        return None
    found: dict[str, Any] = {}
    for name, value in sent.items():
        if isinstance(value, dict):
            found |= {FIELDS[inner]: count for inner, count in value.items() if inner in FIELDS and count is not None}
        elif value is not None and name in FIELDS:
            found[FIELDS[name]] = value
    usage = usage_of(found)
    if usage is None or inclusive or "prompt_tokens" in sent or _adds_up(usage, found.get("total")):
        return whole(usage)
    if not CACHED_APART.isdisjoint(sent):
        usage.input_tokens = min((usage.input_tokens or 0) + _cached(usage), MOST)
    if not REASONING_APART.isdisjoint(sent):
        usage.output_tokens = min((usage.output_tokens or 0) + (usage.reasoning_tokens or 0), MOST)
    return whole(usage)


def usage_of(found: dict[str, Any]) -> Usage | None:
    """From values keyed by the fields of `Usage`. What is not a count is left out."""
    cost = found.get("cost")
    usage = Usage(
        input_tokens=count(found.get("input_tokens")),
        output_tokens=count(found.get("output_tokens")),
        cache_read_tokens=count(found.get("cache_read_tokens")),
        cache_write_tokens=count(found.get("cache_write_tokens")),
        reasoning_tokens=count(found.get("reasoning_tokens")),
        cost=float(cost) if isinstance(cost, int | float) and 0 <= cost <= MOST else None,
    )
    return None if usage == _NOTHING else usage


def whole(usage: Usage | None) -> Usage | None:
    """More cached tokens than input tokens can only mean that the input count left them out."""
    if usage and (cached := _cached(usage)) > (usage.input_tokens or 0):
        usage.input_tokens = min((usage.input_tokens or 0) + cached, MOST)
    return usage


def count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value <= MOST else None
    if isinstance(value, str) and value.isdecimal() and len(value) < 13:
        return int(value)
    return count(int(value)) if isinstance(value, float) and value.is_integer() else None


def _cached(usage: Usage) -> int:
    return (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)


def _adds_up(usage: Usage, total: Any) -> bool:
    return (usage.input_tokens or 0) + (usage.output_tokens or 0) == count(total)


_NOTHING = Usage()
