import io
import json
from contextlib import suppress
from copy import deepcopy

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from ingest.adapters.files import reading
from ingest.content.shapes import main_text
from ingest.content.summary import answer_of, duration_ms, question_of
from ingest.delivery import BadInput
from ingest.merge import assemble
from tests.ingest.adapters.bodies import json_values
from tests.ingest.adapters.files import samples
from tests.ingest.adapters.files.samples import ANSWER, MODEL, ORDER, QUESTION, RESULT, ROOT, TOOL, TRACE, records
from tracelens_client.wire import Batch

pytestmark = pytest.mark.once


@pytest.mark.parametrize("program", samples.EXPORTS)
def test_every_programs_export_of_a_run_gives_the_same_trace(program):
    [record] = records(samples.EXPORTS[program])
    assert (record.trace.trace_id, record.trace.session_id) == (TRACE, "s1")
    assert (question_of(record), answer_of(record)) == (QUESTION, ANSWER)
    assert [(s.span_id, s.parent_span_id, s.type, s.status, duration_ms(s)) for s in record.spans] == [
        (ROOT, None, "agent", "ok", 3000),
        (TOOL, ROOT, "tool", "ok", 1000),
        (MODEL, ROOT, "llm", "ok", 1000),
    ]
    root, tool, model = record.spans
    assert (root.start_time.timestamp(), tool.input, tool.output) == (samples.SECOND, ORDER, RESULT)
    assert (model.model, model.usage.input_tokens, model.usage.output_tokens) == ("gpt-4.1-mini", 12, 9)
    assert main_text(model.input) == QUESTION


@pytest.mark.parametrize(
    "failed",
    [
        samples.PHOENIX[1] | {"status_code": "ERROR", "status_message": "down"},
        samples.STRANDS[1] | {"status": {"code": "ERROR", "description": "down"}},
        samples.OBSERVATIONS[1] | {"traceId": TRACE, "level": "ERROR", "statusMessage": "down"},
        {"id": "o", "trace_id": "t", "type": "SPAN", "start_time": "2026-12-23 04:00:00.000"}
        | {"level": "ERROR", "status_message": "down"},
        samples.JAEGER["spans"][1]
        | {"tags": [{"key": "error", "value": True}, {"key": "otel.status_description", "value": "down"}]},
    ],
)
def test_a_failure_is_kept_with_its_message(failed):
    [span] = records(failed)[0].spans
    assert (span.status, span.error.message) == ("error", "down")


def test_what_opentelemetrys_console_exporter_prints_is_read():
    printed, provider = io.StringIO(), TracerProvider(resource=Resource.create({"service.name": "shop"}))
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=printed)))
    tracer = provider.get_tracer("shop")
    with (
        tracer.start_as_current_span("agent", attributes={"input.value": QUESTION}) as sent,
        suppress(TimeoutError),
        tracer.start_as_current_span("lookup"),
    ):
        raise TimeoutError("down")
    [record] = records(printed.getvalue().encode())
    root, tool = record.spans
    assert (record.trace.trace_id, record.trace.app) == (f"{sent.context.trace_id:032x}", "shop")
    assert (root.input, tool.parent_span_id, tool.error.type) == (QUESTION, root.span_id, "TimeoutError")


def test_messages_that_cloudwatch_keeps_beside_a_span_are_its_input_and_output():
    asked = {"role": "user", "content": {"content": json.dumps([{"text": QUESTION}])}}
    answered = {"role": "assistant", "content": json.dumps({"messages": [{"type": "ai", "content": ANSWER}]})}
    event = {"event_name": "strands", "body": {"input": {"messages": [asked]}, "output": {"messages": [answered]}}}
    [record] = records(samples.STRANDS[0] | {"attributes": {}, "span_events": [event]})
    assert (question_of(record), answer_of(record), len(record.spans)) == (QUESTION, ANSWER, 1)


def test_a_langfuse_traces_own_words_get_a_span_when_no_observation_has_them():
    model = samples.OBSERVATIONS[2] | {"parentObservationId": None, "output": "draft", "calculatedTotalCost": 0.5}
    [record] = records({"trace": samples.LANGFUSE_TRACE, "observations": [model]})
    root, draft = record.spans
    assert (answer_of(record), draft.output, draft.parent_span_id) == (ANSWER, "draft", root.span_id)
    assert draft.usage.cost == 0.5


def test_a_bad_span_of_an_export_is_named_and_the_others_are_read():
    spans = [samples.PHOENIX[0], samples.PHOENIX[1] | {"start_time": "Tuesday"}, samples.PHOENIX[2]]
    deliveries = list(reading.read(io.BytesIO(json.dumps({"data": spans}).encode())))
    [reason] = [rejection.reason for delivery in deliveries for rejection in delivery.rejected]
    assert ("line 1: data[1]: " in reason, "'Tuesday'" in reason) == (True, True)
    assert len(assemble(deliveries)[0].spans) == 2


FILES = [
    *([value] for value in samples.EXPORTS.values() if not isinstance(value, bytes)),
    *(samples.PHOENIX_FRAME, samples.CLAUDE_CODE, samples.CODEX, [samples.OPENCODE], [samples.SWE_AGENT]),
    *samples.PRINTED.values(),
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(FILES), st.integers(0, 10**6), json_values(st.sampled_from(["", "x y", "type", "user", "{"])))
def test_no_value_in_any_place_crashes_a_reader_or_gives_a_span_that_cannot_be_stored(values, place, odd):
    values = deepcopy(values)
    everywhere = list(places(values))
    holder, key = everywhere[place % len(everywhere)]
    holder[key] = odd
    with suppress(BadInput):
        for delivery in reading.read(io.BytesIO(samples.lines(values))):
            msgspec.json.decode(msgspec.json.encode(delivery), type=Batch)


def test_langfuses_bulk_export_has_scores_and_rows_that_describe_their_trace():
    at = {"trace_id": "t1", "environment": "prod", "session_id": "", "timestamp": "2026-05-29 13:46:19.963000"}
    row = at | {"id": "o1", "type": "SPAN", "start_time": at["timestamp"], "parent_observation_id": ""}
    scores = [
        at | {"id": "a", "name": "tone", "data_type": "CATEGORICAL", "value": 0, "string_value": "rude"},
        at | {"id": "b", "name": "right", "data_type": "BOOLEAN", "value": 1, "string_value": "True"},
    ]
    deliveries = list(reading.read(io.BytesIO(samples.lines([row | {"tags": ["beta"], "release": "v7"}, *scores]))))
    [record] = assemble(deliveries)
    assert (record.trace.tags, record.trace.pipeline_version, record.trace.environment) == (["beta"], "v7", "prod")
    read = [(score.trace_id, score.name, score.value) for delivery in deliveries for score in delivery.scores]
    assert read == [("t1", "tone", "rude"), ("t1", "right", True)]
    assert {trace.trace_id for delivery in deliveries for trace in delivery.traces} == {"t1"}


SENT = {
    "gen_ai.operation.name": "chat",
    "gen_ai.input.messages": json.dumps([{"role": "user", "content": QUESTION}]),
    "gen_ai.output.messages": json.dumps([{"role": "assistant", "content": ANSWER}]),
    "gen_ai.response.model": "gpt-5",
}
ADDED = {"output.value": '{"model": "gpt-5"}', "llm.input_messages.0.message.role": "user"}
IN_PHOENIX = {
    "get_spans": {"attributes": SENT | ADDED},
    "a data frame": {
        "attributes.gen_ai": {key.removeprefix("gen_ai."): value for key, value in SENT.items()},
        **{f"attributes.{key}": value for key, value in ADDED.items()},
    },
    "otlpv1": {"attributes": [{"key": key, "value": {"string_value": text}} for key, text in (SENT | ADDED).items()]},
}


@pytest.mark.parametrize("form", IN_PHOENIX)
def test_what_phoenix_adds_to_a_genai_span_does_not_hide_what_was_sent(form):
    [record] = records([{"context": {"trace_id": "t", "span_id": "s"}, "span_kind": "LLM"} | IN_PHOENIX[form]])
    assert (question_of(record), answer_of(record), record.spans[0].model) == (QUESTION, ANSWER, "gpt-5")


def test_langfuses_download_encodes_a_traces_messages_twice():
    asked = [{"role": "user", "content": QUESTION}]
    top = {"id": "o", "type": "AGENT", "startTime": "2026-01-01T00:00:00Z", "input": asked}
    [record] = records({"trace": {"id": "t", "input": json.dumps(json.dumps(asked))}, "observations": [top]})
    assert (question_of(record), len(record.spans)) == (QUESTION, 1)


def test_a_jaeger_span_that_only_follows_from_another_is_under_it():
    follows = {"refType": "FOLLOWS_FROM", "traceID": TRACE, "spanID": ROOT}
    spans = [{"traceID": TRACE, "spanID": ROOT}, {"traceID": TRACE, "spanID": TOOL, "references": [follows]}]
    [record] = records({"traceID": TRACE, "spans": spans})
    assert {span.span_id: span.parent_span_id for span in record.spans} == {ROOT: None, TOOL: ROOT}
