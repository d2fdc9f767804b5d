"""Senders' habits that no recording in tests/clients shows."""

import itertools
import json

import pytest

from ingest import merge
from ingest.adapters.langsmith.bodies import read_batch
from ingest.adapters.otlp import encodings as otlp
from ingest.content import shapes as content
from tests.ingest.adapters.bodies import encode, otlp_request, otlp_span, pairs
from tracelens_client.wire import Error, Usage

pytestmark = pytest.mark.once
dumps = json.dumps
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "claude-sonnet-4-5"}


def read(*spans):
    return otlp.read_json(encode(otlp_request(*spans)))


def one(values, **fields):
    return read(otlp_span(values, **fields)).spans[0]


def event(name, **values):
    return {"name": name, "attributes": pairs(values)}


def test_adks_first_schema():
    def adk(**values):
        return {f"gcp.vertex.agent.{key}": dumps(value) for key, value in values.items()}

    said = {"role": "model", "parts": [{"text": "Rain."}]}
    request = {"model": "m", "contents": [{"role": "user", "parts": [{"text": "Weather?"}]}]}
    response = {"content": said, "usage_metadata": {"prompt_token_count": 9, "thoughts_token_count": 4}}
    call = one({"gen_ai.request.model": "m"} | adk(llm_request=request, llm_response=response))
    assert (content.main_text(call.input), content.main_text(call.output)) == ("Weather?", "Rain.")
    assert call.usage == Usage(input_tokens=9, output_tokens=4, reasoning_tokens=4)
    tool = one(adk(llm_request={}, llm_response={}, tool_call_args={"city": "Oslo"}, tool_response={}))
    assert (tool.input, tool.output) == ({"city": "Oslo"}, None)


def test_claude_codes_bare_counts():
    counts = {"input_tokens": 60, "output_tokens": 9, "cache_read_tokens": 30, "cache_creation_tokens": 10}
    span = one(counts | {"gen_ai.request.model": "m", "cache_ttl": "1h"}, name="claude_code.llm_request")
    assert span.usage == Usage(
        input_tokens=100, output_tokens=9, cache_read_tokens=30, cache_write_tokens=10, cache_write_1h_tokens=10
    )


def test_the_reply_itself_adds_what_the_attributes_leave_out():
    usage = {"input_tokens": 5, "output_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 95}}
    span = one(CHAT | {"gen_ai.usage.output_tokens": 9, "output.value": dumps({"usage": usage})})
    assert (span.usage.input_tokens, span.usage.cache_write_1h_tokens) == (100, 95)


def test_spring_ai():
    tool = {"definition.name": "weather", "call.arguments": '{"city": "Oslo"}', "call.result": '"Rain"'}
    span = one({"spring.ai.kind": "tool_call"} | {f"spring.ai.tool.{key}": value for key, value in tool.items()})
    assert (span.type, span.component_key, span.input, span.output) == ("tool", "weather", {"city": "Oslo"}, "Rain")
    search = one({"spring.ai.kind": "vector_store", "db.operation.name": "query", "db.vector.query.content": "rain"})
    assert (search.type, search.input) == ("retriever", "rain")
    client = read(otlp_span({"spring.ai.kind": "chat_client", "spring.ai.chat.client.conversation.id": "c1"}))
    assert (client.spans[0].type, client.traces[0].session_id) == ("chain", "c1")


def test_semantic_kernel():
    counts = {"gen_ai.response.prompt_tokens": 9, "gen_ai.response.completion_tokens": 2}
    span = one({"gen_ai.operation.name": "chat.completions", "gen_ai.response.finish_reason": '["ToolCalls"]'} | counts)
    assert (span.type, span.attributes["finish_reason"]) == ("llm", "tool_calls")
    assert span.usage == Usage(input_tokens=9, output_tokens=2)


@pytest.mark.parametrize("operation", ["acompletion", "a_proxys_own_word"])
def test_a_proxys_operation_is_a_model_call_at_the_cost_that_it_states(operation):
    stated = {"gen_ai.operation.name": operation, "gen_ai.usage.input_tokens": 9, "gen_ai.cost.total_cost": 0.5}
    span = one(CHAT | stated)
    assert (span.type, span.usage.cost) == ("llm", 0.5)


def test_logfires_template_is_filled_and_stays_the_component():
    span = one({"logfire.msg": "find order 7"}, name="find order {order}")
    assert (span.name, span.component_key) == ("find order 7", "find order {order}")


@pytest.mark.parametrize(
    ("sent", "kept"), [("ai.toolCall", "find"), ("execute_tool find", "find"), ("second try", "second try")]
)
def test_only_a_generic_name_gives_way_to_the_tools(sent, kept):
    span = one({"ai.operationId": "ai.toolCall", "ai.toolCall.name": "find"}, name=sent)
    assert (span.name, span.component_key) == (kept, "find")


@pytest.mark.parametrize(("said", "text"), [('[{"text": "Why?"}]', "Why?"), ('[{"row": 1}]', '[{"row": 1}]')])
def test_json_in_an_event_is_parts_only_if_it_looks_like_them(said, text):
    assert content.main_text(one(CHAT, events=[event("gen_ai.user.message", content=said)]).input) == text


def test_a_response_that_failed_without_an_exception_fails_its_span():
    reply = {"object": "response", "status": "failed", "error": {"code": "server_error", "message": "No reply."}}
    span = one(CHAT | {"output.value": dumps(reply)})
    assert (span.status, span.error) == ("error", Error(type="server_error", message="No reply."))


def test_a_tools_values_are_taken_out_of_their_wrapping():
    given = {"input_str": "{'city': 'Oslo'}", "tags": [], "inputs": {"city": "Oslo"}}
    reply = [{"role": "tool", "parts": [{"type": "tool_call_response", "response": [{"text": '{"sky": "grey"}'}]}]}]
    span = one(
        {"traceloop.span.kind": "tool", "traceloop.entity.input": dumps(given), "gen_ai.output.messages": dumps(reply)}
    )
    assert (span.input, span.output) == ({"city": "Oslo"}, {"sky": "grey"})


def test_adks_runner_is_asked_its_new_message():
    given = {"user_id": "u1", "new_message": {"role": "user", "parts": [{"text": "Why?"}]}}
    assert content.main_text(one({"input.value": dumps(given)}).input, "input") == "Why?"


@pytest.mark.parametrize(("named", "session"), [({}, "t1"), ({"session.id": "s1"}, "s1")])
def test_langgraphs_thread_is_the_session_unless_one_is_named(named, session):
    assert read(otlp_span({"langfuse.observation.metadata.thread_id": '"t1"'} | named)).traces[0].session_id == session


@pytest.mark.parametrize("root", [{"session.id": "a"}, {}])
def test_the_outermost_session_is_the_traces_in_any_order_and_grouping(root):
    def below(number, session):
        ids = {"spanId": f"{number:016x}", "parentSpanId": "0b" * 8}
        return otlp_span({"session.id": session}, startTimeUnixNano=str(number * 10**9), **ids)

    for spans in itertools.permutations([otlp_span(root), below(1, "m"), below(2, "z"), below(3, "m")]):
        for deliveries in ([read(*spans)], [read(span) for span in spans]):
            assert merge.assemble(deliveries)[0].trace.session_id == root.get("session.id", "m")


def test_a_sub_agents_thread_is_not_the_traces():
    root = {"id": "r", "trace_id": "r", "extra": {"metadata": {"thread_id": "a"}}}
    inner = {"id": "s", "trace_id": "r", "parent_run_id": "r", "extra": {"metadata": {"thread_id": "z"}}}
    assert merge.assemble([read_batch(encode({"post": [root, inner]}))])[0].trace.session_id == "a"


def used(**counts):
    return {f"gen_ai.usage.{name}": value for name, value in counts.items()}


def vercel(provider, facts, **counts):
    values = {"ai.operationId": "ai.streamText.doStream", "ai.response.providerMetadata": dumps({provider: facts})}
    return values | {f"ai.usage.{name}": value for name, value in counts.items()}


CACHED = Usage(input_tokens=600, output_tokens=9, cache_read_tokens=200, cache_write_tokens=100)
DETAILS = {"cache_read": 200, "cache_creation": 100}
ANTHROPICS = {"input_tokens": 300, "output_tokens": 1, "cache_read_input_tokens": 200}
ANTHROPICS["cache_creation_input_tokens"] = 100
FILED_ELSEWHERE = {
    "as a Python dict": used(input_tokens=600, output_tokens=9, input_token_details=str(DETAILS)),
    "in LangSmith's metadata": used(input_tokens=600, output_tokens=9)
    | {"langsmith.metadata.usage_metadata": dumps({"input_tokens": 600, "input_token_details": DETAILS})},
    "in OpenInference's metadata": {
        "llm.token_count.prompt": 300,
        "llm.token_count.completion": 9,
        "llm.token_count.total": 609,
        "metadata": dumps(used(cache_read_input_tokens=200, cache_write_input_tokens=100)),
    },
    "Vercel 4": vercel(
        "anthropic",
        {"cacheReadInputTokens": 200, "cacheCreationInputTokens": 100},
        promptTokens=300,
        completionTokens=9,
    ),
    "Vercel 5": vercel("anthropic", {"usage": ANTHROPICS}, inputTokens=300, outputTokens=9, totalTokens=309),
    "Vercel 5 on Bedrock": vercel(
        "bedrock", {"usage": {"cacheWriteInputTokens": 100}}, inputTokens=300, outputTokens=9, cachedInputTokens=200
    ),
    "Vercel 6, which counts them itself": vercel(
        "bedrock",
        {"usage": {"cacheWriteInputTokens": 100}},
        **{"inputTokens": 600, "outputTokens": 9, "cachedInputTokens": 200, "inputTokenDetails.cacheWriteTokens": 100},
    ),
}


@pytest.mark.parametrize("name", FILED_ELSEWHERE)
def test_cached_tokens_are_found_wherever_they_were_filed(name):
    assert one(CHAT | FILED_ELSEWHERE[name]).usage == CACHED


def test_vercel_passes_on_a_stated_cost_and_unlisted_reasoning():
    counts = {"promptTokens": 70, "completionTokens": 20}
    assert one(vercel("openrouter", {"usage": counts | {"cost": 0.5}}, **counts)).usage.cost == 0.5
    geminis = {"promptTokenCount": 70, "candidatesTokenCount": 20, "thoughtsTokenCount": 15}
    assert one(vercel("google", {"usageMetadata": geminis}, **counts)).usage.output_tokens == 35


def test_a_total_is_no_output_but_may_be_all_that_shows_a_count():
    reply = {"usage_metadata": {"prompt_token_count": 361, "candidates_token_count": 53}}
    mislabelled = used(input_tokens=361, output_tokens=414) | {"gcp.vertex.agent.llm_response": dumps(reply)}
    assert one(CHAT | mislabelled).usage == Usage(input_tokens=361, output_tokens=53)
    assert one(CHAT | used(input_tokens=30, total_tokens=50)).usage == Usage(input_tokens=30, output_tokens=20)
    assert one({"gen_ai.operation.name": "embeddings", "llm.usage.total_tokens": 50}).usage == Usage(input_tokens=50)


ASKED, SAID = {"role": "user", "content": "Weather?"}, {"role": "assistant", "content": "Rain."}
DIALECTS = {
    "Logfire's events": CHAT
    | {
        "events": dumps(
            [ASKED | {"event.name": "gen_ai.user.message"}, {"message": SAID, "event.name": "gen_ai.choice"}]
        )
    },
    "Logfire's wrappers": {
        "request_data": dumps({"model": "claude-sonnet-4-5", "messages": [ASKED]}),
        "response_data": dumps({"message": SAID}),
    },
    "Pipecat": CHAT | {"input": dumps([ASKED]), "output": "Rain."},
    "Sentry": CHAT | {"gen_ai.request.messages": dumps([ASKED]), "gen_ai.response.text": "Rain."},
    "Genkit": {
        "genkit:metadata:subtype": "model",
        "genkit:name": "claude-sonnet-4-5",
        "genkit:input": dumps({"messages": [{"role": "user", "content": [{"text": "Weather?"}]}]}),
        "genkit:output": dumps({"message": {"role": "model", "content": [{"text": "Rain."}]}}),
    },
    "empty attributes beside full ones": CHAT
    | {"input.value": "", "output.value": "", "gen_ai.response.model": ""}
    | {"gen_ai.input.messages": dumps([ASKED]), "gen_ai.output.messages": dumps([SAID])},
    "a stream that LangChain joined": {
        "openinference.span.kind": "LLM",
        "input.value": "Weather?",
        "output.value": dumps(SAID | {"response_metadata": {"model_name": "claude-sonnet-4-5" * 2}}),
    },
}


@pytest.mark.parametrize("name", DIALECTS)
def test_a_call_has_its_model_question_and_answer(name):
    call = one(DIALECTS[name])
    said = content.main_text(call.input, "input"), content.main_text(call.output, "output")
    assert (call.type, call.model, said) == ("llm", "claude-sonnet-4-5", ("Weather?", "Rain."))


def test_livekits_tools():
    values = {"lk.function_tool.name": "book", "lk.pii.function_tool.arguments": '{"day": 7}'}
    values |= {"lk.pii.function_tool.output": "no table", "lk.function_tool.is_error": True}
    tool = one(values, name="function_tool")
    assert (tool.type, tool.name, tool.input, tool.error) == ("tool", "book", {"day": 7}, Error(message="no table"))


RAIN = {"type": "text", "content": "Rain."}


@pytest.mark.parametrize(
    "said",
    [
        {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": dumps([RAIN])},
        {"gen_ai.output.messages": dumps([{"role": "assistant", "content": dumps([RAIN])}])},
        {"gen_ai.output.messages": [dumps({"role": "assistant", "parts": [RAIN]})]},
        {"output.value": dumps({"role": "assistant", "parts": [{"type": "blob", "content": "iVBORw0KGgo="}, RAIN]})},
        {"output.value": dumps({"role": "assistant", "content": [{"type": "compaction", "content": "So far"}, RAIN]})},
        {"output.value": dumps({"role": "assistant", "content": None, "audio": {"transcript": "Rain."}})},
        {"output.value": dumps({"output": [{"type": "mcp_list_tools"}, {"role": "assistant", "content": "Rain."}]})},
        {
            "output.value": dumps(
                {"id": "i", "steps": [{"type": "thought"}, {"type": "model_output", "content": [RAIN]}]}
            )
        },
        {"response.model_output": "Rain."},
        {"mastra.agent_run.output": dumps({"text": "Rain.", "files": []})},
    ],
)
def test_an_answer_is_its_words_alone(said):
    assert content.main_text(one(CHAT | said).output, "output") == "Rain."


@pytest.mark.parametrize("key", ["gen_ai.input.messages", "input.value"])
def test_a_prompt_that_was_cut_at_the_limit_for_an_attribute_proves_nothing(key):
    whole, json_type = dumps([{"role": "user", "parts": [RAIN]}]), {"input.mime_type": "application/json"}
    dropped = ["content_dropped" in (one(json_type | {key: sent}).attributes or {}) for sent in (whole, whole[:-9])]
    assert dropped == [False, True]


@pytest.mark.parametrize(
    "said",
    [
        {"session.id": "chat-1", "gen_ai.conversation.id": "made-up-for-this-run", "user.id": "ann"},
        {"session.id": '"chat-1"', "user.id": '"ann"'},
        {"gen_ai.session.id": "chat-1", "gen_ai.user.id": "ann"},
        {"session_id": "chat-1", "user_id": "ann"},
    ],
)
def test_the_session_and_the_user_that_the_app_names(said):
    [trace] = read(otlp_span(CHAT | said)).traces
    assert (trace.session_id, trace.user_id) == ("chat-1", "ann")
