"""Each app's history and each failure group's origin, worked out between requests, since each reads hundreds of traces.

Snapshots quote traces. A project's all go when somebody deletes a trace, and none outlives an expired one by a day.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from django.db.models import Count, Max, QuerySet
from django.utils import timezone

from accounts.models import Project
from forensics.models import FailureGroup
from ingest.models import LabelKind, Status, Trace
from ingest.query.selectors import visible
from ingest.storage.database import writing
from ingest.storage.packing import pack, unpack
from tracelens.reporting.changes.history import History, history, merged
from tracelens.reporting.changes.onset import FEWEST_TRACES, Origin, origin
from tracelens.reporting.models import Snapshot

WORK_SECONDS = 2  # In each turn of housekeeping.
BACKLOG = 1000  # While so many traces wait for analysis, they come first.
GROWTH = 0.1  # Once its traces have changed in number by this share, a snapshot no longer speaks for them.
ORIGIN_AGE, LONGEST_AGE = timedelta(hours=1), timedelta(days=1)
NEVER = datetime.min.replace(tzinfo=UTC)


class Task(NamedTuple):
    subject: str
    traces: int
    latest: int  # The greatest key among them.
    patience: timedelta  # How long a few new ones may wait.
    work: Callable[[], History | Origin]


def history_of(project: Project, app: str = "") -> tuple[History, datetime] | None:
    """Of one app or of all, with the time up to which it holds. None if there is none that is recent enough."""
    subjects = {f"app:{name}": name for name in ([app] if app else apps(project))}
    stored = list(project.snapshots.filter(subject__in=subjects, body__isnull=False))
    if not stored:
        return None
    since = visible(project).filter(pk__gt=min(snapshot.last_trace for snapshot in stored))
    allowed = int(GROWTH * sum(snapshot.traces for snapshot in stored))
    if (since.filter(app=app) if app else since)[allowed:].exists():
        return None
    kept = {one.subject: unpack(one.body or b"", History) for one in stored}
    each = [kept.get(subject) or history(visible(project).filter(app=name)) for subject, name in subjects.items()]
    return merged(each), min(one.checked_at for one in stored)


def origins_of(project: Project, group_ids: Iterable[int]) -> dict[int, Origin]:
    subjects = {f"group:{pk}": pk for pk in group_ids}
    stored = project.snapshots.filter(subject__in=subjects, body__isnull=False).values_list("subject", "body")
    return {subjects[subject]: unpack(body or b"", Origin) for subject, body in stored}


def origin_of(group: FailureGroup) -> Origin:
    """Worked out now, unless its snapshot still speaks for the group."""
    stored = origins_of(group.project, [group.pk]).get(group.pk)
    traces = _grouped(group.project).filter(failure_group=group.pk).count()
    if stored is None or _has_grown(stored.traces, traces):
        return origin(group)
    return Origin(stored.began_with, stored.traits, traces)


def refresh(project: Project) -> None:
    """The longest unchecked first, for as long as a turn allows."""
    if project.traces.filter(due_at__isnull=False)[BACKLOG:].exists():
        return
    now, last = timezone.now(), project.traces.order_by("pk").values_list("pk", flat=True).last() or 0
    stored = {snapshot.subject: snapshot for snapshot in project.snapshots.defer("body").filter(body__isnull=False)}
    tasks = {task.subject: task for task in _tasks(project)}
    due = [task for task in tasks.values() if _is_due(task, stored.get(task.subject), now)]
    unchanged = [task.subject for task in tasks.values() if _is_unchanged(task, stored.get(task.subject))]
    expired = [subject for subject, old in stored.items() if subject not in tasks or now - old.made_at > LONGEST_AGE]
    with writing():
        project.snapshots.filter(subject__in=expired).delete()
        project.snapshots.filter(subject__in=unchanged).update(checked_at=now, last_trace=last)
    deadline = time.monotonic() + WORK_SECONDS
    for task in sorted(due, key=lambda task: stored[task.subject].checked_at if task.subject in stored else NEVER):
        if time.monotonic() > deadline:
            break
        state = {"traces": task.traces, "last_trace": last, "made_at": now, "checked_at": now}
        with writing():  # The row comes first, so that a deletion meanwhile leaves nothing to write to.
            claimed, _ = project.snapshots.get_or_create(subject=task.subject, defaults=state)
        body = pack(task.work())
        with writing():
            Snapshot.objects.filter(pk=claimed.pk).update(body=body, **state)


def _tasks(project: Project) -> Iterator[Task]:
    of_apps, of_groups = _sizes(visible(project), "app"), _sizes(_grouped(project), "failure_group")
    for app in apps(project):
        work = partial(history, visible(project).filter(app=app))
        yield Task(f"app:{app}", *of_apps[app], timedelta(0), work)
    for group in project.failure_groups.order_by("-last_seen"):
        if of_groups[group.pk][0] >= FEWEST_TRACES:
            yield Task(f"group:{group.pk}", *of_groups[group.pk], ORIGIN_AGE, partial(origin, group))


def _sizes(traces: QuerySet[Trace], column: str) -> defaultdict[object, tuple[int, int]]:
    """For each value: its number of traces, and their greatest key."""
    rows = traces.values_list(column).annotate(Count("pk"), Max("pk"))
    return defaultdict(lambda: (0, 0), {value: (size, latest) for value, size, latest in rows})


def _is_due(task: Task, old: Snapshot | None, now: datetime) -> bool:
    if old is None or now - old.made_at > LONGEST_AGE / 2 or _has_grown(old.traces, task.traces):
        return True
    return not _is_unchanged(task, old) and now - old.made_at >= task.patience


def _is_unchanged(task: Task, old: Snapshot | None) -> bool:
    return old is not None and old.traces == task.traces and task.latest <= old.last_trace


def _has_grown(before: int, now: int) -> bool:
    return abs(now - before) > GROWTH * before


def apps(project: Project) -> list[str]:
    """First "", for the traces that name none."""
    return ["", *project.labels.filter(kind=LabelKind.APP).exclude(value="").values_list("value", flat=True)]


def _grouped(project: Project) -> QuerySet[Trace]:
    return visible(project).filter(status=Status.FAILED, failure_group__isnull=False)
