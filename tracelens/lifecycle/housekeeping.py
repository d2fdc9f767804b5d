"""Chores that run now and then, as jobs, so that any one machine does them and none twice."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone
from django_q.models import OrmQ, Task

from accounts.models import Project
from forensics.groups import rollups
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.storage import free_space, reclaim
from ingest.storage.database import writing
from ingest.writing.store import release_held, release_parked
from tracelens.console import idempotency
from tracelens.lifecycle import retention
from tracelens.reporting.changes import snapshots

log = logging.getLogger(__name__)
EVERY = timedelta(minutes=1)
WORK_SECONDS = 25
ENDED_JOBS_KEPT = timedelta(days=7)


def schedule() -> None:
    now = timezone.now()
    with writing():
        chores = Job.objects.filter(kind="housekeeping")
        chores.filter(due_at=None).exclude(created_at__range=(now - EVERY / 2, now + EVERY / 2)).delete()
        for project in Project.objects.exclude(pk__in=chores.values("project")):
            jobs.enqueue(project, "housekeeping", slow=True)
        # What stopped machines left in their queues. The leases on that work have long ended.
        OrmQ.objects.filter(lock__lt=now - timedelta(days=1)).delete()
        Task.objects.all().delete()


@jobs.handler("housekeeping", attempts=1)
def tidy(job: Job) -> None:
    """A chore that fails does not hold up the others."""
    project, turn = job.project, int(timezone.now().timestamp() / EVERY.total_seconds())
    chores: dict[str, Callable[[], object]] = {
        "releasing held deliveries": lambda: release_held(project),
        "releasing parked runs": lambda: release_parked(project),
        "retention": lambda: _retain(project),
        "pruning": lambda: _prune(project),
        "sweeping orphans": lambda: reclaim.sweep_orphans(project, turn),
        "removing payloads": lambda: reclaim.remove_deleted_payloads(WORK_SECONDS),
        "shrinking": lambda: free_space.shrink(WORK_SECONDS),
        "refreshing statistics": free_space.refresh_statistics,
        "working out what changed": lambda: snapshots.refresh(project),
        "emptying the log": lambda: free_space.empty_log(seconds=0),
    }
    for name, chore in chores.items():
        try:
            chore()
        except reclaim.PayloadsKept:
            continue
        except Exception:
            log.exception("housekeeping failed at %s", name)


def _retain(project: Project) -> None:
    if retention.enforce(project, WORK_SECONDS):
        free_space.merge_index(WORK_SECONDS)


def _prune(project: Project) -> None:
    now = timezone.now()
    with writing():
        rollups.prune(project)
        project.jobs.filter(due_at=None, created_at__lt=now - ENDED_JOBS_KEPT).delete()
        Session.objects.filter(expire_date__lt=now).delete()
        idempotency.prune()
