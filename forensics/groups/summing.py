"""Sums over the analysed traces that match a filter: from the rollups where those can tell, else from the traces."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from accounts.models import Project
from forensics.groups import rollups
from forensics.groups.rollups import KEPT_FOR
from forensics.groups.tallies import Dimension, Sums, Tally, total
from forensics.models import Diagnosis
from ingest.models import Status, Trace
from ingest.query.filters import FEW, FEW_IF_ALL_ARE_READ, SOURCES, Selection, matching
from ingest.query.periods import DAY, WINDOWS, UnixTime, moment
from ingest.query.samples import some
from ingest.query.selectors import visible
from ingest.storage.packing import unpack

MOST_STEPS = 100
MOST_TALLIES, SAMPLE = 4000, 1000  # Of more traces than the first, about the second are read.
FOREVER = 2**35  # In Unix time.


class Summed:
    """`sums` are by dimension, key and the start of a step, in Unix time.

    Where `sampled` is set, "all" still has its true count, failures and cost, and the rest is scaled up from so many.
    """

    def __init__(self, project: Project, chosen: Selection, dimensions: Collection[Dimension]) -> None:
        self.project, self.dimensions, self.starts = project, dimensions, _steps(project, chosen)
        self.sums: defaultdict[str, defaultdict[str, dict[int, Sums]]] = defaultdict(lambda: defaultdict(dict))
        self.sampled, self.only_failed = 0, set(dimensions) == {"group"}
        if not chosen.narrowing <= set(SOURCES):
            self._add_traces(matching(project, chosen, FEW if self.only_failed else FEW_IF_ALL_ARE_READ))
            return
        since, until = chosen.period
        first, end = (
            int(since.timestamp()) if since else self.starts.start,
            int(until.timestamp()) if until else FOREVER,
        )
        lengths = sorted((seconds for seconds in KEPT_FOR if seconds <= self.starts.step), reverse=True)
        for seconds, low, high in _cover(first, min(end, FOREVER), lengths):
            if seconds:
                for entry in rollups.read(project, chosen, dimensions, seconds, range(low, high)):
                    self._add(*entry)
            else:
                self._add_traces(matching(project, chosen.of_traces(since=moment(low), until=moment(high))))

    def _add(self, dimension: str, key: str, time: int, more: Sums) -> None:
        starts = self.starts
        start = starts[min(max(time - starts.start, 0) // starts.step, len(starts) - 1)]
        if (held := self.sums[dimension][key].setdefault(start, more)) is not more:
            held.add(more)

    def _add_traces(self, traces: QuerySet[Trace]) -> None:
        if self.only_failed:
            grouped = traces.filter(status=Status.FAILED, failure_group__isnull=False)
            for time, group, count, flagged in self._by_step(grouped, ["failure_group"], flagged=Q(flagged=True)):
                self._add("group", str(group), time, Sums(count, count, flagged))
            return
        analysed = traces.exclude(status=Status.PENDING)
        keys = list(analysed.values_list("pk", flat=True)[: MOST_TALLIES + 1])
        if len(keys) <= MOST_TALLIES:
            for dimension, key, time, sums in self._tallied(keys):
                self._add(dimension, key, time, sums)
            return
        steps = list(self._by_step(analysed, [], Sum("cost", default=0), failed=Q(status=Status.FAILED)))
        count = sum(step[1] for step in steps)
        keys = list(some(analysed, SAMPLE, count).values_list("pk", flat=True))
        self.sampled += len(keys)
        for dimension, key, time, sums in self._tallied(keys):
            scaled = sums.times(count / len(keys))
            if dimension == "all":
                scaled.count, scaled.failed, scaled.cost = 0, 0, 0
            self._add(dimension, key, time, scaled)
        for time, count, cost, failed in steps:
            self._add("all", "", time, Sums(count, failed, cost=cost))

    def _by_step(self, traces: QuerySet[Trace], also_by: list[str], *sums: Sum, **counted: Q) -> Iterator[Any]:
        """The step's start, `also_by`, the number of traces, the sums, and the numbers of those that are counted."""
        first, seconds = self.starts.start, self.starts.step
        figures = [Count("*"), *sums, *(Count("pk", filter=condition) for condition in counted.values())]
        steps = traces.annotate(step=(UnixTime("started_at") - first) / seconds).values_list("step", *also_by)
        for step, *rest in steps.annotate(**{f"figure_{place}": figure for place, figure in enumerate(figures)}):
            yield first + step * seconds, *rest

    def _tallied(self, keys: list[int]) -> Iterator[tuple[str, str, int, Sums]]:
        found: defaultdict[tuple[str, str, int], list[Sums]] = defaultdict(list)
        first, seconds = self.starts.start, self.starts.step
        for packed in Diagnosis.objects.filter(trace__in=keys, current=True).values_list("tally", flat=True):
            counted = unpack(packed, Tally)
            time = counted.time - (counted.time - first) % seconds
            for dimension, key, sums in counted.entries(None):
                if dimension in self.dimensions:
                    found[dimension, key, time].append(sums)
        return ((*place, total(each)) for place, each in found.items())


def _cover(first: int, end: int, lengths: list[int]) -> Iterator[tuple[int, int, int]]:
    """Cuts a stretch of time into runs of the longest stored periods. A length of 0 marks what none of them fits."""
    if first >= end:
        return
    if not lengths:
        yield 0, first, end
        return
    seconds, *finer = lengths
    low, high = -(-first // seconds) * seconds, end if end == FOREVER else end // seconds * seconds
    if low < high and timezone.now().timestamp() - low < KEPT_FOR[seconds]:
        yield from ((seconds, low, high), *_cover(first, low, finer), *_cover(high, end, finer))
    else:
        yield from _cover(first, end, finer)


def _steps(project: Project, chosen: Selection) -> range:
    """As fine as the stored periods and a chart's width allow."""
    (since, until), now = chosen.period, timezone.now()
    since = since or visible(project).order_by("started_at").values_list("started_at", flat=True).first() or now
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
