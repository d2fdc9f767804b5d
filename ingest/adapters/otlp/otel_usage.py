"""A span's tokens and cost, from wherever its instrumentation put them."""

from typing import Any

from ingest.adapters import jsontext, tokens
from ingest.adapters.fields import mapping
from ingest.adapters.otlp.attributes import Attributes, printed_counts
from tracelens_client.wire import Span, Usage

# The conventions say that the input includes cached tokens. These two for Bedrock leave them out, of the total too.
CACHE_APART = frozenset(("opentelemetry.instrumentation.bedrock", "opentelemetry.instrumentation.genai.bedrock"))
# Claude Code's, which count as Anthropic does.
BARE_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
COST_PARTS = ("llm.cost.prompt", "llm.cost.completion")
GENAI_COUNT = "gen_ai.usage."


def read(span: Span, found: Attributes, scope: str) -> Usage | None:
    usage = _whole(span, found) if "usage" in found.sources else None
    if found.counted and (counts := found.counts()):
        usage = tokens.completed(usage, _counted(span, counts, found, scope))
    if span.type == "llm" and "input_tokens" in found.rest:
        bare = {name: found.rest.get(name) for name in BARE_COUNTS}
        if found.rest.get("cache_ttl") == "1h":
            bare["cache_write_1h_tokens"] = bare["cache_creation_tokens"]
        usage = tokens.completed(usage, tokens.read_usage(bare, cache="apart"))
    if span.type == "llm" and not usage and "usage" in found.rest:
        usage = tokens.read_usage(printed_counts(found.rest["usage"]), model=span.model)
    if ("cost" in found.sources or COST_PARTS[0] in found.rest) and (cost := _stated_cost(found)) is not None:
        usage = usage or Usage()
        usage.cost = cost
    return usage


def _counted(span: Span, counts: dict[str, Any], found: Attributes, scope: str) -> Usage | None:
    """Of the counts that have an attribute each, and of those that their sender filed elsewhere."""
    if span.type == "embedding":  # An embedding has no output tokens, so some senders give only a total.
        counts = counts | {"input": counts.get("total") or counts.get("total_tokens")}
    if isinstance(filed := found.rest.get("metadata"), str) and GENAI_COUNT in filed:  # By OpenInference.
        others = mapping(jsontext.embedded(filed)).items()
        counts = {key.removeprefix(GENAI_COUNT): n for key, n in others if key.startswith(GENAI_COUNT)} | counts
    usage = tokens.read_usage(counts, model=span.model, cache="apart" if scope in CACHE_APART else "within")
    if usage and span.type == "llm" and isinstance(stated := found.rest.get("ai.response.providerMetadata"), str):
        for provider, facts in mapping(jsontext.embedded(stated)).items():
            usage = _with_providers(usage, counts, provider, mapping(facts))
    return usage


def _with_providers(usage: Usage, counts: dict[str, Any], provider: str, facts: dict[str, Any]) -> Usage:
    """Vercel's SDK passes on the counts that its version has no name for, or the provider's whole account."""
    own = tokens.read_usage(facts.get("usage") or facts.get("usageMetadata"))
    if not (own and own.output_tokens is not None):
        is_apart = provider in ("anthropic", "bedrock") and usage.cache_write_tokens is None
        own = tokens.read_usage(counts | facts, cache="apart" if is_apart else "within")
    return tokens.fullest(usage, own) if own else usage


def _whole(span: Span, found: Attributes) -> Usage | None:
    """It stays an attribute too, since senders count things in it that we have no field for."""
    sent = printed_counts(found.parsed("usage"))
    inclusive = found.sources["usage"].convention.inclusive_usage
    return tokens.read_usage(sent, model=span.model, cache="within" if inclusive else None)


def _stated_cost(found: Attributes) -> float | None:
    """One figure, or a total and its parts, or only those."""
    sent = found.parsed("cost") if "cost" in found.sources else {key: found.rest.get(key) for key in COST_PARTS}
    parts = {name: cost for name, part in mapping(sent).items() if (cost := tokens.dollars(part)) is not None}
    return parts.get("total", parts.get("total_cost", sum(parts.values()))) if parts else tokens.dollars(sent)
