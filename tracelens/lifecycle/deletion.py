"""Removes traces and all that was derived from them."""

from collections.abc import Sequence
from contextlib import suppress

from django.db.models import Exists, OuterRef

from accounts.models import Project
from forensics.groups import rollups
from forensics.groups import services as groups
from forensics.jobs.outcomes import uncounted
from forensics.models import Diagnosis, GroupStatus
from ingest.models import Span, Trace
from ingest.query import search
from ingest.query.selectors import read_stored
from ingest.storage import payloads, reclaim
from ingest.storage.database import chunks, writing

TRACES_PER_STEP = 50


def delete_traces(project: Project, trace_ids: Sequence[int], *, flagged_too: bool = True) -> int:
    """Deletes in short transactions, so that ingest goes on. Returns how many traces went."""
    deleted, allowed = 0, project.traces.all() if flagged_too else project.traces.filter(flagged=False)
    for step in chunks(trace_ids, TRACES_PER_STEP):
        while traces := list(allowed.filter(pk__in=step)):
            deleted += _delete_unless_changed(project, traces)
    with writing():
        groups.lock(project)
        reclaim.forget_unused_labels(project)
        emptied = ~Exists(Diagnosis.objects.filter(group=OuterRef("pk")))
        project.failure_groups.filter(emptied, status=GroupStatus.OPEN).delete()
    reclaim.shrink(seconds=1)
    return deleted


def _delete_unless_changed(project: Project, traces: list[Trace]) -> int:
    # Reading the words to remove from the index is the slow part, so it comes before the lock.
    entries = {s.trace.pk: search.Entry(s.trace.pk, search.indexed_words(s), None) for s in read_stored(traces)}
    as_read = {(trace.pk, trace.indexed_through, trace.flagged) for trace in traces}
    with writing():
        groups.lock(project)
        locked = Trace.objects.filter(pk__in=entries).select_for_update()
        doomed = [row[0] for row in locked.values_list("pk", "indexed_through", "flagged") if row in as_read]
        files = list(Span.objects.filter(trace__in=doomed, payload__isnull=False).values_list("payload", flat=True))
        search.write([entries[pk] for pk in doomed])
        rollups.write(project, uncounted(list(Diagnosis.objects.filter(trace__in=doomed, current=True).defer("body"))))
        Trace.objects.filter(pk__in=doomed).delete()
    with suppress(payloads.StorageUnavailable):  # The orphan sweep gets what is left.
        payloads.delete(name for name in files if name)
    return len(doomed)
