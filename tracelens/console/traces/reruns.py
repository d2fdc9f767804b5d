"""The part of the span panel that runs a model call again and shows both answers."""

from typing import Any

from django.http import HttpResponseBase, QueryDict
from django.shortcuts import render
from msgspec.structs import replace

from accounts.models import Role
from detection.llm.calls import Turn
from detection.llm.config import configured
from forensics.investigation import recorded, reruns
from ingest.query.selectors import find_trace
from tracelens.console.access import ProjectRequest, project_view
from tracelens_client.values import clean_text

# A form with more fields than this is refused by Django, and helps nobody.
EDITABLE_TURNS = 50


@project_view(get=Role.VIEWER, post=Role.REVIEWER)
def panel(request: ProjectRequest, trace_id: str, span_id: str) -> HttpResponseBase:
    """Only the results for a POST or for `?results`, so that what is being typed stays."""
    trace = find_trace(request.project, trace_id)
    context: dict[str, Any] = {"trace_id": trace_id, "span_id": span_id}
    if request.method == "POST":
        turns = _edited(recorded.prompt_of(reruns.model_call(trace, span_id)), request.POST)
        asked = reruns.RerunRequest(model=request.POST.get("model"), messages=turns)
        reruns.request_rerun(trace, span_id, asked, actor=request.actor)
    context["reruns"] = found = reruns.reruns_of(trace, span_id)
    context["waiting"] = any(rerun.status in ("queued", "running") for rerun in found)
    if request.method == "POST" or "results" in request.GET:
        return render(request, "console/traces/rerun_results.html", context)
    turns = recorded.prompt_of(reruns.model_call(trace, span_id))
    context |= {"turns": _editable(turns), "turn_count": len(turns), "models": configured().chat_models}
    context["too_long"] = sum(len(turn.content) for turn in turns) > reruns.LONGEST_PROMPT
    return render(request, "console/traces/rerun.html", context)


def _editable(turns: list[Turn]) -> list[tuple[int, Turn]]:
    """The first, which is usually the system prompt, and the latest."""
    return [(index, turn) for index, turn in enumerate(turns) if index == 0 or index > len(turns) - EDITABLE_TURNS]


def _edited(turns: list[Turn], posted: QueryDict) -> list[Turn]:
    edited = list(turns)
    for index, turn in enumerate(turns):
        typed = _lines(clean_text(posted.get(f"turn-{index}", turn.content)))
        if typed != _lines(turn.content):
            edited[index] = replace(turn, content=typed)
    return edited


def _lines(text: str) -> str:
    """A browser rewrites the line ends of a text area, which is no edit."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
