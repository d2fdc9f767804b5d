"""Keeps the sums behind the dashboard and the failure trends, and reads them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import islice
from typing import Literal

import msgspec
from django.utils import timezone
from msgspec import Struct

from accounts.models import Project
from forensics.models import Rollup
from forensics.results import Diagnosis
from ingest.content.summary import Summary, duration_ms
from ingest.models import COLUMN_LENGTH
from ingest.query.labels import MOST_OF_A_KIND
from ingest.record import Record
from ingest.storage.database import chunks, insert
from tracelens_client.wire import Usage

# `all`, `version` and `group` count traces; `component` and `model` count spans.
Dimension = Literal["all", "version", "group", "component", "model"]
MINUTES, HOUR, DAY = 300, 3600, 86400
# How far back each period's rows are written; housekeeping removes the older ones.
KEPT_FOR = {MINUTES: 2 * DAY, HOUR: 32 * DAY, DAY: math.inf}
BINS_PER_DOUBLING = 8  # A percentile read from such bins is within 5% of the true one.


class Sums(Struct, array_like=True):
    count: int = 0
    failed: int = 0
    flagged: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    unpriced: int = 0  # Model calls whose price is unknown.
    latency: dict[int, int] = {}

    def add(self, other: "Sums", sign: int = 1) -> None:
        self.count += sign * other.count
        self.failed += sign * other.failed
        self.flagged += sign * other.flagged
        self.input_tokens += sign * other.input_tokens
        self.output_tokens += sign * other.output_tokens
        self.cost += sign * other.cost
        self.unpriced += sign * other.unpriced
        latency = self.latency
        for position, count in other.latency.items():
            latency[position] = latency.get(position, 0) + sign * count

    def observe(self, milliseconds: float | None, usages: Iterable[Usage], *, failed: bool, flagged: bool) -> None:
        self.count += 1
        self.failed += failed
        self.flagged += flagged
        if milliseconds is not None:
            position = round(math.log2(max(milliseconds, 0.001)) * BINS_PER_DOUBLING)
            self.latency[position] = self.latency.get(position, 0) + 1
        for usage in usages:
            self.input_tokens += usage.input_tokens or 0
            self.output_tokens += usage.output_tokens or 0
            self.cost += usage.cost or 0
            self.unpriced += usage.cost is None

    def percentile(self, share: float) -> float | None:
        """Latency in milliseconds."""
        remaining = share * sum(self.latency.values())
        for position, count in sorted(self.latency.items()):
            remaining -= count
            if count and remaining <= 0:
                return float(2 ** (position / BINS_PER_DOUBLING))
        return None


class Tally(Struct, array_like=True):
    """What one trace adds."""

    time: int
    whole: Sums
    parts: list[tuple[str, str, Sums]]

    def entries(self, group_id: int | None) -> list[tuple[str, str, Sums]]:
        group = [("group", str(group_id), self.whole)] if group_id else []
        return [("all", "", self.whole), *group, *self.parts]


def tally(record: Record, summary: Summary, usage: Mapping[str, Usage], diagnosis: Diagnosis) -> Tally:
    flagged = bool(record.flags)
    failed = flagged or diagnosis.health == "failed"
    whole = Sums()
    whole.observe(summary.duration_ms, usage.values(), failed=failed, flagged=flagged)
    blamed = diagnosis.root_cause.span_id if failed and diagnosis.root_cause else None
    parts: defaultdict[tuple[str, str], Sums] = defaultdict(Sums)
    for span in record.spans:
        used, at_fault, took = usage.get(span.span_id), span.span_id == blamed, duration_ms(span)
        for dimension, key in (("component", span.component_key), ("model", span.model)):
            if key:
                sums = parts[dimension, key[:COLUMN_LENGTH]]
                sums.observe(took, [used] if used else (), failed=at_fault, flagged=at_fault and flagged)
    version = ("version", (record.trace.pipeline_version or "")[:COLUMN_LENGTH], whole)
    listed = [(*name, sums) for name, sums in islice(parts.items(), MOST_OF_A_KIND)]
    return Tally(int(summary.started_at.timestamp()), whole, [version, *listed])


def write(project: Project, changes: Iterable[tuple[Tally, int | None, int]]) -> None:
    """Apply (tally, failure group, +1 or -1) changes. Call inside a transaction that holds the project's lock."""
    finest: defaultdict[tuple[str, int, str], Sums] = defaultdict(Sums)
    for counted, group_id, sign in changes:
        for dimension, key, sums in counted.entries(group_id):
            finest[dimension, counted.time // MINUTES * MINUTES, key].add(sums, sign)
    now = timezone.now().timestamp()
    for seconds, kept_for in KEPT_FOR.items():
        rows: defaultdict[tuple[str, int, str], Sums] = defaultdict(Sums)
        for (dimension, start, key), sums in finest.items():
            if now - start < kept_for:
                rows[dimension, start // seconds * seconds, key].add(sums)
        _add_to_stored(project, seconds, rows)


def _add_to_stored(project: Project, seconds: int, rows: dict[tuple[str, int, str], Sums]) -> None:
    emptied = []
    for part in chunks(sorted(rows, key=lambda row: row[1]), 300):
        dimensions, starts, keys = map(set, zip(*part, strict=True))
        wanted = set(part)
        stored = Rollup.objects.filter(
            project=project, seconds=seconds, dimension__in=dimensions, start__in=starts, key__in=keys
        )
        for pk, dimension, start, key, sums in stored.values_list("pk", "dimension", "start", "key", "sums"):
            if (dimension, start, key) in wanted:
                rows[dimension, start, key].add(_decode(sums))
                emptied += [pk] if rows[dimension, start, key].count <= 0 else []
    kept = [(project.pk, seconds, *row, msgspec.msgpack.encode(sums)) for row, sums in rows.items() if sums.count > 0]
    replacing = 'ON CONFLICT (project_id, seconds, dimension, start, "key") DO UPDATE SET sums = excluded.sums'
    insert(Rollup, ("project_id", "seconds", "dimension", "start", "key", "sums"), kept, replacing)
    for part in chunks(emptied):
        Rollup.objects.filter(pk__in=part).delete()


def read(project: Project, dimension: Dimension, *, seconds: int, since: datetime) -> dict[str, dict[int, Sums]]:
    """By key, then by the Unix time at which a period starts, from the period that holds `since`."""
    first = int(since.timestamp()) // seconds * seconds
    rows = Rollup.objects.filter(project=project, seconds=seconds, dimension=dimension, start__gte=first)
    found: defaultdict[str, dict[int, Sums]] = defaultdict(dict)
    for key, start, sums in rows.values_list("key", "start", "sums"):
        found[key][start] = _decode(sums)
    return found


def total(periods: Iterable[Sums]) -> Sums:
    result = Sums()
    for sums in periods:
        result.add(sums)
    return result


def prune(project: Project) -> None:
    now = timezone.now().timestamp()
    for seconds in (MINUTES, HOUR):
        Rollup.objects.filter(project=project, seconds=seconds, start__lt=now - KEPT_FOR[seconds] - seconds).delete()


_decode = msgspec.msgpack.Decoder(Sums).decode
