"""Keeps the web server and the worker running, and stops them together."""

import ctypes
import gc
import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from functools import cache
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from django.db import connections

from ingest.storage import reclaim
from ingest.storage.database import OUTAGES

log = logging.getLogger(__name__)
# A child that dies this often in a minute will not get better; exiting lets whoever started us see that.
MOST_DEATHS_A_MINUTE = 5
GRACE_SECONDS = 10
PR_SET_PDEATHSIG = 1


def supervise(children: Mapping[str, Callable[[], object]], *, started: Callable[[], None]) -> int:
    """Runs until SIGTERM or SIGINT. Returns the exit status."""
    stopping: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: stopping.append(received))
    _tie_descendants_to_their_parents()
    connections.close_all()
    gc.freeze()  # The collector would write to every shared page, and so copy it into each child.
    gc.set_threshold(20_000, 100)  # A trace makes up to millions of objects, which are freed without the collector.
    running = {name: _start(name, target) for name, target in children.items()}
    started()
    deaths: list[float] = []
    while not stopping and len(deaths) < MOST_DEATHS_A_MINUTE:
        wait([child.sentinel for child in running.values()], timeout=0.2)
        for name, child in running.items():
            if not child.is_alive() and not stopping:
                log.error("the %s process ended with status %s; starting another", name, child.exitcode)
                deaths = [at for at in deaths if at > time.monotonic() - 60] + [time.monotonic()]
                running[name] = _start(name, children[name])
    _stop(list(running.values()))
    _close_database()
    return 0 if stopping else 1


def run_apart(target: Callable[[], object]) -> None:
    """In a process that takes its memory with it when it ends."""
    _tie_descendants_to_their_parents()
    connections.close_all()
    _start("apart", target).join()


def _start(name: str, target: Callable[[], object]) -> BaseProcess:
    child = multiprocessing.get_context("fork").Process(target=target, name=name)
    child.start()
    return child


def _stop(children: list[BaseProcess]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for child in children:
        child.terminate()
    for child in children:
        child.join(max(deadline - time.monotonic(), 0))
        child.kill()


def _close_database() -> None:
    try:
        reclaim.settle()
    except OUTAGES as error:  # Nothing is lost: the next start reads the log.
        log.warning("the database was left as it is: %s", error)
    connections.close_all()


@cache
def _tie_descendants_to_their_parents() -> None:
    """Without this, a SIGKILL would leave orphans that hold the port and the database."""
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        os.register_at_fork(after_in_child=lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL)))
