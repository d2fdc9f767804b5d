"""When each set-up changed. Traffic is cut into slices, and a difference between two is followed down to a trace."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import accumulate, pairwise

from django.db.models import QuerySet
from msgspec import Struct

from ingest.models import Trace
from ingest.query.samples import some
from tracelens.reporting.changes.differences import KINDS, Change, Difference, Sample, Subject, differences, sample_of
from tracelens.reporting.changes.sampling import Reader, Row, rows_of, spread
from tracelens.reporting.changes.setups import Kind, Run

READ_PER_SLICE, READ_PER_STEP = 16, 8
LATEST_ROWS, OLDER_ROWS, WIDEST_SLICE = 256, 1000, 1 / 6
MOST_STEPS = 6
TOGETHER = timedelta(minutes=2)  # One deploy reaches its components at about the same time.
MARKED_SHARE = 0.25  # A stretch of runs counts as showing a difference if more than this share of them does.


class Entry(Struct):
    at: datetime  # The start of the first trace that is known to have it.
    changes: list[Change]

    @property
    def app(self) -> str:
        return self.changes[0].app


class Current(Struct):
    app: str
    component: str
    settings: list[tuple[Kind, str, str]]  # Kind, name and value.
    templates: list[str]


class History(Struct):
    entries: list[Entry]  # The latest first.
    current: list[Current]
    traces: int
    traces_read: int


def history(traces: QuerySet[Trace]) -> History:
    """Of one app. In a sample of several, each would have too few runs to show a change."""
    total, reader = traces.count(), Reader()
    if not total:
        return History([], [], 0, 0)
    latest = rows_of(traces.order_by("-started_at", "-pk")[:LATEST_ROWS])
    rows = sorted({*latest, *rows_of(some(traces, OLDER_ROWS, total))})
    slices = [spread(part, READ_PER_SLICE) for part in _slices(rows)]
    runs = reader.read([row for part in slices for row in part])
    samples = [sample_of([runs[row] for row in part if row in runs]) for part in slices]
    finder = Finder(traces, reader, rows, total)
    starts: defaultdict[Subject, dict[Row, Difference]] = defaultdict(dict)
    last_changed: dict[Subject, int] = {}
    for later in range(1, len(slices)):
        # A slice in which the change came is like neither of its neighbours, so they are compared with each other.
        for earlier in range(later - 1, max(later - 3, -1), -1):
            for found in differences(samples[earlier], samples[later]):
                if last_changed.get(found.subject, 0) <= earlier:
                    last_changed[found.subject] = later
                    first = finder.first_with(found, [row for part in slices[earlier : later + 1] for row in part])
                    starts[found.subject][first] = found
    dated = [pair for own in starts.values() for pair in _retold(own, runs)]
    return History(_entries(dated), _current(samples), total, len(runs))


def of_each_app(traces: QuerySet[Trace]) -> History:
    return merged([history(traces.filter(app=app)) for app in sorted(traces.values_list("app", flat=True).distinct())])


def merged(histories: list[History]) -> History:
    """Those of several apps, as one. Each entry stays one app's."""
    return History(
        sorted((entry for one in histories for entry in one.entries), key=lambda entry: entry.at, reverse=True),
        sorted((current for one in histories for current in one.current), key=lambda c: (c.app, c.component)),
        sum(one.traces for one in histories),
        sum(one.traces_read for one in histories),
    )


def _retold(starts: dict[Row, Difference], runs: dict[Row, Run]) -> Iterator[tuple[datetime, Change]]:
    """One subject's changes, each from the runs up to its neighbours: the slices that showed it may be mixed."""
    firsts = sorted(starts)
    stretches: list[list[Run]] = [[] for _ in range(len(firsts) + 1)]
    for row in sorted(runs):
        stretches[bisect_right(firsts, row)].append(runs[row])
    for first, (before, after) in zip(firsts, pairwise(stretches), strict=True):
        found, again = (
            starts[first],
            differences(sample_of(before[-READ_PER_SLICE:]), sample_of(after[:READ_PER_SLICE])),
        )
        yield first.at, next((other.change for other in again if other.subject == found.subject), found.change)


def _slices(rows: list[Row]) -> list[list[Row]]:
    """Oldest first. They double in width going back, so that a deploy shows once a few traces have followed it."""
    slices, end, width = list[list[Row]](), len(rows), min(READ_PER_SLICE, max(len(rows) // 2, 1))
    while end:
        start = end - width if end - width >= width / 2 else 0
        slices.insert(0, rows[start:end])
        end = start
        if len(slices) > 1:
            width = max(min(2 * width, int(WIDEST_SLICE * len(rows))), width)
    return slices


class Finder:
    def __init__(self, traces: QuerySet[Trace], reader: Reader, rows: list[Row], total: int) -> None:
        self.traces, self.reader, self.rows, self.complete = traces, reader, rows, len(rows) >= total

    def first_with(self, difference: Difference, near: list[Row]) -> Row:
        low, high = self._crossing(difference, near) or (near[0], near[-1])
        if difference.change.kind == "version" and difference.is_new:  # A column has it, so no trace need be read.
            since = self.traces.filter(started_at__range=(low.at, high.at), pipeline_version=difference.mark[-1])
            return next(iter(rows_of(since.order_by("started_at", "pk")[:1])), high)
        between = [row for row in self.rows if low < row < high]
        fetched = self.complete
        for _ in range(MOST_STEPS):
            if not between and not fetched:
                between, fetched = rows_of(self.traces.filter(started_at__range=(low.at, high.at))), True
            if not between:
                break
            tried = spread(between, READ_PER_STEP)
            low, high = self._crossing(difference, sorted({low, *tried, high})) or (low, high)
            between = [row for row in between if low < row < high and row not in tried]
        return high

    def _crossing(self, difference: Difference, rows: list[Row]) -> tuple[Row, Row] | None:
        """The change point: the adjacent rows that best split those that show the difference from the rest (CUSUM)."""
        marks = {row: difference.marks(run) for row, run in self.reader.read(rows).items()}
        known = sorted((row for row in marks if marks[row] is not None), reverse=difference.is_new)
        gains = list(accumulate(bool(marks[row]) - MARKED_SHARE for row in known[:-1]))
        if not gains:
            return None
        last_marked = gains.index(max(gains))
        low, high = sorted(known[last_marked : last_marked + 2])
        return low, high


def _entries(dated: list[tuple[datetime, Change]]) -> list[Entry]:
    entries: list[Entry] = []
    for at, change in sorted(dated, key=lambda pair: pair[0]):
        if not entries or at - entries[-1].at > TOGETHER:
            entries.append(Entry(at, []))
        entries[-1].changes.append(change)
    for entry in entries:
        entry.changes.sort(key=lambda change: KINDS.index(change.kind))
    return entries[::-1]


def _current(samples: list[Sample]) -> list[Current]:
    latest = {component: usage for sample in samples for component, usage in sample.items()}
    found = []
    for component, usage in sorted(latest.items()):
        names = {setting[:2] for setting in usage.settings if setting.kind not in ("step", "version")}
        settings = [(*name, value) for name in sorted(names) if (value := usage.usual(*name))]
        if settings or usage.templates:
            found.append(Current(*component, settings, [template.text for template in usage.templates]))
    return found
