"""A run as the API, the pages and the SDK show it."""

from collections.abc import Sequence
from statistics import fmean, median
from typing import Any, get_args

from msgspec.structs import asdict

from evals.models import Result, Run
from evals.runs import services as runs
from evals.runs.comparison import Change, Comparison
from ingest.storage.database import chunks
from tracelens_client.evals.wire import RunCase, RunFigures, RunProgress, RunReport

CHANGES: tuple[Change, ...] = get_args(Change)  # What needs attention comes first.
_COPIED = (
    "case_id",
    "key",
    "question",
    "component_key",
    "confirmed",
    "status",
    "reason",
    "passes",
    "unproven",
    "duration_ms",
    "cost",
)


def progress(run: Run) -> RunProgress:
    own = {"id": run.pk, "path": run.get_absolute_url(), "dataset": run.dataset.name}
    return RunProgress(**{name: getattr(run, name) for name in RunProgress.__struct_fields__ if name not in own}, **own)  # type: ignore[arg-type]


def report(run: Run, baseline: Run | None) -> RunReport:
    comparison = runs.comparison(run, baseline)
    shown: dict[str, Any] = asdict(progress(run)) | {"baseline_id": baseline.pk if baseline else None}
    return RunReport(
        **shown, figures=figures(comparison), deltas=comparison.deltas, cases=rows(comparison, list(comparison.changes))
    )


def figures(comparison: Comparison) -> RunFigures:
    graded = [score for score in comparison.scores if score.graded]
    durations = [score.duration_ms for score in graded if score.duration_ms is not None and score.status != "error"]
    costs = [score.cost for score in graded if score.cost is not None]
    return RunFigures(
        pass_rate=fmean(score.passed for score in graded) if graded else None,
        latency_ms=median(durations) if durations else None,
        cost=fmean(costs) if costs else None,
    )


def by_urgency(comparison: Comparison) -> list[int]:
    ranked = sorted(
        comparison.scores, key=lambda s: (CHANGES.index(comparison.changes[s.pk]), not s.unproven, not s.confirmed)
    )
    return [score.pk for score in ranked]


def rows(comparison: Comparison, ids: Sequence[int]) -> list[RunCase]:
    found = {}
    for page in chunks(ids):
        for row in Result.objects.filter(pk__in=page).values("pk", "verdict", "cause", *_COPIED):
            pk, said = row.pop("pk"), {"diagnosis": row.pop("verdict"), "blamed": row.pop("cause")}
            found[pk] = RunCase(result_id=pk, change=comparison.changes[pk], **said, **row)
    return [found[pk] for pk in ids if pk in found]
