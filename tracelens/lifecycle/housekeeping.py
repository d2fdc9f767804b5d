"""Chores that run now and then, as jobs, so that any one machine does them and none twice."""

from datetime import timedelta

from django.db import connection
from django.utils import timezone
from django_q.models import OrmQ, Task

from accounts.models import Project
from forensics.groups import rollups
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.storage import reclaim
from ingest.writing.store import release_parked
from tracelens.lifecycle import retention

EVERY = timedelta(minutes=1)
WORK_SECONDS = 25
ENDED_JOBS_KEPT = timedelta(days=7)


def schedule() -> None:
    for project in Project.objects.all():
        chores = project.jobs.filter(kind="housekeeping")
        chores.filter(due_at=None, created_at__lt=timezone.now() - EVERY / 2).delete()
        if not chores.exists():
            jobs.enqueue(project, "housekeeping", slow=True)
    # What stopped machines left in their queues. The leases on that work have long ended.
    OrmQ.objects.filter(lock__lt=timezone.now() - timedelta(days=1)).delete()
    Task.objects.all().delete()


@jobs.handler("housekeeping", attempts=1)
def tidy(job: Job) -> None:
    release_parked(job.project)
    deleted = retention.enforce(job.project, seconds=WORK_SECONDS)
    # Merging the index rewrites all of it, so steady retention pays for that once an hour.
    reclaim.shrink(WORK_SECONDS, index=bool(deleted) and timezone.now().minute == 0)
    rollups.prune(job.project)
    job.project.jobs.filter(due_at=None, created_at__lt=timezone.now() - ENDED_JOBS_KEPT).delete()
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA analysis_limit=1000")
            cursor.execute("PRAGMA optimize")
    reclaim.sweep_orphans(job.project, turn=int(timezone.now().timestamp() / EVERY.total_seconds()))
