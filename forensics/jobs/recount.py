"""After an upgrade, derives labels, groups, sums and scores again from what is stored. No diagnosis changes."""

import time

from msgspec.structs import replace

from accounts.models import Project
from forensics.groups import services as groups
from forensics.jobs import queue as jobs
from forensics.jobs import storing
from forensics.models import Diagnosis, Job
from ingest.adapters.langsmith.feedback import kept_as_attributes
from ingest.delivery import Delivery
from ingest.models import Trace
from ingest.query.selectors import read_stored, visible
from ingest.storage.database import writing
from ingest.storage.payloads import StorageUnavailable
from ingest.writing.store import ingest

KIND = "recount"  # A migration makes one such job for each project.
TRACES_PER_STEP, JOB_SECONDS = 100, 20


def is_under_way(project: Project) -> bool:
    return Job.objects.filter(due_at__isnull=False, kind=KIND, project=project).exists()


@jobs.handler(KIND, attempts=20)
def _recount(job: Job) -> None:
    """The newest traces first, as those are the ones on the pages."""
    project, before, deadline = job.project, job.arguments["before"], time.monotonic() + JOB_SECONDS
    while traces := list(visible(project).filter(pk__lt=before).order_by("-pk")[:TRACES_PER_STEP]):
        if time.monotonic() > deadline:
            jobs.enqueue(project, KIND, slow=True, before=before)
            return
        try:
            _step(project, traces)
        except StorageUnavailable as error:
            raise jobs.TryAgain(str(error)) from error
        before = traces[-1].pk


def _step(project: Project, traces: list[Trace]) -> None:
    diagnoses = {d.trace_id: d for d in Diagnosis.objects.filter(trace__in=traces, current=True)}
    found, scores = [], []
    for stored in read_stored(traces):
        trace, messages = stored.trace, [message.read() for message in stored.messages]
        # From the messages, since merging them keeps only one feedback of each name.
        scores += [score for message in messages for score in kept_as_attributes(message, trace.received_at)]
        if (old := diagnoses.get(trace.pk)) and not trace.analysis_error:
            counted = storing.outcome(trace, stored.record(messages), old.result, None, 0)
            found.append(replace(counted, body=bytes(old.body)))
    with writing():
        groups.lock(project)
        # The others wait for the worker, or have been through it meanwhile.
        current = Diagnosis.objects.filter(pk__in=[d.pk for d in diagnoses.values()], current=True, trace__due_at=None)
        unchanged = set(current.values_list("trace_id", "trace__revision"))
        storing.write(project, [o for o in found if (o.trace.pk, o.trace.revision) in unchanged])
    ingest(project, Delivery(scores=scores), actor="LangSmith")
