"""Charts of volume, failures, latency, tokens, cost and scores, for the whole project or for one row of its table."""

from typing import get_args

from django.http import HttpResponse
from django.shortcuts import render
from msgspec import to_builtins

from accounts.models import Role
from tracelens.api.diagnoses import DashboardQuery
from tracelens.console import filtering
from tracelens.console.access import ProjectRequest, project_view
from tracelens.console.settings import setup
from tracelens.reporting.dashboard import Split, dashboard

# static/js/charts.js draws each of these.
CHARTS = {
    "volume": "Volume",
    "failures": "Failure rate",
    "latency": "Latency",
    "tokens": "Tokens",
    "cost": "Cost",
}
MOST_SCORE_CHARTS = 6


@project_view(get=Role.VIEWER)
@filtering.with_bar
def page(request: ProjectRequest) -> HttpResponse:
    query, key = filtering.read(request, DashboardQuery), request.GET.get("key")  # An empty key names a row too.
    board = dashboard(request.project, query, by=query.by, key=key, brief=True)
    if not board.overall.total.count and setup.is_empty(request):
        return setup.empty_page(request, "Dashboard")
    focus = next((row for row in board.rows if row.key == key), None)
    series, rows_unit = focus or board.overall, "traces" if board.by == "version" else "spans"
    scores = [] if focus else board.scores
    charted = [score for score in scores if score.mean is not None][:MOST_SCORE_CHARTS]
    context = filtering.bar(request, query) | {
        "board": board,
        "splits": get_args(Split),
        "focus": focus,
        "total": series.total,
        "tokens": series.total.input_tokens + series.total.output_tokens,
        "unit": rows_unit if focus else "traces",
        "rows_unit": rows_unit,
        "rows": [(row, row.total, row.counts) for row in board.rows]
        + ([(None, board.rest, None)] if board.rest else []),
        "charts": CHARTS,
        "scores": scores,
        "charted": charted,
        "figures": {
            "seconds": board.period_seconds,
            "starts": [start.timestamp() for start in board.starts],
            "periods": to_builtins(series.periods),
            "scores": [score.means for score in charted],
        },
    }
    return render(request, "console/dashboard.html", context)
