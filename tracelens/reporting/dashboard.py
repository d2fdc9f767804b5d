"""Volume, failure rate, latency, tokens and cost over time, for the dashboard page and the API."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

from accounts.models import Project
from forensics.groups import rollups
from forensics.groups.periods import Window, periods
from forensics.groups.rollups import Sums

Split = Literal["component", "model", "version"]
MOST_ROWS = 50


class Figures(Struct):
    """`failed` counts failed or flagged traces; for a component or a model, the spans blamed for one."""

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
    periods: list[Figures]


class Dashboard(Struct):
    period_seconds: int
    starts: list[datetime]
    overall: Series
    by: Split
    rows: list[Series]  # The busiest first.


def dashboard(project: Project, *, window: Window = "24h", by: Split = "component") -> Dashboard:
    seconds, starts = periods(window)
    since = datetime.fromtimestamp(starts[0], UTC)
    overall = rollups.read(project, "all", seconds=seconds, since=since).get("", {})
    split = rollups.read(project, by, seconds=seconds, since=since)
    busiest = sorted(split, key=lambda key: (-sum(sums.count for sums in split[key].values()), key))[:MOST_ROWS]
    return Dashboard(
        period_seconds=seconds,
        starts=[since + timedelta(seconds=start - starts[0]) for start in starts],
        overall=_series("", overall, starts),
        by=by,
        rows=[_series(key, split[key], starts) for key in busiest],
    )


def _series(key: str, by_start: dict[int, Sums], starts: range) -> Series:
    return Series(key, _figures(rollups.total(by_start.values())), [_figures(by_start.get(s, Sums())) for s in starts])


def _figures(sums: Sums) -> Figures:
    return Figures(
        count=sums.count,
        failed=sums.failed,
        failure_rate=sums.failed / sums.count if sums.count else None,
        p50_ms=sums.percentile(0.5),
        p95_ms=sums.percentile(0.95),
        p99_ms=sums.percentile(0.99),
        input_tokens=sums.input_tokens,
        output_tokens=sums.output_tokens,
        cost=None if sums.unpriced and sums.cost < 1e-12 else round(max(sums.cost, 0), 10),
        unpriced_calls=sums.unpriced,
    )
