"""Cases outlive retention, but not the erasure of the person or the project that they came from."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q, QuerySet
from msgspec.structs import replace

from accounts.models import Project
from evals.datasets import cases
from evals.datasets import services as datasets
from evals.models import Case, FrozenTrace, Result, Run
from evals.runs import services as runs
from ingest.storage.database import chunks, writing
from ingest.storage.packing import mentions, pack


def forget_user(project: Project, user_ids: Sequence[str]) -> None:
    """Removes a user's frozen traces, with the cases and results that hold their text."""
    live = project.traces.filter(user_id__in=user_ids).values_list("trace_id", flat=True)
    # A copy may have been made before its trace said whose it is, or imported with that masked.
    unnamed = Q(user_id=None) | Q(user_id__contains="[REDACTED")
    copied = project.frozen_traces.filter(user_id__in=user_ids).values("trace_id")
    of_theirs = Q(trace_id__in=live) | Q(trace_id__in=copied)
    frozen = project.frozen_traces.filter(Q(user_id__in=user_ids) | (unnamed & of_theirs))
    trace_ids = {*live, *frozen.values_list("trace_id", flat=True)}
    # A case from a CSV file has no copy of its trace, but still names it.
    loose_cases = _naming(Case.objects.filter(dataset__project=project), trace_ids)
    loose_results = _naming(Result.objects.filter(run__dataset__project=project), trace_ids)
    with writing():
        datasets.lock(project)
        for results in (Q(frozen__in=frozen), *(Q(pk__in=pks) for pks in chunks(loose_results))):
            # A run that is under way would wait for ever for the cases that go.
            for run in Run.objects.filter(pk__in=Result.objects.filter(results).values("run")):
                runs.abort(run, "Some of its cases were erased.")
            Result.objects.filter(results).delete()
        for chosen in (Q(frozen__in=frozen), *(Q(pk__in=pks) for pks in chunks(loose_cases))):
            Case.objects.filter(chosen).delete()
        cases.drop_unused_traces(project)


def _naming(contents: QuerySet[Any], trace_ids: set[str]) -> list[int]:
    loose = contents.filter(frozen=None).only("body").iterator() if trace_ids else ()
    return [content.pk for content in loose if content.spec.trace_id in trace_ids]


def forget_diagnoses_that_name(copies: QuerySet[FrozenTrace], trace_ids: Sequence[str]) -> None:
    """Removes the diagnosis from each frozen trace that mentions one of `trace_ids`. A run needs only the spans."""
    for pk in list(copies.values_list("pk", flat=True)):
        copy = FrozenTrace.objects.get(pk=pk)
        if mentions(pack(copy.diagnosed.diagnosis), trace_ids):
            copy.body = pack(replace(copy.diagnosed, diagnosis=None))
            copy.save(update_fields=["body"])


def forget_project(project: Project) -> None:
    """A run at a time, so that no transaction is long."""
    for run in Run.objects.filter(dataset__project=project):
        with writing():
            run.delete()
    with writing():
        project.datasets.all().delete()
        project.frozen_traces.only("pk").delete()
