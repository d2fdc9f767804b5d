"""The diagnoses that wait for a person's word, the traces worth a look, and how often people have agreed."""

from typing import Any, Literal

from django.core.paginator import Paginator
from django.http import HttpResponseBase
from django.shortcuts import render
from msgspec import Struct

from accounts.models import Role
from evals.reviews import services as reviews
from forensics import standing
from tracelens.api.base import read_address
from tracelens.console.access import ProjectRequest, project_view

ROWS = 50
MOST_SUSPICIOUS = 500  # Nearly every trace has some suspicion, and nobody reads that far down.


class Tab(Struct):
    show: Literal["waiting", "suspicious", "reviewed"] = "waiting"


@project_view(get=Role.VIEWER)
def page(request: ProjectRequest) -> HttpResponseBase:
    show, project = read_address(request.GET, Tab, beside=("page",)).show, request.project
    listed: Any = reviews.Queue(project) if show == "waiting" else reviews.history(project)
    if show == "suspicious":
        listed = list(reviews.worth_a_look(project).values_list("pk", flat=True)[:MOST_SUSPICIOUS])
    shown = Paginator(listed, ROWS).get_page(request.GET.get("page"))
    context = {"page": shown, "agreement": reviews.agreement(project), "show": show, "reviews": project.reviews.count()}
    if show == "suspicious":
        found = project.traces.in_bulk(list(shown))
        standings = standing.of_traces(list(found.values()))
        context["suspects"] = [(found[pk], standings[pk]) for pk in shown if pk in found]
    return render(request, "console/evals/review_queue.html", context)
