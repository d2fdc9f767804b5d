"""Finds the healthy run that is most like a given one, for a comparison."""

from ingest.models import Basis, Status, Trace
from ingest.query import words
from ingest.query.listing import TraceQuery, list_traces

RECENT, SAME_QUESTION = 300, 20


def nearest_healthy(trace: Trace) -> Trace | None:
    """A run of the same pipeline: the one with the likest question, then the likest size, then the latest."""
    queries = [TraceQuery(status="healthy", app=trace.app, limit=RECENT)]
    if asked := set(words.of_query(trace.question)):
        queries.append(TraceQuery(status="healthy", q=trace.question, limit=SAME_QUESTION))
    candidates = [
        other
        for query in queries
        for other in list_traces(trace.project, query).traces
        if other.pk != trace.pk
        and (other.basis == Basis.REVIEW or not other.flagged)
        and (other.name, other.app) == (trace.name, trace.app)
    ]

    def likeness(other: Trace) -> tuple[float, int, int]:
        theirs = set(words.of_query(other.question))
        return len(asked & theirs) / (len(asked | theirs) or 1), -abs(other.span_count - trace.span_count), other.pk

    # A twin that gave the same wrong answer is no healthier for not having been flagged.
    wrong = (trace.question, trace.answer) if trace.status == Status.FAILED and trace.answer else None
    return max((other for other in candidates if (other.question, other.answer) != wrong), key=likeness, default=None)
