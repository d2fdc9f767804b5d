"""OpenTelemetry's real exporters against a real server."""

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc import log_exporter as grpc_logs
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_spans
from opentelemetry.exporter.otlp.proto.http import log_exporter as http_logs
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from ingest.content.shapes import main_text
from tests.live import KEY, free_port

pytestmark = pytest.mark.once
HEADERS = {"x-api-key": KEY}
LONG = "Where is order 7? " * 300_000  # Past the 4 MB that gRPC takes by default.


@pytest.fixture(scope="module")
def listening(running_server):
    port = free_port()
    one_of_each = {f"TRACELENS_{kind}_PROCESSES": "1" for kind in ("WEB", "ANALYSIS", "SLOW_JOB")}
    with running_server(env={"TRACELENS_GRPC_PORT": str(port), **one_of_each}) as server:
        server.grpc = f"127.0.0.1:{port}"
        yield server
        assert server.stop() == 0


def chat(span_exporter, log_exporter, question):
    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(SimpleSpanProcessor(span_exporter))
    logs.add_log_record_processor(SimpleLogRecordProcessor(log_exporter))
    with spans.get_tracer("shop").start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}) as span:
        logs.get_logger("shop").emit(event_name="gen_ai.user.message", body={"content": question})
        logs.get_logger("shop").emit(event_name="gen_ai.choice", body={"message": {"content": "In the van."}})
    spans.shutdown()
    logs.shutdown()
    return f"{span.context.trace_id:032x}"


def words(server, trace_id):
    [span] = server.http.get(f"/v1/traces/{trace_id}").json()["spans"]
    return span["name"], main_text(span["input"]), main_text(span["output"])


def loads_grpc(server):
    return [process for process in server.processes() if any("cygrpc" in m.path for m in process.memory_maps())]


def test_spans_and_logs_over_grpc_outlive_a_kill(listening):
    options = {"endpoint": f"http://{listening.grpc}", "headers": HEADERS, "timeout": 100}
    exporters = (
        grpc_spans.OTLPSpanExporter(**options),
        grpc_logs.OTLPLogExporter(**options, compression=grpc.Compression.Gzip),
    )
    trace_id = chat(*exporters, LONG)
    assert len(loads_grpc(listening)) == 1
    listening.kill()
    assert words(listening.start(), trace_id) == ("chat", LONG, "In the van.")


@pytest.mark.parametrize(
    ("key", "body", "code", "reason"),
    [("wrong", b"", "UNAUTHENTICATED", "unknown or revoked"), (KEY, b"\xff", "INVALID_ARGUMENT", "not an OTLP trace")],
)
def test_a_refusal_has_a_code_that_is_not_retried_and_says_why(listening, key, body, code, reason):
    with grpc.insecure_channel(listening.grpc) as channel, pytest.raises(grpc.RpcError) as refusal:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        export(body, metadata=[("authorization", f"Bearer {key}")], wait_for_ready=True, timeout=100)
    assert (refusal.value.code().name, reason in refusal.value.details()) == (code, True)


def test_logs_over_http_are_joined_and_found_and_grpc_is_not_loaded(server):
    spans = http_spans.OTLPSpanExporter(f"{server.url}/v1/traces", headers=HEADERS, timeout=100)
    logs = http_logs.OTLPLogExporter(f"{server.url}/v1/logs", headers=HEADERS, timeout=100)
    trace_id = chat(spans, logs, "Where is my zeppelin?")
    assert words(server, trace_id) == ("chat", "Where is my zeppelin?", "In the van.")
    server.analysed(trace_id)
    assert [row["trace_id"] for row in server.http.get("/v1/traces?q=zeppelin").json()["results"]] == [trace_id]
    assert loads_grpc(server) == []
