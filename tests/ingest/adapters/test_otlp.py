import json
from datetime import UTC, datetime

import pytest
from google.protobuf.json_format import MessageToJson
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ingest.adapters.otlp import attributes
from ingest.adapters.otlp import encodings as otlp
from ingest.content import shapes as content
from ingest.delivery import BadInput
from tests.ingest.adapters.bodies import SPAN, TRACE, encode, json_values, otlp_request, otlp_span, pairs, protobuf
from tracelens_client.wire import Error, Usage

ASKED, ANSWERED = [{"role": "user", "content": "Why?"}], [{"role": "assistant", "content": "Because."}]
DOCUMENT = {"id": "d1", "content": "Thirty days", "score": 0.5}
dumps = json.dumps


def read(*spans, **options):
    request = otlp_request(*spans, **options)
    delivery = otlp.read_protobuf(protobuf(request))
    assert delivery == otlp.read_json(encode(request))
    return delivery


def one(values=None, **fields):
    [span] = read(otlp_span(values, **fields)).spans
    return span


def event(name, values):
    return {"name": name, "attributes": pairs(values)}


def parts(role, text):
    return dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


MODEL_CALLS = {
    "OpenInference": {
        "openinference.span.kind": "LLM",
        "llm.model_name": "m",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.type": "text",
        "llm.input_messages.0.message.contents.0.message_content.text": "Why?",
        "input.value": dumps({"messages": ASKED}),
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "Because.",
        "llm.token_count.prompt": 100,
        "llm.token_count.completion": 8,
        "llm.token_count.prompt_details.cache_read": 90,
    },
    "GenAI": {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "alias",
        "gen_ai.response.model": "m",
        "gen_ai.system_instructions": dumps([{"type": "text", "content": "Be brief"}]),
        "gen_ai.input.messages": parts("user", "Why?"),
        "gen_ai.output.messages": parts("assistant", "Because."),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 8,
        "gen_ai.usage.cache_read.input_tokens": 90,
    },
    "OpenLLMetry": {
        "llm.request.type": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": "Why?",
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.content": "Because.",
        "gen_ai.usage.prompt_tokens": 10,
        "gen_ai.usage.completion_tokens": "8",
        "gen_ai.usage.cache_read_input_tokens": 90,
    },
    "Vercel AI": {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.id": "m",
        "ai.prompt.messages": dumps(ASKED),
        "ai.response.text": "Because.",
        "ai.usage.promptTokens": 100,
        "ai.usage.completionTokens": 8,
        "ai.usage.cachedInputTokens": 90,
    },
    "Langfuse": {
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": "m",
        "langfuse.observation.input": dumps(ASKED),
        "langfuse.observation.output": "Because.",
        "langfuse.observation.usage_details": dumps({"input": 10, "output": 8, "input_cache_read": 90, "total": 108}),
    },
    "MLflow": {
        "mlflow.spanType": '"CHAT_MODEL"',
        "mlflow.llm.model": '"m"',
        "mlflow.spanInputs": dumps({"messages": ASKED}),
        "mlflow.spanOutputs": '"Because."',
        "mlflow.chat.tokenUsage": dumps({"input_tokens": 100, "output_tokens": 8, "cache_read_input_tokens": 90}),
    },
}
TOOL_CALLS = {
    "OpenInference": {"openinference.span.kind": "TOOL", "tool.name": "find", "input.value": 0, "output.value": 1},
    "GenAI": {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "find",
        "gen_ai.tool.call.arguments": 0,
        "gen_ai.tool.call.result": 1,
    },
    "OpenLLMetry": {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": "find",
        "traceloop.entity.input": 0,
        "traceloop.entity.output": 1,
    },
    "Vercel AI": {
        "ai.operationId": "ai.toolCall",
        "ai.toolCall.name": "find",
        "ai.toolCall.args": 0,
        "ai.toolCall.result": 1,
    },
    "Pydantic AI": {"gen_ai.tool.name": "find", "gen_ai.tool.call.id": "c", "tool_arguments": 0, "tool_response": 1},
}
RETRIEVALS = {
    "OpenInference": otlp_span(
        {"openinference.span.kind": "RETRIEVER", "output.value": dumps([DOCUMENT])}
        | {f"retrieval.documents.0.document.{key}": value for key, value in DOCUMENT.items()}
    ),
    "GenAI": otlp_span({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": dumps([DOCUMENT])}),
    "OpenLLMetry": otlp_span(
        events=[
            event(
                "db.query.result",
                {"db.query.result.id": "d1", "db.query.result.document": "Thirty days", "db.query.result.score": 0.5},
            )
        ]
    ),
    "MLflow": otlp_span(
        {
            "mlflow.spanType": '"RETRIEVER"',
            "mlflow.spanOutputs": dumps([{"id": "d1", "page_content": "Thirty days", "score": 0.5}]),
        }
    ),
}


@pytest.mark.parametrize("convention", MODEL_CALLS)
def test_a_model_call_reads_the_same_in_each_convention(convention):
    span = one(MODEL_CALLS[convention] | {"mine": 1})
    assert (span.type, span.model, span.attributes["mine"]) == ("llm", "m", 1)
    assert (content.main_text(span.input), content.main_text(span.output)) == ("Why?", "Because.")
    assert span.usage == Usage(input_tokens=100, output_tokens=8, cache_read_tokens=90)
    assert "Why?" not in str(span.attributes)


@pytest.mark.parametrize("convention", TOOL_CALLS)
@pytest.mark.parametrize(("sent", "arguments"), [('{"city": "\\u5317\\u4eac"}', {"city": "北京"}), ("{n: 7", "{n: 7")])
def test_a_tool_call_reads_the_same_in_each_convention(convention, sent, arguments):
    span = one({key: {0: sent, 1: "[3]"}.get(value, value) for key, value in TOOL_CALLS[convention].items()})
    assert (span.type, span.component_key, span.input, span.output) == ("tool", "find", arguments, [3])


@pytest.mark.parametrize("convention", RETRIEVALS)
def test_a_retrieval_reads_the_same_in_each_convention(convention):
    [span] = read(RETRIEVALS[convention]).spans
    assert (span.type, span.output, span.attributes) == ("retriever", {"documents": [DOCUMENT]}, None)


def test_a_retrievers_other_output_is_kept_and_documents_keep_their_order():
    span = one({"output.value": "12 found"} | {f"retrieval.documents.{n}.document.content": str(n) for n in (10, 2)})
    assert span.output == {"documents": [{"content": "2"}, {"content": "10"}], "value": "12 found"}


def test_a_reranker_has_documents_on_both_sides():
    sides = {f"reranker.{side}_documents.0.document.content": "a" for side in ("input", "output")}
    span = one({"openinference.span.kind": "RERANKER", "reranker.query": "Why?"} | sides)
    assert span.input == {"documents": [{"content": "a"}], "query": "Why?"}
    assert span.output == {"documents": [{"content": "a"}]}


def test_a_vercel_call_is_known_by_its_function_id():
    assert one(MODEL_CALLS["Vercel AI"] | {"ai.telemetry.functionId": "rewrite"}).component_key == "rewrite"


def test_messages_may_come_as_events():
    choice = {"finish_reason": "length", "message": dumps(ANSWERED[0])}
    events = [event("gen_ai.user.message", {"content": "Why?"}), event("gen_ai.choice", choice), event("mine", {})]
    span = one({"gen_ai.request.model": "m"}, events=events)
    assert (span.input, content.main_text(span.output)) == (ASKED, "Because.")
    assert span.attributes == {"finish_reason": "length", "events": [{"name": "mine", "time": None, "attributes": {}}]}


def test_a_pydantic_ai_agent_has_a_question_and_no_tokens_of_its_own():
    span = one(
        {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "helper",
            "pydantic_ai.all_messages": parts("user", "Why?"),
            "final_result": "Because.",
            "gen_ai.aggregated_usage.input_tokens": 100,
        }
    )
    assert (span.component_key, content.main_text(span.input), span.output) == ("helper", "Why?", "Because.")
    assert span.usage is None


@pytest.mark.parametrize(
    "span",
    [
        otlp_span(droppedAttributesCount=3),
        otlp_span({"output.value": "__REDACTED__"}),
        otlp_span({"gen_ai.input.messages": dumps([{"role": "user", "parts": [{"type": "text"}]}])}),
        otlp_span({"gen_ai.output.messages": dumps([{"role": "assistant", "parts": [{"type": "text"}]}])}),
        otlp_span({"gen_ai.retrieval.documents": dumps([{"id": "d1", "score": 0.5}])}),
    ],
)
def test_content_that_was_left_out_is_marked(span):
    assert read(span).spans[0].attributes["content_dropped"] is True


def test_an_exception_fails_a_span_only_with_its_status():
    events = [event("exception", {"exception.type": "KeyError", "exception.message": "7", "exception.stacktrace": "s"})]
    failed, handled = one(events=events, status={"code": 2}), one(events=events)
    assert (failed.status, failed.error) == ("error", Error(type="KeyError", message="7", stack="s"))
    assert (handled.error, handled.attributes["events"][0]["name"]) == (None, "exception")


def test_the_resource_describes_the_trace_and_links_are_inputs():
    links = [{"traceId": TRACE, "spanId": "0c" * 8}, {"traceId": "0d" * 16, "spanId": SPAN}]
    span = otlp_span({"session.id": 7}, links=links, parentSpanId="0" * 16, startTimeUnixNano="1796119200123456789")
    delivery = read(span, resource={"service.name": "shop", "service.version": "2", "host.name": "a"})
    [trace], [span] = delivery.traces, delivery.spans
    assert (trace.app, trace.pipeline_version, trace.session_id, trace.metadata["host.name"]) == ("shop", "2", "7", "a")
    assert (span.inputs_from, span.attributes["links"][0]["trace_id"]) == (["0c" * 8], "0d" * 16)
    assert (span.parent_span_id, span.start_time) == (None, datetime(2026, 12, 1, 10, 0, 0, 123456, UTC))


def test_a_string_cut_inside_a_character_costs_that_character_only():
    body = protobuf(otlp_request(otlp_span({"input.value": "caféX"}))).replace("éX".encode(), b"e \xc3")
    assert otlp.read_protobuf(body).spans[0].input == "cafe \ufffd"


def test_json_from_protobufs_own_printer_is_read():
    body = protobuf(otlp_request(otlp_span(kind=3, status={"code": 2}, endTimeUnixNano="5000")))
    assert otlp.read_json(MessageToJson(ExportTraceServiceRequest.FromString(body)).encode()) == otlp.read_protobuf(
        body
    )


def test_a_body_of_another_kind_is_refused():
    with pytest.raises(BadInput, match="protobuf"):
        otlp.read_protobuf(b'{"resourceSpans": []}')
    with pytest.raises(BadInput, match="resourceSpans"):
        otlp.read_json(b'{"resource_spans": []}')


KEYS = st.sampled_from(list(attributes.FIELDS)) | st.builds(
    "".join, st.tuples(st.sampled_from(attributes.PREFIXES), st.sampled_from(["", "0", "0.a", "0.a.1", "a", "0.0"]))
)
WORDS = st.sampled_from(["", "tool", "llm", "agent", "retriever", "documents", "role", "content", "total", "{", "\0"])
VALUES = json_values(WORDS).map(dumps) | WORDS | st.integers(-5, 2**62) | st.lists(WORDS, max_size=2)


@given(st.dictionaries(KEYS, VALUES, max_size=12))
def test_no_attributes_make_a_span_unreadable_and_both_encodings_agree(values):
    assert len(read(otlp_span(values)).spans) == 1


@pytest.mark.parametrize("listed", [{"role": "user"}, {"role": "user", "content": "Why?"}])
def test_messages_that_are_listed_in_part_do_not_replace_the_whole_input(listed):
    spread = {f"llm.input_messages.0.message.{key}": value for key, value in listed.items()}
    whole = {"messages": [*ASKED, *ANSWERED]}
    assert one({"openinference.span.kind": "CHAIN", "input.value": dumps(whole), **spread}).input == whole


def test_a_llamaindex_chat_engine_answers_with_its_response_and_keeps_the_rest():
    sent = {"response": "Because.", "sources": ["ToolOutput(blocks=[], tool_name='retriever')"]}
    span = one({"openinference.span.kind": "CHAIN", "output.value": dumps(sent)}, name="ContextChatEngine.chat")
    assert (span.output, span.attributes) == ("Because.", {"output.value": sent})
