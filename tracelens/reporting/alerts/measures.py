"""What a rule can watch, and how that is measured and said."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from accounts.models import Project
from ingest.models import COLUMN_LENGTH
from ingest.query.filters import TraceFilter, count, matching
from ingest.query.scores import moments
from tracelens.console import formats

Name = Annotated[str, Meta(max_length=COLUMN_LENGTH)]
MOST_MINUTES = 7 * 24 * 60


class Limit(Struct, kw_only=True):
    measure: Literal["failure_rate", "score_below", "score_above", "cost", "latency", "silence"]
    threshold: Annotated[float | None, Meta(description="In percent, points, dollars or seconds.")] = None
    minutes: Annotated[int, Meta(ge=1, le=MOST_MINUTES, description="How far back it looks.")] = 15
    app: Annotated[Name, Meta(description="Empty for all apps together.")] = ""
    environment: Name = ""
    score: Name = ""
    at_least: Annotated[int, Meta(ge=1, le=10**6, description="A rate, mean or percentile needs so many values.")] = 20

    def traces(self, now: datetime) -> TraceFilter:
        return TraceFilter(app=self.app, environment=self.environment, since=now - timedelta(minutes=self.minutes))

    def read(self, project: Project, now: datetime) -> float | None:
        return MEASURES[self.measure].read(project, self.traces(now), self)

    def is_passed_by(self, value: float) -> bool:
        if self.threshold is None:
            return not value
        return value < self.threshold if self.measure == "score_below" else value > self.threshold

    def shown(self, value: float) -> str:
        return MEASURES[self.measure].show(value)

    @property
    def sentence(self) -> str:
        span = f"{self.minutes // 60} h" if self.minutes % 60 == 0 else f"{self.minutes} min"
        said = MEASURES[self.measure].pattern.format(score=self.score, limit=self.shown(self.threshold or 0), span=span)
        where = ", ".join(filter(None, (self.app, self.environment)))
        return f"{said} ({where})" if where else said


def _failure_rate(project: Project, traces: TraceFilter, limit: Limit) -> float | None:
    found = count(project, traces)
    analysed = found.traces - found.pending
    return 100 * found.failed / analysed if analysed >= limit.at_least else None


def _mean_score(project: Project, traces: TraceFilter, limit: Limit) -> float | None:
    found = moments(project, traces).get(limit.score)
    return found.total / found.values if found and found.values >= limit.at_least else None


def _cost(project: Project, traces: TraceFilter, _: Limit) -> float:
    return count(project, traces).cost or 0


def _latency(project: Project, traces: TraceFilter, limit: Limit) -> float | None:
    timed = matching(project, traces).exclude(duration_ms=None).values_list("duration_ms", flat=True)
    durations = sorted(duration or 0 for duration in timed)
    return durations[math.ceil(0.95 * len(durations)) - 1] / 1000 if len(durations) >= limit.at_least else None


def _traffic(project: Project, traces: TraceFilter, _: Limit) -> float:
    return matching(project, traces).count()


def _traces(number: float) -> str:
    return f"{number:,.0f} trace{'s' * (number != 1)}"


class Measure(NamedTuple):
    label: str
    pattern: str
    read: Callable[[Project, TraceFilter, Limit], float | None]
    show: Callable[[float], str]


MEASURES = {
    "failure_rate": Measure(
        "Failure rate is above (%)", "Failure rate above {limit} over {span}", _failure_rate, "{:.3g}%".format
    ),
    "score_below": Measure(
        "A score's mean is below", "Mean {score} below {limit} over {span}", _mean_score, "{:.4g}".format
    ),
    "score_above": Measure(
        "A score's mean is above", "Mean {score} above {limit} over {span}", _mean_score, "{:.4g}".format
    ),
    "cost": Measure("Cost is above ($)", "Cost above {limit} over {span}", _cost, formats.money),
    "latency": Measure(
        "p95 latency is above (seconds)", "p95 latency above {limit} over {span}", _latency, "{:.4g} s".format
    ),
    "silence": Measure("No trace arrives", "No trace for {span}", _traffic, _traces),
}
