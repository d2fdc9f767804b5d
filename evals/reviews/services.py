"""People's verdicts on diagnoses, and the cases that they make."""

from typing import Annotated, Literal

from django.db.models import Count, F, Q, QuerySet
from msgspec import Meta, Struct
from msgspec.structs import replace

from accounts import audit
from accounts.models import Project
from evals.datasets import cases
from evals.datasets import services as datasets
from evals.models import Case, Dataset, FrozenTrace, Review
from evals.specs import CaseSpec, Label
from evals.statistics import wilson_interval
from forensics.models import Diagnosis
from ingest.delivery import BadInput
from ingest.models import COLUMN_LENGTH, Trace
from ingest.query.selectors import load_record
from ingest.record import Record
from ingest.storage.database import writing
from ingest.writing.clean import redactor_of

DEFAULT_DATASET = "regressions"
CONFIDENT = 0.8


class Feedback(Struct, kw_only=True):
    verdict: Literal["confirm", "correct", "dismiss"]
    span_id: str | None = None  # The step that is really to blame.
    component_key: str | None = None  # Or its component, which need not be in the trace: a cause can be an omission.
    family: Label | None = None
    expected: str | int | float | None = None  # The right answer.
    dataset: str | None = None
    note: Annotated[str, Meta(max_length=10_000)] = ""


class Blame(Struct):
    span_id: str | None
    component_key: str | None
    family: str | None


class Agreement(Struct):
    """How often reviewers kept the step that the diagnosis named. A dismissal counts against it."""

    reviewed: int
    agreed: int
    corrected: int
    dismissed: int
    rate: float | None
    interval: tuple[float, float] | None  # 95%.
    confident: int  # Reviewed diagnoses whose confidence was 0.8 or more.
    confident_agreed: int


def review(diagnosis: Diagnosis, feedback: Feedback, *, actor: str) -> Review:
    """Replaces any earlier review of the trace. Confirming or correcting makes its case, or updates it."""
    project, trace = diagnosis.project, diagnosis.trace
    blame, diagnosed, incoming = Blame(None, None, None), _diagnosed(diagnosis), None
    if feedback.verdict != "dismiss":
        record = load_record(trace)
        blame = _blame(diagnosed, feedback, record)
        spec = cases.from_trace(record, expected=None if feedback.expected is None else str(feedback.expected).strip())
        spec = replace(spec, component_key=blame.component_key, family=blame.family, confirmed=True)
        incoming = cases.cleaned(project, spec), cases.freeze(project, record, diagnosis.result)
    same_step = (blame.span_id, blame.component_key) == (diagnosed.span_id, diagnosed.component_key)
    with writing():
        datasets.lock(project)
        case = None
        if incoming:
            dataset = datasets.named(project, feedback.dataset or DEFAULT_DATASET, actor=actor)
            case = _keep(dataset, *incoming, new_answer=feedback.expected not in (None, ""))
        elif (earlier := review_of(trace)) and earlier.case:
            datasets.delete_case(earlier.case, actor=actor)
        said = {
            "verdict": "correct" if incoming and not same_step else feedback.verdict,
            "span_id": blame.span_id,
            "component_key": blame.component_key and blame.component_key[:COLUMN_LENGTH],
            "family": blame.family and blame.family[:COLUMN_LENGTH],
            "note": redactor_of(project).text(feedback.note),
        }
        rest = {
            "agreed": bool(incoming) and same_step,
            "confidence": diagnosis.confidence,
            "case": case,
            "actor": actor,
        }
        stored, _ = project.reviews.update_or_create(trace=trace, defaults=said | rest)
        detail = {"diagnosis": diagnosis.pk, "case": case and case.pk, **said}
        audit.record(project, actor=actor, action=f"diagnosis.{said['verdict']}", target=trace.trace_id, **detail)
    return stored


def _diagnosed(diagnosis: Diagnosis) -> Blame:
    cause = diagnosis.result.root_cause
    return Blame(cause.span_id, cause.component_key, cause.family) if cause else Blame(None, None, None)


def _blame(diagnosed: Blame, feedback: Feedback, record: Record) -> Blame:
    span_id, component = feedback.span_id, (feedback.component_key or "").strip()
    if feedback.verdict == "correct" and not (span_id or component or feedback.family or feedback.expected):
        raise BadInput("component_key: a correction needs the right component or span, the family or the right answer")
    if span_id:
        span = next((span for span in record.spans if span.span_id == span_id), None)
        if span is None:
            raise BadInput(f"span_id: the trace has no span “{span_id[:128]}”")
        if component and component != span.component_key:
            raise BadInput(f"component_key: span “{span_id}” belongs to “{span.component_key}”")
        component = span.component_key or ""
    elif not component or component == diagnosed.component_key:
        span_id, component = diagnosed.span_id, diagnosed.component_key or ""
    elif len(own := [span.span_id for span in record.spans if span.component_key == component]) == 1:
        span_id = own[0]
    inherited = diagnosed.family if component == diagnosed.component_key else None
    return Blame(span_id or None, component or None, feedback.family or inherited)


def _keep(dataset: Dataset, spec: CaseSpec, frozen: FrozenTrace, *, new_answer: bool) -> Case:
    """A case that exists keeps what was edited in it, and takes the new blame."""
    if old := dataset.cases.filter(key=spec.key).first():
        merged = replace(old.spec, component_key=spec.component_key, family=spec.family, confirmed=True)
        if new_answer or merged.expected is None:
            merged.expected = spec.expected
        spec = replace(merged, checks=merged.checks or spec.checks)
    datasets.store(dataset, [datasets.incoming(spec, frozen)], replacing=True)
    return dataset.cases.get(key=spec.key)


def review_of(trace: Trace) -> Review | None:
    return Review.objects.filter(trace=trace).select_related("case__dataset__project").first()


def queue(project: Project) -> QuerySet[Diagnosis]:
    """Diagnoses of failed or flagged traces that nobody has reviewed: the flagged first, then the newest."""
    # A dismissed trace comes back when it gets a new diagnosis, as after a later flag.
    back = Q(trace__review__verdict="dismiss", created_at__gt=F("trace__review__created_at"))
    waiting = project.diagnoses.filter(Q(trace__review=None) | back, current=True, group__isnull=False)
    return waiting.select_related("trace").defer("body", "tally").order_by("-trace__flagged", "-pk")


def history(project: Project) -> QuerySet[Review]:
    return project.reviews.select_related("trace").order_by("-created_at", "-pk")


def next_in_queue(project: Project, *, after: Trace) -> Trace | None:
    following = queue(project).exclude(trace=after).first()
    return following.trace if following else None


def agreement(project: Project) -> Agreement:
    agreed, confident = Q(agreed=True), Q(confidence__gte=CONFIDENT)
    counts = project.reviews.aggregate(
        reviewed=Count("pk"),
        kept=Count("pk", filter=agreed),
        dismissed=Count("pk", filter=Q(verdict="dismiss")),
        confident=Count("pk", filter=confident),
        confident_agreed=Count("pk", filter=agreed & confident),
    )
    reviewed, kept = counts["reviewed"], counts.pop("kept")
    return Agreement(
        **counts,
        agreed=kept,
        corrected=reviewed - kept - counts["dismissed"],
        rate=kept / reviewed if reviewed else None,
        interval=wilson_interval(kept, reviewed) if reviewed else None,
    )
