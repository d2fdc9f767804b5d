"""What a model call cost, by the table that ships inside `genai-prices`. Its updater is never started."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tracelens_client.wire import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

LONGEST_NAME = 200
_BEDROCK = re.compile(r"(?:[a-z-]{2,6}\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek|openai)\.")
_PREFIXED = re.compile(r"([^/:]+)[/:](.+)")
# Prefixes that litellm and others give to providers that the table knows by another name.
PROVIDERS = {"bedrock": "aws", "vertex_ai": "google", "models": "google", "together_ai": "together"}
LOCAL = ("ollama", "ollama_chat", "vllm", "hosted_vllm", "lm_studio")
# The kinds of use that have a price of their own, each as the table's counts that one more of it adds to.
UNITS = (
    ("input_tokens",),
    ("input_tokens", "cache_read_tokens"),
    ("input_tokens", "cache_write_tokens"),
    ("input_tokens", "cache_write_tokens", "cache_write_1h_tokens"),
    ("input_tokens", "input_audio_tokens"),
    ("output_tokens",),
    ("output_tokens", "output_reasoning_tokens"),
    ("output_tokens", "output_audio_tokens"),
    ("output_tokens", "output_image_tokens"),
    ("web_searches",),
)


class Tier(NamedTuple):
    """US dollars, for a call with more input tokens than `above`."""

    above: int
    request: float
    rates: tuple[float, ...]  # For each of `UNITS`.


def cost(model: str, usage: Usage) -> float | None:
    """US dollars at today's list price, or None for a model that the table does not know.

    OpenLLMetry drops the region from a Bedrock model's name, so its regional calls come out 9% too low.
    """
    for above, request, rates in _tiers(model[:LONGEST_NAME]):
        if (usage.input_tokens or 0) > above:
            return request + sum(rate * used for rate, used in zip(rates, _units(usage), strict=True) if used > 0)
    return None


def _units(usage: Usage) -> tuple[int, ...]:
    read, written, hour = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0, usage.cache_write_1h_tokens or 0
    uncached = (usage.input_tokens or 0) - read - written
    heard, spoken = min(usage.input_audio_tokens or 0, uncached), usage.output_audio_tokens or 0
    reasoning, drawn, searches = usage.reasoning_tokens or 0, usage.output_image_tokens or 0, usage.web_searches or 0
    said = (usage.output_tokens or 0) - reasoning - spoken - drawn
    return uncached - heard, read, written - hour, hour, heard, said, reasoning, spoken, drawn, searches


@lru_cache(maxsize=1024)
def _tiers(model: str) -> tuple[Tier, ...]:
    """Highest first: a long prompt makes the whole call dearer with some models."""
    found = _find(model.strip().lower())
    price = found.get_prices(datetime.now(UTC)) if found else None
    if price is None or all(getattr(price, side, None) is None for side in ("input_mtok", "output_mtok")):
        return ()
    starts = {tier.start for rate in vars(price).values() for tier in getattr(rate, "tiers", ())}
    return tuple(_tier(price, above) for above in sorted({-1, *starts}, reverse=True))


def _tier(price: "ModelPrice", above: int) -> Tier:
    """The library takes 0.1 ms to price a call, so it is asked once what one more of each unit costs."""
    from genai_prices import Usage as Counts

    def with_one(*names: str) -> Decimal:
        counts = dict.fromkeys(names, 1) | {"input_tokens": above + 1 + ("input_tokens" in names)}
        return price.calc_price(Counts(**counts))["total_price"]

    least = with_one()
    rates = [with_one(*unit) - least for unit in UNITS]
    return Tier(above, float(least - rates[0] * (above + 1)), tuple(map(float, rates)))


def _find(model: str) -> "ModelInfo | None":
    # Imported here because the table is large, and a process that prices nothing should not hold it.
    from genai_prices.data_snapshot import get_snapshot

    guesses: list[tuple[str, str | None]] = [(model.removeprefix("databricks-"), None)]
    if bedrock := _BEDROCK.match(last := model.rpartition("/")[2]):  # Also at the end of an ARN.
        guesses = [(last, "aws"), (last[bedrock.end() :], None)]
    elif prefixed := _PREFIXED.fullmatch(model):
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
