"""Failure groups: failing traces gathered by the component at fault and the way it failed."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, Window
from django.db.models.expressions import RawSQL
from django.db.models.functions import RowNumber
from django.utils import timezone
from msgspec import Struct

from accounts import audit
from accounts.models import Project
from forensics.families import FAMILIES
from forensics.groups import webhooks
from forensics.groups.summing import Summed
from forensics.groups.tallies import Sums
from forensics.models import Diagnosis, FailureGroup, GroupStatus
from ingest.models import Basis, Status, Trace
from ingest.query.filters import Selection, matching

# A person who flags an answer was really let down, which a check can only suspect.
FLAG_WEIGHT = 5
UNKNOWN_FAMILY = "unknown"  # A reviewer may name the component alone.


class Failure(Struct):
    component_key: str
    family: str
    at: datetime
    version: str
    trace_id: str
    verdict: str
    app: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.app, self.component_key, self.family


class Example(Struct):
    trace_id: str
    diagnosis_id: int
    question: str
    verdict: str


class RankedGroup(Struct):
    id: int
    app: str
    component_key: str
    family: str
    status: str
    first_seen: datetime
    last_seen: datetime
    first_version: str
    reopened_at: datetime | None
    reopened_by: str | None  # That trace's id.
    traces: int  # That match, like `flagged`, `impact` and `trend`.
    flagged: int
    impact: int
    trend: list[int]
    examples: list[Example]
    # Sentences, which follow a new group by a few minutes. The group's `origin` has the details.
    began_with: list[str] = []
    traits: list[str] = []


class GroupPage(Struct):
    results: list[RankedGroup]
    next: int | None  # The cursor of the next page.
    counts: dict[str, int]  # Of groups, by status.
    grouped: int  # The matching traces in all of them.


def assign(project: Project, failures: Iterable[Failure]) -> dict[tuple[str, str, str], int]:
    """Group ids by `Failure.key`. Call inside a transaction that holds the project's lock."""
    groups: dict[tuple[str, str, str], FailureGroup] = {}
    for failure in sorted(failures, key=lambda failure: failure.at):
        if failure.key not in groups:
            seen = {"first_seen": failure.at, "last_seen": failure.at, "first_version": failure.version}
            groups[failure.key], created = project.failure_groups.get_or_create(
                app=failure.app, component_key=failure.component_key, family=failure.family, defaults=seen
            )
            if created:
                webhooks.announce(groups[failure.key], "opened", trace_id=failure.trace_id, verdict=failure.verdict)
        _see(groups[failure.key], failure)
    for group in groups.values():
        group.save()
    return {key: group.pk for key, group in groups.items()}


def reopen_for_repeats(project: Project, runs: Mapping[int, tuple[Trace, datetime]]) -> None:
    """No check sees a failure that only a person saw. It is back if the same question gets the same answer again.

    `runs` holds traces that were not found to have failed, and their starts, by `Diagnosis.exchange`.
    """
    known = Diagnosis.objects.filter(exchange__in=list(runs), group__isnull=False, current=True)
    for exchange, group_id in set(known.values_list("exchange", "group_id")):
        trace, at = runs[exchange or 0]
        if group := project.failure_groups.filter(pk=group_id, app=trace.app, resolved_at__lt=at).first():
            verdict = "A question that was answered wrongly before got the same answer again."
            _see(group, Failure(group.component_key, group.family, at, trace.pipeline_version, trace.trace_id, verdict))
            group.save()


def _see(group: FailureGroup, failure: Failure) -> None:
    if failure.at < group.first_seen:
        group.first_seen, group.first_version = failure.at, failure.version
    group.last_seen = max(group.last_seen, failure.at)
    # A run from before the fix that arrives or is analysed late is not the failure coming back.
    if group.resolved_at and failure.at > group.resolved_at:
        group.status, group.resolved_at, group.reopened_at = GroupStatus.OPEN, None, failure.at
        group.reopened_by = group.project.traces.filter(trace_id=failure.trace_id).first()
        webhooks.announce(group, "reopened", trace_id=failure.trace_id, verdict=failure.verdict)


def drop_emptied(project: Project, among: Iterable[int] | None = None) -> None:
    """An open group lasts while it has a trace. Call inside a transaction that holds the project's lock."""
    groups = project.failure_groups.all() if among is None else project.failure_groups.filter(pk__in=among)
    held = Exists(Diagnosis.objects.filter(group=OuterRef("pk"), current=True))
    groups.filter(~held, status=GroupStatus.OPEN).delete()


def set_status(group: FailureGroup, status: GroupStatus, *, actor: str) -> None:
    """A resolved group reopens when the failure comes back; an ignored one stays quiet."""
    with transaction.atomic():
        lock(group.project)
        group.status, group.resolved_at = status, timezone.now() if status == GroupStatus.RESOLVED else None
        group.save(update_fields=["status", "resolved_at"])
        audit.record(
            group.project,
            actor=actor,
            action=f"group.{status}",
            target=f"{group.component_key}: {title_of(group.family)}",
        )


def lock(project: Project) -> None:
    """Makes the writers of a project's analysis results follow each other, until the transaction ends."""
    list(Project.objects.filter(pk=project.pk).select_for_update(no_key=True).values_list("pk"))


def ranked(
    project: Project, chosen: Selection, *, status: str = GroupStatus.OPEN, limit: int = 50, cursor: int = 0
) -> GroupPage:
    """The greatest impact first. With no filter but a period, the groups with no failure in it follow."""
    summed = Summed(project, chosen, ["group"])
    starts, sums = summed.starts, summed.sums
    groups = project.failure_groups.annotate(reopener=F("reopened_by__trace_id")).order_by("-last_seen", "-pk")
    shown = [group for group in groups if str(group.pk) in sums["group"] or not chosen.narrowing]
    listed = [
        _ranked(group, group.reopener, sums["group"].get(str(group.pk), {}), starts)
        for group in shown
        if group.status == status
    ]
    end = cursor + limit
    page = {group.id: group for group in sorted(listed, key=lambda group: -group.impact)[cursor:end]}
    _add_examples(project, chosen, page)
    return GroupPage(
        results=list(page.values()),
        next=end if end < len(listed) else None,
        counts={name: sum(group.status == name for group in shown) for name in GroupStatus.values},
        grouped=sum(period.count for periods in sums["group"].values() for period in periods.values()),
    )


def _ranked(group: FailureGroup, reopener: str | None, by_start: dict[int, Sums], starts: range) -> RankedGroup:
    traces, flagged = sum(s.count for s in by_start.values()), sum(s.flagged for s in by_start.values())
    return RankedGroup(
        *(group.pk, group.app, group.component_key, group.family, group.status, group.first_seen, group.last_seen),
        first_version=group.first_version,
        reopened_at=group.reopened_at,
        reopened_by=reopener,
        traces=traces,
        flagged=flagged,
        impact=traces + (FLAG_WEIGHT - 1) * flagged,
        trend=[by_start[start].count if start in by_start else 0 for start in starts],
        examples=[],
    )


def _add_examples(project: Project, chosen: Selection, groups: dict[int, RankedGroup], each: int = 3) -> None:
    """The latest, among those that match if there is more to match than a period and an app."""
    if not groups:
        return
    if chosen.narrowing - {"app"}:
        failed = matching(project, chosen).filter(status=Status.FAILED, failure_group__in=list(groups))
        rank = Window(RowNumber(), partition_by="failure_group", order_by="-pk")
        latest = list(failed.annotate(rank=rank).filter(rank__lte=each).values_list("pk", flat=True))
        wanted = Q(trace__in=latest, current=True, group__in=list(groups))
    else:
        # One short index walk for each group, in one query; a window function would read every diagnosis.
        newest = 'SELECT id FROM forensics_diagnosis WHERE group_id = %s AND "current" ORDER BY id DESC LIMIT %s'
        walks = " UNION ALL ".join([f"SELECT id FROM ({newest}) g"] * len(groups))
        wanted = Q(pk__in=RawSQL(walks, [value for pk in groups for value in (pk, each)]))
    rows = Diagnosis.objects.filter(wanted).order_by("-pk")
    for row in rows.values_list(
        "pk", "group_id", "trace__trace_id", "trace__question", "verdict", "component_key", "family", "trace__basis"
    ):
        pk, group_id, trace_id, question, verdict, component_key, family, basis = row
        group = groups[group_id]
        if basis == Basis.REVIEW and (component_key, family) != (group.component_key, group.family):
            verdict = corrected(group.component_key, group.family)
        group.examples.append(Example(trace_id, pk, question, verdict))


def corrected(component_key: str, family: str) -> str:
    """The verdict on a trace whose diagnosis a reviewer has overruled."""
    return f"A reviewer blamed {component_key}" + (
        "." if family == UNKNOWN_FAMILY else f": {title_of(family).lower()}."
    )


def title_of(family: str) -> str:
    return FAMILIES[family].title if family in FAMILIES else family.replace("_", " ").capitalize()
