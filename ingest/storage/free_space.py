"""Clears what deleted rows leave behind in the database's own files, in steps short enough for ingest to go on."""

import time

from django.conf import settings
from django.db import connection

from ingest.storage.database import turn_to_write, writing

PAGES_PER_STEP = 500
READER_WAIT_MS = 100  # Writers wait while a checkpoint waits for readers.


def merge_index(seconds: float) -> None:
    """A deletion only adds markers to SQLite's search index. Merging drops them with what they mark.

    Never a full merge: each adds a level to the index, and SQLite 3.40 calls an index with 2,000 levels corrupt.
    """
    deadline, merging = time.monotonic() + seconds, connection.vendor == "sqlite"
    while merging and time.monotonic() < deadline:
        with writing(), connection.cursor() as cursor:
            before = connection.connection.total_changes
            cursor.execute("INSERT INTO ingest_search (ingest_search, rank) VALUES ('merge', %s)", [PAGES_PER_STEP])
            merging = connection.connection.total_changes - before > 1


def shrink(seconds: float) -> None:
    """Gives SQLite's free pages back to the disk. PostgreSQL reuses its own."""
    if connection.vendor != "sqlite":
        return
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and (free := _pragma("freelist_count")):
        with writing(), connection.cursor() as cursor:
            for _ in range(min(free, PAGES_PER_STEP)):  # Python's driver takes one step, and a step frees one page.
                cursor.execute("PRAGMA incremental_vacuum(1)").fetchall()
        if _pragma("freelist_count") >= free:
            break


def empty_log(seconds: float) -> bool:
    """SQLite's log holds pages as they were before a deletion. False if readers needed it for all of this time."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return True
    deadline = time.monotonic() + seconds
    _pragma(f"busy_timeout={READER_WAIT_MS}")
    try:
        while True:
            with turn_to_write():
                busy = _pragma("wal_checkpoint(TRUNCATE)")
            if not busy or time.monotonic() > deadline:
                return not busy
            time.sleep(0.2)
    finally:
        _pragma(f"busy_timeout={settings.LOCK_WAIT_SECONDS * 1000}")


def size() -> int:
    """The bytes that `drop_copies` would rewrite."""
    if connection.vendor == "postgresql":
        from ingest.storage import vacuum  # A server on SQLite does not load psycopg.

        return vacuum.size()
    return (_pragma("page_count") - _pragma("freelist_count")) * _pragma("page_size")


def drop_copies(seconds: float, *, quickly: bool) -> bool:
    """Rewrites the database without the copies that it made of deleted rows. Writers wait meanwhile.

    False if readers were in the way for all of this time.
    """
    if connection.in_atomic_block:
        return True
    if connection.vendor == "postgresql":
        from ingest.storage import vacuum

        return vacuum.drop_copies(seconds, quickly=quickly)
    # The log is emptied first as well: rewriting beside a long reader would only add the whole file to it.
    if not empty_log(seconds):
        return False
    # `secure_delete` zeroes a deleted row, but not the copy that stayed behind when it once moved to another page.
    with turn_to_write(), connection.cursor() as cursor:
        cursor.execute("VACUUM")
    return empty_log(seconds)


def refresh_statistics() -> None:
    """PostgreSQL does this by itself."""
    if connection.vendor == "sqlite":
        with writing(), connection.cursor() as cursor:  # It reads, then writes, and would not wait for the lock.
            cursor.execute("PRAGMA analysis_limit=1000")
            cursor.execute("PRAGMA optimize")


def _pragma(statement: str) -> int:
    with connection.cursor() as cursor:
        return int(cursor.execute(f"PRAGMA {statement}").fetchone()[0])
