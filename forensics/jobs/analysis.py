"""What the worker does with a due trace: index it, detect, diagnose, and store all of that at once."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple, TypeVar

from django.db.models import F
from django.utils import timezone
from msgspec.structs import replace

from accounts import audit
from accounts.models import Project
from detection.detect import Detection
from detection.llm.config import configured
from detection.llm.services import gateway_for, policy_of
from detection.services import Detector
from forensics import results
from forensics.investigation import scheduling
from forensics.investigation.citations import MOST_CLAIMS
from forensics.investigation.diagnoser import assisted
from forensics.investigation.kept_submissions import upholding
from forensics.investigation.submission import Refusal, Submission, submit
from forensics.investigation.tools import Run
from forensics.jobs import queue as jobs
from forensics.jobs import recount, storing  # noqa: F401 (its job handler)
from forensics.lineage.other_traces import Similar
from forensics.models import Diagnosis, Job
from forensics.offline import SIMILAR_TRACES, Diagnoser, by_rules
from ingest.delivery import BadInput
from ingest.models import Trace
from ingest.query import search, words
from ingest.query.listing import TraceQuery, list_traces
from ingest.query.selectors import Stored, load_records, read_stored
from ingest.record import Record
from ingest.storage.database import OUTAGES, writing
from ingest.storage.payloads import StorageUnavailable
from ingest.writing.clean import redactor_of

log = logging.getLogger(__name__)

# A lease that ends with no result means that a worker died. Retried batches shrink, so a trace's last tries are alone.
MOST_LEASES = 4
STORAGE_RETRY = timedelta(seconds=5)
STILL_RUNNING = "This run was still going when it was analysed. It is analysed again when it ends."


class _Reading(NamedTuple):
    trace: Trace
    record: Record
    entry: search.Entry | None
    through: int  # The last message that was read.


class _Diagnosed(NamedTuple):
    trace: Trace
    record: Record
    diagnosis: results.Diagnosis
    entry: search.Entry | None
    through: int


In = TypeVar("In", Stored, _Reading, _Diagnosed)
Out = TypeVar("Out")


def analyse_due(trace_ids: Sequence[int]) -> None:
    """Analyse leased traces. One that cannot be analysed says why, and never holds up the others."""
    by_project: defaultdict[int, list[Trace]] = defaultdict(list)
    for trace in Trace.objects.filter(pk__in=trace_ids).order_by("pk"):
        if trace.attempts > MOST_LEASES:
            _give_up(trace, "the worker stopped each time that it analysed this trace")
        else:
            by_project[trace.project_id].append(trace)
    for project in Project.objects.filter(pk__in=by_project):
        # Stage by stage: the code and tables of each then stay in the processor's cache, which halves the short ones.
        detector = Detector(project)
        readings = _each(_read, read_stored(by_project[project.pk]))
        diagnosed = _each(partial(_diagnose, detector=detector, diagnoser=by_rules), readings)
        _store(project, _each(_outcome, diagnosed), detector)


def _each(stage: Callable[[In], Out], items: Iterable[In]) -> list[Out]:
    """Leaves out the traces for which it fails."""
    done = []
    for item in items:
        with _apart(item.trace):
            done.append(stage(item))
    return done


@contextmanager
def _apart(trace: Trace) -> Iterator[None]:
    """What goes wrong here concerns this trace alone."""
    try:
        yield
    except StorageUnavailable as error:
        log.warning("trace %s waits: %s", trace.pk, error)
        Trace.objects.filter(pk=trace.pk).update(due_at=timezone.now() + STORAGE_RETRY, leased_until=None, attempts=0)
    except OUTAGES:
        raise
    except Exception as error:
        _failed(trace, error)


def _store(project: Project, found: Sequence[storing.Outcome], detector: Detector) -> None:
    try:
        with writing():
            storing.store(project, found, detector)
            scheduling.by_policy(project, found)
    except OUTAGES:
        raise
    except Exception as error:
        if len(found) == 1:
            _failed(found[0].trace, error)
            return
        for outcome in found:  # One result spoils the transaction for all, so each gets its own.
            _store(project, [outcome], Detector(project))


def analyse_now(
    trace: Trace,
    diagnoser: Diagnoser = by_rules,
    *,
    replacing: bool = False,
    then: Callable[[Diagnosis], None] = lambda _: None,
) -> Diagnosis:
    """Analyse one trace as it is now, whether or not it is due, and return its current diagnosis.

    Only with `replacing` may `diagnoser` replace a submitted diagnosis. `then` runs in the transaction that stores it.
    """
    detector = Detector(trace.project)
    while True:
        stored = next(read_stored([Trace.objects.get(pk=trace.pk)]))
        found = _outcome(_diagnose(_read(stored), detector, diagnoser, replacing=replacing))
        with writing():
            if storing.store(trace.project, [found], detector, again=True):
                then(diagnosis := trace.diagnoses.get(current=True))
                return diagnosis


def run_of(trace: Trace) -> Run:
    """For the investigator's tools."""
    record = next(iter(load_records([trace])))
    return Run(Detector(trace.project).detect(record, trace))


def submit_diagnosis(trace: Trace, submission: Submission, *, author: str) -> Diagnosis:
    """Makes an outside diagnosis the current one. Raises `BadInput` with the gate's reasons, and stores nothing."""
    mask = redactor_of(trace.project).text
    claims = [replace(claim, text=mask(claim.text)) for claim in submission.claims[:MOST_CLAIMS]]
    masked = replace(submission, claims=claims, summary=mask(submission.summary), fix=mask(submission.fix))

    def gated(detection: Detection, similar: Similar) -> results.Diagnosis:
        found = submit(Run(detection), by_rules(detection, similar), masked, author=author)
        if isinstance(found, Refusal):
            raise BadInput(" ".join(found.reasons))
        return found

    def recorded(diagnosis: Diagnosis) -> None:
        # An analysis that began before this finds `analysed_revision` changed, and begins again.
        row = Trace.objects.filter(pk=trace.pk)
        row.update(revision=F("revision") + 1, analysed_revision=F("analysed_revision") + 1)
        detail = {"diagnosis": diagnosis.pk, "family": diagnosis.family}
        audit.record(trace.project, actor=author, action="diagnosis.submit", target=trace.trace_id, **detail)

    return analyse_now(trace, gated, replacing=True, then=recorded)


def request_analysis(trace: Trace) -> Job:
    if configured().any:
        return scheduling.on_request(trace)
    return jobs.enqueue(trace.project, "analysis", slow=False, urgent=True, trace=trace)


@jobs.handler("analysis")
def _run_requested(job: Job) -> None:
    assert job.trace
    with suppress(Trace.DoesNotExist):  # Deleted meanwhile, and this job with it.
        job.diagnosis = analyse_now(job.trace)


@jobs.handler(scheduling.KIND)
def _run_with_models(job: Job) -> None:
    """The rules' diagnosis is stored first, so that it is there to read while the models work."""
    assert job.trace
    project, trace = job.project, job.trace
    # One gateway, with one deadline, however often a late span makes the analysis start again.
    gateway = gateway_for(project, trace, background=not job.urgent)
    diagnoser = assisted(lambda: gateway, policy_of(project).criteria)
    with suppress(Trace.DoesNotExist):  # Deleted meanwhile, and this job with it.
        if trace.revision > trace.analysed_revision:
            analyse_now(trace)
        job.diagnosis = analyse_now(trace, diagnoser if gateway.config.any else by_rules, replacing=job.urgent)


def current_diagnosis(trace: Trace) -> Diagnosis | None:
    return trace.diagnoses.filter(current=True).first()


def _read(stored: Stored) -> _Reading:
    trace, entry = stored.trace, None
    messages = [message.read() for message in stored.messages]
    if trace.revision > trace.analysed_revision:
        entry = search.Entry(trace.pk, search.indexed_words(stored), words.of_spans(messages))
    return _Reading(trace, stored.record(messages), entry, stored.messages[-1].pk)


def _diagnose(reading: _Reading, detector: Detector, diagnoser: Diagnoser, *, replacing: bool = False) -> _Diagnosed:
    trace, record, entry, through = reading
    detection = detector.detect(record, trace)
    if trace.running:
        detection = _provisional(detection)
    before = current_diagnosis(trace) if trace.analysed_revision else None
    if before and before.result.explained_by == "agent":
        diagnoser = upholding(before.result, diagnoser if replacing else by_rules)
    diagnosis = diagnoser(detection, partial(_similar, detector.project, trace.pk))
    is_first = not trace.analysed_revision or (before and STILL_RUNNING in before.result.notes)
    if is_first and not (record.flags or trace.running):
        detector.learn(detection)
    detection.view.release()
    return _Diagnosed(trace, record, diagnosis, entry, through)


def _outcome(diagnosed: _Diagnosed) -> storing.Outcome:
    return storing.outcome(*diagnosed)


def _provisional(detection: Detection) -> Detection:
    """A run that goes on may yet make up for an error, so it has not failed."""
    health = "degraded" if detection.health == "failed" else detection.health
    return replace(detection, health=health, notes=[STILL_RUNNING, *detection.notes])


def _similar(project: Project, own_pk: int, text: str) -> Iterator[Record]:
    found = list_traces(project, TraceQuery(q=text, limit=SIMILAR_TRACES)).traces
    return load_records([trace for trace in found if trace.pk != own_pk])


def _failed(trace: Trace, error: Exception) -> None:
    log.error("trace %s could not be analysed", trace.pk, exc_info=error)
    _give_up(trace, f"{type(error).__name__} during analysis; the server's log has the details")


def _give_up(trace: Trace, reason: str) -> None:
    """The trace stays without a diagnosis, but a search finds it."""
    row = Trace.objects.filter(pk=trace.pk)
    row.filter(revision=trace.revision).update(analysis_error=reason, due_at=None)
    row.update(leased_until=None, attempts=0)
    # Afterwards, so that a trace whose very reading kills the worker is not tried for ever.
    try:
        for stored in read_stored(list(row)):
            storing.store_words(stored)
    except OUTAGES:
        raise
    except Exception:
        log.exception("trace %s could not be indexed", trace.pk)
