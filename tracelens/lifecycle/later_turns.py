"""A diagnosis may quote the earlier turns of its session. When a turn is deleted, the later ones are analysed again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from django.db.models import F, Q
from django.utils import timezone

from accounts.models import Project
from detection.models import CachedReply, Signal
from evals.datasets.erasure import forget_diagnoses_that_name
from forensics import results
from forensics.models import Diagnosis, Job, Ruling
from ingest.models import PENDING, Trace
from ingest.storage.database import chunks
from ingest.storage.packing import mentions, pack

WITHDRAWN = "Withdrawn, because an earlier turn of this session was deleted."
# Some apps give every trace one session id, and retention must not read them all each minute.
TURNS_SEARCHED = 1000


def withdraw(project: Project, deleted: Sequence[Trace], *, expired: bool) -> None:
    """Call in the transaction that deletes them.

    Traces expire all the time, so that withdraws only the diagnoses that name them, and leaves eval cases alone.
    """
    sessions: defaultdict[str, list[Trace]] = defaultdict(list)
    for trace in deleted:
        if trace.session_id is not None:
            sessions[trace.session_id].append(trace)
    for session_id, turns in sessions.items():
        names = [turn.trace_id for turn in turns]
        after = Q(pk__gt=min(t.pk for t in turns)) | Q(started_at__gte=min(t.started_at for t in turns))
        later = project.traces.filter(after, session_id=session_id, span_count__gt=0).order_by("pk")
        Ruling.objects.filter(trace__in=later, earlier_turn__in=names).update(earlier_turn=None, span_id=None)
        if expired:
            blaming = Diagnosis.objects.filter(trace__in=later[:TURNS_SEARCHED], span_id__isnull=False)
            found = blaming.values_list("trace_id", "body").iterator()
            _analyse_again({pk for pk, body in found if mentions(body, names)})
        else:
            forget_diagnoses_that_name(project.frozen_traces.filter(trace_id__in=later.values("trace_id")), names)
            _analyse_again(later.values_list("pk", flat=True))


def _analyse_again(trace_pks: Iterable[int]) -> None:
    for pks in chunks(sorted(trace_pks)):
        # A worker that read the session before the deletion finds `analysed_revision` changed, and stores nothing.
        Trace.objects.filter(pk__in=pks).update(
            revision=F("revision") + 2,
            analysed_revision=F("analysed_revision") + 1,
            health=PENDING,
            due_at=timezone.now(),
        )
        # The rows stay, since the dashboard's sums are taken back from them.
        stored = Diagnosis.objects.filter(trace__in=pks).exclude(verdict=WITHDRAWN)
        for pk, trace_id, health in list(stored.values_list("pk", "trace__trace_id", "health")):
            blank = {"trace_id": trace_id, "health": health, "root_cause": None, "verdict": WITHDRAWN}
            Diagnosis.objects.filter(pk=pk).update(
                verdict=WITHDRAWN, earlier_turn=None, body=pack(msgspec.convert(blank, results.Diagnosis))
            )
        Signal.objects.filter(trace__in=pks).delete()
        CachedReply.objects.filter(trace__in=pks).delete()
        Job.objects.filter(trace__in=pks, kind="webhook").delete()
