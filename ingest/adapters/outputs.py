"""What a model's response or a retriever's result says, whichever protocol carried it."""

from typing import Any

from ingest.adapters.failures import fail
from ingest.adapters.fields import label, mapping
from ingest.adapters.tokens import completed, read_usage, service_tier
from ingest.content import shapes as content
from ingest.record import FINISH_REASON, SERVICE_TIER
from tracelens_client.wire import Error, Span

# Where OpenAI, Gemini and LangChain nest the facts about a response, in the order in which they nest.
NESTING = ("output", "outputs", "choices", "candidates", "generations", "message", "kwargs")
ASIDES = ("generation_info", "generationInfo", "response_metadata", "llm_output", "llmOutput", "incomplete_details")
USAGE_KEYS = ("usage_metadata", "usageMetadata", "usage", "token_usage", "tokenUsage")
OLLAMA_COUNTS = ("prompt_eval_count", "eval_count")
MODEL_KEYS = ("model", "model_name", "modelVersion", "model_version")
REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "finishReason", "done_reason", "reason")
SAME_REASON = {
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_use", "tool_call", "tool-calls", "toolcalls", "function_call"), "tool_calls"),
    **dict.fromkeys(("safety", "content-filter", "contentfilter", "content_filtered"), "content_filter"),
}
_ASIDES = frozenset(ASIDES)
_FACTS = frozenset((*USAGE_KEYS, *MODEL_KEYS, *REASON_KEYS, *OLLAMA_COUNTS, SERVICE_TIER))


def read_response(span: Span, attributes: dict[str, Any]) -> None:
    """Fill in the usage, model, finish reason and failure that only the response itself states."""
    for place in _places(span.output) if isinstance(span.output, dict | list) else ():
        if _FACTS.isdisjoint(place):
            continue
        for key in MODEL_KEYS:
            span.model = span.model or _once(label(place.get(key)) or "") or None
        for key in USAGE_KEYS:
            span.usage = completed(span.usage, read_usage(place.get(key), model=span.model))
        if "eval_count" in place:  # Ollama's counts stand beside its message.
            span.usage = completed(span.usage, read_usage({key: place.get(key) for key in OLLAMA_COUNTS}))
        if tier := service_tier(place):
            attributes[SERVICE_TIER] = tier
        # A bare `reason` may be part of a structured answer; OpenAI's stands alone.
        for key in REASON_KEYS if len(place) == 1 and place is not span.output else REASON_KEYS[:-1]:
            if FINISH_REASON not in attributes and (reason := finish_reason(place.get(key))):
                attributes[FINISH_REASON] = reason
    span.model = span.model or label(mapping(span.input).get("model"))
    match span.output:
        case {"object": "response", "status": "failed", "error": dict(error)}:
            fail(span, Error(type=label(error.get("code")), message=label(error.get("message"))))


def finish_reason(sent: Any) -> str | None:
    if isinstance(sent, list) and sent:
        sent = sent[0]
    if not isinstance(sent, str) or not sent:
        return None
    word = _once(sent).lower().removeprefix("finishreason.")  # As Python prints an enum.
    return SAME_REASON.get(word, word)


def _once(word: str) -> str:
    """LangChain joins the chunks of a stream, and with them a word that came in several: "stopstop"."""
    period = (word * 2).find(word, 1)
    return word[:period] if period > 1 else word


def _places(output: Any) -> list[dict[str, Any]]:
    places = [place] if (place := _first_dict(output)) else []
    for key in NESTING:
        if key in place and (inner := _first_dict(place[key])):
            places.append(place := inner)
    return places + [mapping(p[key]) for p in places if not _ASIDES.isdisjoint(p) for key in ASIDES if key in p]


def _first_dict(value: Any) -> dict[str, Any]:
    while isinstance(value, list) and value:
        value = value[0]
    return mapping(value)


def with_documents(output: Any) -> Any:
    """A retriever's output as `{"documents": [{"id", "content", "score"}]}`, with all else that it held."""
    holder = output if isinstance(output, dict) else {"documents": output}
    key = next((key for key in ("documents", "output", "outputs") if key in holder), "")
    items = holder.get(key)
    found = content.documents(items) if isinstance(items, list) else None
    if items is None or found is None or len(found) != len(items):
        return output
    documents = [_document(item, document) for item, document in zip(items, found, strict=True)]
    if None in documents:
        return output
    return {"documents": documents} | {name: value for name, value in holder.items() if name != key}


def _document(item: Any, document: content.Document) -> dict[str, Any] | None:
    """None for a shape that cannot be rewritten without loss."""
    fields: dict[str, Any]
    match document.path[1:]:
        case () if isinstance(item, str):
            fields = {"content": item}
        case ():
            fields = dict(item)
        case (str(key),):
            fields = _renamed(item, key)
        case ("kwargs", str(key)) if item.get("lc"):
            fields = _renamed(item["kwargs"], key)
        case _:
            return None
    for name, value in (("id", document.id), ("score", document.score)):
        if value is not None and fields.get(name) is None:
            fields[name] = value
    return fields


def _renamed(fields: dict[str, Any], key: str) -> dict[str, Any]:
    if "content" in fields:
        return dict(fields)
    return {"content" if name == key else name: value for name, value in fields.items()}
