"""Removes the payload files and labels that no trace needs any more."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from django.db import connection
from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounts.models import Project
from ingest.models import DeletedPayload, Label, Span, TraceLabel
from ingest.storage import free_space, payloads
from ingest.storage.database import chunks, writing

SETTLE_SECONDS = 5
FILES_PER_STEP = 100
# A payload is saved moments before the row that names it, so only a file much older than that is an orphan.
ORPHAN_AGE = timedelta(hours=2)
FOLDERS_PER_SWEEP = 3
PAYLOAD_LOCK = 0x7061796C


class PayloadsKept(payloads.StorageUnavailable):
    def __init__(self) -> None:
        super().__init__("a backup is running, and needs the payloads until it ends")


@contextmanager
def keeping_payloads() -> Iterator[None]:
    """Meanwhile no machine removes a file that a row names now. The lock ends with its process."""
    if connection.vendor == "sqlite":
        with _lock_file(fcntl.LOCK_EX):
            yield
        return
    while not _advisory("pg_try_advisory_lock"):
        time.sleep(0.05)
    try:
        yield
    finally:
        _advisory("pg_advisory_unlock")


@contextmanager
def _removing_payloads() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with _lock_file(fcntl.LOCK_SH | fcntl.LOCK_NB):
            yield
        return
    if not _advisory("pg_try_advisory_lock_shared"):
        raise PayloadsKept
    try:
        yield
    finally:
        _advisory("pg_advisory_unlock_shared")


@contextmanager
def _lock_file(mode: int) -> Iterator[None]:
    with Path(f"{connection.settings_dict['NAME']}-payloads").open("ab", buffering=0) as file:
        try:
            fcntl.flock(file, mode)
        except BlockingIOError:
            raise PayloadsKept from None
        yield


def _advisory(function: str) -> bool:
    with connection.cursor() as cursor:
        return bool(cursor.execute(f"SELECT {function}(%s)", [PAYLOAD_LOCK]).fetchone()[0])


def remove_deleted_payloads(seconds: float) -> bool:
    """Whether none is left. Raises `StorageUnavailable` if the store fails or a backup is running."""
    deadline = time.monotonic() + seconds
    while step := dict(DeletedPayload.objects.order_by("pk").values_list("pk", "name")[:FILES_PER_STEP]):
        if time.monotonic() > deadline:
            return False
        with _removing_payloads():
            payloads.delete(step.values())
        with writing():
            DeletedPayload.objects.filter(pk__in=step).delete()
    return True


def sweep_orphans(project: Project, turn: int) -> None:
    """Remove the payloads that a crash left without a row. Each turn looks into a few hours' folders, in rotation."""
    youngest = f"{project.payload_folder}/{timezone.now() - ORPHAN_AGE:{payloads.HOUR_FORMAT}}"
    hours = [hour for hour in payloads.listing(project.payload_folder) if hour < youngest]
    for step in range(min(FOLDERS_PER_SWEEP, len(hours))):
        for names in chunks(payloads.listing(hours[(turn * FOLDERS_PER_SWEEP + step) % len(hours)])):
            with _removing_payloads():
                named = Span.objects.filter(payload__in=names).values_list("payload", flat=True)
                payloads.delete(set(names).difference(named))


def remove_payloads(project: Project) -> None:
    for hour in payloads.listing(project.payload_folder):
        with _removing_payloads():
            payloads.delete([*payloads.listing(hour), hour])


def forget_unused_labels(project: Project) -> None:
    """Call inside a transaction that holds the project's lock."""
    Label.objects.filter(~Exists(TraceLabel.objects.filter(label=OuterRef("pk"))), project=project).delete()


def settle() -> None:
    """For a server that has stopped. Workers end without closing the database, so SQLite never tidies up by itself."""
    free_space.shrink(SETTLE_SECONDS)
    free_space.empty_log(seconds=0)
