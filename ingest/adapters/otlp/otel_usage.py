"""A span's tokens and cost, from wherever its instrumentation put them."""

from typing import Any

from ingest.adapters import jsontext, tokens
from ingest.adapters.fields import mapping
from ingest.adapters.otlp.attributes import Attributes
from tracelens_client.wire import Span, Usage

# The conventions say that the input includes cached tokens. These two for Bedrock leave them out, of the total too.
CACHE_APART = frozenset(("opentelemetry.instrumentation.bedrock", "opentelemetry.instrumentation.genai.bedrock"))
# Claude Code's, which count as Anthropic does.
BARE_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")


def read(span: Span, found: Attributes, scope: str) -> Usage | None:
    usage = _whole(span, found) if "usage" in found.sources else None
    if counts := found.counts():
        counted = tokens.read_usage(counts, model=span.model, cache="apart" if scope in CACHE_APART else "within")
        usage = tokens.completed(usage, counted)
    if span.type == "llm" and "input_tokens" in found.rest:
        bare = {name: found.rest.get(name) for name in BARE_COUNTS}
        if found.rest.get("cache_ttl") == "1h":
            bare["cache_write_1h_tokens"] = bare["cache_creation_tokens"]
        usage = tokens.completed(usage, tokens.read_usage(bare, cache="apart"))
    if "cost" in found.sources and (cost := _cost(found.parsed("cost"))) is not None:
        usage = usage or Usage()
        usage.cost = cost
    return usage


def _whole(span: Span, found: Attributes) -> Usage | None:
    """It stays an attribute too, since senders count things in it that we have no field for."""
    sent = found.parsed("usage")
    if isinstance(sent, str):  # LiteLLM prints a dict of numbers as Python does.
        sent = jsontext.embedded(sent.replace("'", '"').replace("None", "null"))
    inclusive = found.sources["usage"].convention.inclusive_usage
    return tokens.read_usage(sent, model=span.model, cache="within" if inclusive else None)


def _cost(sent: Any) -> float | None:
    """One figure, or an object with a total or only its parts."""
    parts = {name: cost for name, part in mapping(sent).items() if (cost := tokens.dollars(part)) is not None}
    return parts.get("total", parts.get("total_cost", sum(parts.values()))) if parts else tokens.dollars(sent)
