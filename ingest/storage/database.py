"""Short write transactions and plain bulk statements, for the paths where the ORM would cost more than the work."""

import fcntl
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Model

ROWS_PER_STATEMENT = 500
# The database is away, busy or full. Its other errors are about the data, and waiting does not mend them.
OUTAGES = (OperationalError, InterfaceError)


@contextmanager
def writing() -> Iterator[None]:
    """A transaction, in its turn."""
    with turn_to_write(), transaction.atomic():
        yield


@contextmanager
def turn_to_write() -> Iterator[None]:
    """On SQLite writers queue on a file lock: its own busy handler polls, and starves some."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    began = time.monotonic()
    with Path(f"{connection.settings_dict['NAME']}-queue").open("ab", buffering=0) as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        if time.monotonic() - began > settings.LOCK_WAIT_SECONDS:
            raise OperationalError("database is locked")
        yield


@lru_cache(maxsize=16)  # The rows of one write have most of their times in common.
def stamp(moment: datetime | None) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)


def insert(
    model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[Any]], then: str = "", *, binary: bool = False
) -> list[Any]:
    """Insert rows of ready database values. `then` may add ON CONFLICT and RETURNING, whose rows are returned.

    `binary` spares PostgreSQL bytes written as hex. Each value must then be of its column's plain Python type.
    """
    names = ", ".join(f'"{column}"' for column in columns)
    head, marks = f"INSERT INTO {model._meta.db_table} ({names})", f"({', '.join(['%s'] * len(columns))})"
    returned: list[Any] = []
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql" and not then:
            copy(cursor, f"{model._meta.db_table} ({names})", rows, _types(model, tuple(columns)) if binary else ())
            return returned
        for part in chunks(rows):
            cursor.execute(f"{head} VALUES {', '.join([marks] * len(part))} {then}", list(chain.from_iterable(part)))
            returned += cursor.fetchall() if cursor.description else ()
    return returned


@cache
def _types(model: type[Model], columns: tuple[str, ...]) -> list[str]:
    types = {field.column: field.db_type(connection) or "" for field in model._meta.fields}
    return [types[column].partition("(")[0] for column in columns]


def copy(cursor: Any, table: str, rows: Iterable[Sequence[Any]], types: Sequence[str]) -> None:
    """PostgreSQL's COPY. It is binary if `types` names the type to write each column as."""
    statement = f"COPY {table} FROM STDIN{' (FORMAT BINARY)' if types else ''}"
    with connection.wrap_database_errors, cursor.copy(statement) as stream:
        if types:
            stream.set_types(types)
        for row in rows:
            stream.write_row(row)


def update(model: type[Model], assignments: str, rows: Iterable[Sequence[Any]]) -> None:
    """Each row holds the values for the assignments, then the primary key."""
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {model._meta.db_table} SET {assignments} WHERE id = %s", list(rows))


def chunks(items: Sequence[Any], size: int = ROWS_PER_STATEMENT) -> Iterator[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))
