"""Queues messages, up to a limit in bytes, and delivers them from a thread of its own."""

from __future__ import annotations

import atexit
import os
import random
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracelens_client.exporters.base import Destination, Exporter, Packet, Unacceptable, Unavailable, count_of
from tracelens_client.exporters.sigterm import BeforeSigterm
from tracelens_client.log import logger
from tracelens_client.spans import Flushed

if TYPE_CHECKING:
    from tracelens_client.recording import RecordedSpan

FIRST_BACKOFF, MAX_BACKOFF, MAX_RETRY_AFTER = 0.25, 30.0, 300.0
EXIT_TIMEOUT = 5.0
SENDS_PER_INTERVAL = 20  # At most, for batches that are not full.
LONG_BACKLOG, CATCH_UP = 2000, 20  # Past this many waiting spans, batches are that many times larger.
IDLE_TICKS = 30  # The thread ends after this many empty intervals, and starts again when it is needed.
DROP_REPORT_INTERVAL = 60.0
SHRUNK_FIELD_BYTES = 16 * 1024

_exporters: weakref.WeakSet[BackgroundExporter] = weakref.WeakSet()
_jitter = random.SystemRandom()


class BackgroundExporter(Exporter):
    """Sends when a batch is full, when a trace ends, and every `interval` seconds.

    A span that runs longer than the interval is sent while it runs.
    """

    def __init__(self, destination: Destination, *, interval: float = 1.0, max_bytes: int = 128 * 2**20) -> None:
        self.destination, self.interval, self.max_bytes = destination, interval, max_bytes
        self.wants_starts = destination.wants_starts
        self._wait_after_export = 0.0  # Seconds.
        self._start_afresh()
        _exporters.add(self)
        _watch_sigterm()

    def _start_afresh(self) -> None:
        # Reentrant, because the garbage collector can close a traced generator on a thread that holds it.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._thread: threading.Thread | None = None
        self._queue: deque[Packet] = deque()
        self._sending: list[Packet] = []
        self._running: dict[RecordedSpan, float] = {}
        self._bytes = self._queued_spans = 0
        self._accepted = self._settled = self._wanted = 0  # Counts of packets since the start.
        self._dropped = self._unreported = 0
        self._reported_at = -DROP_REPORT_INTERVAL
        self._problem: str | None = None
        self._outage: Unavailable | None = None
        self._killable = self._trace_ended = self._told_full = False

    def started(self, span: RecordedSpan) -> None:
        if self.wants_starts:
            self.export(span.packets())
            return
        self._running[span] = time.monotonic()
        if self._thread is None:
            self._start_thread()

    def ended(self, span: RecordedSpan) -> None:
        self._running.pop(span, None)
        self.export(span.packets())

    def export(self, packets: Sequence[Packet]) -> None:
        self._enqueue(packets)
        if self._thread is None:
            self._start_thread()
        patience = self._wait_after_export or (1.0 if self._killable and not self._running else 0.0)
        if patience and not self._outage and threading.current_thread() is not self._thread:
            self._drain(patience, while_reachable=True)

    def flush(self, timeout: float) -> Flushed:
        self._announce(0)
        drained = self._drain(timeout)
        with self._lock:
            self._report_drops(now=True)
            dropped, self._dropped = self._dropped, 0
            pending = 0 if drained else count_of([*self._sending, *self._queue])
        if pending:
            logger.warning(
                "TraceLens has not yet delivered %d spans. %s", pending, self._problem or "It ran out of time."
            )
        return Flushed(pending, dropped)

    def _enqueue(self, packets: Sequence[Packet]) -> None:
        wakes = False
        with self._lock:
            for packet in packets:
                if self._bytes + packet.size > self.max_bytes:
                    self._drop(count_of([packet]))
                    continue
                self._queue.append(packet)
                self._bytes += packet.size
                self._accepted += 1
                if packet.kind == "spans":
                    self._queued_spans += 1
                elif not self._trace_ended:  # A trace's own fields go with its outermost span; flags come after it.
                    self._trace_ended = wakes = True
            # Once is enough: a busy app ends hundreds of spans before the thread gets its turn.
            if not (self._sending or self._told_full) and (wakes or self._has_full_batch()):
                self._told_full = not wakes
                self._changed.notify_all()

    def _has_full_batch(self) -> bool:
        return self._queued_spans >= self.destination.batch_spans or self._bytes > self.destination.batch_bytes

    def _drain(self, timeout: float, while_reachable: bool = False) -> bool:
        """Waits for what has been accepted so far, and says whether all of it is settled."""
        with self._lock:
            wanted = self._wanted = self._accepted
            if self._settled >= wanted:
                return True
            self._start_thread()
            known = self._outage
            self._changed.notify_all()

            def is_unreachable() -> bool:
                return bool(self._outage and self._outage is not known and isinstance(self._outage.__cause__, OSError))

            self._changed.wait_for(lambda: self._settled >= wanted or (while_reachable and is_unreachable()), timeout)
            return self._settled >= wanted

    def _start_thread(self) -> None:
        with self._lock:
            if self._thread is not None:
                return
            self._thread = threading.Thread(target=self._work, name="tracelens-exporter", daemon=True)
            try:
                self._thread.start()
            except RuntimeError as error:
                self._thread = None
                self._report(f"It cannot start its thread: {error}.")
            _watch_sigterm()
            if (multiprocessing := sys.modules.get("multiprocessing")) and multiprocessing.parent_process():
                from multiprocessing.util import Finalize

                # Its children skip atexit, and a pool kills its workers as soon as it has their results.
                Finalize(None, self._at_exit, exitpriority=0)
                self._killable = _is_pool_worker()

    def _work(self) -> None:
        pause = self.interval / SENDS_PER_INTERVAL
        idle, due, earliest = 0, time.monotonic() + self.interval, time.monotonic() + pause
        while True:
            with self._lock:
                self._changed.wait_for(lambda: self._trace_ended or self._is_urgent(), due - time.monotonic())
                # A finished trace does not wait for the interval, since a process can be killed without warning.
                if self._trace_ended and not self._changed.wait_for(self._is_urgent, earliest - time.monotonic()):
                    self._wanted, self._trace_ended = self._accepted, False
                if time.monotonic() >= due:
                    self._announce(self.interval)
                    self._wanted, due = self._accepted, time.monotonic() + self.interval
                    idle = 0 if self._queue or self._running else idle + 1
                if idle > IDLE_TICKS:
                    self._thread = None
                    return
                batch = self._sending = self._take_batch()
                self._told_full = False
            if batch:
                idle = 0
                self._deliver(batch)
                earliest = time.monotonic() + pause
            with self._lock:
                self._sending = []
                self._settled += len(batch)
                self._bytes -= sum(packet.size for packet in batch)
                self._report_drops()
                self._changed.notify_all()
            del batch

    def _is_urgent(self) -> bool:
        return self._settled < self._wanted or self._has_full_batch()

    def _announce(self, age: float) -> None:
        """Queues the spans that have been running for `age` seconds, once each."""
        started_by = time.monotonic() - age
        for span, started in self._running.copy().items():
            if started <= started_by and self._running.pop(span, None) is not None:
                self._enqueue(span.packets())

    def _take_batch(self) -> list[Packet]:
        batch: list[Packet] = []
        spans = size = 0
        # Beside a busy app each request waits for the GIL several times, so a long backlog needs fewer of them.
        limit = self.destination.batch_spans * (CATCH_UP if self._queued_spans > LONG_BACKLOG else 1)
        while self._queue:
            packet = self._queue[0]
            spans += packet.kind == "spans"
            size += packet.size
            if batch and (spans > limit or size > self.destination.batch_bytes):
                break
            batch.append(self._queue.popleft())
            self._queued_spans -= packet.kind == "spans"
        return batch

    def _deliver(self, batch: list[Packet], *, has_failed: bool = False) -> None:
        try:
            rejections = self._send_with_retries(batch, has_failed)
        except (Unacceptable, Unavailable) as error:
            # One span may be the cause, and must not take the others with it.
            has_failed = has_failed or isinstance(error, Unavailable)
            if len(batch) > 1:
                self._deliver(batch[: len(batch) // 2], has_failed=has_failed)
                self._deliver(batch[len(batch) // 2 :], has_failed=has_failed)
            elif isinstance(error, Unacceptable) and batch[0].shrink(SHRUNK_FIELD_BYTES):
                logger.warning("TraceLens sends a span without its largest fields. %s", error)
                self._deliver(batch)
            else:
                self._give_up(count_of(batch), str(error))
        except Exception as error:
            self._give_up(count_of(batch), str(error))
        else:
            if rejections:
                self._give_up(len(rejections), f"The server turned down a span: {rejections[0]}")
            else:
                self._problem = None

    def _send_with_retries(self, batch: list[Packet], has_failed: bool) -> Sequence[str]:
        attempts = 0
        while True:
            try:
                rejections = self.destination.send(batch)
            except Unavailable as outage:
                attempts += 1
                if outage.attempts and (has_failed or attempts >= outage.attempts):
                    raise
                self._back_off(outage, attempts)
            else:
                self._outage = None
                return rejections

    def _back_off(self, outage: Unavailable, attempts: int) -> None:
        if outage.retry_after is None or attempts > 3:  # A busy server's first few "later"s are routine.
            self._report(f"{outage} Spans are kept, and sent when it answers.")
        delay = min(FIRST_BACKOFF * 2 ** min(attempts - 1, 10), MAX_BACKOFF) * _jitter.uniform(0.5, 1)
        with self._lock:
            self._outage = outage
            self._report_drops()
            self._changed.notify_all()
        if outage.retry_after:
            time.sleep(min(outage.retry_after, MAX_RETRY_AFTER))
            return
        with self._lock:
            # A flush wakes this, so that it does not wait out a long pause when the server is back.
            self._changed.wait(delay)

    def _give_up(self, count: int, reason: str) -> None:
        self._report(reason)
        with self._lock:
            self._dropped += count

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            logger.warning("TraceLens cannot deliver spans. %s", problem)

    def _drop(self, count: int) -> None:
        self._dropped += count
        self._unreported += count
        self._report_drops()

    def _report_drops(self, now: bool = False) -> None:
        if self._unreported and (now or time.monotonic() - self._reported_at >= DROP_REPORT_INTERVAL):
            count, self._unreported, self._reported_at = self._unreported, 0, time.monotonic()
            logger.warning("TraceLens dropped %d spans: its queue of %d bytes is full.", count, self.max_bytes)

    def _at_exit(self) -> None:
        self._announce(0)
        self._drain(EXIT_TIMEOUT, while_reachable=True)
        with self._lock:
            self._report_drops(now=True)
            lost = count_of([*self._sending, *self._queue])
        if lost:
            logger.warning("TraceLens dropped %d spans that it could not deliver before the process ended.", lost)
        else:
            self._wait_after_export = EXIT_TIMEOUT  # For spans from the exit handlers that run after this one.


class SyncExporter(BackgroundExporter):
    """Makes the app wait, up to `timeout` seconds, until each span is delivered. For hosts that freeze idle processes.

    While the server is down it does not wait, and retries in the background.
    """

    def __init__(self, destination: Destination, *, timeout: float = 5.0) -> None:
        super().__init__(destination)
        self._wait_after_export = timeout


@atexit.register
def _flush_all() -> None:
    for exporter in list(_exporters):
        exporter._at_exit()


_before_sigterm = BeforeSigterm(_flush_all, EXIT_TIMEOUT + 1)


def _watch_sigterm() -> None:
    if not _is_pool_worker():  # Its pool waits for it to end, and it has sent each trace already.
        _before_sigterm.install()


def _is_pool_worker() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.current_process().daemon)


def _after_fork() -> None:
    _before_sigterm.uninstall()  # It is installed again if the child traces something.
    # What is queued is the parent's to send, and its thread does not exist here.
    for exporter in _exporters:
        exporter._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
