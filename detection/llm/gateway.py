"""The one way to a model: cached by content, within a budget and a deadline, and logged."""

import hashlib
import queue
import threading
import time
from collections.abc import Callable
from typing import Protocol, TypeVar

import msgspec
from msgspec import Struct

from detection.llm import providers
from detection.llm.calls import SERVICE_NAMES, Chat, ModelFailed, Reply, Request, Service, Turn, service_of
from detection.llm.config import JEV_SECONDS, Config
from tracelens_client.redact import Redactor

T = TypeVar("T")
# All the calls about one trace get this many times the timeout of one.
CALLS_IN_TIME = 2.5
LONGEST_RETRY_WAIT = 2.0
OUTAGES = ("down", "slow", "limited", "denied")


class Call(Struct, kw_only=True):
    purpose: str
    service: Service
    model: str
    digest: str


class Ledger(Protocol):
    """Keeps the cache, the budget and the log."""

    def recall(self, call: Call) -> str | None: ...

    def open(self, call: Call, estimate: float | None) -> None:
        """Set the estimate aside, or raise `ModelFailed`."""

    def close(self, call: Call, reply: Reply | None, failure: ModelFailed | None) -> None:
        """Settle the open call. A reply that came with a failure is paid for, but not cached."""


class MemoryLedger:
    """For commands and benchmarks: a cache for one process, and no budget."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def recall(self, call: Call) -> str | None:
        return self._texts.get(call.digest)

    def open(self, call: Call, estimate: float | None) -> None:
        pass

    def close(self, call: Call, reply: Reply | None, failure: ModelFailed | None) -> None:
        if reply and not failure:
            self._texts[call.digest] = reply.text


class Gateway:
    """Serves one piece of work, such as a diagnosis. A service that has had an outage is not asked again in it."""

    def __init__(self, config: Config, ledger: Ledger, redactor: Redactor | None = None) -> None:
        self.config, self.ledger, self.redactor = config, ledger, redactor or Redactor()
        self._seconds_left = config.timeout * CALLS_IN_TIME
        self._out: dict[Service, ModelFailed] = {}

    @property
    def room(self) -> int:
        return providers.room(self.config)

    def ask(self, purpose: str, request: Request, read: Callable[[Reply], T]) -> T:
        """Raises `ModelFailed`. `read` raises `ValueError` for nonsense."""
        service, request = service_of(request), self._masked(request)
        address = self.config.api_base if service == "llm" else self.config.jev_base
        digest = hashlib.sha256(msgspec.json.encode((address, request))).hexdigest()
        call = Call(purpose=purpose, service=service, model=request.model, digest=digest)
        if (text := self.ledger.recall(call)) is not None:
            return _read(Reply(text=text), read, service)
        if service in self._out:
            raise self._out[service]
        if self._seconds_left <= 0:
            raise ModelFailed("slow", f"{SERVICE_NAMES[service]} used up the time that one trace is given.")
        self.ledger.open(call, providers.estimate(self.config, request))
        reply = None
        try:
            reply = self._send(request)
            value = _read(reply, read, service)
        except ModelFailed as failure:
            if failure.kind in OUTAGES:
                self._out[service] = failure
            self.ledger.close(call, reply, failure)
            raise
        self.ledger.close(call, reply, None)
        return value

    def _masked(self, request: Request) -> Request:
        """Stored traces are masked already, but by the rules of their day."""
        field, kind = ("turns", list[Turn]) if isinstance(request, Chat) else ("state", object)
        masked = self.redactor.json(msgspec.json.encode(getattr(request, field)))
        return msgspec.structs.replace(request, **{field: msgspec.json.decode(masked, type=kind)})

    def _send(self, request: Request) -> Reply:
        most = self.config.timeout if isinstance(request, Chat) else min(self.config.timeout, JEV_SECONDS)
        seconds, began = min(most, self._seconds_left), time.monotonic()
        try:
            try:
                reply = _within(seconds, self.config, request)
            except ModelFailed as failure:
                wait, spent = failure.retry_after, time.monotonic() - began
                if wait is None or wait > min(LONGEST_RETRY_WAIT, (seconds - spent) / 2):
                    raise
                time.sleep(wait)
                reply = _within(seconds - spent - wait, self.config, request)
        finally:
            self._seconds_left -= time.monotonic() - began
        reply.duration_ms = (time.monotonic() - began) * 1000
        return reply


def _within(seconds: float, config: Config, request: Request) -> Reply:
    """An HTTP client's timeout is for each read, so a server that trickles its reply would never trip it."""
    results: queue.SimpleQueue[Reply | Exception] = queue.SimpleQueue()

    def attempt() -> None:
        try:
            results.put(providers.send(config, request, seconds))
        except Exception as error:
            results.put(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        result = results.get(timeout=seconds)
    except queue.Empty:
        raise providers.too_slow(request, seconds) from None
    if isinstance(result, Exception):
        raise result
    return result


def _read(reply: Reply, read: Callable[[Reply], T], service: Service) -> T:
    try:
        return read(reply)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        message = f"{SERVICE_NAMES[service]} sent a reply that made no sense."
        raise ModelFailed("nonsense", message, detail=reply.text[:300]) from error
