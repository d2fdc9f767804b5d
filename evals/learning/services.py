"""Keeps a project's lessons up to date with its reviews and replays."""

from contextlib import suppress

from accounts.models import Project
from detection.models import ReviewedExample
from detection.services import Detector, save_lessons
from evals.learning.lessons import Example, confirmation, dismissal, learn
from evals.models import Review
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.models import Trace
from ingest.query.selectors import load_record
from ingest.storage.database import writing
from ingest.storage.packing import pack, unpack

MOST_EXAMPLES = 500  # The latest.


def learn_from(trace: Trace) -> Job:
    """Call when a trace's review or replay is saved."""
    return jobs.enqueue(trace.project, "learning", slow=False, urgent=True, trace=trace)


@jobs.handler("learning")
def _learn(job: Job) -> None:
    assert job.trace
    with suppress(Trace.DoesNotExist):  # Deleted meanwhile, and this job with it.
        if example := _example(job.trace):
            with writing():
                ReviewedExample.objects.filter(trace=job.trace).delete()
                ReviewedExample.objects.create(project=job.project, trace=job.trace, body=pack(example))
            _relearn(job.project)


def _example(trace: Trace) -> Example | None:
    """A person's word goes before a replay's proof. The trace is judged without the lessons that it may have given."""
    review = Review.objects.filter(trace=trace).first()
    proven = trace.replays.exclude(span_id=None).order_by("pk").last()
    if not (review or proven):
        return None
    detection = Detector(trace.project, taught=False).detect(load_record(trace), trace)
    if not review:
        return confirmation(detection, span_id=proven.span_id if proven else None, component=None, family=None)
    if review.verdict == "dismiss":
        return dismissal(detection)
    return confirmation(detection, span_id=review.span_id, component=review.component_key, family=review.family)


def _relearn(project: Project) -> None:
    """Fitting is too slow for the write lock, so it is done again if another example came meanwhile."""
    stored = ReviewedExample.objects.filter(project=project).order_by("-pk")
    while True:
        rows = list(stored[:MOST_EXAMPLES])
        lessons = learn([unpack(row.body, Example) for row in reversed(rows)])
        with writing():
            if list(stored.values_list("pk", flat=True)[:1]) == [row.pk for row in rows[:1]]:
                save_lessons(project, lessons)
                return
