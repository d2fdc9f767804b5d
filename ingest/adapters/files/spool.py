"""Gathers messages into whole traces on disk, so that memory does not grow with the files."""

import pickle
import sqlite3
from collections.abc import Sequence
from typing import Any, overload
from weakref import WeakValueDictionary

from msgspec.structs import asdict

from ingest.delivery import UNKNOWN_TRACE, TooLarge
from ingest.merge import assemble
from ingest.record import Record
from tracelens_client.wire import Batch, Flag, Span

SCHEMA = """
CREATE TABLE message (trace_id TEXT, kind TEXT, span_id TEXT, parent_id TEXT, source INTEGER, body BLOB);
CREATE INDEX message_of_trace ON message (trace_id);
"""


class Held(Record, weakref=True):
    """A record that stays the same object for as long as anybody holds it."""


class Spool(Sequence[Record]):
    """The traces in the order in which they first appear. Call `add` for every batch, and then `settle`."""

    def __init__(self) -> None:
        # With no name the database is private, stays in memory while small, and leaves no file behind.
        self._database = sqlite3.connect("")
        self._database.executescript(SCHEMA)
        self._held: WeakValueDictionary[str, Held] = WeakValueDictionary()
        self._ids: list[str] = []
        self.sources: list[int] = []  # For each trace, the first source that held a span of it.

    def add(self, batch: Batch, source: int) -> None:
        rows: list[tuple[Any, ...]] = [
            *((trace.trace_id, "traces", None, None, source, pickle.dumps(trace)) for trace in batch.traces),
            *((s.trace_id, "spans", s.span_id, s.parent_span_id, source, pickle.dumps(s)) for s in batch.spans),
            *((flag.trace_id, "flags", flag.span_id, None, source, pickle.dumps(flag)) for flag in batch.flags),
        ]
        try:
            self._database.executemany("INSERT INTO message VALUES (?, ?, ?, ?, ?, ?)", rows)
        except sqlite3.OperationalError as error:
            raise TooLarge(f"the traces cannot be gathered: {error}; set TMPDIR to a folder with room") from error

    def settle(self) -> None:
        if self._rows("SELECT 1 FROM message WHERE trace_id = ? LIMIT 1", UNKNOWN_TRACE):
            self._place_homeless()
        first = self._rows(
            "SELECT trace_id, source, MIN(rowid) FROM message WHERE kind = 'spans' GROUP BY 1 ORDER BY 3"
        )
        self._ids, self.sources = [row[0] for row in first], [row[1] for row in first]

    def flagged_but_absent(self) -> list[str]:
        flagged = {row[0] for row in self._rows("SELECT trace_id FROM message WHERE kind = 'flags'")}
        return sorted(flagged.difference(self._ids, [UNKNOWN_TRACE]))

    def close(self) -> None:
        self._database.close()

    def __len__(self) -> int:
        return len(self._ids)

    @overload
    def __getitem__(self, position: int) -> Record: ...
    @overload
    def __getitem__(self, position: slice) -> list[Record]: ...
    def __getitem__(self, position: int | slice) -> Record | list[Record]:
        if isinstance(position, slice):
            return [self._load(trace_id) for trace_id in self._ids[position]]
        return self._load(self._ids[position])

    def _load(self, trace_id: str) -> Record:
        if record := self._held.get(trace_id):
            return record
        batch = Batch()
        for kind, body in self._rows("SELECT kind, body FROM message WHERE trace_id = ? ORDER BY rowid", trace_id):
            message = pickle.loads(body)
            message.trace_id = trace_id
            getattr(batch, kind).append(message)
        record = self._held[trace_id] = Held(**asdict(assemble([batch])[0]))
        return record

    def _place_homeless(self) -> None:
        """Finds the trace of each LangSmith run or feedback that names none, through span and parent ids."""
        outline, homeless = Batch(), dict[int, Span | Flag]()
        for row, kind, trace_id, span_id, parent_id in self._rows(
            "SELECT rowid, kind, trace_id, span_id, parent_id FROM message WHERE span_id IS NOT NULL"
        ):
            ids = {"trace_id": trace_id, "span_id": span_id}
            message = Span(**ids, parent_span_id=parent_id) if kind == "spans" else Flag(**ids)
            getattr(outline, kind).append(message)
            if trace_id == UNKNOWN_TRACE:
                homeless[row] = message
        assemble([outline])
        homes = [(message.trace_id, row) for row, message in homeless.items()]
        self._database.executemany("UPDATE message SET trace_id = ? WHERE rowid = ?", homes)

    def _rows(self, query: str, *arguments: str) -> list[Any]:
        return self._database.execute(query, arguments).fetchall()
