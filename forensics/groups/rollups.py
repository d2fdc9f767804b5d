"""Keeps the sums behind the dashboard and the failure trends."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import msgspec
from django.utils import timezone

from accounts.models import Project
from forensics.groups.tallies import Dimension, Sums, Tally
from forensics.models import Diagnosis, Rollup
from ingest.query.filters import Selection
from ingest.query.labels import key_of
from ingest.query.periods import DAY, HOUR, MINUTES
from ingest.storage.database import chunks, insert
from ingest.storage.packing import unpack

# How far back each period's rows are written; housekeeping removes the older ones.
KEPT_FOR = {MINUTES: 2 * DAY, HOUR: 32 * DAY, DAY: math.inf}
ROW = ("dimension", "start", "key", "app", "environment", "version_key")
Row = tuple[str, int, str, str, str, int]
Change = tuple[Tally, int | None, int]  # With its failure group, and +1 or -1.


def write(project: Project, changes: Iterable[Change]) -> None:
    """Call inside a transaction that holds the project's lock."""
    finest: defaultdict[Row, Sums] = defaultdict(Sums)
    for counted, group_id, sign in changes:
        start, app, environment = counted.time // MINUTES * MINUTES, counted.app, counted.environment
        for dimension, key, sums in counted.entries(group_id):
            finest[dimension, start, key, app, environment, counted.version_key].add(sums, sign)
    now = timezone.now().timestamp()
    for seconds, kept_for in KEPT_FOR.items():
        rows: defaultdict[Row, Sums] = defaultdict(Sums)
        for (dimension, start, key, app, environment, version), sums in finest.items():
            if now - start < kept_for:
                rows[dimension, start // seconds * seconds, key, app, environment, version].add(sums)
        _add_to_stored(project, seconds, rows)


def uncounted(diagnoses: Iterable[Diagnosis]) -> Iterator[Change]:
    """The changes that take diagnoses out of the sums."""
    return ((unpack(old.tally, Tally), old.group_id, -1) for old in diagnoses)


def _add_to_stored(project: Project, seconds: int, rows: dict[Row, Sums]) -> None:
    stored_as: dict[Row, int] = {}
    for part in chunks(sorted(rows, key=lambda row: row[1]), 300):
        among = {f"{name}__in": set(values) for name, values in zip(ROW, zip(*part, strict=True), strict=True)}
        wanted = set(part)
        for found in Rollup.objects.filter(project=project, seconds=seconds, **among).values_list("pk", "sums", *ROW):
            if (row := found[2:]) in wanted:
                rows[row].add(_decode(found[1]))
                stored_as[row] = found[0]
    kept = {row: sums for row, sums in rows.items() if sums.count > 0 or sums.failed > 0}
    columns = ("project_id", "seconds", *ROW)
    replacing = f"""ON CONFLICT ("{'", "'.join(columns)}") DO UPDATE SET sums = excluded.sums"""
    encoded = [(project.pk, seconds, *row, msgspec.msgpack.encode(sums)) for row, sums in kept.items()]
    insert(Rollup, (*columns, "sums"), encoded, replacing)
    for part in chunks([pk for row, pk in stored_as.items() if row not in kept]):
        Rollup.objects.filter(pk__in=part).delete()


def read(
    project: Project, chosen: Selection, dimensions: Collection[Dimension], seconds: int, starts: range
) -> Iterator[tuple[str, str, int, Sums]]:
    """The dimension, key, start and sums of stored periods. Of the filter, only its sources count."""
    split: dict[str, str | int] = {**chosen.sources}
    if version := chosen.sources.get("version"):
        split["version_key"] = key_of(version)
        del split["version"]
    rows = Rollup.objects.filter(project=project, seconds=seconds, dimension__in=dimensions, **split)
    found = rows.filter(start__gte=starts.start, start__lt=starts.stop).values_list("dimension", "key", "start", "sums")
    return ((dimension, key, start, _decode(packed)) for dimension, key, start, packed in found)


def prune(project: Project) -> None:
    now = timezone.now().timestamp()
    for seconds in (MINUTES, HOUR):
        Rollup.objects.filter(project=project, seconds=seconds, start__lt=now - KEPT_FOR[seconds] - seconds).delete()


_decode = msgspec.msgpack.Decoder(Sums).decode
