"""Talks to TraceLens for the runner, for replay and for the terminal."""

import time
from typing import Any, TypeVar

import msgspec

from tracelens_client.connection import Connection, Response, Unreachable
from tracelens_client.startup import current_settings

T = TypeVar("T")
TIMEOUT, RETRY_PAUSE = 60.0, 0.5
# A server that has never answered is probably not there. One that has, and stops, is probably restarting.
FIRST_PATIENCE, PATIENCE = 3.0, 300.0


class EvalError(Exception):
    """The run, replay or request could not be made. The message says why."""


class Server:
    def __init__(self) -> None:
        try:
            self.settings = current_settings()
        except ValueError as error:
            raise EvalError(str(error)) from error
        if not self.settings.api_key:
            raise EvalError("Set TRACELENS_API_KEY to an API key, and TRACELENS_ENDPOINT to the server's address.")
        self.endpoint = self.settings.endpoint
        headers = {"Authorization": f"Bearer {self.settings.api_key}"}
        self._connection = Connection(self.endpoint, headers, "TRACELENS", timeout=TIMEOUT)
        self._patience = FIRST_PATIENCE

    def get(self, path: str, kind: type[T]) -> T:
        return self._decode(self.send(path, None), kind)

    def post(self, path: str, body: Any, kind: type[T]) -> T:
        return self._decode(self.send(path, msgspec.json.encode(body)), kind)

    def send(self, path: str, body: bytes | None) -> bytes:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                response = self._connection.request("GET" if body is None else "POST", path, body)
            except Unreachable as error:
                problem = str(error)
            else:
                if response.status < 300:
                    self._patience = PATIENCE
                    return response.body
                problem = f"{self.endpoint} answered {response.status}: {_reason(response)}"
                if response.status not in (429, 502, 503, 504):
                    raise EvalError(problem)
            if time.monotonic() > deadline:
                raise EvalError(problem)
            time.sleep(RETRY_PAUSE)

    def _decode(self, reply: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(reply, type=kind)
        except msgspec.DecodeError as error:
            raise EvalError(f"{self.endpoint} does not answer as TraceLens does ({error}).") from None


def _reason(response: Response) -> str:
    try:
        return str(msgspec.json.decode(response.body)["error"])
    except (ValueError, LookupError, TypeError):
        return f"{response.reason}. Check TRACELENS_ENDPOINT."
