"""Two versions or two periods side by side: what was set up differently, and what came of it."""

from collections import Counter, defaultdict
from typing import Any, Literal

from django.db.models import Avg, Count, F, Q, QuerySet
from msgspec import Struct

from accounts.models import Project
from ingest.models import Status, Trace
from ingest.query.filters import Selection, matching
from ingest.query.scores import Moments, moments
from tracelens.reporting.changes.differences import Change, differences, sample_of
from tracelens.reporting.changes.questions import unmatched
from tracelens.reporting.changes.sampling import Reader, of_every_app
from tracelens.reporting.changes.setups import Component, Run
from tracelens.reporting.changes.significance import (
    Interval,
    Mean,
    Share,
    between_means,
    between_shares,
    chance_of_more,
)

READ_PER_SIDE = 48
# The family-wise error rate: once for a comparison's intervals, and once for its tests of failure groups.
RISK = 0.02
MATCHED_RISK = 0.1  # Matched sides are smaller, and only confirm a finding.
DRIFT = 0.05  # Latency and cost wander by this share with nothing changed.
Measure = Literal["failure_rate", "latency", "cost", "score"]


class Outcome(Struct):
    measure: Measure
    name: str  # Of the score.
    before: float | None  # A share, or the mean of milliseconds, dollars or scores.
    after: float | None
    values: tuple[int, int]
    interval: Interval | None  # Of after minus before. Null with too few values.
    moved: Literal["up", "down"] | None
    by_questions: bool = False  # It seemed to move, but not once both sides are matched by their questions.


class RisingGroup(Struct):
    id: int
    app: str
    component_key: str
    family: str
    before: int  # Its traces on each side.
    after: int
    beyond_chance: bool  # False if it is so rare that the earlier traces could have missed it, or if `by_questions`.
    by_questions: bool  # As for an outcome.


class FailingCalls(Struct):
    """A changed component whose calls end in an error more often than before, beyond chance."""

    app: str
    component: str
    before: float  # Shares of the runs that were read.
    after: float


class VersionComparison(Struct):
    traces: tuple[int, int]
    traces_read: tuple[int, int]
    changes: list[Change]  # First those of the components that fail, or are blamed, more than before.
    failing: list[FailingCalls]
    outcomes: list[Outcome]
    groups: list[RisingGroup]  # Those on the later side only, and those that grew beyond chance.


class Side:
    def __init__(self, traces: QuerySet[Trace], scores: dict[str, Moments]) -> None:
        self.found, self.scores = traces, scores
        analysed, failed = Count("pk", filter=~Q(status=Status.PENDING)), Count("pk", filter=Q(status=Status.FAILED))
        sums = traces.aggregate(
            all=Count("pk"), analysed=analysed, failed=failed, **_moments("duration_ms"), **_moments("cost")
        )
        self.traces: int = sums["all"]
        self.failures = Share(sums["failed"], sums["analysed"])
        self.means: dict[tuple[Measure, str], Mean] = {
            ("latency", ""): _mean(sums, "duration_ms"),
            ("cost", ""): _mean(sums, "cost"),
        }
        for name, (values, total, squares) in sorted(scores.items()):
            self.means["score", name] = Mean(values, total / values, squares / values)
        grouped = traces.filter(status=Status.FAILED, failure_group__isnull=False).values_list("failure_group")
        self.groups = Counter[int](dict(grouped.annotate(Count("pk"))))

    def runs(self) -> list[Run]:
        return list(Reader().read(of_every_app(self.found, self.traces, READ_PER_SIDE)).values())

    def without(self, keys: list[int]) -> "Side":
        return Side(self.found.exclude(pk__in=keys), self.scores) if keys else self

    def share(self, group: int) -> Share:
        return Share(self.groups[group], max(self.failures.of, self.groups[group]))


def compare(project: Project, earlier: Selection, later: Selection) -> VersionComparison:
    before, after = (Side(matching(project, chosen), moments(project, chosen)) for chosen in (earlier, later))
    left_out = unmatched(before.found, after.found, (before.traces, after.traces))
    matched, read = (before.without(left_out), after.without(left_out)), (before.runs(), after.runs())
    groups = project.failure_groups.in_bulk({*before.groups, *after.groups})
    old, new = map(sample_of, read)
    changes = [difference.change for difference in differences(old, new) if difference.change.kind != "version"]
    changed = {Component(change.app, change.component) for change in changes}
    failing = [
        FailingCalls(*component, old[component].failures.rate, new[component].failures.rate)
        for component in sorted(changed)
        if chance_of_more(new[component].failures, old[component].failures) < RISK
    ]
    # A diagnosis may rightly blame another step, but a call that now fails still points at its own change.
    harm = defaultdict(float, {(calls.app, calls.component): calls.after - calls.before for calls in failing})
    for pk, group in groups.items():
        harm[group.app, group.component_key] += after.share(pk).rate - before.share(pk).rate
    changes.sort(key=lambda change: -max(harm[change.app, change.component], 0))
    rising = []
    for pk in (pk for pk, _ in after.groups.most_common() if pk in groups):
        grew = chance_of_more(after.share(pk), before.share(pk)) < RISK / len(groups)
        if grew or not before.groups[pk]:
            holds = chance_of_more(matched[1].share(pk), matched[0].share(pk)) < MATCHED_RISK / 2
            sides = before.groups[pk], after.groups[pk], grew and holds, grew and not holds
            rising.append(RisingGroup(pk, groups[pk].app, groups[pk].component_key, groups[pk].family, *sides))
    sizes = (before.traces, after.traces), (len(read[0]), len(read[1]))
    outcomes = _outcomes(before, after, RISK)
    confirmed = {(outcome.measure, outcome.name): outcome for outcome in _outcomes(*matched, MATCHED_RISK)}
    for outcome in outcomes:
        again = confirmed.get((outcome.measure, outcome.name))
        if outcome.moved and again and again.interval and again.moved != outcome.moved:
            outcome.moved, outcome.by_questions = None, True
    return VersionComparison(*sizes, changes, failing, outcomes, rising)


def _outcomes(before: Side, after: Side, joint_risk: float) -> list[Outcome]:
    none = Mean(0, 0, 0)
    names = [
        name
        for name in before.means | after.means
        if before.means.get(name, none).values + after.means.get(name, none).values
    ]
    risk, old, new = joint_risk / (len(names) + 1), before.failures, after.failures
    interval = between_shares(old, new, risk)
    rates = old.rate if old.of else None, new.rate if new.of else None
    found = [Outcome("failure_rate", "", *rates, (old.of, new.of), interval, _moved(interval, 1e-9))]
    for measure, name in names:
        was, now = (side.means.get((measure, name), none) for side in (before, after))
        interval = between_means(was, now, risk)
        margin = abs(was.mean) * (1e-9 if measure == "score" else DRIFT)
        means = was.mean if was.values else None, now.mean if now.values else None
        found.append(Outcome(measure, name, *means, (was.values, now.values), interval, _moved(interval, margin)))
    return found


def _moved(interval: Interval | None, margin: float) -> Literal["up", "down"] | None:
    if interval is None:
        return None
    return "up" if interval.low > margin else "down" if interval.high < -margin else None


def _moments(column: str) -> dict[str, Any]:
    return {f"n_{column}": Count(column), f"mean_{column}": Avg(column), f"square_{column}": Avg(F(column) * F(column))}


def _mean(sums: dict[str, Any], column: str) -> Mean:
    return Mean(sums[f"n_{column}"], sums[f"mean_{column}"] or 0, sums[f"square_{column}"] or 0)
