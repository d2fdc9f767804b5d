"""Queues the work that waits on a model. It runs after the rules, on the workers set aside for slow jobs."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from accounts.models import Project
from detection.llm.config import configured
from detection.llm.ledger import spend_today
from detection.llm.services import policy_of
from forensics.jobs import queue as jobs
from forensics.jobs.storing import Outcome
from forensics.models import Job, JobStatus
from forensics.results import Diagnosis
from ingest.models import Trace
from ingest.storage.database import writing
from ingest.storage.packing import unpack

KIND = "assisted_analysis"
# Webhooks and eval runs share these workers. Past this many waiting jobs, only flagged traces are added.
MOST_WAITING = 200


def on_request(trace: Trace) -> Job:
    """Flagging a trace and then asking for its analysis is one piece of work, and is paid for once."""
    with writing():
        if job := _covering(trace).first():
            Job.objects.filter(pk=job.pk).update(urgent=True)
            return job
        return jobs.enqueue(trace.project, KIND, slow=True, urgent=True, trace=trace, revision=trace.revision)


def by_policy(project: Project, analysed: Sequence[Outcome]) -> None:
    """Call in the transaction that stores the outcomes."""
    if not configured().any:
        return
    policy = policy_of(project)
    chosen = {}
    for o in analysed:
        suspicion = (unpack(o.body, Diagnosis).suspicion or 0) if policy.judge == "suspicious" else 0
        if policy.covers(o.trace.trace_id, flagged=o.trace.flagged, health=o.health, suspicion=suspicion):
            chosen[o.trace.pk] = suspicion
    if not chosen:
        return
    spent = spend_today(project)  # The price list is too heavy to load here: only spending shows that there is a price.
    affordable = spent.allows(policy, background=True, estimate=0 if spent.dollars else None)
    room = MOST_WAITING - project.jobs.filter(kind=KIND, due_at__isnull=False).count() if affordable else 0
    # Not those that have been deleted meanwhile, or whose outcome was dropped for another worker's.
    for trace in sorted(Trace.objects.filter(pk__in=chosen, due_at=None), key=lambda t: (-chosen[t.pk], t.pk)):
        if (trace.flagged or room > 0) and not _covering(trace).exists():
            jobs.enqueue(project, KIND, slow=True, trace=trace, revision=trace.revision)
            room -= 1


def _covering(trace: Trace) -> QuerySet[Job]:
    """The unfinished jobs that will read, or have read, the trace as it is now."""
    fresh = Q(status=JobStatus.QUEUED) | Q(arguments__revision=trace.revision)
    return trace.jobs.filter(fresh, kind=KIND, due_at__isnull=False)
