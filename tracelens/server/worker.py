"""The worker: django-q2's cluster, and the dispatcher that feeds it."""

import logging
import os
import signal
import sys
import time
from contextlib import closing

from django.db import DatabaseError, InterfaceError, connection
from django_q.cluster import Cluster

from tracelens.lifecycle import housekeeping
from tracelens.reporting.alerts import rules
from tracelens.server import clock, tasks
from tracelens.server.dispatcher import Dispatcher

log = logging.getLogger(__name__)
TICK, JOB_TICK, OUTAGE_TICK = 0.1, 0.03, 1.0
GRACE_SECONDS, CLOCK_CHECK_SECONDS = 3, 5
# Analysis leaves a worker some 60 MB larger, and litellm 200 MB. After this long with no trace, fresh ones take over.
REST_SECONDS = 30


def work() -> None:
    # The cores are shared out between processes, and NumPy's own threads would only spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    cluster, stopping = Cluster(), []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.append(True))
    while not stopping:
        connection.close()  # A forked worker must not share it.
        cluster.start()
        with closing(Dispatcher()) as dispatcher:
            _dispatch(dispatcher, cluster, stopping)
        # Tasks that are cut short lose nothing: their leases end, and they run again.
        cluster.stop_event.set()
        cluster.sentinel.join(GRACE_SECONDS)
        cluster.sentinel.kill()


def _dispatch(dispatcher: Dispatcher, cluster: Cluster, stopping: list[bool]) -> None:
    """Until the server stops, or the workers have worked and rested."""
    next_chores, rested_at = time.monotonic(), float("inf")
    next_clock_check = next_chores
    while not stopping and (dispatcher.busy or time.monotonic() < rested_at):
        if dispatcher.stuck or not cluster.sentinel.is_alive():
            log.error("the task cluster has stopped taking work")
            cluster.sentinel.kill()
            sys.exit(1)
        try:
            dispatcher.tick()
            if time.monotonic() > next_clock_check:
                next_clock_check = time.monotonic() + CLOCK_CHECK_SECONDS
                clock.catch_up()
            if time.monotonic() > next_chores:
                next_chores = time.monotonic() + housekeeping.EVERY.total_seconds()
                housekeeping.schedule()
                rules.schedule()
        except (DatabaseError, InterfaceError) as error:
            log.warning("the dispatcher waits for the database: %s", error)
            connection.close()
            time.sleep(OUTAGE_TICK)
        if dispatcher.batches or tasks.grown.value:
            tasks.grown.value = False
            rested_at = time.monotonic() + REST_SECONDS
        dispatcher.waiting.listen(JOB_TICK if dispatcher.quick_jobs or dispatcher.slow_jobs else TICK)
