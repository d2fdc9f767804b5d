"""The worker's side of a run: a chain of short jobs, each of which stores its progress and queues the next."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import islice
from statistics import fmean

from django.db import DatabaseError
from django.utils import timezone

from accounts.models import Project
from detection.detect import Knowledge, detect
from detection.llm.calls import ModelFailed
from detection.llm.services import judge_for
from detection.services import Detector
from evals.models import Result, ResultStatus, Run, RunKind
from evals.runs import grading, pipelines
from evals.runs import services as runs
from evals.runs.answers import shaped_like
from evals.runs.checks import checks_of
from evals.specs import CheckResult, Graded
from forensics.jobs import queue as jobs
from forensics.models import Job, JobStatus
from forensics.offline import SIMILAR_TRACES, by_rules
from forensics.results import Diagnosis
from ingest.merge import has_ended
from ingest.models import COLUMN_LENGTH
from ingest.query.listing import TraceQuery, list_traces
from ingest.query.selectors import load_record, load_records, visible
from ingest.record import Record
from ingest.storage.database import update, writing
from ingest.storage.packing import pack, unpack
from ingest.storage.payloads import StorageUnavailable
from tracelens_client.evals.wire import Trial

log = logging.getLogger(__name__)

# A step starts no more work after this long, so that other jobs get their turn and a crash repeats little.
GRADING_SECONDS, CALLING_SECONDS = 1.0, 5.0
ROWS_AT_ONCE = 50
CANCEL_POLL = 0.5
TRACE_WAIT, TRACE_POLL = timedelta(seconds=15), timedelta(seconds=0.5)
# For a trace of which there is no sign. OpenTelemetry's exporters send every 5 s.
UNNAMED_TRACE_WAIT = timedelta(seconds=6)
GRADED = (
    "status = %s, reason = %s, verdict = %s, cause = %s, passes = %s, duration_ms = %s, cost = %s, detail = %s, "
    "unproven = %s, answers = NULL"
)


@jobs.handler("eval_run", attempts=5)
def step(job: Job) -> None:
    # The run may be handed on, cancelled or deleted at any moment.
    with suppress(Run.DoesNotExist, Result.DoesNotExist):
        _step(Run.objects.select_related("dataset__project", "pipeline").get(pk=job.arguments["run"], job=job), job)


def _step(run: Run, job: Job) -> None:
    if run.kind == RunKind.PIPELINE:
        _call_pipeline(run)
    rows, needs_judge = _grade_some(run, may_judge=job.slow)
    with writing():
        run = runs.locked(run)
        if run.job_id != job.pk:
            return
        update(Result, GRADED, rows)
        run.job = None
        runs.tally(run)
        unanswered = run.results.filter(status=ResultStatus.WAITING).exists()
        if run.ended or (run.kind == RunKind.LOCAL and not run.results.filter(status=ResultStatus.ANSWERED).exists()):
            return
        waits_for_traces = run.kind == RunKind.PIPELINE and not rows and not unanswered
        runs.queue_step(run, slow=needs_judge, delay=TRACE_POLL if waits_for_traces else None)


def _with_status(run: Run, status: ResultStatus) -> Iterator[Result]:
    after = 0
    while page := list(run.results.filter(status=status, pk__gt=after).order_by("pk")[:ROWS_AT_ONCE]):
        yield from page
        after = page[-1].pk


def _call_pipeline(run: Run) -> None:
    """On an event loop, because a call that is under way can be cancelled there. The database is used between turns."""
    import httpx

    pipeline = run.pipeline
    if pipeline is None:
        with writing():
            runs.abort(run, "Its pipeline was removed.")
        return
    Run.objects.filter(pk=run.pk, status=JobStatus.QUEUED).update(status=JobStatus.RUNNING)
    waiting, until = _with_status(run, ResultStatus.WAITING), time.monotonic() + CALLING_SECONDS
    first, client = run.results.earliest("pk").spec.input, httpx.AsyncClient(timeout=None)
    out: dict[asyncio.Task[list[Trial]], int] = {}

    async def ask(result: Result) -> list[Trial]:
        input = shaped_like(first, result.spec.input)
        return [await pipelines.call(client, pipeline, run, result.key, input, seed) for seed in run.seeds]

    with asyncio.Runner() as loop:
        try:
            while Run.objects.filter(pk=run.pk, status=JobStatus.RUNNING).exists():
                room = run.concurrency - len(out) if time.monotonic() < until else 0
                out |= {loop.get_loop().create_task(ask(result)): result.pk for result in islice(waiting, room)}
                if not out:
                    return
                done, _ = loop.run(asyncio.wait(out, timeout=CANCEL_POLL, return_when=asyncio.FIRST_COMPLETED))
                if done:
                    packed = runs.pack_answers(run, {out.pop(call): call.result() for call in done})
                    with writing():
                        runs.store_answers(runs.locked(run), packed)
        finally:
            for call in out:
                call.cancel()
            loop.run(client.aclose())


def _grade_some(run: Run, *, may_judge: bool) -> tuple[list[tuple[object, ...]], bool]:
    """Rows for `GRADED`, and whether the next case needs a model, which only a slow job may wait for."""
    rows: list[tuple[object, ...]] = []
    grader, until = _grader(run), time.monotonic() + GRADING_SECONDS
    for result in _with_status(run, ResultStatus.WAITING if run.kind == RunKind.FROZEN else ResultStatus.ANSWERED):
        needs_judge = run.kind != RunKind.FROZEN and any(check.kind == "judge" for check in result.spec.checks)
        if (needs_judge and not may_judge) or (rows and time.monotonic() > until):
            return rows, needs_judge
        try:
            graded = _grade(run, result, grader)
        except (DatabaseError, StorageUnavailable):
            raise
        except Exception as error:
            log.exception("result %s could not be graded", result.pk)
            graded = grading.not_graded(run.seed, f"{type(error).__name__} during grading; see the server's log.")
        if graded:
            rows.append(_row(result, graded))
    return rows, False


def _grade(run: Run, result: Result, grader: grading.Grader) -> Graded | None:
    """None while a trace is still on its way."""
    project, spec = run.dataset.project, result.spec
    recorded = result.frozen.diagnosed.record if result.frozen else None
    if run.kind == RunKind.FROZEN:
        assert recorded
        return grading.grade_frozen(spec, recorded, run.seed, grader)
    assert result.answers and result.answered_at
    trials = unpack(result.answers, list[Trial])
    if run.kind == RunKind.PIPELINE:
        patience = max([_fetch_trace(project, trial) for trial in trials])
        # In a project with no traces at all, only a case that a trace could decide waits.
        needed = spec.component_key or not checks_of(spec) or visible(project).exists()
        if needed and timezone.now() - result.answered_at < patience:
            return None
    return grading.grade(spec, trials, grader, recorded)


def _fetch_trace(project: Project, trial: Trial) -> timedelta:
    """Gives the trial the spans that the app has sent, and says how long after the answer more may come."""
    if trial.spans or trial.trace is None:
        return timedelta()
    trace = visible(project).filter(trace_id=trial.trace.trace_id).first()
    if trace is None:
        return UNNAMED_TRACE_WAIT if trial.trace.trace_id.startswith(pipelines.OFFERED) else TRACE_WAIT
    record = load_record(trace)
    trial.trace, trial.spans = record.trace, record.spans
    tops = (span for span in record.spans if span.parent_span_id in (None, pipelines.CALLER_SPAN_ID))
    return timedelta() if trace.closed or any(map(has_ended, tops)) else TRACE_WAIT


def _grader(run: Run) -> grading.Grader:
    """It diagnoses by rules alone, so that a run gives the same result twice and costs nothing."""
    project = run.dataset.project
    detector = Detector(project)

    def inspect(record: Record) -> Diagnosis:
        return by_rules(detect(record, Knowledge(settings=detector.settings)), lambda _: iter(()))

    def explain(record: Record) -> Diagnosis:
        def similar(text: str) -> Iterator[Record]:
            found = list_traces(project, TraceQuery(q=text, limit=SIMILAR_TRACES)).traces
            return load_records([trace for trace in found if trace.trace_id != record.trace.trace_id])

        return by_rules(detector.detect(record), similar)

    return grading.Grader(inspect, explain, partial(_judge, project), run.answer_path)


def _judge(project: Project, question: str, answer: str, criterion: str | None, expected: str | None) -> CheckResult:
    try:
        verdict = judge_for(project)(question=question, answer=answer, criterion=criterion, expected=expected)
    except ModelFailed as error:
        return CheckResult("judge", "error", f"The judge gave no verdict: {error}")
    return CheckResult("judge", "passed" if verdict.passed else "failed", verdict.reason)


def _row(result: Result, graded: Graded) -> tuple[object, ...]:
    deciding = graded.trials[graded.deciding]
    diagnosis = graded.trace.diagnosis if graded.trace and deciding.outcome != "passed" else None
    cause = diagnosis.root_cause if diagnosis else None
    return (
        deciding.outcome,
        deciding.reason.replace("\0", "\ufffd"),
        diagnosis.verdict if diagnosis and cause else "",
        cause.component_key[:COLUMN_LENGTH] if cause else None,
        sum(trial.outcome == "passed" for trial in graded.trials),
        _mean([trial.duration_ms for trial in graded.trials]),
        _mean([trial.cost for trial in graded.trials]),
        pack(graded),
        deciding.unproven,
        result.pk,
    )


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
