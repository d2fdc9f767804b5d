"""Replies in the shapes of the OpenAI and Anthropic APIs, for a `Sink` to answer the real clients with."""

import json

CHAT_USAGE = {"prompt_tokens": 100, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 90}}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"q": 1}'}}
CHAT_MESSAGE = {"role": "assistant", "content": "Hello", "tool_calls": [CALL]}
CHAT = {
    "id": "r1",
    "model": "model-1",
    "choices": [{"index": 0, "message": CHAT_MESSAGE, "finish_reason": "tool_calls"}],
    "usage": CHAT_USAGE,
}
RESPONSE = {
    "model": "model-1",
    "status": "completed",
    "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}],
    "usage": {"input_tokens": 100, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 90}},
}
TOOL_USE = {"type": "tool_use", "id": "c1", "name": "find", "input": {"q": 1}}
MESSAGE = {
    "id": "r1",
    "type": "message",
    "role": "assistant",
    "model": "model-1",
    "content": [{"type": "text", "text": "Hello"}, TOOL_USE],
    "stop_reason": "tool_use",
    "usage": {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 2},
}
EMBEDDING = {"model": "model-1", "data": [{"index": 0, "embedding": [0.1, 0.2]}], "usage": {"prompt_tokens": 3}}


def chunk(finish_reason=None, **delta):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    return {"id": "r1", "object": "chat.completion.chunk", "model": "model-1", "choices": choices}


def block(index, **delta):
    return {"type": "content_block_delta", "index": index, "delta": delta}


CHAT_EVENTS = [
    chunk(role="assistant", content="Hel"),
    chunk(content="lo"),
    chunk(tool_calls=[CALL | {"index": 0, "function": {"name": "find", "arguments": '{"q"'}}]),
    chunk("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": ": 1}"}}]),
    chunk() | {"choices": [], "usage": CHAT_USAGE},
]
RESPONSE_EVENTS = [
    {"type": "response.output_text.delta", "delta": "Hel"},
    {"type": "response.completed", "response": RESPONSE},
]
MESSAGE_EVENTS = [
    {"type": "message_start", "message": MESSAGE | {"content": [], "stop_reason": None}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    block(0, type="text_delta", text="Hel"),
    block(0, type="text_delta", text="lo"),
    {"type": "content_block_start", "index": 1, "content_block": TOOL_USE | {"input": {}}},
    block(1, type="input_json_delta", partial_json='{"q"'),
    block(1, type="input_json_delta", partial_json=": 1}"),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}},
    {"type": "message_stop"},
]
REPLIES = {
    "completions": (CHAT, CHAT_EVENTS),
    "responses": (RESPONSE, RESPONSE_EVENTS),
    "messages": (MESSAGE, MESSAGE_EVENTS),
    "embeddings": (EMBEDDING, None),
}


def as_stream(events):
    lines = [f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events]
    return 200, {"Content-Type": "text/event-stream"}, "".join(lines).encode()


def answer(request):
    if not (replies := REPLIES.get(request.path.rpartition("/")[2])):
        return None
    return as_stream(replies[1]) if request.json.get("stream") else (200, {}, json.dumps(replies[0]).encode())
