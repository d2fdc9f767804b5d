"""A trace's one status and one cause: a reviewer's, else a flag's, else detection's.

Lists, groups, sessions, charts, alerts and exports all show and count what is decided here.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import F, Q
from django.utils import timezone
from msgspec import Struct

from accounts.models import Project
from forensics.groups import rollups
from forensics.groups import services as groups
from forensics.groups.tallies import Tally
from forensics.models import Diagnosis, Ruling
from ingest.models import COLUMN_LENGTH, Basis, LabelKind, Status, Trace
from ingest.query import labels
from ingest.query.selectors import load_span
from ingest.storage.database import writing
from ingest.storage.packing import pack, unpack

BLAME_LABELS = (LabelKind.CAUSE, LabelKind.FAMILY)
BLAME_COLUMNS = ("component_key", "family", "span_id", "earlier_turn")


class Blame(Struct):
    component_key: str
    family: str
    span_id: str | None  # A reviewer may blame a step that should have run.
    earlier_turn: str | None  # The id of the trace that holds the span, if it is another.


class Standing(Struct):
    status: str
    basis: str
    cause: Blame | None
    verdict: str


class Finding(NamedTuple):
    """What detection made of a trace."""

    trace: Trace
    health: str
    cause: Blame | None
    model: str | None  # The blamed span's.
    verdict: str
    tally: Tally
    started_at: datetime


class Placed(NamedTuple):
    """How a trace is to be counted."""

    standing: Standing
    group_id: int | None
    tally: Tally

    @property
    def labels(self) -> labels.Labels:
        cause = self.standing.cause
        values = (cause.component_key, cause.family) if cause else ()
        return {labels.label(kind, value) for kind, value in zip(BLAME_LABELS, values, strict=False) if value}


def of_traces(traces: Sequence[Trace]) -> dict[int, Standing]:
    """By the trace's key. The diagnoses' bodies are not read."""
    rulings = Ruling.objects.filter(trace__in=[trace.pk for trace in traces if trace.basis == Basis.REVIEW])
    diagnoses = Diagnosis.objects.filter(trace__in=[trace.pk for trace in traces], current=True)
    ruled = {ruling.trace_id: ruling for ruling in rulings}
    found = {
        pk: (_blame(*cause), verdict)
        for pk, verdict, *cause in diagnoses.values_list("trace_id", "verdict", *BLAME_COLUMNS)
    }
    return {t.pk: _standing(t.status, t.basis, *found.get(t.pk, (None, "")), ruled.get(t.pk)) for t in traces}


def place(project: Project, findings: Sequence[Finding]) -> list[Placed]:
    """Opens the groups that are needed. Call inside a transaction that holds the project's lock."""
    rulings = Ruling.objects.filter(trace__in=[finding.trace.pk for finding in findings])
    # A reviewer who dismissed a trace had not heard the flags that came afterwards.
    overtaken = Q(failed=False, trace__flags__created_at__gt=F("made_at"))
    ruled = {ruling.trace_id: ruling for ruling in rulings}
    for pk in set(rulings.filter(overtaken).values_list("trace_id", flat=True)) if ruled else ():
        del ruled[pk]
    standings = [_decide(finding, ruled.get(finding.trace.pk)) for finding in findings]
    failures = [_failure(*pair) for pair in zip(findings, standings, strict=True)]
    group_ids = groups.assign(project, filter(None, failures))
    return [
        Placed(
            standing,
            group_ids[failure.key] if failure else None,
            _judged(finding, standing, ruled.get(finding.trace.pk)),
        )
        for finding, standing, failure in zip(findings, standings, failures, strict=True)
    ]


def rule(trace: Trace, *, failed: bool, span_id: str | None, component_key: str | None, family: str | None) -> None:
    """Takes a reviewer's word, and moves the trace in every list, group and sum. It joins the caller's transaction."""
    with writing():
        groups.lock(trace.project)
        trace, diagnosis = Trace.objects.get(pk=trace.pk), trace.diagnoses.defer("body").get(current=True)
        kept = (span_id, component_key) == (diagnosis.span_id, diagnosis.component_key)
        earlier_turn = diagnosis.earlier_turn if kept else None
        span = load_span(trace, span_id, large=False) if span_id and not earlier_turn else None
        said = {"span_id": span_id, "component_key": component_key, "family": family, "earlier_turn": earlier_turn}
        model = span.model[:COLUMN_LENGTH] if span and span.model else None
        Ruling.objects.update_or_create(
            trace=trace, defaults={"failed": failed, "model": model, "made_at": timezone.now(), **said}
        )
        cause, counted = _blame(*(getattr(diagnosis, name) for name in BLAME_COLUMNS)), unpack(diagnosis.tally, Tally)
        [placed] = place(
            trace.project, [Finding(trace, diagnosis.health, cause, None, diagnosis.verdict, counted, trace.started_at)]
        )
        rollups.write(trace.project, [(counted, diagnosis.group_id, -1), (placed.tally, placed.group_id, 1)])
        Diagnosis.objects.filter(pk=diagnosis.pk).update(group=placed.group_id, tally=pack(placed.tally))
        labels.write(trace.project, {trace.pk: placed.labels}, replacing=BLAME_LABELS)
        groups.drop_emptied(trace.project, [diagnosis.group_id] if diagnosis.group_id else [])
        Trace.objects.filter(pk=trace.pk).update(
            status=placed.standing.status, basis=placed.standing.basis, failure_group=placed.group_id
        )


def _decide(finding: Finding, ruling: Ruling | None) -> Standing:
    status: str
    if ruling:
        status, basis = Status.FAILED.value if ruling.failed else Status.HEALTHY.value, Basis.REVIEW
    elif finding.trace.flagged:
        status, basis = Status.FAILED.value, Basis.FLAG
    else:
        status, basis = finding.health, Basis.DETECTION
    return _standing(status, basis.value, finding.cause, finding.verdict, ruling)


def _standing(status: str, basis: str, diagnosed: Blame | None, verdict: str, ruling: Ruling | None) -> Standing:
    if ruling is None:
        return Standing(status, basis, diagnosed, verdict)
    if not ruling.failed:
        return Standing(status, basis, None, "A reviewer found that this is not a failure.")
    cause = _blame(*(getattr(ruling, name) for name in BLAME_COLUMNS))
    if cause != diagnosed:
        verdict = groups.corrected(cause.component_key, cause.family) if cause else "A reviewer found that this failed."
    return Standing(status, basis, cause, verdict)


def _blame(
    component_key: str | None, family: str | None, span_id: str | None, earlier_turn: str | None
) -> Blame | None:
    return Blame(component_key, family or groups.UNKNOWN_FAMILY, span_id, earlier_turn) if component_key else None


def _failure(finding: Finding, standing: Standing) -> groups.Failure | None:
    trace, cause = finding.trace, standing.cause
    if standing.status != Status.FAILED or cause is None:
        return None
    return groups.Failure(
        cause.component_key,
        cause.family,
        finding.started_at,
        trace.pipeline_version,
        trace.trace_id,
        standing.verdict,
        trace.app,
    )


def _judged(finding: Finding, standing: Standing, ruling: Ruling | None) -> Tally:
    return finding.tally.judged(
        failed=standing.status == Status.FAILED,
        flagged=finding.trace.flagged,
        component=standing.cause.component_key if standing.cause else None,
        model=ruling.model if ruling else finding.model,
    )
