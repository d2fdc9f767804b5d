import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.adapters.files import jsonstream
from ingest.adapters.files import reading as files
from ingest.content import shapes as content
from ingest.delivery import BadInput
from ingest.merge import assemble
from tests.ingest.adapters.bodies import TRACE, otlp_request, otlp_span

CALL = {"id": "c1", "function": {"name": "lookup", "arguments": '{"order": 7}'}}
CHAT = {
    "trace_id": "chat",
    "question": "Where is order 7?",
    "messages": [
        {"role": "user", "content": "订单 7?"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "Shipped"},
        {"role": "user", "name": "Checker", "content": "Looks right"},
        {"role": "Orchestrator (thought)", "content": "Done"},
    ],
    "flag": {"reason": "Wrong", "expected": 7},
}
VALUES = [
    {"spans": [{"trace_id": "batch", "span_id": "s", "output": [1.5e-3, True, None, "é😀"]}]},
    otlp_request(otlp_span()),
    {"id": "run", "name": "a", "run_type": "chain", "child_runs": [{"id": "child", "name": "b", "run_type": "llm"}]},
    CHAT,
]
LINES = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in VALUES)
FORMS = {
    "Windows": ("\n" + LINES).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "PowerShell": LINES.encode("utf-16"),
    "no last newline": LINES.strip().encode(),
    "array": json.dumps(VALUES).encode(),
    "indented array": json.dumps(VALUES, indent=2).encode(),
    "indented values": "\n".join(json.dumps(value, indent=2) for value in VALUES).encode(),
}


def read(body):
    return list(files.read(io.BytesIO(body)))


def test_each_kind_of_value_becomes_a_trace():
    sizes = {record.trace.trace_id: len(record.spans) for record in assemble(read(LINES.encode()))}
    assert sizes == {"batch": 1, TRACE: 1, "run": 2, "chat": 5}


@pytest.mark.parametrize("form", FORMS)
@given(chunk=st.integers(1, 300))
def test_a_file_reads_the_same_however_it_was_saved_and_wherever_a_read_ends(form, chunk):
    expected = read(LINES.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonstream, "CHUNK_BYTES", chunk)
        assert read(FORMS[form]) == expected


def test_an_array_is_read_an_item_at_a_time():
    stream = io.BytesIO(json.dumps([CHAT] * 20_000).encode())
    next(files.read(stream))
    assert stream.tell() < 2 * jsonstream.CHUNK_BYTES < len(stream.getvalue())


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"spans": [{"trace_id": "cut', "not valid JSON"),
        (b'{"spans": [', "not valid JSON"),
        (b'{"spans": [{"trace_id": "t"}]}', "spans[0]: Object missing required field `span_id`"),
        (b'{"messages": []}', "at least one message"),
        (b'{"colour": "red"}', "expected a batch"),
        ('{"trace_id": "t", "span_id": "s", "name": "café"}'.encode("cp1252"), "save the file as UTF-8"),
    ],
)
def test_a_bad_line_is_named_and_the_others_are_read(line, reason):
    deliveries = read(LINES.encode() + line + b"\n" + LINES.encode())
    [rejection] = [rejection for delivery in deliveries for rejection in delivery.rejected]
    assert rejection.reason.startswith("line 5: ")
    assert reason in rejection.reason
    assert sum(len(delivery.spans) for delivery in deliveries) == 18


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"id,name\n1,a\n", "line 1: not valid JSON"),
        (b'{\n  "spans": [],\n  oops\n}', "at line 3, column 3"),
        (json.dumps(VALUES).encode()[:-1], "ends before this array does"),
    ],
)
def test_a_file_that_cannot_be_read_says_where(body, reason):
    with pytest.raises(BadInput, match=reason):
        read(body)


def test_a_chat_log_is_a_span_for_each_message():
    [delivery] = read(json.dumps(CHAT).encode())
    assert [(span.span_id, span.type, span.component_key, span.inputs_from) for span in delivery.spans] == [
        ("0", "user", "user", None),
        ("1", "llm", "assistant", None),
        ("2", "tool", "lookup", ["1"]),
        ("3", "agent", "Checker", ["2"]),
        ("4", "agent", "Orchestrator (thought)", None),
    ]
    assert content.messages(delivery.spans[1].output)[0].tool_calls[0].arguments == delivery.spans[2].input
    assert delivery.traces[0].metadata == {"question": "Where is order 7?", "format": "chat"}
    assert (delivery.flags[0].expected, delivery.complete) == ("7", ["chat"])


def test_a_tool_result_inside_a_user_message_is_the_tools_reply():
    messages = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "lookup", "input": {"order": 7}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "down", "is_error": True}]},
        {"role": "assistant", "content": "It was delivered."},
    ]
    _, reply, answer = read(json.dumps({"trace_id": "t", "messages": messages}).encode())[0].spans
    assert (reply.type, reply.name, reply.input, reply.error.message) == ("tool", "lookup", {"order": 7}, "down")
    assert (reply.inputs_from, answer.inputs_from) == (["0"], ["1"])
    assert content.main_text(reply.output, "output") == "down"
