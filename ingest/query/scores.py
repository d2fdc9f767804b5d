"""Reads scores back: those of some traces, and their sums over time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import add
from typing import NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum
from msgspec import Struct

from accounts.models import Project
from ingest.models import Score, ScoreKind, Trace
from ingest.query.filters import FEW_IF_ALL_ARE_READ, LABELS, SOURCES, Selection, label_rows, matching
from ingest.query.labels import key_of
from ingest.query.periods import DAY
from tracelens_client import wire

MOST_LABELS = 8
LARGEST = 1e100  # The variance of greater scores would overflow.


class Moments(NamedTuple):
    values: int
    total: float
    squares: float


class StoredScore(Struct):
    score_id: str
    name: str
    value: bool | float | str
    span_id: str | None
    session_id: str | None  # Set if it is the whole session's.
    comment: str | None
    expected: str | None
    author: str
    created_at: datetime

    def as_sent(self, trace_id: str) -> wire.Score:
        """For an export, which carries the flags themselves."""
        fields = {name: getattr(self, name) for name in self.__struct_fields__}
        return wire.Score(trace_id=None if self.session_id else trace_id, flag=False, **fields)


class ScoreSeries(Struct):
    """Numbers have a mean, and booleans the share that are true. Labels are counted, the commonest first."""

    name: str
    kind: str
    count: int
    mean: float | None
    labels: dict[str, int]  # The commonest few.
    other_labels: int
    counts: list[int]  # In each period, like `means`.
    means: list[float | None]


def of_traces(traces: Sequence[Trace]) -> defaultdict[int, list[StoredScore]]:
    """By the trace's key: its own scores and its spans', oldest first, then its session's."""
    found: defaultdict[int, list[StoredScore]] = defaultdict(list)
    if not traces:
        return found
    for score in Score.objects.filter(trace__in=[trace.pk for trace in traces]).order_by("created_at", "pk"):
        found[score.trace_id or 0].append(stored_score(score))
    shared = of_sessions(traces[0].project_id, {trace.session_id for trace in traces if trace.session_id})
    for trace in traces:
        found[trace.pk] += shared[trace.session_id or ""]
    return found


def of_sessions(project_pk: int, session_ids: Iterable[str]) -> defaultdict[str, list[StoredScore]]:
    found: defaultdict[str, list[StoredScore]] = defaultdict(list)
    scores = Score.objects.filter(project=project_pk, session_id__isnull=False, session_id__in=session_ids)
    for score in sorted(scores, key=lambda score: (score.created_at, score.pk)):
        found[score.session_id or ""].append(stored_score(score))
    return found


def stored_score(score: Score) -> StoredScore:
    return StoredScore(*(getattr(score, name) for name in StoredScore.__struct_fields__))


def names(project: Project, most: int = 200) -> list[str]:
    """In order, with one index lookup for each, however many scores there are."""
    found: list[str] = []
    following = project.scores.order_by("name").values_list("name", flat=True)
    while len(found) < most and (name := following.filter(name__gt=found[-1] if found else "").first()):
        found.append(name)
    return found


def _matching(project: Project, chosen: Selection) -> list[QuerySet[Score]]:
    """Those of the traces that match, in parts. A session's score is in the period in which it was given."""
    since, until = chosen.period
    first, end = int(since.timestamp()) if since else -(2**40), int(until.timestamp()) if until else 2**40
    scores = project.scores.filter(day__range=(first // DAY, end // DAY), time__gte=first, time__lt=end)
    if not chosen.narrowing:
        return [scores]
    traces = matching(project, chosen, FEW_IF_ALL_ARE_READ)
    if chosen.narrowing <= {*SOURCES, *LABELS}:  # Then no trace need be read.
        labelled = (Exists(rows.filter(trace=OuterRef("trace"))) for rows in label_rows(project, chosen))
        own = scores.filter(*labelled, **{f"{name}_key": key_of(value) for name, value in chosen.sources.items()})
    else:
        own = scores.filter(trace__in=traces.values("pk"))
    shared = project.scores.filter(session_id__isnull=False)
    if not shared.exists():
        return [own]
    has_a_turn = Exists(traces.filter(session_id__isnull=False, session_id=OuterRef("session_id")))
    return [own, shared.filter(has_a_turn, time__gte=first, time__lt=end)]


def moments(project: Project, chosen: Selection) -> dict[str, Moments]:
    """By name, of the scores that are numbers or booleans."""
    found: dict[str, Moments] = {}
    squares = Sum(F("number") * F("number"), filter=~Q(number__range=(-1 / LARGEST, 1 / LARGEST)), default=0)
    for scores in _matching(project, chosen):
        days = scores.filter(number__range=(-LARGEST, LARGEST)).values_list("day", "name")
        for _, name, *sums in days.annotate(given=Count("*"), total=Sum("number"), squares=squares):
            found[name] = Moments(*map(add, found.get(name, Moments(0, 0, 0)), sums))
    return found


def series(project: Project, chosen: Selection, starts: range) -> list[ScoreSeries]:
    """The most often given first."""
    unit, seconds = (F("day"), DAY) if starts.step >= DAY else (F("time") / starts.step, starts.step)
    grouped: defaultdict[tuple[str, str], list[tuple[str | None, int, int, float]]] = defaultdict(list)
    for scores in _matching(project, chosen):
        units = scores.annotate(unit=unit).values_list("unit", "name", "kind", "label")
        for number, name, kind, label, count, total in units.annotate(given=Count("*"), total=Sum("number")):
            step = min(max(number * seconds - starts.start, 0) // starts.step, len(starts) - 1)
            grouped[name, kind].append((label, step, count, total or 0))
    found = [_series(name, kind, own, len(starts)) for (name, kind), own in grouped.items()]
    return sorted(found, key=lambda one: (-one.count, one.name, one.kind))


def _series(name: str, kind: str, rows: list[tuple[str | None, int, int, float]], steps: int) -> ScoreSeries:
    counts, totals, labels = [0] * steps, [0.0] * steps, Counter[str]()
    for label, step, count, total in rows:
        counts[step] += count
        totals[step] += total
        labels.update({label: count} if label else {})
    has_mean = kind != ScoreKind.LABEL
    return ScoreSeries(
        *(name, kind, sum(counts), sum(totals) / sum(counts) if has_mean else None),
        dict(sorted(labels.items(), key=lambda item: (-item[1], item[0]))[:MOST_LABELS]),
        max(len(labels) - MOST_LABELS, 0),
        counts,
        [total / count if count and has_mean else None for total, count in zip(totals, counts, strict=True)],
    )
