"""The queue is kept in wall-clock time, so setting the clock back would leave all of it waiting for the future."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from forensics.models import Job
from ingest.models import Trace
from ingest.storage.database import writing
from ingest.writing.schedule import ABANDONED
from tracelens.server.tasks import LEASE

SKEW = timedelta(seconds=10)  # Between the clocks of machines that share a database.


def catch_up() -> None:
    """Brings forward what only a clock that was ahead can have written. It also works across a restart."""
    now = timezone.now()
    future = now + SKEW
    traces, jobs = Trace.objects.filter(due_at__gt=future), Job.objects.filter(due_at__gt=future)
    changes = [
        (traces.filter(Q(received_at__gt=future) | Q(due_at__gt=future + ABANDONED)), {"due_at": now}),
        (jobs.filter(created_at__gt=future), {"due_at": now, "created_at": now}),
        *(
            (model.objects.filter(due_at__isnull=False, leased_until__gt=future + LEASE), {"leased_until": now + LEASE})
            for model in (Trace, Job)
        ),
    ]
    for rows, values in changes:
        if rows.exists():
            with writing():
                rows.update(**values)
