"""A span message as a row: whole if it is small, else as the parts that are new to its trace and the names of the rest.

A row is never changed, and goes only with its whole trace, so a later row can rely on an earlier one's parts.
"""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from django.db import connection
from msgspec import Struct
from msgspec.structs import replace

from ingest import models
from ingest.record import CONTENT_DROPPED
from ingest.storage import payloads
from ingest.storage.database import chunks
from ingest.storage.packing import compress, pack, unpack
from ingest.storage.parts import Joiner, Node, Splitter, digest
from tracelens_client.wire import Error, Span

CONTENT_FIELDS = ("input", "output", "attributes", "error")
# In bytes. Looking for repeats pays sooner where the input is a list or an object, as a chat is.
LARGEST_WHOLE, LARGEST_WHOLE_CHAT = 4096, 1024
# A delivery looks this far back, so its cost does not grow with its trace. An older part is stored once more.
MOST_ROWS_RECALLED = 2000
ROWS_FETCHED_AT_ONCE = 200
_encode = msgspec.json.Encoder().encode


class Content(Struct, omit_defaults=True):
    """The body of a row that has parts, or its payload. The row's digests name the body's parts, then the payload's."""

    span: Span | None = None  # Without its content.
    fields: dict[str, Node] = {}
    parts: list[Node] = []


class NewMessage:
    __slots__ = ("body", "digest", "parts", "payload", "sent_bytes", "shares", "size", "span")

    def __init__(self, span: Span, encoded: bytes) -> None:
        """One that `shares` is ready to be written only after `share`."""
        self.span, self.digest, self.sent_bytes = span, digest(encoded), len(encoded)
        self.shares = len(encoded) > (LARGEST_WHOLE_CHAT if isinstance(span.input, dict | list) else LARGEST_WHOLE)
        self.body = b"" if self.shares else compress(encoded)
        self.size = len(self.body)
        self.parts: bytes | None = None
        self.payload: str | None = None

    def share(self, known: set[int], folder: str) -> None:
        """`known` are the trace's parts, and gain this message's."""
        inline, large = Content(replace(self.span, **dict.fromkeys(CONTENT_FIELDS))), Content()
        splitter, inline_names, large_names = Splitter(known), list[int](), list[int]()
        for field in CONTENT_FIELDS:
            if (value := getattr(self.span, field)) is not None:
                node, new = splitter.split(msgspec.to_builtins(value) if field == "error" else value)
                encoded = [msgspec.Raw(_encode(each)) for each in (node, *new.values())]
                is_large = sum(map(len, encoded)) > payloads.INLINE_BYTES
                content, names = (large, large_names) if is_large else (inline, inline_names)
                content.fields[field] = encoded[0]
                content.parts += encoded[1:]
                names += new
        packed = pack(large) if large.fields else b""
        self.payload = payloads.save(folder, packed) if packed else None
        self.body = pack(inline)
        self.parts = struct.pack(f"<{len(inline_names) + len(large_names)}q", *inline_names, *large_names)
        self.size = len(self.body) + len(self.parts) + len(packed)


def known_parts(project_pk: int, trace_ids: Sequence[str]) -> dict[str, tuple[int, set[int]]]:
    """For each of these traces that is stored, its key and the digests of its latest parts."""
    found = {}
    for some in chunks(trace_ids):
        with connection.cursor() as cursor:  # Asked for most deliveries, and the ORM would add a twentieth to each.
            marks = ", ".join(["%s"] * len(some))
            sql = f"SELECT trace_id, id FROM ingest_trace WHERE project_id = %s AND trace_id IN ({marks})"
            stored = cursor.execute(sql, [project_pk, *some]).fetchall()
        for trace_id, pk in stored:
            latest = _with_parts(pk).order_by("-pk").values_list("parts", flat=True)[:MOST_ROWS_RECALLED]
            found[trace_id] = pk, set(_digests(b"".join(latest)))
    return found


def _with_parts(trace_pk: int) -> Any:
    return models.Span.objects.filter(trace=trace_pk, parts__isnull=False)


def _digests(packed: bytes | memoryview) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 8}q", packed)


class Row(NamedTuple):
    pk: int
    body: bytes | memoryview
    payload: str | None
    parts: bytes | memoryview | None


class StoredMessage(NamedTuple):
    pk: int
    payload: str | None
    reader: "Reader"

    def read(self, *, large: bool = True) -> Span:
        """Without `large`, no payload file is opened, and a field that needs one reads as None."""
        return self.reader.read(self.pk, large)


class _Unavailable(Exception):
    """A part is in a payload that has been removed, or that is not to be opened."""


class Reader:
    """Reads the messages of one trace, and each of its parts once."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = {row.pk: row for row in rows}
        self._places: dict[int, tuple[int, int]] | None = None  # Of each part: its row, and its position there.
        self._bodies: dict[int, Content] = {}
        self._payloads: dict[str, Content | None] = {}
        self._joined: dict[int, Any] = {}

    def messages(self) -> list[StoredMessage]:
        return [StoredMessage(pk, row.payload, self) for pk, row in sorted(self._rows.items())]

    def read(self, pk: int, large: bool) -> Span:
        row = self._rows[pk]
        if row.parts is None:
            span = unpack(row.body, Span)
            if not (large and row.payload):
                return span
            packed = payloads.read(row.payload)  # Version 0.1.0 kept whole fields there.
            return _filled(span, unpack(packed, dict[str, Any]) if packed else {}, dropped=not packed)
        body, payload = self._body(row), self._payload(row) if large else None
        joiner = Joiner(lambda name: self._part(name, large), self._joined)
        fields, dropped = {}, bool(row.payload and not payload)
        for field, node in (body.fields | (payload.fields if payload else {})).items():
            try:
                fields[field] = joiner.join(node)
            except _Unavailable:
                dropped = True
        assert body.span
        return _filled(body.span, fields, dropped=dropped and large)

    def _part(self, name: int, large: bool) -> Node:
        if self._places is None:
            # The first row to bring a part wins, so that a message reads the same whatever is stored later.
            held = sorted(self._held(), reverse=True)
            self._places = {each: (pk, at) for pk, parts in held for at, each in enumerate(_digests(parts))}
        if name not in self._places or (row := self._row(self._places[name][0])) is None:
            raise _Unavailable
        position, inline = self._places[name][1], self._body(row).parts
        if position < len(inline):
            return inline[position]
        if not (payload := self._payload(row) if large else None):
            raise _Unavailable
        return payload.parts[position - len(inline)]

    def _held(self) -> Iterable[tuple[int, bytes | memoryview]]:
        return ((row.pk, row.parts) for row in self._rows.values() if row.parts)

    def _row(self, pk: int) -> Row | None:
        return self._rows.get(pk)

    def _body(self, row: Row) -> Content:
        if row.pk not in self._bodies:
            self._bodies[row.pk] = unpack(row.body, Content)
        return self._bodies[row.pk]

    def _payload(self, row: Row) -> Content | None:
        if row.payload and row.payload not in self._payloads:
            packed = payloads.read(row.payload)
            self._payloads[row.payload] = unpack(packed, Content) if packed else None
        return self._payloads.get(row.payload or "")


class _FetchingReader(Reader):
    """Starts with a few of the trace's rows, and fetches those that hold their parts."""

    def __init__(self, rows: Iterable[Row], trace_pk: int) -> None:
        super().__init__(rows)
        self._others = _with_parts(trace_pk).filter(pk__lte=max(self._rows, default=0)).order_by("pk")

    def _held(self) -> Iterable[tuple[int, bytes | memoryview]]:
        own = list(super()._held())
        return [*own, *self._others.exclude(pk__in=self._rows).values_list("pk", "parts")]

    def _row(self, pk: int) -> Row | None:
        if pk not in self._rows:  # A history goes on in the rows that follow.
            following = self._others.filter(pk__gte=pk).values_list(*Row._fields)[:ROWS_FETCHED_AT_ONCE]
            self._rows |= {row[0]: Row(*row) for row in following}
        return self._rows.get(pk)


def _filled(span: Span, fields: dict[str, Any], *, dropped: bool) -> Span:
    if "error" in fields:
        fields["error"] = Error(**fields["error"])
    if dropped:
        fields["attributes"] = (fields.get("attributes") or span.attributes or {}) | {CONTENT_DROPPED: True}
    return replace(span, **fields)


def of_traces(trace_pks: Sequence[int]) -> Iterator[list[StoredMessage]]:
    """The messages of each trace, oldest first."""
    rows: defaultdict[int, list[Row]] = defaultdict(list)
    for trace_pk, *row in models.Span.objects.filter(trace__in=trace_pks).values_list("trace_id", *Row._fields):
        rows[trace_pk].append(Row(*row))
    return (Reader(rows.pop(pk, ())).messages() for pk in trace_pks)


def some_of(trace_pk: int, **which: Any) -> list[StoredMessage]:
    """Some messages of a trace, without reading more of the others than they share."""
    rows = models.Span.objects.filter(trace=trace_pk, **which).values_list(*Row._fields)
    return _FetchingReader(map(Row._make, rows), trace_pk).messages()
