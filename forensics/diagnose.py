"""Names the step that caused a bad answer."""

from collections.abc import Callable, Iterable

from detection.detect import Detection
from forensics.results import Cause, Diagnosis
from ingest.record import Record


def diagnose(
    detection: Detection, *, similar: Callable[[str], Iterable[Record]] | None = None, blame: str | None = None
) -> Diagnosis:
    record = detection.record
    found = Diagnosis(
        trace_id=record.trace.trace_id,
        health=detection.health,
        root_cause=None,
        signals=detection.signals,
        edges=detection.edges,
        roles={span.span_id: "healthy" for span in record.spans},
    )
    if record.spans and (record.flags or detection.signals):
        chosen = blame or (detection.signals[-1].span_id if detection.signals else record.spans[-1].span_id)
        span = next(span for span in record.spans if span.span_id == chosen)
        found.root_cause = Cause(
            span_id=chosen, component_key=span.component_key or "", family="unknown", confidence=0.1
        )
        found.candidates, found.roles[chosen] = [found.root_cause], "root_cause"
    return found
