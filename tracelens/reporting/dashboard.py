"""Volume, failure rate, latency, tokens, cost and scores over time, for the dashboard page and the API."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from accounts.models import Project
from forensics.groups.summing import Summed
from forensics.groups.tallies import Sums, total
from ingest.delivery import BadInput
from ingest.models import Status
from ingest.query import scores
from ingest.query.filters import Selection, matching
from ingest.query.periods import moment

Split = Literal["component", "model", "version"]
MOST_ROWS = 50


class Figures(Struct):
    """`failed` counts traces whose status is failed; for a component or a model, those that are blamed on it."""

    count: int
    failed: int
    failure_rate: float | None
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None
    unpriced_calls: int


class Series(Struct):
    key: str
    total: Figures
    counts: list[int]  # In each period.
    periods: list[Figures]


class Dashboard(Struct):
    period_seconds: int
    starts: list[datetime]
    overall: Series
    by: Split
    rows: list[Series]  # The busiest first.
    more_rows: int  # Past those. `key` asks for any one.
    rest: Figures | None  # Their sum.
    scores: list[scores.ScoreSeries]
    pending: int  # Matching traces that count once they have been analysed.
    # If not 0, the filter matches too many traces to read. Scores and the overall count, failures and cost are still
    # exact, and the other figures are estimated from so many traces.
    sampled: int


def dashboard(
    project: Project, chosen: Selection, *, by: Split = "component", key: str | None = None, brief: bool = False
) -> Dashboard:
    """`key` names a row that must be among those listed. With `brief`, the other rows have no `periods`."""
    summed = Summed(project, chosen, ["all", by])
    starts, sums = summed.starts, summed.sums
    split = sums[by]
    if key is not None and key not in split:
        raise BadInput(f"key: no trace in this period has the {by} “{key[:200]}”")
    ranked = sorted(split, key=lambda name: (-sum(period.count for period in split[name].values()), name))
    listed, rest = ranked[:MOST_ROWS], ranked[MOST_ROWS:]
    if key in rest:
        listed.append(rest.pop(rest.index(key)))
    return Dashboard(
        period_seconds=starts.step,
        starts=[*map(moment, starts)],
        overall=_series("", sums["all"][""], starts),
        by=by,
        rows=[_series(name, split[name], starts, brief and name != key) for name in listed],
        more_rows=len(rest),
        rest=_figures(total(period for name in rest for period in split[name].values())) if rest else None,
        scores=scores.series(project, chosen, starts),
        pending=matching(project, chosen).filter(status=Status.PENDING).count(),
        sampled=summed.sampled,
    )


def _series(key: str, by_start: dict[int, Sums], starts: range, brief: bool = False) -> Series:
    periods = [by_start.get(start) or Sums() for start in starts]
    counts = [period.count for period in periods]
    return Series(key, _figures(total(periods)), counts, [] if brief else [*map(_figures, periods)])


def _figures(sums: Sums) -> Figures:
    p50, p95, p99 = sums.percentiles(0.5, 0.95, 0.99)
    return Figures(
        count=sums.count,
        failed=sums.failed,
        failure_rate=min(sums.failed / sums.count, 1) if sums.count else None,
        p50_ms=p50,
        p95_ms=p95,
        p99_ms=p99,
        input_tokens=sums.input_tokens,
        output_tokens=sums.output_tokens,
        cost=None if sums.unpriced and sums.cost < 1e-12 else round(max(sums.cost, 0), 10),
        unpriced_calls=sums.unpriced,
    )
