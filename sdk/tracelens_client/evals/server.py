"""Talks to TraceLens for the runner, for replay and for the terminal."""

import time
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

import msgspec

from tracelens_client.exporters.connection import why_unreachable
from tracelens_client.startup import current_settings

T = TypeVar("T")
TIMEOUT, RETRY_PAUSE = 60.0, 0.5
# A server that has never answered is probably not there. One that has, and stops, is probably restarting.
FIRST_PATIENCE, PATIENCE = 3.0, 300.0


class EvalError(Exception):
    """The run, replay or request could not be made. The message says why."""


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """It would carry the key to another address."""


class Server:
    def __init__(self) -> None:
        try:
            self.settings = current_settings()
        except ValueError as error:
            raise EvalError(str(error)) from error
        if not self.settings.api_key:
            raise EvalError("Set TRACELENS_API_KEY to an API key, and TRACELENS_ENDPOINT to the server's address.")
        self.endpoint = self.settings.endpoint
        is_local = urlsplit(self.endpoint).hostname in ("localhost", "127.0.0.1", "::1")
        self._open = build_opener(_NoRedirects, ProxyHandler({} if is_local else None)).open
        self._patience = FIRST_PATIENCE

    def get(self, path: str, kind: type[T]) -> T:
        return self._decode(self.send(path, None), kind)

    def post(self, path: str, body: Any, kind: type[T]) -> T:
        return self._decode(self.send(path, msgspec.json.encode(body)), kind)

    def send(self, path: str, body: bytes | None) -> bytes:
        headers = {"Authorization": f"Bearer {self.settings.api_key}", "Content-Type": "application/json"}
        deadline = time.monotonic() + self._patience
        while True:
            try:
                with self._open(Request(self.endpoint + path, body, headers), timeout=TIMEOUT) as response:
                    reply: bytes = response.read()
            except HTTPError as error:
                with error:
                    problem = f"{self.endpoint} answered {error.code}: {_reason(error)}"
                if error.code not in (429, 502, 503, 504):
                    raise EvalError(problem) from None
            except (OSError, HTTPException) as error:
                problem = why_unreachable(self.endpoint, error.reason if isinstance(error, URLError) else error)
            else:
                self._patience = PATIENCE
                return reply
            if time.monotonic() > deadline:
                raise EvalError(problem)
            time.sleep(RETRY_PAUSE)

    def _decode(self, reply: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(reply, type=kind)
        except msgspec.DecodeError as error:
            raise EvalError(f"{self.endpoint} does not answer as TraceLens does ({error}).") from None


def _reason(error: HTTPError) -> str:
    try:
        return str(msgspec.json.decode(error.read())["error"])
    except (ValueError, LookupError, TypeError, OSError, HTTPException):
        return f"{error.reason}. Check TRACELENS_ENDPOINT."
