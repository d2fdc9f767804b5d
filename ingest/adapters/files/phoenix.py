"""Turns the attributes of a span that Phoenix exported back into those that were sent."""

from collections.abc import Iterator
from typing import Any

from ingest.adapters import jsontext
from ingest.adapters.fields import mapping

# Phoenix nests these, which their senders spread over attributes. Other values are left whole.
NESTED = (
    *("llm", "retrieval", "reranker", "embedding", "input", "output", "tool", "session", "user", "tag"),
    "openinference",
)
WHOLE = (".value", ".metadata", "parameters", ".json_schema", ".arguments", ".messages")
# Beside each attribute of the GenAI conventions, Phoenix adds its own, which say less: a tool's reply is left out.
REWORDED = {
    "gen_ai.system_instructions": "llm.input_messages.",
    "gen_ai.input.messages": "llm.input_messages.",
    "gen_ai.output.messages": "llm.output_messages.",
    "gen_ai.operation.name": "openinference.span.kind",
}


def attributes(held: dict[str, Any], columns: dict[str, Any], kind: str | None) -> dict[str, Any]:
    """A data frame has `columns`, with null wherever a span lacks one."""
    found: dict[str, Any] = {}
    for key, value in (held | columns).items():
        is_nested = key in columns or key == "gen_ai" or key.partition(".")[0] in NESTED
        found.update(_spread(key, value) if is_nested else [(key, value)])
    if kind and kind != "UNKNOWN":
        found.setdefault("openinference.span.kind", kind)
    added = tuple(_added(found))
    return {key: value for key, value in found.items() if value not in (None, "NaN") and not key.startswith(added)}


def _added(found: dict[str, Any]) -> Iterator[str]:
    """The beginnings of the attributes that Phoenix made up."""
    if "input.value" not in found:  # OpenInference's own instrumentations send one.
        yield from (own for sent, own in REWORDED.items() if sent in found)
    if found.get("llm.token_count.prompt") == found.get("gen_ai.usage.input_tokens", -1):
        yield "llm.token_count."
    if isinstance(said := found.get("output.value"), str) and len(said) < 1000:
        about = mapping(jsontext.embedded(said))
        if about and all(found.get(f"gen_ai.response.{key}") == value for key, value in about.items()):
            yield from ("output.value", "output.mime_type")


def _spread(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if key.endswith(WHOLE):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _spread(f"{key}.{name}", inner)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for number, inner in enumerate(value):
            yield from _spread(f"{key}.{number}", inner)
    elif value is not None:
        yield key, value
