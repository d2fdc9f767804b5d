"""Gives back the space of what was deleted, in steps short enough for ingest to go on."""

import time
from datetime import timedelta

from django.db import connection
from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounts.models import Project
from ingest.models import Label, Span, TraceLabel
from ingest.storage import payloads
from ingest.storage.database import chunks, writing

PAGES_PER_STEP = 500
SETTLE_SECONDS = 5
# A payload is saved moments before the row that names it, so only a file much older than that is an orphan.
ORPHAN_AGE = timedelta(hours=2)
FOLDERS_PER_SWEEP = 3


def shrink(seconds: float, *, index: bool = False) -> None:
    """SQLite only: PostgreSQL's autovacuum reuses the space by itself.

    A deletion only adds markers to the search index; with `index`, they are merged away with what they mark.
    """
    if connection.vendor != "sqlite":
        return
    deadline = time.monotonic() + seconds
    with connection.cursor() as cursor:
        while index and time.monotonic() < deadline:
            with writing():
                before = connection.connection.total_changes
                cursor.execute(
                    "INSERT INTO ingest_search (ingest_search, rank) VALUES ('merge', %s)", [-PAGES_PER_STEP]
                )
                index = connection.connection.total_changes - before > 1
        while time.monotonic() < deadline and (free := cursor.execute("PRAGMA freelist_count").fetchone()[0]):
            with writing():
                for _ in range(min(free, PAGES_PER_STEP)):  # Python's driver takes one step, and a step frees one page.
                    cursor.execute("PRAGMA incremental_vacuum(1)").fetchall()
            if cursor.execute("PRAGMA freelist_count").fetchone()[0] >= free:
                break
        if not connection.in_atomic_block:
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")


def settle() -> None:
    """For a server that has stopped: finish shrinking, and move SQLite's log into the database file.

    A checkpoint beside readers may stop short, and then the file keeps its size. Workers end without closing the
    database, so SQLite's own last checkpoint never comes.
    """
    if connection.vendor == "sqlite":
        shrink(SETTLE_SECONDS)
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def forget_unused_labels(project: Project) -> None:
    """Call inside a transaction that holds the project's lock."""
    Label.objects.filter(~Exists(TraceLabel.objects.filter(label=OuterRef("pk"))), project=project).delete()


def sweep_orphans(project: Project, turn: int) -> None:
    """Remove the payloads that a crash left without a row. Each turn looks into a few hours' folders, in rotation."""
    youngest = f"{project.payload_folder}/{timezone.now() - ORPHAN_AGE:{payloads.HOUR_FORMAT}}"
    hours = [hour for hour in payloads.listing(project.payload_folder) if hour < youngest]
    for step in range(min(FOLDERS_PER_SWEEP, len(hours))):
        for names in chunks(payloads.listing(hours[(turn * FOLDERS_PER_SWEEP + step) % len(hours)])):
            named = Span.objects.filter(payload__in=names).values_list("payload", flat=True)
            payloads.delete(set(names).difference(named))


def remove_payloads(project: Project) -> None:
    for hour in payloads.listing(project.payload_folder):
        payloads.delete([*payloads.listing(hour), hour])
