"""Gives the next batch of traces to a worker that has just finished one.

django-q2's workers take tasks in turn, so a backlog would have each of them load the encoder and fill its caches,
which costs half a second and 100 MB. A worker asks for more by passing a pipe, which also shows if either side dies.
"""

import multiprocessing
import os
import select
import socket
import time
from contextlib import suppress

import msgspec

# A worker waits this long for a batch. It gives up by itself only if the dispatcher is stuck or gone.
WAIT_SECONDS, MOST_WAIT_SECONDS = 3, 10
_workers_end, _dispatchers_end = socket.socketpair(type=socket.SOCK_DGRAM)  # Shared through fork.
_is_listening = multiprocessing.RawValue("b", False)


def next_batch() -> list[int]:
    """For a worker. Empty if it is to go back to django-q2."""
    if not _is_listening.value:
        return []
    reader, writer = socket.socketpair()
    with reader:
        with writer:
            socket.send_fds(_workers_end, [b"?"], [writer.fileno()])
        reader.settimeout(MOST_WAIT_SECONDS)
        with suppress(TimeoutError, msgspec.DecodeError), reader.makefile("rb") as answer:
            return msgspec.json.decode(answer.read(), type=list[int])
    return []


class WaitingWorkers:
    """The dispatcher's side."""

    def __init__(self) -> None:
        self._pipes: list[tuple[float, int]] = []  # Each with when its worker asked, oldest first.
        _is_listening.value = True

    def close(self) -> None:
        _is_listening.value = False
        self.listen(0)
        self.dismiss()

    def __bool__(self) -> bool:
        return bool(self._pipes)

    def listen(self, seconds: float) -> None:
        """Returns early if a worker asks."""
        while select.select([_dispatchers_end], [], [], seconds)[0]:
            self._pipes += [(time.monotonic(), pipe) for pipe in socket.recv_fds(_dispatchers_end, 1, 1)[1]]
            seconds = 0

    def hand_over(self, ids: list[int]) -> bool:
        """Whether a worker took them."""
        while self._pipes:
            with suppress(ConnectionError), os.fdopen(self._pipes.pop()[1], "wb") as pipe:
                pipe.write(msgspec.json.encode(ids))
                pipe.flush()
                return True
        return False

    def dismiss(self, *, keep: int = 0) -> None:
        """Those that have waited long enough, and all but `keep` of the others."""
        while self._pipes and (len(self._pipes) > keep or self._pipes[0][0] < time.monotonic() - WAIT_SECONDS):
            os.close(self._pipes.pop(0)[1])
