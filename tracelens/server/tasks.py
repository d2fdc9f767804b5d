"""What django-q2's workers run. A task keeps its rows leased for as long as its process lives."""

import logging
import multiprocessing
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone

from evals.learning import services as learning  # noqa: F401 (its job handler)
from evals.runs import worker as steps  # noqa: F401 (its job handler)
from forensics.investigation import (
    probes,  # noqa: F401 (their job handlers)
    reruns,  # noqa: F401 (their job handlers)
    summaries,  # noqa: F401 (their job handlers)
)
from forensics.jobs import analysis, recount  # noqa: F401 (its job handler)
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.models import Trace
from ingest.storage.database import OUTAGES
from tracelens.lifecycle import erasure  # noqa: F401 (its job handlers)
from tracelens.reporting.alerts import rules  # noqa: F401 (its job handlers)
from tracelens.server import handoff

log = logging.getLogger(__name__)
Leased = type[Trace] | type[Job]

# Short, so that work resumes soon after a crash; a living task renews it.
LEASE = timedelta(seconds=10)
RENEW_SECONDS = 3
LONGEST_TURN_SECONDS = 60  # After this a task takes no further batch, since django-q2 times it as a whole.
# Shared with the workers through fork: when one of them last began a task, and when that task had been queued.
last_start = multiprocessing.RawValue("d", 0.0)
taken_through = multiprocessing.RawValue("d", 0.0)
grown = multiprocessing.RawValue("b", False)  # One of them has loaded apprise, so they are to be replaced.


def analyse_traces(ids: list[int], queued_at: float) -> None:
    """These, and the batches that the dispatcher hands over next."""
    began = _begin(queued_at)
    while ids:
        with _holding(Trace, ids):
            analysis.analyse_due(ids)
        ids = handoff.next_batch() if time.monotonic() - began < LONGEST_TURN_SECONDS else []


def run_job(ids: list[int], queued_at: float) -> None:
    _begin(queued_at)
    with _holding(Job, ids):
        jobs.run(*ids)
    if "apprise" in sys.modules:
        grown.value = True


def _begin(queued_at: float) -> float:
    taken_through.value = max(taken_through.value, queued_at)
    last_start.value = now = time.monotonic()
    return now


@contextmanager
def _holding(model: Leased, ids: list[int]) -> Iterator[None]:
    finished = threading.Event()
    threading.Thread(target=_renew, args=(model, ids, finished), daemon=True).start()
    try:
        yield
    except OUTAGES as error:
        log.warning("the database failed; %s rows wait for their lease to end: %s", len(ids), error)
        connection.close()
        with suppress(*OUTAGES):  # An outage is not these rows' fault.
            model.objects.filter(pk__in=ids, attempts__gt=0).update(attempts=F("attempts") - 1)
    except Exception:
        log.exception("a task failed")
    finally:
        finished.set()


def _renew(model: Leased, ids: list[int], finished: threading.Event) -> None:
    while not finished.wait(RENEW_SECONDS):
        with suppress(*OUTAGES):
            model.objects.filter(pk__in=ids, leased_until__isnull=False).update(leased_until=timezone.now() + LEASE)
        connection.close()
