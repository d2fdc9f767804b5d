"""What a model call cost, by the table that ships inside `genai-prices`. Its updater is never started."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from tracelens_client.wire import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

LONGEST_NAME = 200
_BEDROCK = re.compile(r"(?:[a-z]{2,6}\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek)\.")
_PREFIXED = re.compile(r"([^/:]+)[/:](.+)")
# Prefixes that litellm and others give to providers that the table knows by another name.
PROVIDERS = {"bedrock": "aws", "vertex_ai": "google", "models": "google", "together_ai": "together"}
LOCAL = ("ollama", "ollama_chat", "hosted_vllm", "lm_studio")


class Rates(NamedTuple):
    """US dollars a token, for a call with more input tokens than `above`."""

    above: int
    fresh: float
    cache_read: float
    cache_write: float
    output: float
    reasoning: float
    request: float


def cost(model: str, usage: Usage) -> float | None:
    """US dollars at today's list price, or None for a model that the table does not know."""
    total, read, written = usage.input_tokens or 0, usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    reasoning = usage.reasoning_tokens or 0
    for above, fresh, cache_read, cache_write, output, thinking, request in _tiers(model[:LONGEST_NAME]):
        if total > above:
            given = max(total - read - written, 0) * fresh + read * cache_read + written * cache_write
            return given + max((usage.output_tokens or 0) - reasoning, 0) * output + reasoning * thinking + request
    return None


@lru_cache(maxsize=1024)
def _tiers(model: str) -> tuple[Rates, ...]:
    """Highest first: a long prompt makes the whole call dearer with some models."""
    found = _find(model.strip().lower())
    prices = found and vars(found.get_prices(datetime.now(UTC)))
    if not prices or (prices.get("input_mtok") is None and prices.get("output_mtok") is None):
        return ()
    starts = {tier.start for price in prices.values() for tier in getattr(price, "tiers", ())}
    return tuple(_rates(prices, above) for above in sorted({-1, *starts}, reverse=True))


def _rates(prices: dict[str, Any], above: int) -> Rates:
    def rate(key: str, otherwise: float = 0) -> float:
        price = prices.get(key)
        if hasattr(price, "tiers"):
            price = [prices[key].base, *(tier.price for tier in prices[key].tiers if tier.start <= above)][-1]
        return otherwise if price is None else float(price) / 1e6

    fresh, output = rate("input_mtok"), rate("output_mtok")
    cache_read, cache_write = rate("cache_read_mtok", fresh), rate("cache_write_mtok", fresh)
    reasoning, request = rate("output_reasoning_mtok", output), rate("requests_kcount") * 1000
    return Rates(above, fresh, cache_read, cache_write, output, reasoning, request)


def _find(model: str) -> "ModelInfo | None":
    # Imported here because the table is large, and a process that prices nothing should not hold it.
    from genai_prices.data_snapshot import get_snapshot

    guesses: list[tuple[str, str | None]] = [(model, "aws")] if _BEDROCK.match(model) else [(model, None)]
    if prefixed := _PREFIXED.fullmatch(model):
        provider, name = prefixed.groups()
        if provider in LOCAL:
            return None
        guesses = [(name, PROVIDERS.get(provider, provider)), *guesses, (model.rpartition("/")[2], None)]
    # The table finds a provider from the name of a chat model, but not from that of OpenAI's embedding models.
    for name, provider_id in [*guesses, (model, "openai")]:
        try:
            return get_snapshot().find_provider_model(name, None, provider_id, None)[1]
        except LookupError:
            continue
    return None
