"""Clears the copies of deleted rows from PostgreSQL's files: its tables, the planner's samples and its log."""

import time
from typing import Any

from django.db import OperationalError, connection
from psycopg.errors import DeadlockDetected, LockNotAvailable

# Writers queue behind a rewrite that waits for its table. Autovacuum gives way after one second.
LOCK_WAIT = "1500ms"
SIZES = """
    SELECT oid::regclass::text, pg_total_relation_size(oid) FROM pg_class
    WHERE oid = ANY(%s::regclass[]) AND (pg_relation_size(oid) > 0 OR reltuples >= 0)
"""
SAMPLED_BUT_EMPTY = """
    SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod)
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    JOIN pg_stats s ON (s.schemaname, s.tablename, s.attname) = (current_schema(), c.relname, a.attname)
    WHERE c.oid = ANY(%s::regclass[]) AND c.reltuples = 0 AND a.attlen < 0
"""
# Autovacuum, which has no user, holds no row back.
NOBODY_SEES_BEFORE = """
    SELECT pg_snapshot_xmin(pg_current_snapshot()) >= %(first)s::xid8 AND NOT EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND pid != pg_backend_pid() AND usesysid IS NOT NULL
        AND age(backend_xmin) > age(%(first)s::xid8::xid)
    )
"""
MAY_CLEAR_LOG = "SELECT current_setting('is_superuser') = 'on'"
RECYCLES_LOG = "SELECT current_setting('wal_recycle') = 'on'"
LAST_LOG_FILE = "SELECT max(name) FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'"


def size() -> int:
    with connection.cursor() as cursor:
        return sum(_sizes(cursor).values())


def drop_copies(seconds: float, *, quickly: bool) -> bool:
    """Rewrites each table. False if other sessions were in the way. `quickly` leaves the log's recycled files."""
    with connection.cursor() as cursor:
        sizes = _sizes(cursor)
        if not _outwait_readers(cursor, seconds):
            return False
        cursor.execute("SELECT set_config('lock_timeout', %s, false)", [LOCK_WAIT])
        try:
            for table in sizes:
                cursor.execute(f"VACUUM (FULL, ANALYZE) {table}")
            # An empty table keeps its old samples, until a column is given a type, even the same one.
            for table, column, kind in cursor.execute(SAMPLED_BUT_EMPTY, [list(sizes)]).fetchall():
                cursor.execute(f'ALTER TABLE {table} ALTER COLUMN "{column}" TYPE {kind}')
            if not _outwait_readers(cursor, seconds):
                return False
            cursor.execute("VACUUM FULL pg_statistic")  # Skipped, unless the user owns the database.
        except OperationalError as error:
            if isinstance(error.__cause__, LockNotAvailable | DeadlockDetected):
                return False
            raise
        finally:
            cursor.execute("RESET lock_timeout")
        if cursor.execute(MAY_CLEAR_LOG).fetchone()[0]:
            _clear_log(cursor, quickly)
    return True


def _clear_log(cursor: Any, quickly: bool) -> None:
    """A checkpoint removes old log files, or renames them for later use. Those keep their bytes until they are used."""
    recycles = cursor.execute(RECYCLES_LOG).fetchone()[0]
    if recycles and quickly:
        return
    _end_log_file(cursor)
    cursor.execute("CHECKPOINT")
    last = cursor.execute(LAST_LOG_FILE).fetchone()[0]
    while recycles and _end_log_file(cursor) < last:
        pass


def _end_log_file(cursor: Any) -> str:
    """Fills the rest of the current one with zeros, and returns its name."""
    cursor.execute("SELECT pg_logical_emit_message(false, 'tracelens', '')")  # An unused file cannot be ended.
    return str(cursor.execute("SELECT pg_walfile_name(pg_switch_wal())").fetchone()[0])


def _sizes(cursor: Any) -> dict[str, int]:
    """Of the tables that have ever held a row."""
    tables = [*connection.introspection.django_table_names(only_existing=True, include_views=False), "ingest_search"]
    return dict(cursor.execute(SIZES, [tables]).fetchall())


def _outwait_readers(cursor: Any, seconds: float) -> bool:
    """A vacuum keeps every row that some transaction can still see."""
    deadline = time.monotonic() + seconds
    first = cursor.execute("SELECT pg_snapshot_xmax(pg_current_snapshot())::text").fetchone()[0]
    while not cursor.execute(NOBODY_SEES_BEFORE, {"first": first}).fetchone()[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
