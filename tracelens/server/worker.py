"""The worker: django-q2's cluster, and the dispatcher that feeds it."""

import logging
import signal
import sys
import time

from django.db import DatabaseError, InterfaceError, connection
from django_q.cluster import Cluster

from tracelens import housekeeping
from tracelens.dispatcher import Dispatcher

log = logging.getLogger(__name__)
IDLE_TICK, BUSY_TICK, OUTAGE_TICK = 0.15, 0.03, 1.0
GRACE_SECONDS = 3


def work() -> None:
    cluster, stopping = Cluster(), []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.append(True))
    cluster.start()
    dispatcher, next_chores = Dispatcher(), time.monotonic()
    while not stopping:
        if dispatcher.stuck or not cluster.sentinel.is_alive():
            log.error("the task cluster has stopped taking work")
            cluster.sentinel.kill()
            sys.exit(1)
        try:
            dispatcher.tick()
            if time.monotonic() > next_chores:
                next_chores = time.monotonic() + housekeeping.EVERY.total_seconds()
                housekeeping.schedule()
        except (DatabaseError, InterfaceError) as error:
            log.warning("the dispatcher waits for the database: %s", error)
            connection.close()
            time.sleep(OUTAGE_TICK)
        time.sleep(BUSY_TICK if dispatcher.busy else IDLE_TICK)
    # Tasks that are cut short lose nothing: their leases end, and they run again.
    cluster.stop_event.set()
    cluster.sentinel.join(GRACE_SECONDS)
    cluster.sentinel.kill()
