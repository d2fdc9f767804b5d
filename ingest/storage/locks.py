"""Locks that all the processes and machines of a server share. Each ends with the process that holds it."""

import fcntl
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import connection

POLL_SECONDS = 0.02


@contextmanager
def locked(name: str, *, shared: bool, wait: bool) -> Iterator[bool]:
    """Gives whether the lock was got, which it always is with `wait`."""
    with (_file_lock if connection.vendor == "sqlite" else _advisory_lock)(name, shared, wait) as got:
        yield got


@contextmanager
def _file_lock(name: str, shared: bool, wait: bool) -> Iterator[bool]:
    with Path(f"{connection.settings_dict['NAME']}-{name}").open("ab", buffering=0) as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            got = False
        else:
            got = True
        yield got


@contextmanager
def _advisory_lock(name: str, shared: bool, wait: bool) -> Iterator[bool]:
    def call(function: str) -> bool:
        with connection.cursor() as cursor:
            statement = f"SELECT {function}{'_shared' if shared else ''}(%s)"
            return bool(cursor.execute(statement, [zlib.crc32(name.encode())]).fetchone()[0])

    # PostgreSQL's own wait would end at `lock_timeout`.
    while not (got := call("pg_try_advisory_lock")) and wait:
        time.sleep(POLL_SECONDS)
    try:
        yield got
    finally:
        if got:
            call("pg_advisory_unlock")
