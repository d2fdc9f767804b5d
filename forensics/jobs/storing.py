"""Stores the results of analysis, or takes them out again, in one short transaction."""

from collections.abc import Sequence

import msgspec
from django.db.models import F
from django.utils import timezone
from msgspec import Struct

from accounts.models import Project
from detection.results import Signal
from detection.services import Detector, write_signals
from forensics import results, standing
from forensics.groups import rollups, tallies
from forensics.groups import services as groups
from forensics.models import Diagnosis
from ingest.content import usage
from ingest.content.summary import Summary, answer_of, question_of, summarise
from ingest.models import COLUMN_LENGTH, Basis, Status, Trace
from ingest.query import labels, search, words
from ingest.query.selectors import Stored
from ingest.record import Record
from ingest.storage.database import insert, stamp, update, writing
from ingest.storage.packing import pack
from ingest.storage.parts import digest
from ingest.writing import scores
from ingest.writing.schedule import ABANDONED
from tracelens_client.wire import Score

NEW_DIAGNOSIS = (
    *("project_id", "trace_id", "current", "created_at", "health", "verdict", *standing.BLAME_COLUMNS),
    *("confidence", "body", "group_id", "tally", "exchange"),
)
# A delivery that came while the worker was busy has raised `revision`: the trace then stays due.
ANALYSED = (
    "name = %s, question = %s, answer = %s, started_at = %s, duration_ms = %s, tokens = %s, cost = %s, "
    "status = %s, basis = %s, failure_group = %s, suspicion = %s, "
    "indexed_through = %s, analysed_revision = %s, analysis_error = '', leased_until = NULL, attempts = 0, "
    "health = CASE WHEN revision = %s THEN %s ELSE health END, "
    "due_at = CASE WHEN revision = %s THEN NULL ELSE COALESCE(due_at, received_at) END"
)


class Outcome(Struct, kw_only=True):
    """All that is stored of one analysis, ready to write, and without the trace's content."""

    trace: Trace
    summary: Summary
    totals: usage.Totals
    health: str
    suspicion: float | None
    confidence: float | None
    finding: standing.Finding
    exchange: int | None
    signals: list[Signal]
    scores: list[Score]
    labels: labels.Labels
    entry: search.Entry | None
    indexed_through: int
    body: bytes


def outcome(
    trace: Trace, record: Record, diagnosis: results.Diagnosis, entry: search.Entry | None, through: int
) -> Outcome:
    summary, used = summarise(record, trace.received_at), usage.own_usage(record.spans)
    counted, exchange = tallies.tally(record, summary, used), (question_of(record), answer_of(record))
    blame, model = _blame(record, diagnosis.root_cause)
    return Outcome(
        trace=trace,
        summary=summary,
        totals=usage.totals(used.values()),
        health=diagnosis.health,
        suspicion=diagnosis.suspicion,
        confidence=diagnosis.root_cause.confidence if diagnosis.root_cause else None,
        finding=standing.Finding(trace, diagnosis.health, blame, model, diagnosis.verdict, counted, summary.started_at),
        exchange=digest(msgspec.json.encode(exchange)) if all(exchange) else None,
        signals=diagnosis.signals,
        scores=_judges_scores(diagnosis),
        labels=labels.of_record(record),
        entry=entry,
        indexed_through=through if entry else trace.indexed_through,
        body=pack(diagnosis),
    )


def _blame(record: Record, cause: results.Cause | None) -> tuple[standing.Blame | None, str | None]:
    """With the blamed span's model."""
    if cause is None:
        return None, None
    earlier_turn = cause.trace_id if cause.trace_id != record.trace.trace_id else None
    model = next((span.model for span in record.spans if span.span_id == cause.span_id and not earlier_turn), None)
    blame = standing.Blame(
        cause.component_key[:COLUMN_LENGTH], cause.family[:COLUMN_LENGTH], cause.span_id, earlier_turn
    )
    return blame, model and model[:COLUMN_LENGTH]


def _judges_scores(diagnosis: results.Diagnosis) -> list[Score]:
    """The chance of a pass, for each question that the judge answered. Its next answer replaces this one."""
    return [
        Score(
            score_id=scores.id_of(diagnosis.trace_id, judgement.span_id, judgement.check),
            trace_id=diagnosis.trace_id,
            span_id=judgement.span_id,
            name=f"judge.{judgement.check}"[:COLUMN_LENGTH],
            value=judgement.score,
            comment=judgement.question,
            author="judge",
        )
        for judgement in diagnosis.judgements
        if judgement.verdict in ("pass", "fail")
    ]


def store(project: Project, found: Sequence[Outcome], detector: Detector, *, again: bool = False) -> int:
    """Returns how many were stored. An outcome is dropped if another worker has stored that trace meanwhile.

    Only with `again` does an outcome replace one of the same revision, which a model may have helped to make.
    """
    with writing():
        groups.lock(project)
        rows = Trace.objects.filter(pk__in=[o.trace.pk for o in found])
        now = set(rows.values_list("pk", "analysed_revision", "indexed_through"))
        fresh = [
            o
            for o in found
            if (o.trace.pk, o.trace.analysed_revision, o.trace.indexed_through) in now
            and (again or o.trace.revision > o.trace.analysed_revision)
        ]
        if fresh:
            search.write([o.entry for o in fresh if o.entry])
            write_signals({o.trace.pk: o.signals for o in fresh})
            write(project, fresh)
            _await_the_end([o.trace.pk for o in fresh if o.trace.running])
            detector.save_baselines()
        if len(fresh) < len(found):
            rows.update(leased_until=None, attempts=0)
            rows.filter(revision=F("analysed_revision")).update(due_at=None)
    return len(fresh)


def _await_the_end(running: list[int]) -> None:
    """A provisional analysis is followed by a final one, even if nothing more comes."""
    if running:
        unchanged = Trace.objects.filter(pk__in=running, due_at=None)
        unchanged.update(running=False, revision=F("revision") + 1, due_at=timezone.now() + ABANDONED)


def store_words(stored: Stored) -> None:
    """Index a trace that has no outcome, unless another worker has indexed it meanwhile."""
    trace, found = stored.trace, words.of_spans(message.read() for message in stored.messages)
    entry = search.Entry(trace.pk, search.indexed_words(stored), found)
    with writing():
        groups.lock(trace.project)
        unchanged = Trace.objects.filter(pk=trace.pk, indexed_through=trace.indexed_through)
        if unchanged.update(indexed_through=stored.messages[-1].pk):
            search.write([entry])


def write(project: Project, found: Sequence[Outcome]) -> None:
    """All but the search index and the signals. Call inside a transaction that holds the project's lock."""
    placed = list(zip(found, standing.place(project, [o.finding for o in found]), strict=True))
    labels.write(project, {o.trace.pk: o.labels | place.labels for o, place in placed})
    _write_diagnoses(project, placed)
    unseen = (o for o, p in placed if p.standing.basis == Basis.DETECTION and p.standing.status != Status.FAILED)
    groups.reopen_for_repeats(project, {o.exchange: (o.trace, o.summary.started_at) for o in unseen if o.exchange})
    # Last, so that ingest waits for these rows briefly, and in the order in which it locks them.
    update(Trace, ANALYSED, (_trace_row(*pair) for pair in sorted(placed, key=lambda pair: pair[0].trace.trace_id)))
    scores.write(project, [scores.Given(score) for o in found for score in o.scores])
    scores.count_at({o.trace.pk: o.summary.started_at for o in found})


def _write_diagnoses(project: Project, placed: list[tuple[Outcome, standing.Placed]]) -> None:
    seen_before = [o.trace.pk for o, _ in placed if o.trace.analysed_revision]
    before = {d.trace_id: d for d in Diagnosis.objects.filter(trace__in=seen_before, current=True)}
    now, added, kept, replaced = stamp(timezone.now()), [], [], []
    for o, place in placed:
        old, counted = before.get(o.trace.pk), (place.group_id, pack(place.tally), o.exchange)
        if old and bytes(old.body) == o.body:
            kept.append((*counted, old.pk))
            continue
        replaced += [old.pk] if old else []
        cause = (getattr(o.finding.cause, column, None) for column in standing.BLAME_COLUMNS)
        added.append(
            (project.pk, o.trace.pk, True, now, o.health, o.finding.verdict, *cause, o.confidence, o.body, *counted)
        )
    Diagnosis.objects.filter(pk__in=replaced).update(current=False)
    update(Diagnosis, "group_id = %s, tally = %s, exchange = %s", kept)
    insert(Diagnosis, NEW_DIAGNOSIS, added)
    rollups.write(project, [*rollups.uncounted(before.values()), *((p.tally, p.group_id, 1) for _, p in placed)])
    groups.drop_emptied(project, {old.group_id for old in before.values() if old.group_id})


def _trace_row(o: Outcome, place: standing.Placed) -> tuple[object, ...]:
    summary, revision = o.summary, o.trace.revision
    return (
        *(summary.name, summary.question, summary.answer, stamp(summary.started_at), summary.duration_ms),
        *(o.totals.input_tokens + o.totals.output_tokens or None, o.totals.cost),
        *(place.standing.status, place.standing.basis, place.group_id, o.suspicion, o.indexed_through, revision),
        *(revision, o.health, revision, o.trace.pk),
    )
