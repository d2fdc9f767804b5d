"""The list of sessions, and one session read as a conversation."""

from django.http import HttpResponse
from django.shortcuts import render

from accounts.models import Role
from forensics.models import Diagnosis
from ingest.query import sessions
from tracelens.api.base import read_query
from tracelens.console.access import ProjectRequest, project_view
from tracelens.console.traces.marks import Marker


@project_view(get=Role.VIEWER)
def listing(request: ProjectRequest) -> HttpResponse:
    query = read_query(request.GET, sessions.SessionQuery)
    context = {"query": query, "page": sessions.list_sessions(request.project, query)}
    return render(request, "console/traces/sessions.html", context)


@project_view(get=Role.VIEWER)
def conversation(request: ProjectRequest) -> HttpResponse:
    """The id is in the query string, because it is any text that a sender chose."""
    query = read_query(request.GET, sessions.TurnQuery)
    read = sessions.read_session(request.project, request.GET.get("id", ""), query)
    unwell = [turn.trace_id for turn in read.results if turn.flagged or turn.health != "healthy"]
    diagnoses = Diagnosis.objects.filter(trace__project=request.project, trace__trace_id__in=unwell, current=True)
    verdicts, marker = dict(diagnoses.values_list("trace__trace_id", "verdict")), Marker()
    turns = [
        (turn, marker.html(turn.question), marker.html(turn.answer, kept=1500), verdicts.get(turn.trace_id))
        for turn in read.results
    ]
    context = {"session": read.session, "turns": turns, "next": read.next, "query": query}
    return render(request, "console/traces/session.html", context)
