"""Failure groups: failing traces gathered by the component at fault and the way it failed."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from django.db import transaction
from django.utils import timezone
from msgspec import Struct

from accounts import audit
from accounts.models import Project
from forensics.groups import rollups, webhooks
from forensics.groups.periods import Window, periods
from forensics.models import Diagnosis, FailureGroup, GroupStatus

# A person who flags an answer was really let down, which a check can only suspect.
FLAG_WEIGHT = 5


class Failure(Struct):
    component_key: str
    family: str
    at: datetime
    version: str
    trace_id: str
    verdict: str


class Example(Struct):
    trace_id: str
    diagnosis_id: int
    question: str
    verdict: str


class RankedGroup(Struct):
    id: int
    component_key: str
    family: str
    status: str
    first_seen: datetime
    last_seen: datetime
    first_version: str
    reopened_at: datetime | None
    traces: int  # In the window, like `flagged`, `impact` and `trend`.
    flagged: int
    impact: int
    trend: list[int]
    examples: list[Example]


class GroupPage(Struct):
    results: list[RankedGroup]
    next: int | None  # The cursor of the next page.


def assign(project: Project, failures: Iterable[Failure]) -> dict[tuple[str, str], int]:
    """Group ids by component and family. Call inside a transaction that holds the project's lock."""
    groups: dict[tuple[str, str], FailureGroup] = {}
    for failure in sorted(failures, key=lambda failure: failure.at):
        key = (failure.component_key, failure.family)
        if key not in groups:
            seen = {"first_seen": failure.at, "last_seen": failure.at, "first_version": failure.version}
            groups[key], created = project.failure_groups.get_or_create(
                component_key=key[0], family=key[1], defaults=seen
            )
            if created:
                webhooks.announce(groups[key], "opened", trace_id=failure.trace_id, verdict=failure.verdict)
        _see(groups[key], failure)
    for group in groups.values():
        group.save()
    return {key: group.pk for key, group in groups.items()}


def _see(group: FailureGroup, failure: Failure) -> None:
    if failure.at < group.first_seen:
        group.first_seen, group.first_version = failure.at, failure.version
    group.last_seen = max(group.last_seen, failure.at)
    # A run from before the fix that arrives or is analysed late is not the failure coming back.
    if group.resolved_at and failure.at > group.resolved_at:
        group.status, group.resolved_at, group.reopened_at = GroupStatus.OPEN, None, failure.at
        webhooks.announce(group, "reopened", trace_id=failure.trace_id, verdict=failure.verdict)


def set_status(group: FailureGroup, status: GroupStatus, *, actor: str) -> None:
    """A resolved group reopens when the failure comes back; an ignored one stays quiet."""
    with transaction.atomic():
        lock(group.project)
        group.status, group.resolved_at = status, timezone.now() if status == GroupStatus.RESOLVED else None
        group.save(update_fields=["status", "resolved_at"])
        audit.record(
            group.project, actor=actor, action=f"group.{status}", target=f"{group.component_key}: {group.family}"
        )


def lock(project: Project) -> None:
    """Makes the writers of a project's analysis results follow each other, until the transaction ends."""
    list(Project.objects.filter(pk=project.pk).select_for_update(no_key=True).values_list("pk"))


def ranked(
    project: Project, *, status: str = GroupStatus.OPEN, window: Window = "7d", limit: int = 50, cursor: int = 0
) -> GroupPage:
    """The greatest impact first. Groups with no failure in the window follow, the latest first."""
    seconds, starts = periods(window)
    counts = rollups.read(project, "group", seconds=seconds, since=datetime.fromtimestamp(starts[0], UTC))
    listed = []
    for group in project.failure_groups.filter(status=status).order_by("-last_seen", "-pk"):
        by_start = counts.get(str(group.pk), {})
        traces, flagged = sum(s.count for s in by_start.values()), sum(s.flagged for s in by_start.values())
        listed.append(
            RankedGroup(
                *(group.pk, group.component_key, group.family, group.status, group.first_seen, group.last_seen),
                first_version=group.first_version,
                reopened_at=group.reopened_at,
                traces=traces,
                flagged=flagged,
                impact=traces + (FLAG_WEIGHT - 1) * flagged,
                trend=[by_start[start].count if start in by_start else 0 for start in starts],
                examples=[],
            )
        )
    end = cursor + limit
    page = {group.id: group for group in sorted(listed, key=lambda group: -group.impact)[cursor:end]}
    _add_examples(page)
    return GroupPage(list(page.values()), end if end < len(listed) else None)


def _add_examples(groups: dict[int, RankedGroup], each: int = 3) -> None:
    if not groups:
        return
    # One short index walk for each group, in one query; a window function would read every diagnosis.
    newest = 'SELECT id FROM forensics_diagnosis WHERE group_id = %s AND "current" ORDER BY id DESC LIMIT %s'
    latest = f"SELECT id FROM ({newest}) g"
    found: Iterable[Any] = Diagnosis.objects.raw(
        "SELECT d.id, d.group_id, d.verdict, t.trace_id AS sent_id, t.question FROM forensics_diagnosis d "
        f"JOIN ingest_trace t ON t.id = d.trace_id WHERE d.id IN ({' UNION ALL '.join([latest] * len(groups))}) "
        "ORDER BY d.id DESC",
        [value for pk in groups for value in (pk, each)],
    )
    for row in found:
        groups[row.group_id].examples.append(Example(row.sent_id, row.pk, row.question, row.verdict))
