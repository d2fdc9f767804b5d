import asyncio
import inspect
import json

import anthropic
import openai
import pytest

import tracelens_client as tl
from tests.sdk import providers
from tracelens_client.replay import replay

MESSAGES = [{"role": "user", "content": "Hi"}]
CHAT = {"model": "model", "messages": MESSAGES}
ASK = CHAT | {"max_tokens": 9}
APIS = {
    "chat": (openai, "OpenAI", lambda client: client.chat.completions, CHAT, providers.CHAT),
    "responses": (openai, "OpenAI", lambda client: client.responses, {"model": "m", "input": "Hi"}, providers.RESPONSE),
    "messages": (anthropic, "Anthropic", lambda client: client.messages, ASK, providers.MESSAGE),
}


@pytest.fixture
def connect(sink):
    sink.answer = providers.answer

    def connect(library, name):
        wrap = tl.wrap_openai if library is openai else tl.wrap_anthropic
        return wrap(wrap(getattr(library, name)(base_url=sink.url, api_key="key", max_retries=0)))

    return connect


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("prefix", ["", "Async"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_call_is_one_span_with_the_whole_reply(memory, connect, api, prefix, stream):
    library, name, resource, request, reply = APIS[api]

    async def call():
        async def read(result):
            assert isinstance(result, getattr(library, f"{prefix}Stream")) and not memory.spans
            return [event async for event in result] if prefix else list(result)

        client = connect(library, prefix + name)
        result = resource(client).create(**request, stream=stream, extra_headers={"x": "private"})
        result = await result if prefix else result
        assert await read(result) if stream else result.model == "model-1"
        if inspect.isawaitable(closing := client.close()):
            await closing

    asyncio.run(call())
    (span,) = memory.spans
    assert (span.type, span.model, span.input, span.output) == ("llm", "model-1", request | {"stream": stream}, reply)
    assert (span.usage.input_tokens, span.usage.cache_read_tokens, span.usage.output_tokens) == (100, 90, 2)
    assert "finish_reason" in span.attributes and "ended_by" not in span.attributes


def test_the_stream_helpers(memory, connect):
    async def with_async():
        async with connect(anthropic, "AsyncAnthropic") as client, client.messages.stream(**ASK) as stream:
            return await stream.get_final_text()

    with connect(anthropic, "Anthropic").messages.stream(**ASK) as stream:
        assert "".join(stream.text_stream) == asyncio.run(with_async()) == "Hello"
    with connect(openai, "OpenAI").chat.completions.stream(**CHAT) as stream:
        assert stream.get_final_completion().choices[0].message.content == "Hello"
    assert [span.output for span in memory.spans] == [providers.MESSAGE, providers.MESSAGE, providers.CHAT]


def test_a_stream_closed_early_ends_its_span_and_that_of_the_function_returning_it(memory, connect):
    client = connect(openai, "OpenAI")
    with tl.traced("ask")(lambda: client.chat.completions.create(**CHAT, stream=True))() as stream:
        next(stream)
        assert not memory.spans
    call, outer = memory.spans
    assert (call.output["choices"][0]["message"]["content"], call.status, outer.name) == ("Hel", "ok", "ask")


@pytest.mark.parametrize("midway", [False, True])
def test_the_providers_error_is_recorded_and_raised(memory, connect, sink, midway):
    client = connect(openai, "OpenAI")
    events = [providers.CHAT_EVENTS[0], {"error": {"message": "overloaded"}}]
    sink.answer = lambda request: providers.as_stream(events) if midway else (429, {}, b"{}")
    with pytest.raises(openai.APIError):
        list(client.chat.completions.create(**CHAT, stream=True))
    assert ("overloaded" if midway else "429") in memory.spans[0].error.message


def test_copies_raw_responses_and_embeddings(memory, connect):
    client = connect(openai, "OpenAI").with_options(timeout=30)
    assert client.chat.completions.with_raw_response.create(**CHAT).parse().id == "r1"
    assert len(list(client.chat.completions.with_raw_response.create(**CHAT, stream=True).parse())) == 5
    assert connect(anthropic, "Anthropic").messages.with_raw_response.create(**ASK).parse().id == "r1"
    client.embeddings.create(model="model", input="text")
    summary = {"vectors": 1, "dimensions": 2}
    assert [span.output for span in memory.spans] == [providers.CHAT, providers.CHAT, providers.MESSAGE, summary]


def test_with_tracing_off_the_client_just_works(connect):
    assert connect(openai, "OpenAI").chat.completions.create(**CHAT).id == "r1"


def test_a_replay_serves_or_corrects_a_model_call_without_the_provider(memory, connect, sink):
    client = connect(openai, "OpenAI")
    app = tl.traced(lambda: client.chat.completions.create(**CHAT).choices[0].message.content)
    app()
    assert replay(app, memory.spans).answer == "Hello"
    assert replay(app, memory.spans, {memory.spans[0].span_id: "Corrected"}).answer == "Corrected"
    assert len(sink.requests) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_a_response_that_failed_without_an_exception_fails_its_span(memory, connect, sink, stream):
    client = connect(openai, "OpenAI")
    failed = {"status": "failed", "output": [], "error": {"code": "server_error", "message": "No reply."}}
    events = providers.as_stream([{"type": "response.failed", "response": failed}])
    sink.answer = lambda request: events if stream else (200, {}, json.dumps(failed).encode())
    list(client.responses.create(model="m", input="Hi", stream=stream))
    (span,) = memory.spans
    assert (span.status, span.error.type, span.error.message) == ("error", "server_error", "No reply.")
