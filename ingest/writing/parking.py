"""Messages that name a run but not its trace wait here until the run, or its parent, is known."""

from collections.abc import Sequence

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone
from msgspec import Struct
from msgspec.structs import replace

from accounts.models import Project
from ingest import models
from ingest.delivery import Delivery
from ingest.storage.database import chunks
from ingest.storage.packing import pack, unpack
from ingest.writing.schedule import ABANDONED
from tracelens_client.wire import Flag, Score, Span

PLACEHOLDER = "parked"  # Stands for the trace id, which must be a valid one to be read back.
RELEASED_AT_ONCE = 200


class Waiting(Struct, omit_defaults=True):
    span: Span | None = None
    flag: Flag | None = None
    score: Score | None = None

    @property
    def run_id(self) -> str:
        message = self.span or self.flag or self.score
        return (message and message.span_id) or ""


def waiting(*, span: Span | None = None, flag: Flag | None = None, score: Score | None = None) -> Waiting:
    return Waiting(*(message and replace(message, trace_id=PLACEHOLDER) for message in (span, flag, score)))  # type: ignore[arg-type]


def park(project: Project, messages: Sequence[Waiting]) -> None:
    models.Parked.objects.bulk_create(
        models.Parked(
            project=project,
            span_id=m.run_id,
            parent_span_id=m.span.parent_span_id if m.span else None,
            body=pack(m),
        )
        for m in messages
    )


def placeable(project: Project, span_ids: set[str] | None) -> tuple[QuerySet[models.Parked], Delivery] | None:
    """The parked rows whose trace is now known, among those that wait for `span_ids`, and their messages."""
    with connection.cursor() as cursor:  # Asked after every LangSmith delivery, and nearly always in vain.
        cursor.execute("SELECT 1 FROM ingest_parked WHERE project_id = %s LIMIT 1", [project.pk])
        if cursor.fetchone() is None:
            return None
    parked = models.Parked.objects.filter(project=project)
    if span_ids is None:
        groups = [parked]
    else:
        groups = [parked.filter(Q(span_id__in=ids) | Q(parent_span_id__in=ids)) for ids in chunks(list(span_ids))]
    rows = [row for group in groups for row in group.defer("body")]
    homes = _homes(project, {run for row in rows for run in (row.span_id, row.parent_span_id) if run})
    placed = {row.pk: home for row in rows if (home := homes.get(row.span_id) or homes.get(row.parent_span_id or ""))}
    placed = placed or _abandoned(rows)
    if not placed:
        return None
    ready, delivery = parked.filter(pk__in=list(placed)[:RELEASED_AT_ONCE]), Delivery(global_span_ids=True)
    for row in ready:
        message = unpack(row.body, Waiting)
        if message.span:
            delivery.spans.append(replace(message.span, trace_id=placed[row.pk]))
        if message.flag:
            delivery.flags.append(replace(message.flag, trace_id=placed[row.pk]))
        if message.score:
            delivery.scores.append(replace(message.score, trace_id=placed[row.pk]))
    return ready, delivery


def _homes(project: Project, runs: set[str]) -> dict[str, str]:
    homes: dict[str, str] = {}
    for ids in chunks(list(runs)):
        spans = models.Span.objects.filter(global_id=True, span_id__in=ids)
        # The project is compared here so that the database has only the span id's index to choose.
        found = spans.values_list("span_id", "trace__trace_id", "trace__project_id")
        homes |= {span_id: trace_id for span_id, trace_id, owner in found if owner == project.pk}
    return homes


def _abandoned(rows: Sequence[models.Parked]) -> dict[int, str]:
    """A run whose parent never came is shown anyway, in a trace named after that parent, as a root's would be."""
    limit, waiting_runs = timezone.now() - ABANDONED, {row.span_id for row in rows if row.parent_span_id}
    return {
        row.pk: row.parent_span_id
        for row in rows
        if row.parent_span_id and row.parent_span_id not in waiting_runs and row.received_at < limit
    }
