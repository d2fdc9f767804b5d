"""Leases due traces and jobs, and hands them to this machine's django-q2 workers.

django-q2 has no priorities, so no more is handed over than there are free workers, and the order is decided here.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from forensics.models import Job
from ingest.models import Lane, Span, Trace
from ingest.storage.database import writing
from tracelens.server import handoff, tasks

# A task costs about 10 ms, and its results are written under SQLite's one lock.
TRACES_PER_TASK, SPANS_PER_TASK, BYTES_PER_TASK = 200, 2000, 32 * 2**20
TRACES_IN_A_HURRY = 10  # Flagged ones, and any that take the last free worker. No batch is cut smaller.
# After a worker dies, its traces go out in ever smaller batches, until the one that killed it is alone.
BATCH_SHRINK = 16
TRACE_TIMEOUT_SECONDS = 600 + tasks.LONGEST_TURN_SECONDS
# Storing comes first: during a burst, analysis leaves the cores to ingest, but never waits longer than this.
BURST_SPANS_A_SECOND, LONGEST_WAIT = 2000, timedelta(seconds=30)
BURST_SAMPLE_SECONDS = 0.09
ASK_SECONDS = 0.1  # From storing its results, a worker takes up to this long to ask for more.
TAKE_SECONDS = 0.5  # An idle worker takes a queued task well within this.
STUCK_SECONDS = 8


class Dispatcher:
    def __init__(self) -> None:
        # The first row of each task that is out: the task is over when that row is no longer leased.
        self.batches: dict[int, Lane] = {}
        self.quick_jobs: list[int] = []
        self.slow_jobs: list[int] = []
        self.waiting = handoff.WaitingWorkers()  # They count as free.
        self._unanswered_since: float | None = None
        self._queued_at = deque[float]()  # Of the tasks that no worker has taken yet.
        self._newest_spans = deque[tuple[float, int]](maxlen=3)  # A time, and the newest span's key then.

    @property
    def busy(self) -> bool:
        return bool(self.batches or self.quick_jobs or self.slow_jobs)

    @property
    def _free(self) -> int:
        """Workers with no task. The last is kept for work that is soon over."""
        return int(settings.Q_CLUSTER["workers"]) - len(self.batches) - len(self.quick_jobs) - len(self.slow_jobs)

    @property
    def stuck(self) -> bool:
        """Killing an idle worker can leave django-q2's queue locked for ever."""
        since = self._unanswered_since
        return since is not None and tasks.last_start.value < since < time.monotonic() - STUCK_SECONDS

    def tick(self) -> None:
        before = self.batches
        self.batches = {pk: before[pk] for pk in _still_leased(Trace, list(before))}
        if len(self.batches) < len(before) and not self.waiting:
            self.waiting.listen(ASK_SECONDS)
        self.quick_jobs = _still_leased(Job, self.quick_jobs)
        self.slow_jobs = _still_leased(Job, self.slow_jobs)
        if self._has_neglected_task():
            self.waiting.dismiss()
        self._send_jobs()
        self._send_traces()
        self.waiting.dismiss(keep=self._free)

    def close(self) -> None:
        self.waiting.close()

    def _has_neglected_task(self) -> bool:
        """`_free` can be too high: a worker goes on when its first row is deleted, cancelled or stored early."""
        queued_at = self._queued_at
        while queued_at and queued_at[0] <= tasks.taken_through.value:
            queued_at.popleft()
        return bool(queued_at) and queued_at[0] < time.monotonic() - TAKE_SECONDS

    def _send_jobs(self) -> None:
        if not _due(Job).exists():
            return
        for slow, out in ((False, self.quick_jobs), (True, self.slow_jobs)):
            room = min(self._free - 1, settings.SLOW_JOB_PROCESSES - len(out)) if slow else self._free
            waiting = _due(Job).filter(slow=slow).order_by("-urgent", "due_at").values_list("pk", flat=True)
            for pk in waiting[: max(room, 0)]:
                with writing():
                    if won := _lease(Job, [pk]):
                        self._enqueue(tasks.run_job, won)
                out += won

    def _send_traces(self) -> None:
        overdue = LONGEST_WAIT if self._bursting() else timedelta()
        if not _due(Trace).exists():
            return
        while self._free:
            # Flagged traces first, then a lane with no batch out, then the one whose first trace has waited longest.
            waiting = {lane: _waiting(lane, overdue) for lane in Lane if self._has_room(lane)}
            out = self.batches.values()
            heads = [
                (lane != Lane.FLAGGED, lane in out, rows[0].due_at, lane) for lane, rows in waiting.items() if rows
            ]
            if not heads:
                return
            lane = min(heads)[-1]
            # Batches shrink as the queue does, so that no core is idle while another works through the last.
            share = 0 if lane == Lane.FLAGGED or self._free == 1 else len(waiting[lane]) // _shares()
            batch = list(_one_batch(waiting[lane], max(share, TRACES_IN_A_HURRY)))
            if not (sent := self._send_batch(batch)):
                return
            self.batches[sent[0]] = lane

    def _send_batch(self, ids: list[int]) -> list[int]:
        """If no worker waits, the task is queued with its lease, so that a failure in between costs no attempt."""
        enqueue = partial(self._enqueue, tasks.analyse_traces, timeout=TRACE_TIMEOUT_SECONDS)
        with writing():
            if (won := _lease(Trace, ids)) and not self.waiting:
                enqueue(won)
        if won and self.waiting and not self.waiting.hand_over(won):
            enqueue(won)
        return won

    def _has_room(self, lane: Lane) -> bool:
        """Each lane can have one batch out whatever the others have, and more while a core is idle."""
        out = list(self.batches.values())
        if lane not in out:
            return lane != Lane.LARGE or self._free > 1
        return self._free > 1 and len(out) < settings.ANALYSIS_PROCESSES

    def _bursting(self) -> bool:
        """A burst is known by its rate, but ends with the first pause, since the cores are idle from then on."""
        now, samples = time.monotonic(), self._newest_spans
        if not samples or now - samples[-1][0] > BURST_SAMPLE_SECONDS:
            samples.append((now, Span.objects.aggregate(newest=Max("pk", default=0))["newest"]))
        if len(samples) < 2 or samples[-1][1] == samples[-2][1]:
            return False
        (began, oldest), (ended, newest) = samples[0], samples[-1]
        return newest - oldest > BURST_SPANS_A_SECOND * (ended - began)

    def _enqueue(self, task: Callable[..., None], ids: list[int], **options: Any) -> None:
        now, since = time.monotonic(), self._unanswered_since
        if since is None or tasks.last_start.value > since:
            since = now
        async_task(f"{task.__module__}.{task.__name__}", ids, now, q_options=options)
        self._queued_at.append(now)
        self._unanswered_since = since


def _lease(model: tasks.Leased, ids: list[int]) -> list[int]:
    """Call inside a transaction. Rows that another machine or a delivery holds are left for a later tick."""
    won = list(_due(model).filter(pk__in=ids).select_for_update(skip_locked=True).values_list("pk", flat=True))
    now = timezone.now()
    lease = {"leased_until": now + tasks.LEASE} | ({"leased_at": now} if model is Trace else {})
    model.objects.filter(pk__in=won).update(attempts=F("attempts") + 1, **lease)
    return won


def _shares() -> int:
    """One more than there are cores, which leaves something for the worker that finishes first."""
    return int(settings.ANALYSIS_PROCESSES) + 1


def _due(model: tasks.Leased, overdue: timedelta = timedelta()) -> QuerySet[Any]:
    now = timezone.now()
    return model.objects.filter(Q(leased_until=None) | Q(leased_until__lt=now), due_at__lte=now - overdue)


def _still_leased(model: tasks.Leased, ids: list[int]) -> list[int]:
    if not ids:
        return []
    return list(model.objects.filter(pk__in=ids, leased_until__gte=timezone.now()).values_list("pk", flat=True))


def _waiting(lane: Lane, overdue: timedelta) -> list[Any]:
    due = _due(Trace, timedelta() if lane == Lane.FLAGGED else overdue).filter(lane=lane).order_by("due_at")
    rows = due.values_list("pk", "span_count", "sent_bytes", "attempts", "due_at", named=True)
    return list(rows[: TRACES_PER_TASK * _shares()])


def _one_batch(waiting: list[Any], most: int) -> Iterator[int]:
    spans = size = 0
    for taken, row in enumerate(waiting):
        spans, size = spans + row.span_count, size + row.sent_bytes
        most = min(most, TRACES_PER_TASK // BATCH_SHRINK**row.attempts)
        if taken and (spans > SPANS_PER_TASK or size > BYTES_PER_TASK or taken >= most):
            return
        yield row.pk
