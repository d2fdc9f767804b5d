"""Cases outlive retention, but not the erasure of the person or the project that they came from."""

from accounts.models import Project
from evals.datasets import services as datasets
from evals.models import Case, Result, Run
from evals.runs import services as runs
from ingest.models import COLUMN_LENGTH
from ingest.storage.database import writing


def forget_user(project: Project, user_id: str) -> int:
    """Removes a user's frozen traces, with the cases and results that hold their text. Returns how many traces."""
    with writing():
        datasets.lock(project)
        frozen = project.frozen_traces.filter(user_id=user_id[:COLUMN_LENGTH])
        count = frozen.count()
        # A run that is under way would wait for ever for the cases that go.
        for run in Run.objects.filter(pk__in=Result.objects.filter(frozen__in=frozen).values("run")):
            runs.abort(run, "Some of its cases were erased.")
        Result.objects.filter(frozen__in=frozen).delete()
        Case.objects.filter(frozen__in=frozen).delete()
        frozen.only("pk").delete()
    return count


def forget_project(project: Project) -> None:
    """A run at a time, so that no transaction is long."""
    for run in Run.objects.filter(dataset__project=project):
        with writing():
            run.delete()
    with writing():
        project.datasets.all().delete()
        project.frozen_traces.only("pk").delete()
