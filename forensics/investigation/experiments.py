"""Model calls that a person waits to see. Each is a slow job, since the web processes never import litellm."""

from typing import Any

from accounts.models import Project
from detection.models import Experiment
from forensics.jobs import queue as jobs
from forensics.models import Job, JobStatus
from ingest.models import Trace


def start(project: Project, kind: str, *, trace: Trace | None = None, **fields: Any) -> Experiment:
    """Call inside a transaction."""
    job = jobs.enqueue(project, kind, slow=True, urgent=True, trace=trace)
    return project.experiments.create(trace=trace, job_id=job.pk, **fields)


def waiting_for(job: Job) -> Experiment | None:
    """None if the job has run before, or its experiment has gone."""
    return job.project.experiments.filter(job_id=job.pk, result__isnull=True).first()


def finish(experiment: Experiment, result: Any) -> None:
    Experiment.objects.filter(pk=experiment.pk).update(result=result)


def progress(experiment: Experiment) -> tuple[str, str | None]:
    """The status and the error, as of a job."""
    if experiment.result is not None:
        return JobStatus.DONE.value, None
    job = Job.objects.filter(pk=experiment.job_id).first()
    if job is None or job.status == JobStatus.FAILED:
        return JobStatus.FAILED.value, job.error if job else "The job ended without a result."
    # A job that is done has written a result since this row was read; the next look finds it.
    return (job.status if job.status == JobStatus.QUEUED else JobStatus.RUNNING.value), None
