"""Starts, feeds, reads and ends runs. `worker` does their work."""

from datetime import timedelta
from typing import Annotated, Literal

from django.db.models import Case as Switch
from django.db.models import Count, F, IntegerField, Q, QuerySet, When
from django.utils import timezone
from msgspec import Meta, Struct
from msgspec.json import decode, encode
from msgspec.structs import replace

from accounts import audit
from accounts.models import Project
from evals.datasets import cases
from evals.datasets import services as datasets
from evals.models import Dataset, Pipeline, Result, ResultStatus, Run, RunKind
from evals.runs import traces
from evals.runs.answers import plain_question
from evals.runs.comparison import Comparison, Score, compare, recommend
from evals.specs import Diagnosed, Label
from forensics.jobs import queue as jobs
from forensics.models import JobStatus
from ingest.delivery import BadInput
from ingest.storage.database import insert, update, writing
from ingest.storage.packing import pack
from ingest.writing.clean import redactor_of
from ingest.writing.masking import mask_span, mask_trace
from tracelens_client import wire
from tracelens_client.evals.wire import Answers, Task, Tasks, Trial
from tracelens_client.redact import Redactor

UNGRADED = (ResultStatus.WAITING, ResultStatus.ANSWERED)
TASKS_PER_PAGE, TASK_BYTES_PER_PAGE = 500, 4 * 2**20
# A runner may be restarted and resume its run, so it is given this long beyond the time that one case may take.
SENDER_SILENCE = timedelta(hours=1)


class RunRequest(Struct, kw_only=True):
    dataset: str
    pipeline_version: Label | None = None
    # By default `pipeline` if the request or the dataset names one, else `frozen`. The SDK's runner asks for `local`.
    kind: Literal["local", "pipeline", "frozen"] | None = None
    pipeline: str | None = None
    baseline: int | None = None
    answer_path: Label | None = None  # Where the answer is in the app's output; by default, as the dataset says.
    seed: Annotated[int, Meta(ge=0, le=2**31 - 101)] = 0
    repeats: Annotated[int, Meta(ge=1, le=20)] = 1
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 120
    concurrency: Annotated[int, Meta(ge=1, le=16)] = 4  # Calls to a pipeline at one time.


def start(project: Project, request: RunRequest, *, actor: str) -> Run:
    dataset = datasets.find(project, request.dataset)
    kind, pipeline = _way(dataset, request)
    chosen = dataset.cases.order_by("pk")
    if kind == RunKind.FROZEN:
        chosen = chosen.filter(Q(confirmed=True) | Q(component_key__isnull=False), frozen__isnull=False)
    with writing():
        datasets.lock(project)
        copies = list(chosen.values_list(*cases.CONTENT_FIELDS, "pk"))
        if not copies:
            raise BadInput(f"dataset: “{dataset.name}” {_nothing_to_run(dataset)}")
        run = dataset.runs.create(
            kind=kind,
            pipeline=pipeline,
            pipeline_version=request.pipeline_version or "",
            baseline=_finished_run(dataset, request.baseline) if request.baseline else _usual_baseline(dataset, kind),
            answer_path=(request.answer_path or "").strip() or dataset.answer_path,
            seed=request.seed,
            repeats=1 if kind == RunKind.FROZEN else request.repeats,
            timeout=request.timeout,
            concurrency=request.concurrency,
            status=JobStatus.RUNNING if kind == RunKind.LOCAL else JobStatus.QUEUED,
            total=len(copies),
            actor=actor,
            active_at=timezone.now(),
        )
        columns = (*cases.CONTENT_FIELDS, "case_id", "run_id", "status", "reason", "verdict", "passes")
        insert(Result, columns, [(*copy, run.pk, ResultStatus.WAITING.value, "", "", 0) for copy in copies])
        if kind != RunKind.LOCAL:
            queue_step(run)
        audit.record(project, actor=actor, action="run.start", target=str(run.pk), dataset=dataset.name, kind=kind)
    return run


def _way(dataset: Dataset, request: RunRequest) -> tuple[RunKind, Pipeline | None]:
    if request.kind in ("local", "frozen"):
        if request.pipeline:
            raise BadInput(f"pipeline: a {request.kind} run calls no pipeline")
        return RunKind(request.kind), None
    pipeline = datasets.find_pipeline(dataset.project, request.pipeline) if request.pipeline else dataset.pipeline
    if request.kind and not pipeline:
        raise BadInput("pipeline: name a registered pipeline, or give the dataset one")
    return RunKind.PIPELINE if pipeline else RunKind.FROZEN, pipeline


def _nothing_to_run(dataset: Dataset) -> str:
    if dataset.cases.exists():
        return "has no case with a frozen trace and a blamed component; run it with the SDK or a pipeline"
    return "has no cases yet"


def baseline_of(run: Run, chosen: int | None) -> Run | None:
    return _finished_run(run.dataset, chosen) if chosen else run.baseline


def _finished_run(dataset: Dataset, run_id: int) -> Run:
    if baseline := dataset.runs.filter(pk=run_id, status=JobStatus.DONE).first():
        return baseline
    raise BadInput(f"baseline: “{dataset.name}” has no finished run {run_id}")


def _usual_baseline(dataset: Dataset, kind: RunKind) -> Run | None:
    """The last run of the kind that shipped. Until one has, the best there is, and never one that was all errors.

    Were it the latest, running a regression twice would make it the norm.
    """
    rank = Switch(When(recommendation="ship", then=0), When(recommendation="block", then=2), default=1)
    failures = Switch(When(recommendation="not_enough_evidence", then="failed"), default=0, output_field=IntegerField())
    finished = dataset.runs.filter(kind=kind, status=JobStatus.DONE, errors__lt=F("total"))
    return finished.order_by(rank, failures, "-pk").first()


def queue_step(run: Run, *, slow: bool = False, delay: timedelta | None = None) -> None:
    """Hands the run to a new job. Call with the run locked."""
    run.job = jobs.enqueue(run.dataset.project, "eval_run", slow=slow or run.kind == RunKind.PIPELINE, run=run.pk)
    if delay:
        run.job.due_at = timezone.now() + delay
        run.job.save(update_fields=["due_at"])
    run.save(update_fields=["job"])


def locked(run: Run) -> Run:
    current = Run.objects.select_for_update(no_key=True).get(pk=run.pk)
    current.dataset = run.dataset
    return current


def tasks(run: Run, *, after: int = 0) -> Tasks:
    """The next cases that a local run's sender has yet to answer."""
    _expect_sender(run)
    found, size = [], 0
    waiting = run.results.filter(status=ResultStatus.WAITING, pk__gt=after).order_by("pk").only("run", "key", "body")
    for result in waiting[:TASKS_PER_PAGE]:
        spec = result.spec
        question = None if isinstance(spec.input, str) else plain_question(spec.input)
        found.append(Task(result.pk, result.key, spec.input, question, spec.expected, spec.metadata))
        if (size := size + len(result.body)) > TASK_BYTES_PER_PAGE:
            break
    return Tasks(found, run.seeds, run.timeout, run.pipeline_version)


def submit(run: Run, answers: Answers) -> None:
    """Takes a local run's answers. Sending them again changes nothing."""
    _expect_sender(run)
    named = {answered.result_id for answered in answers.results}
    if len(named) > TASKS_PER_PAGE:
        raise BadInput(f"results: send at most {TASKS_PER_PAGE} at a time")
    if unknown := named - set(run.results.filter(pk__in=named).values_list("pk", flat=True)):
        raise BadInput(f"result_id: {min(unknown)} is not in this run")
    for answered in answers.results:
        if [trial.seed for trial in answered.trials] != run.seeds:
            raise BadInput(f"trials: result {answered.result_id} needs one for each of the seeds {run.seeds}")
    packed = pack_answers(run, {answered.result_id: answered.trials for answered in answers.results})
    with writing():
        run = locked(run)
        store_answers(run, packed)
        if run.job_id is None and not run.ended:
            queue_step(run)


def _expect_sender(run: Run) -> None:
    if run.kind != RunKind.LOCAL:
        raise BadInput("the worker runs this run's cases; only a local run takes answers")
    if run.status == JobStatus.FAILED:
        raise BadInput(f"run {run.pk} has ended. {run.reason}")


def pack_answers(run: Run, answers: dict[int, list[Trial]]) -> dict[int, bytes]:
    redactor = redactor_of(run.dataset.project)
    return {
        pk: pack([_masked(traces.translated(trial), redactor) for trial in trials]) for pk, trials in answers.items()
    }


def _masked(trial: Trial, redactor: Redactor) -> Trial:
    output, error = decode(redactor.json(encode([trial.output, trial.error])))
    return replace(
        trial,
        output=output,
        error=None if error is None else wire.Error(**error),
        scores=[
            replace(score, name=redactor.text(score.name)[:200], reason=redactor.text(score.reason)[:2000])
            for score in trial.scores
        ],
        trace=trial.trace and mask_trace(trial.trace, redactor),
        spans=[mask_span(span, redactor)[0] for span in trial.spans],
    )


def store_answers(run: Run, packed: dict[int, bytes]) -> None:
    """Call with the run locked."""
    waiting = run.results.filter(pk__in=packed, status=ResultStatus.WAITING)
    ids, now = list(waiting.values_list("pk", flat=True)), timezone.now()
    update(Result, "answers = %s", [(packed[pk], pk) for pk in ids])
    waiting.update(status=ResultStatus.ANSWERED, answered_at=now)
    Run.objects.filter(pk=run.pk).update(active_at=now)


def tally(run: Run) -> None:
    """Counts what has been graded, and ends the run when that is everything. Call with the run locked."""
    counts = dict(run.results.values_list("status").annotate(Count("pk")))
    run.passed, run.errors = counts.get(ResultStatus.PASSED, 0), counts.get(ResultStatus.ERROR, 0)
    run.failed, run.active_at = counts.get(ResultStatus.FAILED, 0) + run.errors, timezone.now()
    run.status = JobStatus.RUNNING
    if run.graded == run.total:
        run.status, run.job = JobStatus.DONE, None
        run.recommendation, run.reason = recommend(comparison(run, run.baseline), frozen=run.kind == RunKind.FROZEN)
    run.save()


def cancel(run: Run, *, actor: str) -> None:
    with writing():
        if abort(run, f"Cancelled by {actor}."):
            audit.record(run.dataset.project, actor=actor, action="run.cancel", target=str(run.pk))


def abort(run: Run, reason: str) -> bool:
    """What was not graded is skipped, and the run recommends nothing. Call inside a transaction."""
    if locked(run).ended:
        return False
    left = run.results.filter(status__in=UNGRADED).update(status=ResultStatus.SKIPPED, answers=None)
    Run.objects.filter(pk=run.pk).update(
        status=JobStatus.FAILED,
        job=None,
        reason=f"{reason} {left:,} of {run.total:,} cases were not graded.",
        active_at=timezone.now(),
    )
    return True


def delete(run: Run, *, actor: str) -> None:
    project = run.dataset.project
    with writing():
        datasets.lock(project)
        audit.record(project, actor=actor, action="run.delete", target=str(run.pk), dataset=run.dataset.name)
        run.delete()
        cases.drop_unused_traces(project)


def of_project(project: Project, dataset: str | None = None) -> QuerySet[Run]:
    """Newest first. Runs that nothing will ever finish are ended on the way, so that none is shown as running."""
    own = Run.objects.filter(dataset__project=project).select_related("dataset__project", "baseline", "pipeline")
    unattended = Q(job=None) | Q(job__status=JobStatus.FAILED)
    for run in own.filter(unattended, status__in=(JobStatus.QUEUED, JobStatus.RUNNING)).select_related("job"):
        reason = None
        if run.job or run.kind != RunKind.LOCAL:
            reason = f"The worker gave up: {run.job.error if run.job else 'its job is gone'}."
        elif timezone.now() - run.active_at > SENDER_SILENCE + timedelta(seconds=run.timeout * run.repeats):
            reason = "The process that ran the cases stopped sending."
        if reason:
            with writing():
                abort(run, reason)
    return (own.filter(dataset__name=dataset) if dataset else own).order_by("-pk")


def comparison(run: Run, baseline: Run | None) -> Comparison:
    return compare(_scores(run), _scores(baseline) if baseline else [])


def _scores(run: Run) -> list[Score]:
    return [Score(*row) for row in run.results.order_by("pk").values_list(*Score._fields)]


def earlier_result(result: Result, baseline: Run | None) -> Result | None:
    """The same case in the baseline."""
    graded = Result.objects.filter(run=baseline, detail__isnull=False)
    return graded.filter(key=result.key, digest=result.digest).first() if baseline else None


def earlier_trace(result: Result, before: Result | None) -> Diagnosed | None:
    """What to set beside a result's trace: the baseline's, else the one that the case came from."""
    if before and before.graded and before.graded.trace:
        return before.graded.trace
    return result.frozen.diagnosed if result.frozen else None
