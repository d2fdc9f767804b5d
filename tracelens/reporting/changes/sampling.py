"""Picks and reads a few of many traces. Nothing that is read is stored, so an erasure leaves none of it behind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple, TypeVar

from django.db.models import QuerySet

from ingest.models import Trace
from ingest.query.samples import MULTIPLIER, RANGE, some
from ingest.query.selectors import Stored, read_stored
from tracelens.reporting.changes import setups
from tracelens.reporting.changes.setups import Run
from tracelens_client.wire import Span

T = TypeVar("T")
# A long run repeats itself, and a large payload is a file or a request to S3. Its root is often sent last.
FIRST_SPANS, LAST_SPANS, PAYLOADS_PER_STEP = 100, 10, 2
CANDIDATES, FEWEST_OF_AN_APP = 600, 16


class Row(NamedTuple):
    at: datetime
    pk: int


def rows_of(traces: QuerySet[Trace]) -> list[Row]:
    return sorted(Row(*row) for row in traces.values_list("started_at", "pk"))


def spread(items: Sequence[T], most: int) -> list[T]:
    """A stratified sample: one item from each of `most` equal stretches."""
    if len(items) <= most or most <= 0:
        return list(items[: max(most, 0)])
    edges = [len(items) * part // most for part in range(most + 1)]
    return [items[low + (high - low) * (low * MULTIPLIER % RANGE) // RANGE] for low, high in pairwise(edges)]


def of_every_app(traces: QuerySet[Trace], total: int, about: int) -> list[Row]:
    """A sample in which each app has its share, and a small app still has enough runs to show a change."""
    found = some(traces, CANDIDATES, total).values_list("app", "started_at", "pk")
    by_app: defaultdict[str, list[Row]] = defaultdict(list)
    for app, at, pk in sorted(found):
        by_app[app].append(Row(at, pk))
    parts = (spread(rows, max(about * len(rows) // len(found), FEWEST_OF_AN_APP)) for rows in by_app.values())
    return [row for part in parts for row in part]


class Reader:
    """Reads each trace once."""

    def __init__(self) -> None:
        self._runs: dict[int, Run] = {}

    def read(self, rows: Sequence[Row]) -> dict[Row, Run]:
        unread = list(Trace.objects.filter(pk__in=[row.pk for row in rows if row.pk not in self._runs]))
        for stored in read_stored(unread):
            if stored.messages:  # Or it was deleted just now.
                self._runs[stored.trace.pk] = setups.read(stored.record(_telling_spans(stored)))
        return {row: self._runs[row.pk] for row in rows if row.pk in self._runs}


def _telling_spans(stored: Stored) -> Iterator[Span]:
    opened = Counter[str | None]()
    for message in stored.messages[:FIRST_SPANS] + stored.messages[FIRST_SPANS:][-LAST_SPANS:]:
        span = message.read(large=False)
        if message.payload and opened[span.name] < PAYLOADS_PER_STEP:
            opened[span.name] += 1
            span = message.read()
        yield span
