"""What a model call cost, by the table that ships inside `genai-prices`. Its updater is never started."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tracelens_client.wire import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

LONGEST_NAME = 200
_BEDROCK = re.compile(r"(?:[a-z]{2,6}\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek)\.")
_PREFIXED = re.compile(r"([^/:]+)[/:](.+)")
# Prefixes that litellm and others give to providers that the table knows by another name.
PROVIDERS = {"bedrock": "aws", "vertex_ai": "google", "models": "google", "together_ai": "together"}
LOCAL = ("ollama", "ollama_chat", "hosted_vllm", "lm_studio")


def cost(model: str, usage: Usage) -> float | None:
    """US dollars at today's list price, or None for a model that the table does not know."""
    price = _price(model[:LONGEST_NAME])
    if price is None:
        return None
    from genai_prices import Usage as Counts

    return float(price.calc_price(Counts(**_counts(usage)))["total_price"])


def _counts(usage: Usage) -> dict[str, Any]:
    """By the table's names. It refuses a part that is larger than its whole."""
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    given, said = max(usage.input_tokens or 0, read + written), usage.output_tokens or 0
    reasoning = min(usage.reasoning_tokens or 0, said)
    parts = {
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "cache_write_1h_tokens": min(usage.cache_write_1h_tokens or 0, written),
        "output_reasoning_tokens": reasoning,
        "input_audio_tokens": min(usage.input_audio_tokens or 0, given - read - written),
        "output_audio_tokens": min(usage.output_audio_tokens or 0, said - reasoning),
        "web_searches": usage.web_searches,
    }
    counts = {"input_tokens": given, "output_tokens": said} | {name: count for name, count in parts.items() if count}
    return counts | ({"cache_audio_read_tokens": 0} if "input_audio_tokens" in counts else {})


@lru_cache(maxsize=1024)
def _price(model: str) -> "ModelPrice | None":
    found = _find(model.strip().lower())
    price = found.get_prices(datetime.now(UTC)) if found else None
    return price if any(getattr(price, side, None) is not None for side in ("input_mtok", "output_mtok")) else None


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
