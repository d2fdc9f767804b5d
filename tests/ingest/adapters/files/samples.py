"""One run, a model that looks up an order, as each program would have saved it."""

import io
import json

from ingest.adapters.files import reading
from ingest.merge import assemble
from tests.ingest.adapters.bodies import pairs

QUESTION, ANSWER, RESULT, ORDER = "Where is order 7?", "It was delivered on Monday.", "delivered Monday", {"order": 7}
TRACE, ROOT, TOOL, MODEL = "5a" * 16, "01" * 8, "02" * 8, "03" * 8
SECOND = 1_797_998_400  # 2026-12-23T04:00:00Z


def at(seconds):
    return f"2026-12-23T04:00:{seconds:02}.000Z"


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def records(body):
    deliveries = list(reading.read(io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())))
    assert [rejection.reason for delivery in deliveries for rejection in delivery.rejected] == []
    return assemble(deliveries)


# Each is an id, a parent, a name, a start, an end and OpenInference's attributes.
STEPS = [
    (ROOT, None, "agent", 0, 3, {"input.value": QUESTION, "output.value": ANSWER, "session.id": "s1"}),
    (TOOL, ROOT, "lookup", 1, 2, {"input.value": json.dumps(ORDER), "output.value": RESULT}),
    (
        *(MODEL, ROOT, "reply", 2, 3),
        {
            "llm.model_name": "gpt-4.1-mini",
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": QUESTION,
            "output.value": ANSWER,
            "llm.token_count.prompt": 12,
            "llm.token_count.completion": 9,
        },
    ),
]
KINDS = {ROOT: "AGENT", TOOL: "TOOL", MODEL: "LLM"}
TYPED = [(*step[:5], step[5] | {"openinference.span.kind": KINDS[step[0]]}) for step in STEPS]

PHOENIX = [
    {
        "id": "U3Bhbjox",
        "name": name,
        "context": {"trace_id": TRACE, "span_id": span_id},
        "span_kind": KINDS[span_id],
        "parent_id": parent,
        "start_time": at(start),
        "end_time": at(end),
        "status_code": "OK",
        "attributes": attributes,
        "events": [],
    }
    for span_id, parent, name, start, end, attributes in STEPS
]
PHOENIX_FRAME = [
    {
        "name": name,
        "span_kind": KINDS[span_id],
        "parent_id": parent,
        "start_time": (SECOND + start) * 1000,
        "end_time": (SECOND + end) * 1000,
        "status_code": "OK",
        "context.span_id": span_id,
        "context.trace_id": TRACE,
        "attributes.llm.input_messages": [{"message.role": "user", "message.content": QUESTION}] * (span_id == MODEL)
        or None,
        **{f"attributes.{key}": value for key, value in attributes.items() if ".0." not in key},
    }
    for span_id, parent, name, start, end, attributes in STEPS
]
STRANDS = [
    {
        "trace_id": TRACE,
        "span_id": span_id,
        "parent_span_id": parent,
        "name": name,
        "start_time": (SECOND + start) * 10**9,
        "end_time": (SECOND + end) * 10**9,
        "attributes": attributes,
        "scope": {"name": "shop"},
        "status": {"code": "OK"},
        "span_events": [],
    }
    for span_id, parent, name, start, end, attributes in TYPED
]
JAEGER = {
    "traceID": TRACE,
    "spans": [
        {
            "traceID": TRACE,
            "spanID": span_id,
            "operationName": name,
            "references": [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": parent}] if parent else [],
            "startTime": (SECOND + start) * 10**6,
            "duration": (end - start) * 10**6,
            "tags": [{"key": key, "type": "string", "value": value} for key, value in attributes.items()],
            "logs": [],
            "processID": "p1",
        }
        for span_id, parent, name, start, end, attributes in TYPED
    ],
    "processes": {"p1": {"serviceName": "shop", "tags": []}},
}
OTLP_SPANS = [
    {
        "traceId": TRACE,
        "spanId": span_id,
        "parentSpanId": parent or "0" * 16,
        "name": name,
        "kind": "SPAN_KIND_INTERNAL",
        "startTimeUnixNano": (SECOND + start) * 10**9,
        "endTimeUnixNano": str((SECOND + end) * 10**9),
        "attributes": pairs(attributes),
    }
    for span_id, parent, name, start, end, attributes in TYPED
]
OTLP = {"resourceSpans": [{"scopeSpans": [{"spans": OTLP_SPANS}]}]}
LANGFUSE_TRACE = {"id": TRACE, "timestamp": at(0), "sessionId": "s1", "input": json.dumps(QUESTION), "output": ANSWER}
OBSERVATIONS = [
    {"id": ROOT, "type": "AGENT", "name": "agent", "startTime": at(0), "endTime": at(3)}
    | {"metadata": {"attributes": {"gen_ai.conversation.id": "the agent's own"}}},
    {"id": TOOL, "type": "TOOL", "name": "lookup", "startTime": at(1), "endTime": at(2), "parentObservationId": ROOT}
    | {"input": json.dumps(ORDER), "output": RESULT, "usageDetails": {}, "totalCost": 0},
    {"id": MODEL, "type": "GENERATION", "startTime": at(2), "endTime": at(3), "parentObservationId": ROOT}
    | {"input": [{"role": "user", "content": QUESTION}], "output": ANSWER, "model": "gpt-4.1-mini"}
    | {"usageDetails": {"input": 12, "output": 9, "total": 21}},
]
EXPORTS = {
    "Phoenix": PHOENIX,
    "Phoenix's API": {"data": PHOENIX, "next_cursor": None},
    "Phoenix's data frame": lines(PHOENIX_FRAME),
    "Strands": STRANDS,
    "Strands' session": {"session_id": "s1", "spans": STRANDS},
    "Jaeger": {"data": [JAEGER], "total": 0, "errors": None},
    "Jaeger's API v3": {"result": OTLP},
    "Grafana": {"batches": [{"instrumentationLibrarySpans": [{"instrumentationLibrary": {}, "spans": OTLP_SPANS}]}]},
    "Tempo's API v2": {"trace": OTLP, "metrics": {}},
    "Langfuse": {"trace": LANGFUSE_TRACE, "observations": OBSERVATIONS},
    "Langfuse's API": [LANGFUSE_TRACE | {"observations": OBSERVATIONS, "scores": [{"name": "useful", "value": 1}]}],
}


def claude_line(kind, uuid, second, content, message=None, **fields):
    message = {"role": kind, "content": content} | (message or {})
    known = {"type": kind, "uuid": uuid, "parentUuid": None, "sessionId": "s1", "timestamp": at(second)}
    return known | {"message": message} | fields


def claude_reply(uuid, second, message_id, part, output_tokens, **fields):
    usage = {"input_tokens": 2, "cache_read_input_tokens": 4, "output_tokens": output_tokens}
    message = {"id": message_id, "model": "claude-sonnet-4-5", "usage": usage}
    return claude_line("assistant", uuid, second, [part], message, **fields)


CLAUDE_CODE = [
    {"type": "title", "sessionId": "s1"},
    claude_line("user", "u1", 0, QUESTION),
    claude_reply("a1", 0, "m1", {"type": "thinking", "thinking": "Look it up."}, 1),
    claude_reply("a2", 1, "m1", {"type": "tool_use", "id": "c1", "name": "lookup", "input": ORDER}, 5),
    {"type": "a-kind-of-line-from-a-later-version", "sessionId": "s1"},
    claude_line("user", "u2", 2, [{"type": "tool_result", "tool_use_id": "c1", "content": RESULT}]),
    claude_reply("a3", 3, "m2", {"type": "text", "text": ANSWER}, 4),
]


def codex_line(second, kind, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def codex_message(second, role, *texts):
    return codex_line(second, "response_item", type="message", role=role, content=[{"text": text} for text in texts])


def codex_count(second, asked, answered):
    total = {"input_tokens": asked, "cached_input_tokens": 2, "output_tokens": answered}
    return codex_line(second, "event_msg", type="token_count", info={"total_token_usage": total})


CODEX = [
    codex_line(0, "session_meta", id="s1"),
    codex_message(0, "user", "<app_notes>None</app_notes>", "<environment_context>\n/shop\n</environment_context>"),
    codex_message(0, "user", QUESTION),
    codex_line(0, "event_msg", type="user_message", message=QUESTION),
    codex_line(0, "turn_context", model="gpt-5-codex"),
    codex_count(1, 6, 5),
    codex_line(1, "response_item", type="reasoning", summary=[]),
    codex_line(1, "response_item", type="function_call", name="lookup", arguments=json.dumps(ORDER), call_id="c1"),
    codex_line(2, "response_item", type="function_call_output", call_id="c1", output=RESULT),
    codex_count(2, 6, 5),
    codex_message(3, "assistant", ANSWER),
    codex_count(3, 12, 9),
]
TOKENS = {"input": 2, "reasoning": 1, "cache": {"read": 4, "write": 0}}
OPENCODE_PARTS = [
    [
        {"type": "step-start"},
        {"type": "tool", "tool": "lookup", "callID": "c1", "state": {"input": ORDER, "output": RESULT}},
        {"type": "step-finish", "reason": "tool-calls", "cost": 0, "tokens": TOKENS | {"output": 4}},
    ],
    [
        {"type": "step-start"},
        {"type": "text", "text": ANSWER},
        {"type": "step-finish", "reason": "stop", "cost": 0, "tokens": TOKENS | {"output": 4, "total": 10}},
    ],
]
OPENCODE = {
    "info": {"id": "s1", "title": "An order"},
    "messages": [
        {"info": {"role": "user", "time": {"created": SECOND * 1000}}, "parts": [{"type": "text", "text": QUESTION}]},
        *(
            {"info": {"role": "assistant", "modelID": "gpt-5", "time": {"created": SECOND * 1000}}, "parts": parts}
            for parts in OPENCODE_PARTS
        ),
    ],
}
SESSIONS = {"Claude Code": lines(CLAUDE_CODE), "Codex": lines(CODEX), "opencode": OPENCODE}
CODEX_EXEC = [
    {"type": "thread.started", "thread_id": "s1"},
    {"type": "turn.started"},
    {"type": "item.completed", "item": {"type": "command_execution", "command": "ls", "aggregated_output": RESULT}},
    {"type": "item.completed", "item": {"type": "agent_message", "text": ANSWER}},
    {"type": "turn.completed", "usage": {"input_tokens": 12, "cached_input_tokens": 4, "output_tokens": 9}},
]
PRINTED = {
    "Claude Code": [
        {"type": "system", "subtype": "init", "session_id": "s1"},
        *({"type": line["type"], "session_id": "s1", "message": line["message"]} for line in CLAUDE_CODE[2:4]),
        *({"type": line["type"], "session_id": "s1", "message": line["message"]} for line in CLAUDE_CODE[5:]),
        {"type": "result", "subtype": "success", "session_id": "s1", "result": ANSWER},
    ],
    "Codex": CODEX_EXEC,
    "opencode": [
        {"type": part["type"], "timestamp": SECOND * 1000, "sessionID": "s1", "part": part}
        for parts in OPENCODE_PARTS
        for part in parts
    ],
}
SWE_AGENT = {
    "history": [
        {"role": "system", "content": "You have a shell."},
        {"role": "user", "content": "An example task", "is_demo": True},
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": "I will look.", "action": "grep 7 orders"},
        {"role": "user", "content": RESULT},
    ],
    "trajectory": [
        {"action": "grep 7 orders", "response": "I will look.", "observation": RESULT},
        {"action": "submit", "response": "Done.", "observation": ANSWER},
    ],
    "info": {"exit_status": "submitted", "model_stats": {"tokens_sent": 12, "tokens_received": 9, "instance_cost": 1}},
}
