"""One loopback server that answers as OpenAI, Anthropic, Gemini and Bedrock do.

It calls `get_order` when that tool is offered and has not replied yet, and otherwise answers. Every call uses the same
tokens, stated in each API's own way.
"""

import json
import re
import struct
import threading
import uuid
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

QUESTION, ANSWER, ARGUMENTS = "Where is order 7?", "Order 7 was delivered on Monday.", {"order_id": "7"}
# More fresh tokens than cached ones, so that the counts alone do not tell whether the input includes the cache.
FRESH, READ, WRITTEN, SAID, THOUGHT = 3000, 2000, 500, 100, 400
INPUT, OUTPUT = FRESH + READ + WRITTEN, SAID + THOUGHT


def chat(request, tool):
    message = {"role": "assistant", "content": None if tool else ANSWER}
    if tool:
        function = {"name": tool, "arguments": json.dumps(ARGUMENTS)}
        message["tool_calls"] = [{"index": 0, "id": "call_1", "type": "function", "function": function}]
    usage = {
        "prompt_tokens": INPUT,
        "completion_tokens": OUTPUT,
        "total_tokens": INPUT + OUTPUT,
        "prompt_tokens_details": {"cached_tokens": READ},
        "completion_tokens_details": {"reasoning_tokens": THOUGHT},
    }
    reply = {"id": _id("chatcmpl-"), "object": "chat.completion", "created": 1, "model": request["model"]}
    choice = {"index": 0, "finish_reason": "tool_calls" if tool else "stop"}
    if request.get("stream"):
        reply["object"] = "chat.completion.chunk"
        return [reply | {"choices": [choice | {"delta": message}]}, reply | {"choices": [], "usage": usage}]
    return reply | {"choices": [choice | {"message": message}], "usage": usage}


def responses(request, tool):
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    item = {"type": "message", "id": _id("msg_"), "role": "assistant", "content": [text]}
    if tool:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": tool}
        item["arguments"] = json.dumps(ARGUMENTS)
    usage = {
        "input_tokens": INPUT,
        "output_tokens": OUTPUT,
        "total_tokens": INPUT + OUTPUT,
        "input_tokens_details": {"cached_tokens": READ, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": THOUGHT},
    }
    reply = {"id": _id("resp_"), "object": "response", "created_at": 1, "model": request["model"], "usage": usage}
    reply |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return reply | {"status": "completed", "output": [item | {"status": "completed"}]}


def messages(request, tool):
    block = {"type": "text", "text": ANSWER}
    if tool:
        block = {"type": "tool_use", "id": "call_1", "name": tool, "input": ARGUMENTS}
    usage = {
        "input_tokens": FRESH,
        "output_tokens": OUTPUT,
        "cache_read_input_tokens": READ,
        "cache_creation_input_tokens": WRITTEN,
        "cache_creation": {"ephemeral_5m_input_tokens": WRITTEN, "ephemeral_1h_input_tokens": 0},
    }
    reply = {"id": _id("msg_"), "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    end = {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None}
    if not request.get("stream"):
        return reply | end | {"content": [block]}
    delta = {"type": "text_delta", "text": ANSWER}
    if tool:
        delta = {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}
    return [
        {"type": "message_start", "message": reply | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block | ({"input": {}} if tool else {"text": ""})},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def generate_content(request, tool):
    part = {"functionCall": {"name": tool, "args": ARGUMENTS}} if tool else {"text": ANSWER}
    return {
        "responseId": _id(""),
        "modelVersion": "gemini-2.5-flash",
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": READ,
            "candidatesTokenCount": SAID,
            "thoughtsTokenCount": THOUGHT,
            "totalTokenCount": INPUT + OUTPUT,
        },
    }


def converse(request, tool):
    block = {"toolUse": {"toolUseId": "call_1", "name": tool, "input": ARGUMENTS}} if tool else {"text": ANSWER}
    return {
        "output": {"message": {"role": "assistant", "content": [block]}},
        "stopReason": "tool_use" if tool else "end_turn",
        "metrics": {"latencyMs": 1},
        "usage": {
            "inputTokens": FRESH,
            "outputTokens": OUTPUT,
            "cacheReadInputTokens": READ,
            "cacheWriteInputTokens": WRITTEN,
            "totalTokens": INPUT + OUTPUT,
        },
    }


def converse_stream(request, tool):
    reply = converse(request, None)
    events = {
        "messageStart": {"role": "assistant"},
        "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": ANSWER}},
        "contentBlockStop": {"contentBlockIndex": 0},
        "messageStop": {"stopReason": "end_turn"},
        "metadata": {"usage": reply["usage"], "metrics": reply["metrics"]},
    }
    return b"".join(_frame(kind, json.dumps(event).encode()) for kind, event in events.items())


def _frame(kind, payload):
    """In AWS's event stream encoding: lengths, a checksum, string headers, the payload and another checksum."""
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name, 7, len(value)) + value
        for name, value in ((b":event-type", kind.encode()), (b":message-type", b"event"))
    )
    frame = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


APIS = {
    "/completions": chat,
    "/responses": responses,
    "/messages": messages,
    ":generateContent": generate_content,
    "/converse": converse,
    "/converse-stream": converse_stream,
}


def _id(prefix):
    return prefix + uuid.uuid4().hex[:12]


def _tool_to_call(request):
    offered = re.search(r'"(\w*get_order)"', json.dumps(request.get("tools") or request.get("toolConfig")))
    return offered[1] if offered and "delivered on Monday" not in json.dumps(request) else None


class Providers(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for end, api in APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        if api is None:
            return self.send_error(404)
        reply = api(request, _tool_to_call(request))
        if isinstance(reply, bytes):
            return self.reply(reply, "application/vnd.amazon.eventstream")
        if isinstance(reply, dict):
            return self.reply(json.dumps(reply).encode())
        events = (f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in reply)
        return self.reply("".join(events).encode(), "text/event-stream")

    def reply(self, body, content_type="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def environment(url):
    """Points every provider's client at `url`, and switches off what the frameworks report to their makers."""
    keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY")
    keys += ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    return dict.fromkeys(keys, "none") | {
        "HTTPS_PROXY": "http://127.0.0.1:9",  # A closed port, for a client that still looks for a hosted service.
        "NO_PROXY": "127.0.0.1",
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "AWS_ENDPOINT_URL": url,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_OFFLINE_MODE": "true",
        "LITELLM_MODE": "PRODUCTION",
        "LOGFIRE_SEND_TO_LOGFIRE": "false",
        "TRACELOOP_TELEMETRY": "false",
    }
