"""One person's view of one trace: which span is open, which evidence is in focus, and what the diagnosis says."""

from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from detection.run.tree import NO_CONTENT
from evals.replay.replays import replay_of
from evals.reviews.services import review_of
from forensics import results
from forensics.investigation.scheduling import KIND as ASSISTED
from forensics.jobs.analysis import current_diagnosis
from forensics.models import Job, JobStatus
from forensics.standing import Standing, of_traces
from ingest.content.summary import PREVIEW_LENGTH, answer_of, question_of
from ingest.models import Basis, Trace
from ingest.query import scores
from ingest.query.selectors import load_record
from ingest.record import Record
from tracelens.console.traces.highlights import Marker, unsupported_marks

ViewName = Literal["flow", "waterfall", "conversation"]
# Up to this size, compressed, a page reads the payload files too. Past it, only the open span's are read.
READ_WHOLE_BYTES = 512 * 1024
UNSURE_BELOW = 0.5
MOST_SIGNALS = 20
SEVERITIES = ("error", "warning", "info")


class Place(Struct):
    """The query string of a trace's page."""

    span: str = ""
    evidence: str = ""  # Ids, separated by commas.
    view: ViewName | None = None
    start: Annotated[int, Meta(ge=0)] | None = None  # The first row of a long list of spans.
    raw: bool = False
    queue: bool = False  # A review leads on to the next trace that waits for one.


class CitedClaim(NamedTuple):
    text: str
    ids: str
    evidence: list[tuple[results.Evidence, str]]  # Each with its span's name.


class Reading:
    def __init__(self, trace: Trace, place: Place) -> None:
        self.trace, self.place = trace, place
        self.diagnosis = current_diagnosis(trace)

    @property
    def result(self) -> results.Diagnosis | None:
        return self.diagnosis.result if self.diagnosis else None

    @cached_property
    def standing(self) -> Standing:
        return of_traces([self.trace])[self.trace.pk]

    @cached_property
    def overruled(self) -> bool:
        """A reviewer has dismissed the diagnosis, or blamed something else."""
        return bool(self.result and self.trace.basis == Basis.REVIEW and self.standing.verdict != self.result.verdict)

    @cached_property
    def blamed(self) -> str | None:
        """The span at fault, if it is in this trace."""
        cause = self.standing.cause
        return cause.span_id if cause and not cause.earlier_turn else None

    @cached_property
    def record(self) -> Record:
        return load_record(self.trace, large=self.trace.stored_bytes <= READ_WHOLE_BYTES)

    @cached_property
    def names(self) -> dict[str, str]:
        return {span.span_id: span.name or "" for span in self.record.spans}

    @cached_property
    def selected(self) -> str:
        """The span that was asked for, else the root cause, else the first that has content."""
        filled = (span.span_id for span in self.record.spans if span.input is not None or span.output is not None)
        wanted = (self.place.span, self.blamed, next(filled, None))
        return next((span_id for span_id in wanted if span_id in self.names), self.record.spans[0].span_id)

    def role(self, span_id: str) -> str:
        if self.overruled:
            return "root_cause" if span_id == self.blamed else "healthy"
        return self.result.roles.get(span_id, "healthy") if self.result else "pending"

    @cached_property
    def job(self) -> Job | None:
        return self.trace.jobs.filter(kind__in=("analysis", ASSISTED)).order_by("-pk").first()

    @property
    def working(self) -> bool:
        return bool(self.trace.due_at or (self.job and self.job.due_at))

    @property
    def asks_model(self) -> bool:
        return bool(self.job and self.job.due_at and self.job.kind == ASSISTED)

    @property
    def stage(self) -> str:
        """Changes whenever a page that is waiting should be drawn again."""
        return f"{self.diagnosis and self.diagnosis.pk}.{self.trace.span_count}.{self.working}"


def verdict(reading: Reading) -> dict[str, Any]:
    trace, result, job = reading.trace, reading.result, reading.job
    failed_job = job.error if job and job.status == JobStatus.FAILED else ""
    context = {
        "question": Marker().html(_whole(trace.question, question_of(reading.record)), kept=PREVIEW_LENGTH),
        "answer": _answer(reading),
        "flags": list(trace.flags.order_by("-created_at")[:5]) if trace.flagged else [],
        "scores": scores.of_traces([trace])[trace.pk],
        "analysis_error": trace.analysis_error or failed_job,
    }
    if result is None:
        return context
    cause = result.root_cause
    signals = sorted(result.signals, key=lambda signal: (SEVERITIES.index(signal.severity), -signal.score))
    return context | {
        "cause": cause,
        "cause_name": cause and _name(reading, cause),
        "unsure": cause and cause.confidence < UNSURE_BELOW,
        "claims": _claims(result, reading.names),
        "candidates": [(candidate, _name(reading, candidate)) for candidate in result.candidates],
        "signals": [(signal, reading.names.get(signal.span_id)) for signal in signals[:MOST_SIGNALS]],
        "no_content": NO_CONTENT in result.notes,
        "review": review_of(trace),
        "replay": replay_of(trace),
    }


def _name(reading: Reading, cause: results.Cause) -> str | None:
    return reading.names.get(cause.span_id) if cause.trace_id == reading.trace.trace_id else cause.component_key


def _whole(preview: str, text: str) -> str:
    """`text` if it continues the stored preview, else the preview. They can differ when payloads were not read."""
    if " ".join(text[: PREVIEW_LENGTH * 2].split()).startswith(preview):
        return text
    return preview + "…" * (len(preview) == PREVIEW_LENGTH)


def _answer(reading: Reading) -> str:
    text = _whole(reading.trace.answer, answer_of(reading.record))
    marks = unsupported_marks(reading.result) if reading.result else []
    return Marker(marks).prose(text, kept=PREVIEW_LENGTH)


def _claims(result: results.Diagnosis, names: dict[str, str]) -> list[CitedClaim]:
    by_id = {evidence.id: evidence for evidence in result.evidence}
    return [
        CitedClaim(
            claim.text,
            ",".join(claim.evidence_ids),
            [
                (by_id[cited], "" if by_id[cited].trace_id else names.get(by_id[cited].span_id, ""))
                for cited in claim.evidence_ids
                if cited in by_id
            ],
        )
        for claim in result.claims
    ]
