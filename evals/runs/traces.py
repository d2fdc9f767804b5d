"""Makes one trace of whatever recorded a call of the app: the SDK, OpenTelemetry, LangSmith, or several of them."""

from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from ingest.adapters.langsmith.bodies import read_batch
from ingest.adapters.otlp.encodings import read_json
from ingest.merge import build_record
from ingest.record import Record
from tracelens_client import wire
from tracelens_client.evals.wire import Trial

ROOT = "run"


def translated(trial: Trial) -> Trial:
    """With the other protocols' spans among its own, read as if they had been sent to the server."""
    sent = [read(encode(body)) for read, body in ((read_json, trial.otlp), (read_batch, trial.langsmith)) if body]
    if not sent:
        return trial
    traces = [trace for delivery in sent for trace in delivery.traces]
    spans = [*trial.spans, *(span for delivery in sent for span in delivery.spans)]
    return replace(trial, trace=trial.trace or next(iter(traces), None), spans=spans, otlp=None, langsmith=None)


def record_of(trial: Trial, input: Any) -> Record | None:
    """Steps that each began a trace go under the one that lasted through them all, or else under a new root."""
    if not trial.spans:
        return None
    trace = trial.trace or wire.Trace(trace_id=trial.spans[0].trace_id)
    record = build_record(trace, [replace(span, trace_id=trace.trace_id) for span in trial.spans])
    present = {span.span_id for span in record.spans}
    tops = [span for span in record.spans if span.parent_span_id not in present]
    if not tops:
        return record
    root = tops[0]
    if not all(_lasts_through(root, other) for other in tops[1:]):
        root = wire.Span(
            trace_id=trace.trace_id,
            span_id=f"{ROOT}-{len(present)}" if ROOT in present else ROOT,
            name=ROOT,
            input=input,
            output=trial.output,
            error=trial.error,
            start_time=min((span.start_time for span in tops if span.start_time), default=None),
            end_time=max((span.end_time for span in tops if span.end_time), default=None),
        )
    for span in tops:
        span.parent_span_id = None if span is root else root.span_id
    return record if root is tops[0] else build_record(trace, [root, *record.spans])


def _lasts_through(first: wire.Span, later: wire.Span) -> bool:
    return first.type in ("chain", "agent") and bool(
        first.end_time and later.end_time and later.end_time < first.end_time
    )
