"""Writes flags, and takes them back."""

from collections.abc import Iterable
from typing import Any

import msgspec
from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from accounts import audit
from ingest import models
from ingest.storage.database import writing
from ingest.storage.parts import digest
from tracelens_client.wire import Flag


def digest_of(flag: Flag) -> int:
    return digest(msgspec.json.encode(flag))


def write(flags: Iterable[tuple[int, Flag]], actor: str) -> None:
    """Each comes with its trace's key. Call inside a transaction."""
    rows = [
        models.Flag(trace_id=pk, digest=key, reason=f.reason, expected=f.expected, span_id=f.span_id, actor=actor)
        for (pk, key), f in {(pk, digest_of(flag)): flag for pk, flag in flags}.items()
    ]
    if not rows:
        return
    # A flag that is said again becomes the latest word, without being counted twice.
    models.Flag.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["trace", "digest"], update_fields=["created_at"]
    )


def remove(trace: models.Trace, *, actor: str, flag_id: int | None = None) -> None:
    """One of a trace's flags, or all of them."""
    with writing():
        if withdraw(trace.pk, **{} if flag_id is None else {"pk": flag_id}):
            audit.record(trace.project, actor=actor, action="flag.remove", target=trace.trace_id)


def withdraw(trace_pk: int, **which: Any) -> bool:
    """Call inside a transaction. The trace is then analysed again."""
    trace = models.Trace.objects.filter(pk=trace_pk)
    list(trace.select_for_update().values_list("pk"))  # Or a flag that arrives meanwhile could be left unmarked.
    deleted, _ = models.Flag.objects.filter(trace=trace_pk, **which).delete()
    if deleted:
        trace.update(flagged=Exists(models.Flag.objects.filter(trace=OuterRef("pk"))), revision=F("revision") + 1)
        trace.filter(span_count__gt=0).update(due_at=timezone.now(), attempts=0)
    return bool(deleted)
