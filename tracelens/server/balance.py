"""Spreads busy connections over the web processes, as gunicorn hooks.

Senders keep their connections, so a process that has won three of four would leave a core idle for as long as they
send. One that is much busier than another closes the connection after its reply, and the sender connects again.
"""

import multiprocessing
from typing import Any

from django.conf import settings

UNEVEN_BY = 2
_load = multiprocessing.RawArray("i", settings.WEB_PROCESSES)  # Requests in hand, by process; shared through fork.
_in_hand: set[int] = set()


def pre_fork(arbiter: Any, worker: Any) -> None:
    worker.slot = min(set(range(len(_load))) - {other.slot for other in arbiter.WORKERS.values()}, default=0)
    _load[worker.slot] = 0


def pre_request(worker: Any, request: Any) -> None:
    _in_hand.add(id(request))
    _load[worker.slot] = len(_in_hand)
    if request.method == "POST" and len(_in_hand) - min(_load) >= UNEVEN_BY:
        request.force_close()


def post_request(worker: Any, request: Any, environ: Any, response: Any) -> None:
    _in_hand.discard(id(request))
    _load[worker.slot] = len(_in_hand)
