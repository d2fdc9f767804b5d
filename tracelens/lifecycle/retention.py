"""Deletes a project's oldest traces once it has set a limit on age or size. Flagged traces are spared."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Sum
from django.utils import timezone
from msgspec import Struct

from accounts import audit
from accounts.models import Project
from ingest.models import Parked, Trace
from ingest.storage import reclaim
from ingest.storage.database import writing
from ingest.storage.payloads import StorageUnavailable
from tracelens.lifecycle.deletion import remove_rows

TRACES_PER_STEP = 500
MOST_DAYS, MOST_MEGABYTES = 36_500, 10**9
MEGABYTE = 10**6
# Flagged traces count toward a size limit up to this share of it, so that they never crowd out new ones.
FLAGGED_SHARE = 0.5


class RetentionEffect(Struct):
    """What some limits would delete now."""

    traces: int = 0
    bytes: int = 0
    received_through: datetime | None = None  # When the latest of them came.
    exceeded: bool = False  # Flagged traces take over half of the size limit, so the project may outgrow it.


@transaction.atomic
def configure(project: Project, *, days: int | None, megabytes: int | None, actor: str) -> None:
    project.retention_days, project.retention_megabytes = days, megabytes
    project.save(update_fields=["retention_days", "retention_megabytes"])
    audit.record(project, actor=actor, action="retention.set", target=project.slug, days=days, megabytes=megabytes)


def stored_bytes(project: Project) -> int:
    """What the project's spans take, compressed, with their payloads. Indexes and diagnoses come on top."""
    return _size(project.traces.all())


def flagged_bytes(project: Project) -> int:
    return _size(project.traces.filter(flagged=True))


def crowded(project: Project, megabytes: int | None) -> bool:
    """Whether flagged traces keep this size limit from holding."""
    return megabytes is not None and flagged_bytes(project) > megabytes * MEGABYTE * FLAGGED_SHARE


def preview(project: Project, *, days: int | None, megabytes: int | None) -> RetentionEffect:
    found = RetentionEffect(exceeded=crowded(project, megabytes))
    for _, received_at, size in _past_limits(project, days, megabytes):
        found.traces, found.bytes, found.received_through = found.traces + 1, found.bytes + size, received_at
    return found


def enforce(project: Project, seconds: float) -> int:
    """Delete for about this long at most; the next call goes on. Returns how many traces went."""
    limits = project.retention_days, project.retention_megabytes
    deadline, deleted, doomed = time.monotonic() + seconds, 0, _past_limits(project, *limits)
    if project.retention_days:
        with writing():
            Parked.objects.filter(project=project, received_at__lt=_expiry(project.retention_days)).delete()
            turns = Exists(project.traces.filter(session_id=OuterRef("session_id")))
            project.scores.filter(
                ~turns, session_id__isnull=False, created_at__lt=_expiry(project.retention_days)
            ).delete()
    while time.monotonic() < deadline and (step := [pk for pk, *_ in islice(doomed, TRACES_PER_STEP)]):
        deleted += remove_rows(project, step, expired=True)
        with suppress(StorageUnavailable):  # They stay listed, for a later turn.
            reclaim.remove_deleted_payloads(deadline - time.monotonic())
        if Project.objects.values_list("retention_days", "retention_megabytes").get(pk=project.pk) != limits:
            break  # Somebody is putting a mistyped limit right.
    return deleted


def _past_limits(project: Project, days: int | None, megabytes: int | None) -> Iterator[tuple[int, datetime, int]]:
    """The key, time of receipt and size of each trace that must go, the oldest first."""
    if days is None and megabytes is None:
        return
    unflagged, expiry, excess = project.traces.filter(flagged=False), _expiry(days or MOST_DAYS), 0.0
    if megabytes is not None:
        limit = megabytes * MEGABYTE
        excess = _size(unflagged) + min(flagged_bytes(project), limit * FLAGGED_SHARE) - limit
    newest, after = unflagged.order_by("pk").values_list("pk", flat=True).last(), 0
    rows = unflagged.order_by("pk").values_list("pk", "received_at", "stored_bytes", "due_at")
    while page := list(rows.filter(pk__gt=after)[:TRACES_PER_STEP]):
        for pk, received_at, size, due_at in page:
            # Size never takes a trace that waits for analysis, nor the newest, however large.
            if received_at < expiry or (excess > 0 and due_at is None and pk != newest):
                yield pk, received_at, size
            excess -= size
        if excess <= 0 and page[-1][1] >= expiry:
            return
        after = page[-1][0]


def _expiry(days: int) -> datetime:
    """By the time of receipt: a sender's clock can say anything."""
    return timezone.now() - timedelta(days=days)


def _size(traces: QuerySet[Trace]) -> int:
    return int(traces.aggregate(total=Sum("stored_bytes", default=0))["total"])
