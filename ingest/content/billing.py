"""What a model call cost, by all that its span says: the model's names, who served it, and at which tier."""

from typing import Any

from msgspec.structs import replace

from ingest.adapters.fields import label, mapping
from ingest.content import prices
from ingest.record import SERVICE_TIER
from tracelens_client.wire import Span, Usage

PROVIDER_KEYS = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "ls_provider", "ai.model.provider")
# Where a reply names a deployment or a router's alias, the request may name the model.
REQUESTED_KEYS = ("gen_ai.request.model", "ai.model.id", "ls_model_name")
TIER_KEYS = ("openai.response.service_tier", "gen_ai.openai.response.service_tier", SERVICE_TIER)
# They serve other makers' models under the same names, at prices of their own or none.
HOSTS = frozenset(("groq", "cerebras", "together", "together_ai", "fireworks", "openrouter", *prices.LOCAL))


def cost(span: Span, usage: Usage) -> float | None:
    """US dollars, or None if the price is not known."""
    attributes = span.attributes or {}
    host = (_word(attributes, PROVIDER_KEYS) or "").partition(".")[0].lower()
    if usage.web_searches in (None, 0) and (searches := _searches(span.output)):
        usage = replace(usage, web_searches=searches)
    for model in filter(None, (span.model, _word(attributes, REQUESTED_KEYS))):
        if (listed := prices.cost(f"{host}/{model}" if host in HOSTS else model, usage)) is not None:
            return listed * _share_of_list_price(_word(attributes, TIER_KEYS), model)
    return None


def _share_of_list_price(tier: str | None, model: str) -> float:
    """The price table has only the standard tier. Priority costs 1.7 to 2.5 times as much, and mostly this."""
    if tier in ("flex", "batch"):
        return 0.5
    if tier != "priority" or "claude" in model:  # Anthropic sells it as a commitment, not by the call.
        return 1
    return 2 if "gpt-" in model and "gpt-4" not in model else 1.75


def _searches(output: Any) -> int:
    """OpenAI bills them, but lists them only among a response's items."""
    items = output.get("output") if isinstance(output, dict) else output
    calls = [item for item in items if mapping(item).get("type") == "web_search_call"] if type(items) is list else []
    return sum(mapping(call.get("action")).get("type", "search") == "search" for call in calls)


def _word(attributes: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((label(attributes[key]) for key in keys if key in attributes), None)
