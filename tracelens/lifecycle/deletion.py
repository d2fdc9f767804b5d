"""Removes traces and all that was derived from them."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounts.models import Project, Submission
from forensics.groups import rollups
from forensics.groups import services as groups
from forensics.jobs import queue as jobs
from forensics.models import Diagnosis, Job, JobStatus
from ingest.models import DeletedPayload, Span, Trace
from ingest.query import search
from ingest.query.selectors import read_stored
from ingest.storage import free_space, payloads, reclaim
from ingest.storage.database import OUTAGES, chunks, writing
from ingest.storage.locks import locked
from ingest.storage.payloads import StorageUnavailable
from ingest.writing import held
from ingest.writing.store import release_held
from tracelens.lifecycle import later_turns

TRACES_PER_STEP = 50
REQUEST_SECONDS, JOB_SECONDS = 2, 30
STILL_READ = "a backup or another long reader still needs the deleted rows"
SMALL_BYTES = 16 * 2**20  # A database that is rewritten in less time than writers will wait.
# Deletions within this time share one purge. The larger the database, the longer that takes, and the longer the wait.
PURGE_DELAY, BYTES_PER_DELAY = timedelta(minutes=1), 256 * 2**20


def delete_traces(project: Project, trace_ids: Sequence[int]) -> Job | None:
    """For a person's request. Returns the job that will finish it, unless that could be done at once."""
    size = free_space.size()
    with writing():  # First, so that no crash leaves the purge undone.
        job = project.jobs.filter(kind="purge", status=JobStatus.QUEUED).first()
        due_at = timezone.now() + PURGE_DELAY * max(size / BYTES_PER_DELAY, 1)
        job = job or jobs.enqueue(project, "purge", slow=True, due_at=due_at)
    remove_rows(project, trace_ids)
    with suppress(jobs.TryAgain, *OUTAGES):
        clear_payloads_and_log(REQUEST_SECONDS)
        if size <= SMALL_BYTES and free_space.drop_copies(REQUEST_SECONDS, quickly=True):
            return None
    return job


def remove_rows(project: Project, trace_ids: Sequence[int], *, expired: bool = False) -> int:
    """In short transactions, so that ingest goes on. A flagged trace never expires. Returns how many traces went."""
    deleted, allowed = 0, project.traces.filter(flagged=False) if expired else project.traces.all()
    # The latest first, or each step would have the rest of a long session analysed again.
    for step in chunks(sorted(trace_ids, reverse=True), TRACES_PER_STEP):
        while traces := list(allowed.filter(pk__in=step)):
            deleted += _delete_unless_changed(project, traces, expired)
    with writing():
        groups.lock(project)
        reclaim.forget_unused_labels(project)
        groups.drop_emptied(project)
        _forget_notes(project)
        if not expired:
            project.snapshots.all().delete()
    return deleted


def clear_payloads_and_log(seconds: float) -> None:
    """The part of a purge that holds nobody up. Raises `TryAgain`."""
    with writing():
        Submission.objects.filter(reply__isnull=False).exclude(reply=b"").update(reply=b"")
    try:
        if not reclaim.remove_deleted_payloads(seconds):
            raise jobs.TryAgain("payloads are still being removed")
    except StorageUnavailable as error:
        raise jobs.TryAgain(str(error)) from error
    if not free_space.empty_log(seconds):
        raise jobs.TryAgain(STILL_READ)


def purge() -> None:
    """Clears the bytes that deleted rows leave behind, or raises `TryAgain`."""
    # A rewrite also keeps its own job's lease from being renewed, so that the job may be handed out again.
    with locked("purging", shared=False, wait=False) as got:
        if not got:
            raise jobs.TryAgain("another deletion is being finished")
        clear_payloads_and_log(JOB_SECONDS)
        with held.holding_deliveries() if free_space.size() > SMALL_BYTES else nullcontext():
            dropped = free_space.drop_copies(JOB_SECONDS, quickly=False)
        for project in Project.objects.all():
            release_held(project)
    if not dropped:
        raise jobs.TryAgain(STILL_READ)


def purge_orphans(project: Project, latest_hours: int = 0) -> None:
    """A payload with no row does not say whose it is, so all of them go. Raises `TryAgain`."""
    try:
        if not reclaim.remove_orphans(payloads.listing(project.payload_folder)[-latest_hours:], JOB_SECONDS):
            raise jobs.TryAgain("payloads are still being stored")
    except StorageUnavailable as error:
        raise jobs.TryAgain(str(error)) from error


@jobs.handler("purge", attempts=10)
def _purge(job: Job) -> None:
    remove_rows(job.project, [])
    purge_orphans(job.project, reclaim.FOLDERS_PER_SWEEP)  # The sweep reaches the earlier ones in turn.
    purge()


def _delete_unless_changed(project: Project, traces: list[Trace], expired: bool) -> int:
    # Reading the words to remove from the index is the slow part, so it comes before the lock.
    entries = {s.trace.pk: search.Entry(s.trace.pk, search.indexed_words(s), None) for s in read_stored(traces)}
    as_read = {(trace.pk, trace.indexed_through, trace.flagged, trace.session_id): trace for trace in traces}
    with writing():
        groups.lock(project)
        locked = Trace.objects.filter(pk__in=entries).select_for_update()
        now = locked.values_list("pk", "indexed_through", "flagged", "session_id")
        doomed = [as_read[row] for row in now if row in as_read]
        files = Span.objects.filter(trace__in=doomed, payload__isnull=False).values_list("payload", flat=True)
        DeletedPayload.objects.bulk_create((DeletedPayload(name=name) for name in files if name), 500)
        search.write([entries[trace.pk] for trace in doomed])
        rollups.write(
            project, rollups.uncounted(Diagnosis.objects.filter(trace__in=doomed, current=True).defer("body"))
        )
        Trace.objects.filter(pk__in=[trace.pk for trace in doomed]).delete()
        ended = ~Exists(project.traces.filter(session_id=OuterRef("session_id")))
        project.scores.filter(ended, session_id__in={trace.session_id for trace in doomed if trace.session_id}).delete()
        later_turns.withdraw(project, doomed, expired=expired)
    return len(doomed)


def _forget_notes(project: Project) -> None:
    """A review's verdict outlives its trace. What the reviewer wrote about the trace does not."""
    project.reviews.filter(trace=None).exclude(note="").update(note="")
    gone = ~Exists(project.traces.filter(trace_id=OuterRef("target")))
    for entry in list(project.audit_entries.filter(gone, action__startswith="diagnosis.", detail__has_key="note")):
        del entry.detail["note"]
        entry.save(update_fields=["detail"])
