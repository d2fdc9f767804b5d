"""Deletes a project's oldest traces once it has set a limit on age or size. Flagged traces are spared."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from accounts import audit
from accounts.models import Project
from ingest.models import Parked
from tracelens.lifecycle.deletion import delete_traces

TRACES_PER_STEP = 500
MOST_DAYS, MOST_MEGABYTES = 36_500, 10**9


@transaction.atomic
def configure(project: Project, *, days: int | None, megabytes: int | None, actor: str) -> None:
    project.retention_days, project.retention_megabytes = days, megabytes
    project.save(update_fields=["retention_days", "retention_megabytes"])
    audit.record(project, actor=actor, action="retention.set", target=project.slug, days=days, megabytes=megabytes)


def stored_bytes(project: Project) -> int:
    """What the project's spans take, compressed, with their payloads. Indexes and diagnoses come on top."""
    return int(project.traces.aggregate(total=Sum("stored_bytes", default=0))["total"])


def enforce(project: Project, seconds: float) -> int:
    """Delete for about this long at most; the next call goes on. Returns how many traces went."""
    if project.retention_days is None and project.retention_megabytes is None:
        return 0
    deadline, deleted = time.monotonic() + seconds, 0
    # By the time of receipt: a sender's clock can say anything.
    expiry = timezone.now() - timedelta(days=project.retention_days or MOST_DAYS)
    excess = stored_bytes(project) - (project.retention_megabytes or MOST_MEGABYTES) * 10**6
    Parked.objects.filter(project=project, received_at__lt=expiry).delete()
    oldest = project.traces.filter(flagged=False).order_by("pk").values_list("pk", "received_at", "stored_bytes")
    while time.monotonic() < deadline:
        doomed = []
        for pk, received_at, size in oldest[:TRACES_PER_STEP]:
            if received_at < expiry or excess > 0:
                doomed.append(pk)
                excess -= size
        if not doomed:
            break
        deleted += delete_traces(project, doomed, flagged_too=False)
    return deleted
