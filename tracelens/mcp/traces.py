"""The tools that find failures and traces, and say what TraceLens made of one."""

from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from evals.runs import diff
from forensics.investigation.kept_submissions import step_name
from forensics.jobs.analysis import current_diagnosis
from forensics.models import Diagnosis
from ingest.query.listing import TraceQuery, list_traces
from ingest.query.selectors import stats
from tracelens.api.browsing import ComparisonQuery, compared
from tracelens.api.diagnoses import GroupQuery
from tracelens.api.traces import TraceRow, rows
from tracelens.mcp.replies import LONG, more, reply, row
from tracelens.mcp.tools import Caller, Limit, Offset, OfTrace

MOST_LISTED = 10  # Of a trace's flags, signals, claims and so on.
DIFFERENCES_A_PAGE = 3  # The first one matters most, and the later ones repeat it.
Metadata = Annotated[dict[str, str], Meta(description='Such as {"plan": "free"}.')]


class FailureSearch(GroupQuery, kw_only=True, forbid_unknown_fields=True):
    metadata: Metadata = {}
    limit: Limit = 10


class TraceSearch(TraceQuery, kw_only=True, forbid_unknown_fields=True):
    metadata: Metadata = {}
    limit: Limit = 15


class Comparing(OfTrace, kw_only=True):
    other_trace_id: Annotated[str, Meta(description="By default, the healthy trace that is most like it.")] = ""
    cursor: Offset = 0


def list_failures(caller: Caller, asked: FailureSearch) -> str:
    """Start here to learn what is failing. Lists failure groups, the greatest impact first: the failed traces that
    are blamed on one component in one way, with counts and the latest example. Counts cover the last 7 days unless
    you give a period. Every filter is optional."""
    page = asked.answer(caller.project)
    if not page.results:
        held = stats(caller.project)
        return (
            f"No {asked.status} failure group matches. The project holds {held.traces:,} traces, of which "
            f'{held.pending_traces:,} wait for analysis. search_traces with sort="suspicion" lists the doubtful ones.'
        )
    groups = [
        row(
            group=group.id,
            app=group.app,
            cause=group.component_key,
            family=group.family,
            traces=group.traces,
            flagged=group.flagged or None,
            first_seen=group.first_seen,
            first_version=group.first_version,
            began_with=group.began_with or None,
            set_apart_by=group.traits or None,
            last_seen=group.last_seen,
            reopened_at=group.reopened_at,
            example=next(
                (row(trace_id=e.trace_id, question=e.question, verdict=e.verdict) for e in group.examples), None
            ),
        )
        for group in page.results
    ]
    hint = "get_trace reads an example. search_traces with `group` lists a group's traces."
    return reply({"project": caller.project.slug, "groups": groups}, more(page.next), hint)


def search_traces(caller: Caller, asked: TraceSearch) -> str:
    """Lists traces (runs of the app), the newest first, each with its question, status and verdict. `q` searches
    their text, status="failed" keeps the failures, and `session` gives one conversation. Every filter is optional."""
    page = list_traces(caller.project, asked)
    if not page.traces:
        return "No trace matches. `q` needs every word; the other filters match exactly."
    return reply({"traces": [row(**_summary(trace)) for trace in rows(page.traces)]}, more(page.next))


def get_trace(caller: Caller, asked: OfTrace) -> str:
    """What one trace was asked and answered, what people said of it, and its diagnosis: the suspects, the blamed one
    first, and the claims with their quotes. A diagnosis can be wrong, so check it against the steps."""
    trace = caller.trace(asked.trace_id)
    [shown], diagnosis = rows([trace]), current_diagnosis(trace)
    flags = trace.flags.order_by("-created_at", "-pk")[:MOST_LISTED]
    data = row(
        LONG,
        **_summary(shown),
        status_by=shown.basis,
        answer=shown.answer,
        session=shown.session_id,
        version=shown.pipeline_version,
        environment=shown.environment,
        flags=[row(LONG, reason=f.reason, expected=f.expected, span_id=f.span_id, by=f.actor) for f in flags],
        scores=[row(name=s.name, value=s.value, comment=s.comment) for s in shown.scores[:MOST_LISTED]],
        diagnosis=diagnosis and _diagnosis(diagnosis),
    )
    return reply(
        data,
        trace.analysis_error and f"It could not be analysed: {trace.analysis_error}.",
        "It waits for analysis, so this may change: call again in a few seconds." if trace.due_at else None,
        f"outline_trace lists its steps. Its page, for a person: {caller.link('trace', trace.trace_id)}",
    )


def compare_traces(caller: Caller, asked: Comparing) -> str:
    """Lines a trace up with another, step by step, and shows the steps that differ, beginning with the first
    difference. In the text, [-this-] is only in the other trace and {+this+} only in this one."""
    other, found = compared(caller.trace(asked.trace_id), ComparisonQuery(asked.other_trace_id))
    if other is None or found is None:
        return "No healthy trace of the same pipeline is stored. Give other_trace_id."
    differing = sorted((pair for pair in found.pairs if pair.change != "same"), key=lambda p: p is not found.first)
    end = asked.cursor + DIFFERENCES_A_PAGE
    data = row(
        other_trace_id=other.trace_id, its_question=other.question, steps=len(found.pairs), differ=len(differing)
    )
    data["differences"] = [_difference(pair) for pair in differing[asked.cursor : end]]
    return reply(data, more(end if end < len(differing) else None))


def _summary(trace: TraceRow) -> dict[str, Any]:
    cause = trace.cause
    return {
        "trace_id": trace.trace_id,
        "name": trace.name,
        "at": trace.started_at,
        "status": trace.status,
        "flagged": trace.flagged or None,
        "suspicion": trace.suspicion,
        "steps": trace.span_count,
        "ms": trace.duration_ms,
        "tokens": trace.tokens,
        "cost": trace.cost,
        "question": trace.question,
        "verdict": trace.verdict if cause or trace.status != "healthy" else None,
        "cause": cause and cause.component_key,
        "family": cause and cause.family,
        "blamed_step": cause and cause.span_id and step_name(cause.earlier_turn, cause.span_id, trace.trace_id),
    }


def _diagnosis(stored: Diagnosis) -> dict[str, Any]:
    found = stored.result
    step = partial(step_name, within=found.trace_id)
    quotes = {each.id: row(span_id=step(each.trace_id, each.span_id), quote=each.quote) for each in found.evidence}
    signals = sorted((signal for signal in found.signals if signal.severity != "info"), key=lambda s: -s.score)
    return {
        "diagnosis_id": stored.pk,
        "by": found.author or (found.root_cause and found.root_cause.decided_by),
        "suspects": [
            row(
                span_id=step(c.trace_id, c.span_id),
                component=c.component_key,
                family=c.family,
                confidence=c.confidence,
                why=c.summary,
            )
            for c in found.candidates[:MOST_LISTED]
        ],
        "claims": [
            {"text": claim.text, "quotes": [quotes[name] for name in claim.evidence_ids if name in quotes]}
            for claim in found.claims[:MOST_LISTED]
        ],
        "signals": [row(span_id=s.span_id, severity=s.severity, says=s.message) for s in signals[:MOST_LISTED]],
        "more_signals": len(signals[MOST_LISTED:]) or None,
        "fix": found.suggested_fix,
        "notes": found.notes[:MOST_LISTED],
    }


def _difference(pair: diff.StepPair) -> dict[str, Any]:
    texts = {
        field.name: {"other": _marked(field.old, "[-", "-]"), "this": _marked(field.new, "{+", "+}")}
        for field in pair.differences
    }
    ids = {"span_id": pair.new and pair.new.span_id, "other_span_id": pair.old and pair.old.span_id}
    return row(LONG, component=pair.span.component_key, change=pair.change, **ids, **texts)


def _marked(pieces: list[diff.Piece], opening: str, closing: str) -> str:
    marked = "".join(f"{opening}{piece.text}{closing}" if piece.changed else piece.text for piece in pieces)
    return marked.replace(f"{closing} {opening}", " ")
