"""Deletes all that is held of an app's user, or of a project."""

from contextlib import suppress

from django.db.models import QuerySet

from accounts import audit
from accounts.models import Project
from evals.datasets.erasure import forget_project, forget_user
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.models import Trace
from ingest.storage import free_space, reclaim
from ingest.storage.database import writing
from ingest.storage.payloads import StorageUnavailable
from ingest.writing import scores
from ingest.writing.aliases import ever_stored_as
from ingest.writing.store import release_held
from tracelens.lifecycle.deletion import JOB_SECONDS, clear_payloads_and_log, purge, purge_orphans, remove_rows

TRACES_PER_STEP = 1000


class User:
    """One of the app's users, of whom the project holds a trace, a score or an eval case."""

    class DoesNotExist(Trace.DoesNotExist):
        pass

    def __init__(self, project: Project, user_id: str) -> None:
        """Spaces around the id are dropped, unless somebody's id really has them."""
        for spelling in (user_id, user_id.strip()):
            self.project, self.stored_as = project, ever_stored_as(project, spelling)
            self.traces = project.traces.filter(user_id__in=self.stored_as)
            cases, given = (
                project.frozen_traces.filter(user_id__in=self.stored_as),
                project.scores.filter(author__in=self.stored_as),
            )
            if self.traces.exists() or cases.exists() or given.exists():
                return
        error = self.DoesNotExist()
        near = project.traces.filter(user_id__iexact=user_id.strip()).values_list("user_id", flat=True).first()
        error.add_note(f"ids are case-sensitive, and there is a “{near}”" if near else "no trace or case has that id")
        raise error


def erase_user(user: User, *, actor: str) -> Job:
    """Flagged traces go too, and so do the eval cases made from them and the scores that the user gave."""
    with writing():
        job = jobs.enqueue(user.project, "erase_user", slow=True, urgent=True, user_ids=user.stored_as)
        # The entry names the job, so that the audit log does not keep the id that was to be forgotten.
        audit.record(user.project, actor=actor, action="user.erase", target=f"job {job.pk}")
    return job


def erase_project(project: Project) -> Job:
    """Its pages, keys and members go at once, so nothing more comes in while the worker deletes the rest."""
    with writing():
        Project.objects.filter(pk=project.pk).update(erasing=True, webhook_url="")
        project.keys.all().delete()
        project.members.all().delete()
        return jobs.enqueue(project, "erase_project", slow=True, urgent=True)


@jobs.handler("erase_user", attempts=10)
def _erase_user(job: Job) -> None:
    project, user_ids = job.project, job.arguments["user_ids"]
    release_held(project)
    traces = project.traces.filter(user_id__in=user_ids)
    forget_user(project, user_ids)  # While the traces still say which cases came from them.
    with writing():  # Also in a session that other users share, and on their traces.
        project.scores.filter(session_id__in=traces.exclude(session_id=None).values("session_id")).delete()
    for score in project.scores.filter(author__in=user_ids):
        scores.withdraw(score)
    _remove_all(project, traces)
    forget_user(project, user_ids)  # Somebody may have made a case meanwhile.
    with writing():
        Job.objects.filter(pk=job.pk).update(arguments={"user_ids": []})  # An ended job is kept for days.
    purge_orphans(project)
    _clear_up()


@jobs.handler("erase_project", attempts=10)
def _erase_project(job: Job) -> None:
    release_held(job.project)
    _remove_all(job.project, job.project.traces.all())
    forget_project(job.project)
    try:
        reclaim.remove_payloads(job.project)
    except StorageUnavailable as error:
        raise jobs.TryAgain(str(error)) from error
    clear_payloads_and_log(JOB_SECONDS)  # This job goes with the project, so it waits here for what is in the way.
    with writing():
        job.project.delete()
    try:
        _clear_up()
    except jobs.TryAgain:
        if other := Project.objects.filter(erasing=False).first():
            jobs.enqueue(other, "purge", slow=True)


def _remove_all(project: Project, traces: QuerySet[Trace]) -> None:
    while remove_rows(project, list(traces.order_by("-pk").values_list("pk", flat=True)[:TRACES_PER_STEP])):
        with suppress(StorageUnavailable):  # They stay listed, for the purge.
            reclaim.remove_deleted_payloads(JOB_SECONDS)


def _clear_up() -> None:
    free_space.merge_index(JOB_SECONDS)
    purge()
