"""The diagnoses that wait for a person's word, and how often people have agreed."""

from django.core.paginator import Paginator
from django.http import HttpResponseBase
from django.shortcuts import render

from accounts.models import Role
from evals.reviews import services as reviews
from tracelens.console.access import ProjectRequest, project_view

ROWS = 50


@project_view(get=Role.VIEWER)
def page(request: ProjectRequest) -> HttpResponseBase:
    reviewed = request.GET.get("show") == "reviewed"
    listed = reviews.history(request.project) if reviewed else reviews.queue(request.project)
    context = {
        "page": Paginator(listed, ROWS).get_page(request.GET.get("page")),
        "agreement": reviews.agreement(request.project),
        "reviewed": reviewed,
    }
    return render(request, "console/evals/review_queue.html", context)
