"""People's verdicts on diagnoses, and the cases that they make."""

from typing import Annotated, Literal

from django.db.models import BooleanField, Count, Exists, ExpressionWrapper, F, Q, QuerySet
from msgspec import Meta, Struct
from msgspec.structs import replace

from accounts import audit
from accounts.models import Project
from evals.datasets import cases
from evals.datasets import services as datasets
from evals.learning.services import learn_from
from evals.models import Case, Dataset, FrozenTrace, Review
from evals.runs import checks
from evals.specs import Label
from evals.statistics import wilson_interval
from forensics import standing
from forensics.models import Diagnosis
from ingest.delivery import BadInput
from ingest.models import COLUMN_LENGTH, Basis, Status, Trace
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
    dataset: str | None = None  # By default the one that its case is in, else `regressions`.
    note: Annotated[str, Meta(max_length=10_000)] | None = None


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
    """Makes or edits the trace's one review, and its one case. What the feedback leaves out stays as it was saved."""
    project, trace, diagnosed = diagnosis.project, diagnosis.trace, _diagnosed(diagnosis)
    record = None if feedback.verdict == "dismiss" else load_record(trace)
    frozen = record and cases.freeze(project, record, diagnosis.result)
    with writing():
        datasets.lock(project)
        earlier = review_of(trace)
        blame, case = Blame(None, None, None), earlier.case if earlier else None
        if record and frozen:
            saved = None if not earlier or earlier.verdict == "dismiss" else _saved(earlier)
            blame = _blame(saved if feedback.verdict == "correct" else None, diagnosed, feedback, record)
            named = feedback.dataset or (case.dataset.name if case else DEFAULT_DATASET)
            dataset = datasets.named(project, named, actor=actor)
            case = _keep(dataset, case, record, frozen, None if case and blame == saved else blame, feedback)
        elif case:
            datasets.delete_case(case, actor=actor)
            case = None
        agreed = bool(case) and (blame.span_id, blame.component_key) == (diagnosed.span_id, diagnosed.component_key)
        note = (earlier.note if earlier else "") if feedback.note is None else redactor_of(project).text(feedback.note)
        said = {
            "verdict": "correct" if case and not agreed else feedback.verdict,
            "span_id": blame.span_id,
            "component_key": blame.component_key and blame.component_key[:COLUMN_LENGTH],
            "family": blame.family and blame.family[:COLUMN_LENGTH],
        }
        rest = {"note": note, "agreed": agreed, "confidence": diagnosis.confidence, "case": case, "actor": actor}
        stored, _ = project.reviews.update_or_create(trace=trace, defaults=said | rest)
        ruled = {name: said[name] for name in Blame.__struct_fields__}
        standing.rule(trace, failed=feedback.verdict != "dismiss", **ruled)
        learn_from(trace)
        detail = {"diagnosis": diagnosis.pk, "case": case and case.pk, **said}
        audit.record(project, actor=actor, action=f"diagnosis.{said['verdict']}", target=trace.trace_id, **detail)
    return stored


def _saved(review: Review) -> Blame:
    return Blame(review.span_id, review.component_key, review.family)


def _diagnosed(diagnosis: Diagnosis) -> Blame:
    cause = diagnosis.result.root_cause
    return Blame(cause.span_id, cause.component_key, cause.family) if cause else Blame(None, None, None)


def _blame(saved: Blame | None, diagnosed: Blame, feedback: Feedback, record: Record) -> Blame:
    before = saved or diagnosed
    span_id, component = feedback.span_id, (feedback.component_key or "").strip()
    if feedback.verdict == "correct" and not (saved or span_id or component or feedback.family or _expected(feedback)):
        raise BadInput("component_key: a correction needs the right component or span, the family or the right answer")
    if span_id:
        span = next((span for span in record.spans if span.span_id == span_id), None)
        if span is None:
            raise BadInput(f"span_id: the trace has no span “{span_id[:128]}”")
        if component and component != span.component_key:
            raise BadInput(f"component_key: span “{span_id}” belongs to “{span.component_key}”")
        component = span.component_key or ""
    elif not component or component == before.component_key:
        span_id, component = before.span_id, before.component_key or ""
    elif component == diagnosed.component_key:
        span_id = diagnosed.span_id
    elif len(own := [span.span_id for span in record.spans if span.component_key == component]) == 1:
        span_id = own[0]
    inherited = next((known.family for known in (before, diagnosed) if known.component_key == component), None)
    return Blame(span_id or None, component or None, inherited if feedback.family is None else feedback.family or None)


def _expected(feedback: Feedback) -> str | None:
    return None if feedback.expected is None else str(feedback.expected).strip() or None


def _keep(
    dataset: Dataset, case: Case | None, record: Record, frozen: FrozenTrace, blame: Blame | None, feedback: Feedback
) -> Case:
    """A case that exists keeps what was edited in it, and moves to `dataset`. `blame` is None if it has not changed."""
    project, fresh = dataset.project, cases.from_trace(record)
    if case and case.dataset != dataset:
        if dataset.cases.filter(key=case.key).exists():
            raise BadInput(f"dataset: “{dataset.name}” already has a case “{case.key}”; delete one of the two first")
        Case.objects.filter(pk=case.pk).update(dataset=dataset)
    held = case or dataset.cases.filter(key=fresh.key).first()
    spec = replace(held.spec if held else fresh, confirmed=case.confirmed if case else True)
    if blame:
        spec = replace(spec, component_key=blame.component_key, family=blame.family)
    kept, given = held.spec.expected if held else None, _expected(feedback)
    spec = cases.cleaned(project, replace(spec, expected=given or kept or fresh.expected))
    if given and spec.expected != kept:
        cases.refuse_if_blind(spec, record, dataset.answer_path)
    elif not kept and (wrong := checks.known_wrong(spec, record, dataset.answer_path)) and wrong.passes:
        spec.expected = None  # The wrong answer would pass with the flag's expected answer, so that is dropped.
    datasets.store(dataset, [datasets.incoming(spec, frozen)], replacing=True)
    return dataset.cases.get(key=spec.key)


def review_of(trace: Trace) -> Review | None:
    """`outdated` says that the trace has been diagnosed otherwise since, and waits in the queue again."""
    own = Review.objects.filter(trace=trace)
    if not own.exists():  # As for most traces. The query below takes milliseconds to build.
        return None
    outdated = Exists(_unreviewed(own).filter(trace=trace))
    return own.annotate(outdated=outdated).select_related("case__dataset__project").first()


class Queue:
    """Diagnoses of failed or flagged traces that nobody has reviewed: the flagged first, then the newest.

    It is counted and sorted on indexes alone, and only a slice's rows are read.
    """

    def __init__(self, project: Project, *, without: Trace | None = None) -> None:
        self.waiting = (
            _unreviewed(project.reviews.all()).filter(project=project).exclude(trace=without.pk if without else 0)
        )
        self.flagged = project.traces.filter(flagged=True).values("pk")

    def count(self) -> int:
        return self.waiting.count()

    def __getitem__(self, part: slice) -> list[Diagnosis]:
        order = ExpressionWrapper(Q(trace__in=self.flagged), BooleanField()).desc(), "-pk"
        keys = list(self.waiting.order_by(*order).values_list("pk", flat=True)[part])
        found = Diagnosis.objects.select_related("trace").defer("body", "tally").in_bulk(keys)
        return [found[pk] for pk in keys if pk in found]


def _unreviewed(reviews: QuerySet[Review]) -> QuerySet[Diagnosis]:
    """A flag can change a diagnosis. A review holds for the new one if it says the same, or named the step itself.

    A trace that was dismissed is in a group only if it has been flagged since.
    """
    same_step, same_family = Q(span_id=F("trace__diagnoses__span_id")), Q(family=F("trace__diagnoses__family"))
    stands = Q(verdict="correct", agreed=False) | (same_step & (Q(verdict="correct") | same_family))
    reviewed = reviews.filter(stands, trace__diagnoses__current=True).values("trace__diagnoses")
    return Diagnosis.objects.filter(current=True, group__isnull=False).exclude(pk__in=reviewed)


def worth_a_look(project: Project) -> QuerySet[Trace]:
    """The traces that nobody has flagged or reviewed, and that no check has failed: the most suspicious first."""
    unseen = project.traces.filter(suspicion__isnull=False, basis=Basis.DETECTION)
    return unseen.exclude(status=Status.FAILED).order_by("-suspicion", "-pk")


def history(project: Project) -> QuerySet[Review]:
    return project.reviews.select_related("trace").order_by("-created_at", "-pk")


def next_in_queue(project: Project, *, after: Trace) -> Trace | None:
    """The next trace in the queue that `after` came from. Pass `after` as it was before its review."""
    if after.status != Status.FAILED:
        return worth_a_look(project).exclude(pk=after.pk).first()
    return next((diagnosis.trace for diagnosis in Queue(project, without=after)[:1]), None)


def agreement(project: Project) -> Agreement:
    agreed, confident = Q(agreed=True), Q(confidence__gte=CONFIDENT)
    # Dismissing a trace whose diagnosis blamed no step is no disagreement.
    counts = project.reviews.exclude(verdict="dismiss", confidence=None).aggregate(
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
