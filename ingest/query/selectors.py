"""Reads stored traces back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from django.db.models import Count, QuerySet, Sum
from msgspec import Struct

from accounts.models import Project
from ingest.merge import build_record
from ingest.models import Flag, Trace
from ingest.record import Record
from ingest.storage.database import chunks
from ingest.storage.messages import StoredMessage, of_traces, some_of
from tracelens_client import wire

SPANS_READ_AT_ONCE = 2000


class Stored(NamedTuple):
    """A trace's rows, not yet unpacked."""

    trace: Trace
    messages: list[StoredMessage]
    flags: list[wire.Flag]

    def record(self, spans: Iterable[wire.Span] | None = None) -> Record:
        spans = (message.read() for message in self.messages) if spans is None else spans
        return build_record(details(self.trace), spans, self.flags)


class Stats(Struct):
    traces: int
    spans: int
    pending_traces: int


def visible(project: Project) -> QuerySet[Trace]:
    return Trace.objects.filter(project=project, span_count__gt=0)


def find_trace(project: Project, trace_id: str) -> Trace:
    """Raises `Trace.DoesNotExist`."""
    return visible(project).get(trace_id=trace_id.replace("\0", " "))


def details(trace: Trace) -> wire.Trace:
    return msgspec.json.decode(trace.details, type=wire.Trace)


def load_record(trace: Trace, *, large: bool = True) -> Record:
    """The whole trace. Without `large`, no payload file is opened, and a field that needs one reads as None."""
    stored = next(read_stored([trace]))
    return stored.record(message.read(large=large) for message in stored.messages)


def load_records(traces: Sequence[Trace]) -> Iterator[Record]:
    return (stored.record() for stored in read_stored(traces))


def load_span(trace: Trace, span_id: str, *, large: bool = True) -> wire.Span | None:
    """One span, without reading the rest of its trace."""
    messages = some_of(trace.pk, span_id=span_id.replace("\0", " "))
    spans = build_record(details(trace), (message.read(large=large) for message in messages)).spans
    return spans[0] if spans else None


def read_stored(traces: Sequence[Trace]) -> Iterator[Stored]:
    """In the order given, with a bounded number of spans in memory."""
    for page in chunks(traces):
        group: list[Trace] = []
        spans = 0
        for trace in page:
            group.append(trace)
            spans += trace.span_count
            if spans >= SPANS_READ_AT_ONCE or trace is page[-1]:
                yield from _read_group(group)
                group, spans = [], 0


def _read_group(traces: list[Trace]) -> Iterator[Stored]:
    messages = of_traces([trace.pk for trace in traces])
    flags: defaultdict[int, list[Flag]] = defaultdict(list)
    for flag in Flag.objects.filter(trace__in=[t.pk for t in traces if t.flagged]).order_by("created_at", "pk"):
        flags[flag.trace_id].append(flag)
    for trace in traces:
        said = [
            wire.Flag(trace_id=trace.trace_id, reason=flag.reason, expected=flag.expected, span_id=flag.span_id)
            for flag in flags[trace.pk]
        ]
        yield Stored(trace, next(messages), said)


def stats(project: Project) -> Stats:
    totals = visible(project).aggregate(traces=Count("pk"), spans=Sum("span_count", default=0))
    return Stats(**totals, pending_traces=Trace.objects.filter(project=project, due_at__isnull=False).count())
