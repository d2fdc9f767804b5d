"""Jobs: rows that say what to do. A job may run twice, so every handler must be safe to repeat."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import Project
from forensics.models import Job, JobStatus
from ingest.models import Trace

log = logging.getLogger(__name__)
Run = Callable[[Job], None]
GATHER_QUIET, GATHER_LONGEST = timedelta(seconds=3), timedelta(minutes=1)


class TryAgain(Exception):
    """An expected setback, such as a service that is down. Its message is shown to users."""


class Handler(NamedTuple):
    run: Run
    attempts: int


HANDLERS: dict[str, Handler] = {}


def handler(kind: str, *, attempts: int = 3) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        HANDLERS[kind] = Handler(run, attempts)
        return run

    return register


def enqueue(
    project: Project,
    kind: str,
    *,
    slow: bool,
    urgent: bool = False,
    trace: Trace | None = None,
    due_at: datetime | None = None,
    **arguments: Any,
) -> Job:
    """Joins the caller's transaction, so a job exists exactly when its reason does."""
    return Job.objects.create(
        project=project,
        kind=kind,
        slow=slow,
        urgent=urgent,
        trace=trace,
        arguments=arguments,
        due_at=due_at or timezone.now(),
    )


def gather(project: Project, kind: str, item: Any, *, key: str, trace: Trace | None = None, **arguments: Any) -> None:
    """Adds to the `items` of a slow job that waits until no more come. The caller holds the project's lock.

    The job keeps the trace and the arguments of its first item.
    """
    now = timezone.now()
    unstarted = project.jobs.filter(kind=kind, attempts=0, due_at__isnull=False)
    if job := unstarted.filter(arguments__key=key).first():
        job.arguments["items"].append(item)
        due_at = min(now + GATHER_QUIET, job.created_at + GATHER_LONGEST)
        if unstarted.filter(pk=job.pk).update(arguments=job.arguments, due_at=due_at):
            return
    enqueue(project, kind, slow=True, trace=trace, due_at=now + GATHER_QUIET, key=key, items=[item], **arguments)


def cancel(chosen: QuerySet[Job], reason: str) -> None:
    """Ends those that have not ended, as failed. One that is running does not undo that."""
    chosen.filter(due_at__isnull=False).update(status=JobStatus.FAILED, error=reason, due_at=None, leased_until=None)


def run(job_id: int) -> None:
    """Run a leased job. A handler may set `job.diagnosis_id`; if it raises, the job is tried again, later each time."""
    unfinished = Job.objects.filter(pk=job_id, due_at__isnull=False)
    job = unfinished.select_related("project", "trace").first()
    if job is None:
        return
    handle = HANDLERS[job.kind]
    if job.attempts > handle.attempts:
        cancel(unfinished, "the worker stopped each time that it ran this job")
        return
    unfinished.update(status=JobStatus.RUNNING)
    try:
        handle.run(job)
    except TryAgain as setback:
        _retry(job, handle, str(setback))
    except Exception as error:
        log.exception("job %s (%s) failed", job.pk, job.kind)
        _retry(job, handle, f"{type(error).__name__}: {error}")
    else:
        unfinished.update(status=JobStatus.DONE, diagnosis=job.diagnosis_id, error="", due_at=None, leased_until=None)


def _retry(job: Job, handle: Handler, error: str) -> None:
    again = job.attempts < handle.attempts
    Job.objects.filter(pk=job.pk, due_at__isnull=False).update(
        status=JobStatus.QUEUED if again else JobStatus.FAILED,
        due_at=timezone.now() + timedelta(seconds=min(4 ** (job.attempts - 1), 3600)) if again else None,
        error=error.replace("\0", "")[:2000],
        leased_until=None,
    )
