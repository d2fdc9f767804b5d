import base64
import json

import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from ingest.adapters.otlp import encodings as otlp
from ingest.content import shapes as content
from ingest.merge import assemble
from ingest.models import Trace
from ingest.query.selectors import find_trace, load_record
from ingest.writing.store import ingest
from tests.ingest.adapters.bodies import SPAN, TRACE, encode, otlp_request, otlp_span, pairs

CALL = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": '{"order": 7}'}}
EVENTS = [
    ("gen_ai.system.message", {"content": "Be brief."}),
    ("gen_ai.user.message", {"content": "Where is order 7?"}),
    ("gen_ai.assistant.message", {"tool_calls": [CALL]}),
    ("gen_ai.tool.message", {"id": "c1", "content": "delivered"}),
    ("gen_ai.choice", {"index": 0, "finish_reason": "length", "message": {"content": "It was deliv"}}),
]
CHAT_SPAN = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4.1"}


def log(name, body, time=1, attributes=None, **fields):
    known = {"traceId": TRACE, "spanId": SPAN, "eventName": name, "timeUnixNano": str(time)}
    return known | {"body": pairs({"": body})[0]["value"], "attributes": pairs(attributes or {})} | fields


def request(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def logs(*records):
    return otlp.read_json_logs(encode(request(*records)))


def span(attributes=None):
    sent = otlp_span(CHAT_SPAN | (attributes or {}), parentSpanId="0c" * 8, endTimeUnixNano="9000")
    return otlp.read_json(encode(otlp_request(sent)))


def joined(*deliveries):
    [only] = assemble(deliveries)[0].spans
    return only


def said(value):
    return [(message.role, message.text) for message in content.messages(value)]


RECORDS = [log(name, body, time) for time, (name, body) in enumerate(EVENTS, 1)]


def test_events_are_their_spans_messages():
    chat = joined(span(), logs(*RECORDS))
    _, _, calling, reply = asked = content.messages(chat.input)
    assert [message.text for message in asked] == ["Be brief.", "Where is order 7?", "", "delivered"]
    assert (calling.tool_calls[0].arguments, reply.tool_call_id) == ({"order": 7}, "c1")
    assert (said(chat.output), chat.model) == ([("assistant", "It was deliv")], "gpt-4.1")
    assert chat.attributes == {"finish_reason": "length"} | (joined(span()).attributes or {})
    assert "content_dropped" not in chat.attributes


@given(st.permutations(RECORDS), st.integers(0, 5), st.integers(0, 5), st.permutations(range(3)))
def test_no_order_batching_or_repeat_changes_the_span(records, first_end, overlap, order):
    deliveries = [span(), logs(*records[:first_end]), logs(*records[max(first_end - overlap, 0) :])]
    assert joined(*(deliveries[place] for place in order)) == joined(span(), logs(*RECORDS))


def test_messages_of_the_same_moment_keep_their_order_and_their_repeats():
    records = [log("gen_ai.user.message", {"content": words}) for words in ("yes", "no", "yes")]
    assert [text for _, text in said(joined(logs(*records), logs(*records)).input)] == ["yes", "no", "yes"]


def test_both_encodings_agree():
    ids = {key: base64.b64encode(bytes.fromhex(sent)).decode() for key, sent in (("traceId", TRACE), ("spanId", SPAN))}
    body = ParseDict(request(*(record | ids for record in RECORDS)), ExportLogsServiceRequest()).SerializeToString()
    assert otlp.read_protobuf_logs(body) == logs(*RECORDS)


@pytest.mark.parametrize(
    "record",
    [
        log("", json.dumps({"role": "user", "content": "Hi"}), attributes={"event.name": "gen_ai.user.message"}),
        log("gen_ai.user.message", None, attributes={"content": "Hi", "gen_ai.system": "openai"}),
        log("gen_ai.user.message", {"content": {"role": "user", "parts": [{"text": "Hi"}]}}),
        log("strands", {"input": {"messages": [{"role": "user", "content": "Hi"}]}}),
        log(
            "gen_ai.client.inference.operation.details",
            None,
            attributes={"gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}]},
        ),
    ],
)
def test_each_instrumentations_form_of_an_event_is_read(record):
    assert said(joined(span(), logs(record)).input) == [("user", "Hi")]


def test_what_the_span_itself_recorded_is_not_doubled():
    chat = joined(span({"gen_ai.input.messages": '[{"role": "user", "content": "Own"}]'}), logs(*RECORDS))
    assert (said(chat.input), said(chat.output)) == ([("user", "Own")], [("assistant", "It was deliv")])


def test_events_without_content_are_not_an_empty_answer():
    choice = log("gen_ai.choice", {"finish_reason": "stop", "message": {"role": "assistant"}})
    chat = joined(span(), logs(log("gen_ai.user.message", {"content": "<elided>"}), choice))
    assert (chat.input, chat.output, chat.attributes["finish_reason"]) == (None, None, "stop")


def test_other_logs_are_not_kept_and_an_event_with_no_span_is_refused():
    delivery = logs(log("", "GET /health"), log(*EVENTS[1], traceId="", spanId=""))
    assert (delivery.spans, delivery.traces) == ([], [])
    assert [(r.index, "outside any span" in r.reason) for r in delivery.rejected] == [(1, True)]


def test_events_that_come_first_are_stored_masked_and_do_not_end_their_trace(project):
    secret = "sk-proj-" + "Ab3dEf6hIj9kLm2nOp5q" * 2
    ingest(project, logs(log("gen_ai.user.message", {"content": f"{secret} " + "long " * 3000}), RECORDS[-1]))
    assert not Trace.objects.get().closed
    ingest(project, span())
    [chat] = load_record(find_trace(project, TRACE)).spans
    assert (said(chat.input)[0][1][:9], said(chat.output)[0][1], chat.name) == ("[REDACTED", "It was deliv", "step")
