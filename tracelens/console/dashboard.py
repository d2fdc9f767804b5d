"""Charts of volume, failures, latency, tokens and cost, for the whole project or for one row of its table."""

from typing import get_args

from django.http import HttpResponse
from django.shortcuts import render
from msgspec import to_builtins
from msgspec.structs import asdict

from accounts.models import Role
from forensics.groups.periods import Window
from tracelens.api.base import read_query
from tracelens.api.diagnoses import DashboardQuery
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


@project_view(get=Role.VIEWER)
def page(request: ProjectRequest) -> HttpResponse:
    query = read_query(request.GET, DashboardQuery)
    board = dashboard(request.project, **asdict(query))
    if not board.overall.total.count and setup.is_empty(request):
        return setup.empty_page(request, "Dashboard")
    focus = next((row for row in board.rows if row.key == request.GET.get("key")), None)
    series, rows_unit = focus or board.overall, "traces" if board.by == "version" else "spans"
    context = {
        "query": query,
        "windows": get_args(Window),
        "splits": get_args(Split),
        "focus": focus,
        "total": series.total,
        "tokens": series.total.input_tokens + series.total.output_tokens,
        "unit": rows_unit if focus else "traces",
        "rows_unit": rows_unit,
        "rows": [(row, [period.count for period in row.periods]) for row in board.rows],
        "charts": CHARTS,
        "figures": {
            "seconds": board.period_seconds,
            "starts": [start.timestamp() for start in board.starts],
            "periods": to_builtins(series.periods),
        },
    }
    return render(request, "console/dashboard.html", context)
