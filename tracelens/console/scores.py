"""Giving and deleting scores on a trace's or a session's page, and the settings that say what they mean."""

from django.contrib import messages
from django.http import HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import path

from accounts.models import Role
from ingest.adapters.scores import read_score
from ingest.content.scores import read_condition, read_value
from ingest.query import scores as stored
from ingest.query.selectors import find_trace
from ingest.writing import scores
from ingest.writing.store import add_score
from tracelens.console.access import ProjectRequest, go_to, project_url, project_view

CHOICES = {
    "default": "By default",
    "never": "Never",
    "<": "Below",
    "<=": "At most",
    ">": "Above",
    ">=": "At least",
    "=": "When it is",
    "!=": "Unless it is",
}


@project_view(post=Role.REVIEWER)
def add(request: ProjectRequest) -> HttpResponseBase:
    names = ("trace_id", "span_id", "session_id", "name", "value", "comment")
    typed = {name: text.replace("\0", "\ufffd") for name in names if (text := request.POST.get(name, "")).strip()}
    score = read_score(typed | {"value": read_value(typed.get("value", "").strip())})
    if score.trace_id:
        find_trace(request.project, score.trace_id)
    add_score(request.project, score, actor=request.actor)
    return _back(request, score.trace_id, score.session_id)


@project_view(post=Role.REVIEWER)
def delete(request: ProjectRequest, score_id: str) -> HttpResponseBase:
    score = request.project.scores.get(score_id=score_id)
    scores.delete(score, actor=request.actor)
    return _back(request, score.trace.trace_id if score.trace else None, score.session_id)


@project_view(get=Role.VIEWER, post=Role.ADMIN)
def meanings(request: ProjectRequest) -> HttpResponseBase:
    if request.method == "POST":
        name, text = (request.POST.get(field, "").replace("\0", "\ufffd").strip() for field in ("name", "value"))
        when = request.POST.get("when", "default")
        scores.set_rule(
            request.project, name, {"default": None, "never": ""}.get(when, when + text), actor=request.actor
        )
        messages.success(request, f"Saved. It holds for the “{name}” scores that arrive from now on.")
        return go_to(request, "score-settings")
    rules = scores.rules_of(request.project)
    rows = [_row(name, rules.get(name)) for name in sorted({*rules, *stored.names(request.project)})]
    return render(request, "console/settings/scores.html", {"rows": [*rows, ("", "<", "")], "choices": CHOICES})


def _row(name: str, rule: str | None) -> tuple[str, str, str]:
    if not rule:
        return name, "default" if rule is None else "never", ""
    condition = read_condition(f"it{rule}")
    return name, condition.operator, condition.text


def _back(request: ProjectRequest, trace_id: str | None, session_id: str | None) -> HttpResponseBase:
    page = (
        project_url(request, "trace", trace_id)
        if trace_id
        else project_url(request, "session", query={"id": session_id})
    )
    return HttpResponseRedirect(f"{page}#scores")


urlpatterns = [
    path("scores", add, name="score-add"),
    path("scores/<sent_id:score_id>/delete", delete, name="score-delete"),
    path("settings/scores", meanings, name="score-settings"),
]
