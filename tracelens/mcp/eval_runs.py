"""The tools that read eval runs."""

from typing import Annotated

from msgspec import Meta

from evals.runs import reports
from evals.runs import services as runs
from tracelens.mcp.replies import LONG, SHORT, more, reply, row
from tracelens.mcp.tools import Arguments, Caller, Id, Limit, Offset
from tracelens_client.evals.wire import RunCase, RunProgress

NO_RUNS = "There is no such eval run. `python -m tracelens_client eval MODULE:FUNCTION` makes one, in the app's folder."


class RunSearch(Arguments, kw_only=True):
    dataset: str | None = None
    limit: Limit = 10
    cursor: Offset = 0


class OfRun(Arguments, kw_only=True):
    run_id: Annotated[Id | None, Meta(description="By default, the latest run.")] = None
    limit: Limit = 15
    cursor: Offset = 0


def list_eval_runs(caller: Caller, asked: RunSearch) -> str:
    """Lists eval runs (a dataset's regression cases, run against one version of the app), the newest first."""
    end = asked.cursor + asked.limit
    found = list(runs.of_project(caller.project, asked.dataset)[asked.cursor : end + 1])
    listed = [row(**_summary(reports.progress(run))) for run in found[: asked.limit]]
    return reply({"runs": listed}, more(end if len(found) > asked.limit else None)) if found else NO_RUNS


def get_eval_run(caller: Caller, asked: OfRun) -> str:
    """Reads an eval run: whether to ship and why, what changed against its baseline, and its cases, those that
    regressed or failed first, each with the reason and the blamed step."""
    held = runs.of_project(caller.project)
    run = (held.filter(pk=asked.run_id) if asked.run_id else held).first()
    if run is None:
        return NO_RUNS
    comparison, progress = runs.comparison(run, run.baseline), reports.progress(run)
    deltas, order, end = comparison.deltas, reports.by_urgency(comparison), asked.cursor + asked.limit
    changes = {name: getattr(deltas, name) for name in deltas.__struct_fields__ if name != "components"}
    data = row(LONG, **_summary(progress), reason=progress.reason, baseline_run=progress.baseline_id, **changes)
    data["results"] = [_result(case) for case in reports.rows(comparison, order[asked.cursor : end])]
    page = f"Its page, for a person: {caller.address}{progress.path}"
    return reply(data, more(end if end < len(order) else None), page)


def _summary(run: RunProgress) -> dict[str, object]:
    return {
        "run_id": run.id,
        "dataset": run.dataset,
        "version": run.pipeline_version,
        "at": run.created_at,
        "status": run.status,
        "cases": run.total,
        "passed": run.passed,
        "failed": run.failed,
        "recommendation": run.recommendation,
    }


def _result(case: RunCase) -> dict[str, object]:
    return row(
        2 * SHORT,
        case=case.key,
        status=case.status,
        change=case.change,
        confirmed=case.confirmed or None,
        has_no_right_answer=case.unproven or None,
        question=case.question,
        reason=case.reason,
        diagnosis=case.diagnosis,
        blamed=case.blamed,
    )
