"""Deletes all that is held of an app's user, or of a project."""

from django.db.models import QuerySet

from accounts import audit
from accounts.models import Project
from evals.datasets.erasure import forget_project, forget_user
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.models import Trace
from ingest.storage import reclaim
from ingest.writing.aliases import ever_stored_as
from tracelens.lifecycle.deletion import delete_traces

TRACES_PER_STEP = 1000
SHRINK_SECONDS = 300


def erase_user(project: Project, user_id: str, *, actor: str) -> Job:
    """Flagged traces go too, and so do the eval cases made from them."""
    job = jobs.enqueue(project, "erase_user", slow=True, urgent=True, user_ids=ever_stored_as(project, user_id))
    # The entry names the job, so that the audit log does not keep the id that was to be forgotten.
    audit.record(project, actor=actor, action="user.erase", target=f"job {job.pk}")
    return job


def erase_project(project: Project) -> Job:
    """Its keys and members go at once, so nothing more comes in while the worker deletes the rest."""
    project.keys.all().delete()
    project.members.all().delete()
    return jobs.enqueue(project, "erase_project", slow=True, urgent=True)


@jobs.handler("erase_user", attempts=10)
def _erase_user(job: Job) -> None:
    for user_id in job.arguments["user_ids"]:
        _delete_all(job.project, job.project.traces.filter(user_id=user_id))
        forget_user(job.project, user_id)
    Job.objects.filter(pk=job.pk).update(arguments={"user_ids": []})  # An ended job is kept for days.
    reclaim.shrink(SHRINK_SECONDS, index=True)


@jobs.handler("erase_project", attempts=10)
def _erase_project(job: Job) -> None:
    _delete_all(job.project, job.project.traces.all())
    reclaim.remove_payloads(job.project)
    forget_project(job.project)
    job.project.delete()
    reclaim.shrink(SHRINK_SECONDS, index=True)


def _delete_all(project: Project, traces: QuerySet[Trace]) -> None:
    while step := list(traces.values_list("pk", flat=True)[:TRACES_PER_STEP]):
        delete_traces(project, step)
