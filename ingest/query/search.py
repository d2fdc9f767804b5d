"""The full-text index: FTS5 without content on SQLite, a GIN index on PostgreSQL. One entry for a trace.

It holds a short digest of each word, since neither kind of index forgets a word when its last trace is deleted.
"""

import hashlib
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.db import connection
from django.db.models import BooleanField, Func

from ingest.models import Trace
from ingest.query import words
from ingest.query.selectors import Stored, read_stored
from ingest.storage.database import copy, writing

MOST_QUERY_WORDS = 32
MOST_REMEMBERED = 50_000
BIGINT_OID = 20
T = TypeVar("T")


class Entry:
    def __init__(self, trace_pk: int, old_words: set[bytes] | None, new_words: set[bytes] | None) -> None:
        """`old_words` are those that are indexed for this trace now; only SQLite needs to be told."""
        self.trace_pk = trace_pk
        self.old_words = None if old_words is None else _digests(old_words)
        self.new_words = None if new_words is None else _digests(new_words)


def _digest(word: bytes) -> str:
    return hashlib.md5(word, usedforsecurity=False).hexdigest()[:12]


class _Remembered(dict[bytes, T]):
    """Most words of a trace were in the one before, and looking one up takes a tenth as long as hashing it."""

    def __init__(self, written: Callable[[bytes], T]) -> None:
        self._written = written

    def __missing__(self, word: bytes) -> T:
        if len(self) > MOST_REMEMBERED:
            self.clear()
        self[word] = found = self._written(word)
        return found


_token = _Remembered(_digest).__getitem__
_element = _Remembered(lambda word: struct.pack(">iq", 8, int(_digest(word), 16))).__getitem__


def _digests(found: set[bytes]) -> str | bytes:
    """For PostgreSQL a `bigint[]` in binary: numbers take half the space of texts, and need no parsing."""
    if connection.vendor == "sqlite":
        return " ".join(map(_token, found))
    dimensions, has_nulls, first_index = 1, 0, 1
    head = struct.pack(">5i", dimensions, has_nulls, BIGINT_OID, len(found), first_index)
    return head + b"".join(map(_element, found))


def indexed_words(stored: Stored) -> set[bytes] | None:
    return _words_so_far(stored) if stored.trace.indexed_through and connection.vendor == "sqlite" else None


def _words_so_far(stored: Stored) -> set[bytes]:
    return words.of_spans(m.read() for m in stored.messages if m.pk <= stored.trace.indexed_through)


def write(entries: Sequence[Entry]) -> None:
    """Add, replace or, with no new words, remove entries. Call inside a transaction."""
    entries = sorted(entries, key=lambda entry: entry.trace_pk)  # FTS5 starts a new segment when a row id goes down.
    new = [(entry.trace_pk, entry.new_words) for entry in entries if entry.new_words is not None]
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            old = [(entry.trace_pk, entry.old_words) for entry in entries if entry.old_words is not None]
            cursor.executemany("INSERT INTO ingest_search (ingest_search, rowid, words) VALUES ('delete', %s, %s)", old)
            cursor.executemany("INSERT INTO ingest_search (rowid, words) VALUES (%s, %s)", new)
        else:
            cursor.execute("DELETE FROM ingest_search WHERE rowid = ANY(%s)", [[entry.trace_pk for entry in entries]])
            copy(cursor, "ingest_search (rowid, words)", new, ("bigint", "bytea"))


def rebuild() -> None:
    """Index again all that had been indexed. For a restore or a migration, while no server runs."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("INSERT INTO ingest_search (ingest_search) VALUES ('delete-all')")
        else:
            cursor.execute("DELETE FROM ingest_search")
    indexed, after = Trace.objects.filter(indexed_through__gt=0).order_by("pk"), 0
    while traces := list(indexed.filter(pk__gt=after)[:500]):
        with writing():
            write([Entry(stored.trace.pk, None, _words_so_far(stored)) for stored in read_stored(traces)])
        after = traces[-1].pk


def matching(query: str) -> tuple[str, list[Any]] | None:
    """SQL that selects, as `rowid`, the traces with every word of a query; None if the query has no words."""
    wanted = [
        _digest(word.encode()) for word in sorted(words.of_query(query), key=len, reverse=True)[:MOST_QUERY_WORDS]
    ]
    if not wanted:
        return None
    if connection.vendor == "sqlite":
        return "SELECT rowid FROM ingest_search WHERE ingest_search MATCH %s", [" ".join(f'"{w}"' for w in wanted)]
    return "SELECT rowid FROM ingest_search WHERE words @> %s::bigint[]", [[int(w, 16) for w in wanted]]


class Tested(Func):
    """A condition that is only tested. SQLite would start from a common word's matches, and read the row of each."""

    template, output_field = "%(expressions)s", BooleanField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="(%(expressions)s) IS TRUE", **extra)


def among(trace_pks: Sequence[int]) -> str:
    """A condition to add to the SQL of `matching`. FTS5 would search once for each key, but can search one range."""
    listed = f"rowid IN ({', '.join(map(str, trace_pks))})"
    if connection.vendor == "sqlite":
        return f" AND rowid BETWEEN {min(trace_pks)} AND {max(trace_pks)} AND +{listed}"
    return f" AND {listed}"
