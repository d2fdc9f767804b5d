"""Reads from one trace how each of its components was set up: model, parameters, tools and prompt."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct, field

from ingest.content import shapes
from ingest.record import Record
from tracelens.reporting.changes.prompts import Prompt, without_values
from tracelens_client.wire import Span

Kind = Literal["model", "prompt", "tool", "parameter", "step", "version"]
FETCHERS = ("retriever", "reranker", "tool")
# Where senders keep a request's settings, apart from the input itself.
HOLDERS = (
    *("invocation_params", "ls_invocation_params", "llm.invocation_parameters", "embedding.invocation_parameters"),
    *("langfuse.observation.model.parameters", "model_parameters", "model_request_parameters", "request_data"),
    *("config", "generationConfig", "generation_config", "inferenceConfig", "options"),
)
PREFIXES = re.compile(r"^(?:gen_ai\.request\.|llm\.request\.|ai\.settings\.|reranker\.|ls_)")
# By their names in lower case without underscores, so that a change of client is no change.
OF_MODELS = {
    name.replace("_", ""): name
    for name in (
        *("temperature", "top_p", "top_k", "max_tokens", "frequency_penalty", "presence_penalty", "stop", "seed"),
        *("reasoning", "reasoning_effort", "thinking", "verbosity", "response_format", "tool_choice"),
        *("parallel_tool_calls", "dimensions"),
    )
} | {"maxcompletiontokens": "max_tokens", "maxoutputtokens": "max_tokens", "stopsequences": "stop"}
OF_SEARCHES = {
    name.replace("_", ""): name
    for name in ("k", "top_k", "top_n", "limit", "similarity_top_k", "score_threshold", "min_score", "index")
}
PARAMETERS = {"llm": OF_MODELS, "embedding": OF_MODELS, "retriever": OF_SEARCHES, "reranker": OF_SEARCHES}
TOOL_LISTS = ("tools", "functions", "function_tools", "gen_ai.tool.definitions", "ai.prompt.tools")
SPREAD_TOOL = re.compile(r"(?:llm\.request\.functions|gen_ai\.tool)\.(\d+)\.(name|description|parameters)")
# An agent's later calls repeat its first, so a long run costs no more than a short one.
CALLS_READ, VALUES_READ, SHORTEST_VALUE = 6, 200, 12


class Component(NamedTuple):
    app: str
    key: str


class Setting(NamedTuple):
    kind: Kind
    name: str
    value: str


class Setup(Struct):
    settings: set[Setting] = field(default_factory=set)
    prompts: list[Prompt] = []
    calls: int = 0
    failed: bool = False  # One of its calls raised an error of its own.


class Run(Struct):
    person: str  # The user, or else the session, or else the trace.
    setups: dict[Component, Setup]


def read(record: Record) -> Run:
    """The run's root also holds its version, and which steps ran."""
    trace, setups = record.trace, dict[Component, Setup]()
    root = next((span for span in record.spans if not span.parent_span_id), record.spans[0])
    values, app = _values(record, root), trace.app or ""
    passed_up_to = {span.parent_span_id for span in record.spans if span.status == "error" and span.type in PARAMETERS}
    for span in record.spans:
        if span.type in PARAMETERS:
            setup = setups.setdefault(Component(app, span.component_key or ""), Setup())
            setup.failed |= span.status == "error" and span.span_id not in passed_up_to
            if setup.calls < CALLS_READ:
                _add_call(setup, span, values)
    steps = {span.component_key or "" for span in record.spans if span is not root}
    whole = setups.setdefault(Component(app, root.component_key or ""), Setup())
    whole.settings |= {Setting("step", step, "runs") for step in steps}
    if trace.pipeline_version:
        setups[Component(app, "")] = Setup({Setting("version", "", trace.pipeline_version)})
    return Run(trace.user_id or trace.session_id or trace.trace_id, setups)


def _add_call(setup: Setup, span: Span, values: list[str]) -> None:
    setup.calls += 1
    request, known = _request(span), PARAMETERS[span.type or ""]
    if span.model:
        setup.settings.add(Setting("model", "", span.model))
    for key, value in request.items():
        if value not in (None, "", []) and (name := known.get(PREFIXES.sub("", key).replace("_", "").lower())):
            setup.settings.add(Setting("parameter", name, _text(value)))
    if span.type == "llm":
        setup.settings.update(_tools(request))
        prompt = _prompt(span.input, values)
        if prompt.text.strip() and all(prompt.opening != earlier.opening for earlier in setup.prompts):
            setup.prompts.append(prompt)


def _request(span: Span) -> dict[str, Any]:
    request = (span.attributes or {}) | (span.input if isinstance(span.input, dict) else {})
    for key in HOLDERS:
        if key in request and isinstance(held := _parsed(request[key]), dict):
            request = held | request
    return request


def _tools(request: dict[str, Any]) -> Iterator[Setting]:
    spread: dict[str, dict[str, Any]] = {}
    for key, value in request.items():
        if found := SPREAD_TOOL.fullmatch(key):
            spread.setdefault(found[1], {})[found[2]] = _parsed(value)
    listed = next((tools for key in TOOL_LISTS if isinstance(tools := _parsed(request.get(key)), list)), None)
    for tool in map(_parsed, listed or spread.values()):
        for one in _declarations(tool):
            name = one.get("name") or one.get("type")
            rest = {key: value for key, value in one.items() if key not in ("name", "type") and value}
            if isinstance(name, str):
                yield Setting("tool", name, _text(rest) if rest else "offered")


def _declarations(tool: Any) -> list[dict[str, Any]]:
    if not isinstance(tool, dict):
        return [{"name": tool}]
    inner = tool.get("function") or tool.get("toolSpec") or tool.get("function_declarations") or tool
    return [one for one in (inner if isinstance(inner, list) else [inner]) if isinstance(one, dict)]


def _prompt(given: Any, values: list[str]) -> Prompt:
    """A chat's history is its users' words, so only its instructions and its last request are read.

    A change to examples that are given as earlier messages therefore goes unseen.
    """
    chat = shapes.messages(given)
    if not chat:
        return Prompt("", without_values(shapes.main_text(given, "input"), values))
    system = "\n".join(message.text for message in chat if message.role == "system")
    request = next((message.text for message in reversed(chat) if message.role == "user"), "")
    return Prompt(without_values(system, values), without_values(request, values))


def _values(record: Record, root: Span) -> list[str]:
    """The run's question and fetched texts, longest first. These never count as template, even if they recur."""
    fetched = [span.output for span in record.spans if span.type in FETCHERS][:VALUES_READ]
    asked = [] if root.type == "llm" or shapes.messages(root.input) else [shapes.main_text(root.input, "input")]
    texts = {
        leaf for _, leaf in shapes.leaves([asked, fetched]) if isinstance(leaf, str) and len(leaf) >= SHORTEST_VALUE
    }
    return sorted(texts, key=lambda text: (-len(text), text))[:VALUES_READ]


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value[:1] in ("{", "["):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value)
    return value


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode()
