"""The list of sessions, and one session read as a conversation."""

from django.http import HttpResponse
from django.shortcuts import render

from accounts.models import Role
from forensics import standing
from ingest.query import scores, sessions
from tracelens.api.base import read_address
from tracelens.console import filtering
from tracelens.console.access import ProjectRequest, project_view
from tracelens.console.traces.highlights import Marker


@project_view(get=Role.VIEWER)
@filtering.with_bar
def listing(request: ProjectRequest) -> HttpResponse:
    query = filtering.read(request, sessions.SessionQuery)
    context = filtering.bar(request, query, any_time=True) | {"page": sessions.list_sessions(request.project, query)}
    return render(request, "console/traces/sessions.html", context)


@project_view(get=Role.VIEWER)
def conversation(request: ProjectRequest) -> HttpResponse:
    """The id is in the query string, because it is any text that a sender chose."""
    query = read_address(request.GET, sessions.TurnQuery, beside=("id",))
    read = sessions.read_session(request.project, request.GET.get("id", ""), query)
    traces = request.project.traces.filter(trace_id__in=[turn.trace_id for turn in read.results]).in_bulk()
    standings, scored, marker = standing.of_traces([*traces.values()]), scores.of_traces([*traces.values()]), Marker()
    keys = {trace.trace_id: pk for pk, trace in traces.items()}
    turns = [
        (
            *(turn, marker.html(turn.question), marker.prose(turn.answer, kept=1500), standings[pk]),
            [score for score in scored[pk] if not score.session_id],
        )
        for turn in read.results
        if (pk := keys.get(turn.trace_id))
    ]
    context = {"session": read.session, "turns": turns, "next": read.next, "query": query}
    return render(request, "console/traces/session.html", context)
