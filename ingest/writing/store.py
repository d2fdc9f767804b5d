"""The one way in: every protocol, file and page stores through `ingest`."""

from contextlib import suppress

from accounts.models import Project
from ingest.delivery import Delivery
from ingest.storage import payloads
from ingest.storage.database import writing
from ingest.writing import parking
from ingest.writing.aliases import with_aliases
from ingest.writing.clean import clean_span, redactor_of
from ingest.writing.masking import mask_flag, mask_span, mask_trace
from ingest.writing.rows import Arrival, Arrivals, TraceFull, write
from tracelens_client.wire import Flag


def ingest(project: Project, delivery: Delivery, *, actor: str = "") -> None:
    """Mask and store a delivery. On return it is durable; if this raises, sending it again is safe."""
    _store(project, delivery, actor)
    if delivery.global_span_ids:
        named = {span.span_id for span in delivery.spans} | {flag.span_id for flag in delivery.flags if flag.span_id}
        release_parked(project, named)


def flag_trace(project: Project, flag: Flag, *, actor: str) -> None:
    ingest(project, Delivery(flags=[flag]), actor=actor)


def release_parked(project: Project, span_ids: set[str] | None = None) -> None:
    """Apply the parked messages that waited for these runs, or for any run; a released run may free its children."""
    while found := parking.placeable(project, span_ids):
        rows, delivery = found
        with suppress(TraceFull):  # Those runs can never be placed, and would fail every later release.
            _store(project, delivery, "")
        rows.delete()
        span_ids = {span.span_id for span in delivery.spans}


def _store(project: Project, delivery: Delivery, actor: str) -> None:
    redactor, arrivals = redactor_of(project), Arrivals()
    homeless: list[parking.Waiting] = []
    for trace in delivery.traces:
        arrivals[trace.trace_id].describe(with_aliases(project, trace, mask_trace(trace, redactor)))
    for span in delivery.spans:
        if span.trace_id:
            arrivals[span.trace_id].add(clean_span(span, redactor), delivery.global_span_ids)
        else:
            homeless.append(parking.waiting(span=mask_span(span, redactor)[0]))
    for flag in delivery.flags:
        if flag.trace_id:
            arrivals[flag.trace_id].flags.append(mask_flag(flag, redactor))
        else:
            homeless.append(parking.waiting(flag=mask_flag(flag, redactor)))
    for trace_id in delivery.complete:
        arrivals[trace_id].complete = True

    # Payloads are durable before any row names them, and are written outside the database's lock.
    saved = {name for arrival in arrivals.values() for name in _save_payloads(project, arrival)}
    refusal = None
    while True:
        try:
            with writing():
                used = write(project, arrivals, global_ids=delivery.global_span_ids, actor=actor)
                parking.park(project, homeless)
            break
        except TraceFull as error:
            # Most clients drop a refused batch, and a runaway trace must not cost the others that share it.
            refusal = error
            del arrivals[error.trace_id]
    _discard(saved - used)
    if refusal:
        raise refusal


def _save_payloads(project: Project, arrival: Arrival) -> list[str]:
    for key, message in arrival.messages.items():
        if message.large:
            arrival.payloads[key] = payloads.save(project.payload_folder, message.large)
    return list(arrival.payloads.values())


def _discard(names: set[str]) -> None:
    with suppress(payloads.StorageUnavailable):  # The orphan sweep gets what is left.
        payloads.delete(names)
