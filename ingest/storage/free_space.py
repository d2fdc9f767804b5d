"""Clears what deleted rows leave behind in the database's own files, in steps short enough for ingest to go on."""

import time

from django.apps import apps
from django.conf import settings
from django.db import connection

from ingest.storage.database import turn_to_write, writing

PAGES_PER_STEP = 500
READER_WAIT_MS = 100  # Writers wait while a checkpoint waits for readers.
SMALL_BYTES = 16 * 2**20
MOST_BYTES_REWRITTEN = 256 * 2**20  # Writers wait for a rewrite, and give up after `LOCK_WAIT_SECONDS`.
SAMPLED_BUT_EMPTY = """
    SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod)
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    JOIN pg_stats s ON (s.schemaname, s.tablename, s.attname) = (current_schema(), c.relname, a.attname)
    WHERE c.oid = ANY(%s::regclass[]) AND c.reltuples = 0 AND a.attlen < 0
"""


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


def drop_copies(*, quickly: bool) -> None:
    """Drops the copies that the database made of deleted rows. `quickly` does so only in a small database."""
    if connection.in_atomic_block:
        return
    if connection.vendor == "postgresql":
        _sample_again(quickly)
        return
    # `secure_delete` zeroes a deleted row, but not the copy that stayed behind when it once moved to another page.
    size = (_pragma("page_count") - _pragma("freelist_count")) * _pragma("page_size")
    if size > (SMALL_BYTES if quickly else MOST_BYTES_REWRITTEN):
        shrink(seconds=1)
        return
    with turn_to_write(), connection.cursor() as cursor:
        cursor.execute("VACUUM")


def _sample_again(quickly: bool) -> None:
    """PostgreSQL's planner keeps samples of each column."""
    tables = [model._meta.db_table for model in apps.get_models() if not model._meta.proxy]
    with connection.cursor() as cursor:
        if quickly and cursor.execute("SELECT pg_total_relation_size('ingest_span')").fetchone()[0] > SMALL_BYTES:
            return
        cursor.execute(f"ANALYZE {', '.join(tables)}")
        # An empty table keeps its old samples, until a column is given a type, even the same one.
        for table, column, kind in cursor.execute(SAMPLED_BUT_EMPTY, [tables]).fetchall():
            cursor.execute(f'ALTER TABLE {table} ALTER COLUMN "{column}" TYPE {kind}')


def refresh_statistics() -> None:
    """PostgreSQL does this by itself."""
    if connection.vendor == "sqlite":
        with writing(), connection.cursor() as cursor:  # It reads, then writes, and would not wait for the lock.
            cursor.execute("PRAGMA analysis_limit=1000")
            cursor.execute("PRAGMA optimize")


def _pragma(statement: str) -> int:
    with connection.cursor() as cursor:
        return int(cursor.execute(f"PRAGMA {statement}").fetchone()[0])
