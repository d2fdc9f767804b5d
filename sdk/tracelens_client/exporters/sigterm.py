"""SIGTERM ends a process without running its exit handlers. Where the app has left it so, this flushes first."""

import _thread
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType


class BeforeSigterm:
    """Runs `flush`, for at most `timeout` seconds, and then lets the signal end the process as it would have."""

    def __init__(self, flush: Callable[[], None], timeout: float) -> None:
        self._flush, self._timeout = flush, timeout

    def install(self) -> None:
        """Does nothing if the app handles or ignores the signal, or off the main thread, where Python forbids it."""
        if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            with suppress(ValueError):
                signal.signal(signal.SIGTERM, self)

    def uninstall(self) -> bool:
        is_installed = signal.getsignal(signal.SIGTERM) is self
        if is_installed:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        return is_installed

    def __call__(self, number: int, frame: FrameType | None) -> None:
        # A handler that replaced this one may call it in turn. The app then decides when to end.
        if not self.uninstall():
            return
        try:
            # The interrupted code may hold a lock that `flush` or `threading` needs, so the limit depends on neither.
            _thread.start_new_thread(_terminate, (self._timeout,))
            self._flush()
        finally:
            _terminate()


def _terminate(delay: float = 0) -> None:
    time.sleep(delay)
    os.kill(os.getpid(), signal.SIGTERM)
