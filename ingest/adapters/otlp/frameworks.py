"""What a table of attribute names cannot say: the habits of single frameworks, one function each."""

import re
from collections.abc import Callable
from typing import Any

from ingest.adapters.failures import fail
from ingest.adapters.fields import label, mapping
from ingest.adapters.jsontext import as_text
from ingest.adapters.otlp.attributes import Attributes
from ingest.content.shapes import leaves
from ingest.record import CONTENT_DROPPED
from tracelens_client.wire import Error, Span

LIVEKIT_TOOL = "lk.function_tool.name"
_REPR = re.compile(r"<[A-Za-z_][\w.]*(?: object|\(|>$)|[A-Z]\w*\((?:\w+=|\)$)")
_METHOD = re.compile(r"[A-Z]\w+\.(?!forward|__call__|generate|invoke)\w+$")  # Not those of DSPy, smolagents or Agno.
_LLAMAINDEX_AGENT = re.compile(r"\w*Agent\w*\.run")


def _llamaindex(span: Span, found: Attributes) -> None:
    """Every method is a span, and its arguments and result are often only reprs, cut at 200 characters."""
    name = span.name or ""
    if name.endswith("postprocess_nodes"):
        return  # Its reprs have the ids of the passages that it was given and that it let through.
    if span.type == "llm" and not span.usage and not name.endswith(("chat", "complete")):
        span.type = "chain"  # Another method of the model's class, such as `predict`, which calls one of those.
    elif _LLAMAINDEX_AGENT.fullmatch(name):
        span.type = "agent"
    elif span.type == "tool":
        if mapping(span.input).keys() == {"kwargs"}:
            span.input = span.input["kwargs"]
        if "raw_output" in mapping(span.output):
            found.rest["output.value"], span.output = span.output, span.output["raw_output"]
            if found.rest["output.value"].get("is_error"):
                fail(span, Error(message=as_text(span.output)))
    elif isinstance(reply := mapping(span.output).get("response"), str) and _has_reprs(span.output):
        found.rest["output.value"], span.output = span.output, reply  # A chat engine's, beside its sources' reprs.
    for side in ("input", "output"):
        value = getattr(span, side)
        if span.type == "retriever" and "value" in mapping(value) and _has_reprs(value["value"]):
            del value["value"]  # The same documents again.
        is_said = span.type == "tool" or span.usage or (side == "input" and isinstance(value, str))
        if not is_said and _has_reprs(value):
            found.rest |= {f"{side}.value": value, CONTENT_DROPPED: True}
            setattr(span, side, None)


def _has_reprs(value: Any) -> bool:
    return any(isinstance(leaf, str) and _REPR.match(leaf) for _, leaf in leaves(value))


def _strands(span: Span, found: Attributes) -> None:
    """An agent's span states the tokens of the agent's whole life, earlier turns included."""
    if span.type != "llm" and span.usage:
        found.rest["lifetime_tokens"] = (span.usage.input_tokens or 0) + (span.usage.output_tokens or 0)
        span.usage = None
    if span.type == "tool" and found.rest.get("gen_ai.tool.status") == "error":
        fail(span, Error(message=as_text(span.output)))


def _claude_code(span: Span, found: Attributes) -> None:
    """A tool's span has one child for the wait for permission and one for the work, which are not tool calls."""
    kinds = {"claude_code.interaction": "agent", "claude_code.llm_request": "llm", "claude_code.tool": "tool"}
    span.type = kinds.get(span.name or "", "chain")
    if found.rest.get("success") is False:
        fail(span, Error(message=as_text(found.rest.get("error"))))


def _spring_ai(span: Span, found: Attributes) -> None:
    if found.rest.get("db.operation.name") == "query":
        span.type = "retriever"


def _livekit_tool(span: Span, found: Attributes) -> None:
    if found.rest.get("lk.function_tool.is_error"):
        fail(span, Error(message=as_text(span.output)))


def _genkit(span: Span, found: Attributes) -> None:
    if span.type in ("llm", "embedding"):
        span.model = span.model or label(found.rest["genkit:name"])


def _logfire(span: Span, found: Attributes) -> None:
    """Its wrappers of OpenAI's and Anthropic's clients once gave their spans no type."""
    if not span.type and "messages" in mapping(span.input):
        span.type = "llm"


BY_ATTRIBUTE = {
    "spring.ai.kind": _spring_ai,
    LIVEKIT_TOOL: _livekit_tool,
    "genkit:name": _genkit,
    "request_data": _logfire,
}


def habits(name: str, scope: str, attributes: dict[str, Any]) -> Callable[[Span, Attributes], None] | None:
    """The function that corrects for the quirks of the span's framework, if there is one."""
    # Phoenix's exports name no scope.
    is_method = not scope and "." in name and "openinference.span.kind" in attributes and _METHOD.match(name)
    if is_method or scope.endswith(".llama_index"):
        return _llamaindex
    providers = attributes.get("gen_ai.system"), attributes.get("gen_ai.provider.name")
    if "strands-agents" in providers or scope.startswith("strands"):
        return _strands
    if name.startswith("claude_code."):
        return _claude_code
    for key in BY_ATTRIBUTE:
        if key in attributes:
            return BY_ATTRIBUTE[key]
    return None
