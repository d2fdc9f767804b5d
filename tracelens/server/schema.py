"""Creates or upgrades the database."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from ingest.delivery import BadInput

MIGRATION_LOCK = 0x7472616365
RESTORING = "tracelens_restoring"  # This table exists from the start of a restore to its end.


def prepare() -> None:
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            # The first two count only before the first table. They fit 1 KB rows, and let deletion return disk.
            cursor.executescript("PRAGMA page_size=8192; PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL")


def refuse_half_restored() -> None:
    if RESTORING in connection.introspection.table_names():
        raise BadInput("a restore into this database has not finished; run `tracelens restore` again")


def migrate() -> None:
    prepare()
    if is_behind():
        call_command("migrate", verbosity=0, skip_checks=True)


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def bring_up_to_date() -> None:
    with alone():
        refuse_half_restored()
        migrate()


@contextmanager
def alone() -> Iterator[None]:
    """Machines that start together on one PostgreSQL database set it up one after the other."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET lock_timeout = 0")
            cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
    try:
        yield
    finally:
        connection.close()
