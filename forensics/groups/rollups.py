"""Keeps the sums behind the dashboard and the failure trends, and reads them for a filter."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import msgspec
from django.db.models import Min
from django.utils import timezone

from accounts.models import Project
from forensics.groups.tallies import Dimension, Sums, Tally, total
from forensics.models import Diagnosis, Rollup
from ingest.models import COLUMN_LENGTH, Status
from ingest.query.filters import Selection, matching
from ingest.query.periods import DAY, HOUR, MINUTES, WINDOWS, moment
from ingest.storage.database import chunks, insert
from ingest.storage.packing import unpack

# How far back each period's rows are written; housekeeping removes the older ones.
KEPT_FOR = {MINUTES: 2 * DAY, HOUR: 32 * DAY, DAY: math.inf}
SPLIT_BY = ("app", "environment")  # Any other filter reads each trace's tally.
MOST_TALLIES, MOST_STEPS = 10_000, 100
ROW = ("dimension", "start", "key", *SPLIT_BY)
Row = tuple[str, int, str, str, str]
Change = tuple[Tally, int | None, int]  # With its failure group, and +1 or -1.


class Summed(NamedTuple):
    starts: range  # Of the steps, in Unix time.
    sums: defaultdict[str, defaultdict[str, dict[int, Sums]]]  # By dimension, key and start.
    left_out: int  # Matching traces that were too many to read: the oldest.


def write(project: Project, changes: Iterable[Change]) -> None:
    """Call inside a transaction that holds the project's lock."""
    finest: defaultdict[Row, Sums] = defaultdict(Sums)
    for counted, group_id, sign in changes:
        for dimension, key, sums in counted.entries(group_id):
            finest[dimension, counted.time // MINUTES * MINUTES, key, counted.app, counted.environment].add(sums, sign)
    now = timezone.now().timestamp()
    for seconds, kept_for in KEPT_FOR.items():
        rows: defaultdict[Row, Sums] = defaultdict(Sums)
        for (dimension, start, key, app, environment), sums in finest.items():
            if now - start < kept_for:
                rows[dimension, start // seconds * seconds, key, app, environment].add(sums)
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


def read(project: Project, chosen: Selection, dimensions: Collection[Dimension]) -> Summed:
    """The sums over the analysed traces that match."""
    (since, until), starts = chosen.period, _steps(project, chosen)
    seconds = min(starts.step, DAY)
    sums: defaultdict[str, defaultdict[str, dict[int, Sums]]] = defaultdict(lambda: defaultdict(dict))

    def add(dimension: str, key: str, time: int, more: Sums) -> None:
        start = starts[min(max(time - starts.start, 0) // starts.step, len(starts) - 1)]
        if (held := sums[dimension][key].setdefault(start, more)) is not more:
            held.add(more)

    # The stored periods that lie wholly inside. The rest, at either end, is read trace by trace.
    first = -(-int(since.timestamp()) // seconds) * seconds if since else starts.start
    end = int(until.timestamp()) // seconds * seconds if until else 2**62
    rest = [chosen]
    if chosen.narrowing <= set(SPLIT_BY) and first < min(end, starts.stop):
        split = {name: getattr(chosen, name).strip()[:COLUMN_LENGTH] for name in chosen.narrowing}
        rows = Rollup.objects.filter(project=project, seconds=seconds, dimension__in=dimensions, **split)
        for dimension, key, start, packed in rows.filter(start__gte=first, start__lt=end).values_list(
            "dimension", "key", "start", "sums"
        ):
            add(dimension, key, start, _decode(packed))
        rest = [chosen.of_traces(since=since, until=moment(first))] if since and since < moment(first) else []
        rest += [chosen.of_traces(since=moment(end))] if until and moment(end) < until else []
    left_out = 0
    for part in rest:
        traces = matching(project, part).exclude(status=Status.PENDING)
        traces = traces.filter(status=Status.FAILED) if set(dimensions) == {"group"} else traces
        newest = traces.order_by("-started_at", "-pk")[:MOST_TALLIES]
        found = list(Diagnosis.objects.filter(trace__in=newest, current=True).values_list("tally", "group_id"))
        left_out += traces.count() - MOST_TALLIES if len(found) == MOST_TALLIES else 0
        for packed, group_id in found:
            counted = unpack(packed, Tally)
            for dimension, key, more in counted.entries(group_id):
                if dimension in dimensions:
                    add(dimension, key, counted.time, total([more]) if more is counted.whole else more)
    return Summed(starts, sums, left_out)


def _steps(project: Project, chosen: Selection) -> range:
    """As fine as the stored periods and a chart's width allow."""
    (since, until), now = chosen.period, timezone.now()
    since = since or matching(project, Selection()).aggregate(first=Min("started_at"))["first"] or now
    first = int(min(since, now).timestamp())
    last = max(int(min(until.timestamp() - 1 if until else math.inf, now.timestamp())), first)
    if chosen.window and not chosen.since:
        seconds = WINDOWS[chosen.window][0]
    else:
        fitting = (
            s for s, kept in KEPT_FOR.items() if last - first < s * MOST_STEPS and now.timestamp() - first < kept - s
        )
        seconds = next(fitting, DAY * ((last - first) // (DAY * MOST_STEPS) + 1))
    stored = min(seconds, DAY)
    return range(first // stored * stored, last + 1, seconds)


def prune(project: Project) -> None:
    now = timezone.now().timestamp()
    for seconds in (MINUTES, HOUR):
        Rollup.objects.filter(project=project, seconds=seconds, start__lt=now - KEPT_FOR[seconds] - seconds).delete()


_decode = msgspec.msgpack.Decoder(Sums).decode
