"""Stores the results of analysis, or takes them out again, in one short transaction."""

from collections.abc import Iterator, Sequence

from django.db.models import F
from django.utils import timezone
from msgspec import Struct

from accounts.models import Project
from detection.results import Signal
from detection.services import Detector, write_signals
from forensics import results
from forensics.groups import rollups
from forensics.groups import services as groups
from forensics.models import Diagnosis
from ingest.content import usage
from ingest.content.summary import Summary, summarise
from ingest.models import COLUMN_LENGTH, LabelKind, Trace
from ingest.query import labels, search, words
from ingest.query.selectors import Stored
from ingest.record import Record
from ingest.storage.database import insert, stamp, update, writing
from ingest.storage.packing import pack, unpack

NEW_DIAGNOSIS = (
    *("project_id", "trace_id", "current", "created_at", "health", "verdict"),
    *("span_id", "component_key", "family", "confidence", "group_id", "body", "tally"),
)
# A delivery that came while the worker was busy has raised `revision`: the trace then stays due.
ANALYSED = (
    "name = %s, question = %s, answer = %s, started_at = %s, duration_ms = %s, tokens = %s, cost = %s, "
    "indexed_through = %s, analysed_revision = %s, analysis_error = '', leased_until = NULL, attempts = 0, "
    "health = CASE WHEN revision = %s THEN %s ELSE health END, "
    "due_at = CASE WHEN revision = %s THEN NULL ELSE COALESCE(due_at, received_at) END"
)


class Outcome(Struct):
    """All that is stored of one analysis, ready to write, and without the trace's content."""

    trace: Trace
    summary: Summary
    totals: usage.Totals
    health: str
    verdict: str
    cause: results.Cause | None
    failure: groups.Failure | None
    signals: list[Signal]
    labels: labels.Labels
    entry: search.Entry | None
    indexed_through: int
    tally: rollups.Tally
    packed_tally: bytes
    body: bytes


def outcome(
    trace: Trace, record: Record, diagnosis: results.Diagnosis, entry: search.Entry | None, through: int
) -> Outcome:
    summary, used = summarise(record, trace.received_at), usage.own_usage(record.spans)
    own_labels, cause, failure = labels.of_record(record), diagnosis.root_cause, None
    if cause and (record.flags or diagnosis.health == "failed"):
        component, family = cause.component_key[:COLUMN_LENGTH], cause.family[:COLUMN_LENGTH]
        own_labels |= {(LabelKind.CAUSE.value, component), (LabelKind.FAMILY.value, family)}
        failure = groups.Failure(
            component, family, summary.started_at, trace.pipeline_version, trace.trace_id, diagnosis.verdict
        )
    tally = rollups.tally(record, summary, used, diagnosis)
    return Outcome(
        *(trace, summary, usage.totals(used.values()), diagnosis.health, diagnosis.verdict, cause, failure),
        *(diagnosis.signals, own_labels, entry, through if entry else trace.indexed_through),
        *(tally, pack(tally), pack(diagnosis)),
    )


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
            _write(project, fresh)
            detector.save_baselines()
        if len(fresh) < len(found):
            rows.update(leased_until=None, attempts=0)
            rows.filter(revision=F("analysed_revision")).update(due_at=None)
    return len(fresh)


def store_words(stored: Stored) -> None:
    """Index a trace that has no outcome, unless another worker has indexed it meanwhile."""
    trace, found = stored.trace, words.of_spans(message.read() for message in stored.messages)
    entry = search.Entry(trace.pk, search.indexed_words(stored), found)
    with writing():
        groups.lock(trace.project)
        unchanged = Trace.objects.filter(pk=trace.pk, indexed_through=trace.indexed_through)
        if unchanged.update(indexed_through=stored.messages[-1].pk):
            search.write([entry])


def _write(project: Project, found: list[Outcome]) -> None:
    search.write([o.entry for o in found if o.entry])
    labels.write(project, {o.trace.pk: o.labels for o in found})
    write_signals({o.trace.pk: o.signals for o in found})
    _write_diagnoses(project, found)
    # Last, so that ingest waits for these rows briefly, and in the order in which it locks them.
    update(Trace, ANALYSED, map(_trace_row, sorted(found, key=lambda o: o.trace.trace_id)))


def _write_diagnoses(project: Project, found: list[Outcome]) -> None:
    seen_before = [o.trace.pk for o in found if o.trace.analysed_revision]
    before = {d.trace_id: d for d in Diagnosis.objects.filter(trace__in=seen_before, current=True)}
    changed = [
        o
        for o in found
        if not (old := before.get(o.trace.pk)) or (bytes(old.body), bytes(old.tally)) != (o.body, o.packed_tally)
    ]
    replaced = [before[o.trace.pk] for o in changed if o.trace.pk in before]
    Diagnosis.objects.filter(pk__in=[old.pk for old in replaced]).update(current=False)
    group_ids = groups.assign(project, [o.failure for o in changed if o.failure])
    placed = [(o, group_ids[o.failure.component_key, o.failure.family] if o.failure else None) for o in changed]
    now = stamp(timezone.now())
    rows = [
        (
            project.pk,
            o.trace.pk,
            True,
            now,
            o.health,
            o.verdict,
            *_cause_columns(o.cause),
            group,
            o.body,
            o.packed_tally,
        )
        for o, group in placed
    ]
    insert(Diagnosis, NEW_DIAGNOSIS, rows)
    rollups.write(project, [*uncounted(replaced), *((o.tally, group, 1) for o, group in placed)])


def uncounted(diagnoses: Sequence[Diagnosis]) -> Iterator[tuple[rollups.Tally, int | None, int]]:
    """The changes that take diagnoses out of the rollups."""
    return ((unpack(old.tally, rollups.Tally), old.group_id, -1) for old in diagnoses)


def _cause_columns(cause: results.Cause | None) -> tuple[object, ...]:
    if cause is None:
        return None, None, None, None
    return cause.span_id, cause.component_key[:COLUMN_LENGTH], cause.family[:COLUMN_LENGTH], cause.confidence


def _trace_row(o: Outcome) -> tuple[object, ...]:
    summary, revision = o.summary, o.trace.revision
    return (
        *(summary.name, summary.question, summary.answer, stamp(summary.started_at), summary.duration_ms),
        *(o.totals.input_tokens + o.totals.output_tokens or None, o.totals.cost, o.indexed_through, revision),
        *(revision, o.health, revision, o.trace.pk),
    )
