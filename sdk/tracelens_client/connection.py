"""The SDK's HTTP client: one kept-alive connection. It never follows a redirect, which would carry the key away."""

import base64
import os
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from email.message import Message
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from tracelens_client.version import __version__

HUNG_UP = (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)


class Response(NamedTuple):
    status: int
    reason: str
    headers: Message
    body: bytes


class Unreachable(Exception):
    """No response came. The message says what to check."""


class Connection:
    """For one thread at a time. `prefix` is that of the variables which a message tells the user to check."""

    _open: HTTPConnection | None = None

    def __init__(
        self, endpoint: str, headers: Mapping[str, str], prefix: str, *, timeout: float, max_body: int | None = None
    ) -> None:
        self.endpoint, self.prefix = endpoint.rstrip("/"), prefix
        self._timeout, self._max_body = timeout, max_body
        self._url = urlsplit(self.endpoint)
        self._headers = {"Content-Type": "application/json", "User-Agent": f"tracelens-client/{__version__}", **headers}
        self._base = self._url.path
        self._pid = os.getpid()
        self.is_local = self._url.hostname in ("localhost", "127.0.0.1", "::1")

    def __del__(self) -> None:
        if self._open:
            self._open.close()

    def request(self, method: str, path: str, body: bytes | None, headers: Mapping[str, str] | None = None) -> Response:
        try:
            return self._exchange(method, path, body, headers or {})
        except ssl.SSLCertVerificationError as error:
            raise Unreachable(
                f"The certificate of {self.endpoint} is not trusted ({error.verify_message.rstrip('.')}). "
                "If an authority of your own signed it, name that authority's certificate in SSL_CERT_FILE."
            ) from error
        except (OSError, HTTPException) as error:
            raise Unreachable(f"{self.endpoint} does not answer ({error}). Check {self.prefix}_ENDPOINT.") from error

    def _exchange(self, method: str, path: str, body: bytes | None, headers: Mapping[str, str]) -> Response:
        reused = self._open if self._pid == os.getpid() else None
        self._open, self._pid = None, os.getpid()
        connection = reused or self._connect()
        try:
            if not reused:
                connection.connect()
            try:
                connection.request(method, self._base + path, body, {**self._headers, **headers})
            except HUNG_UP:
                if not reused and (refusal := _early_refusal(connection)):
                    return refusal
                raise
            response = connection.getresponse()
            content = response.read(self._max_body)
        except (OSError, HTTPException) as error:
            connection.close()
            if reused and not isinstance(error, TimeoutError):  # The server closed it while it was idle.
                return self._exchange(method, path, body, headers)
            raise
        if response.isclosed():
            self._open = connection
        else:
            connection.close()
        return Response(response.status, response.reason, response.headers, content)

    def _connect(self) -> HTTPConnection:
        url = self._url
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        proxy = None if self.is_local else _proxy_for(url.scheme, url.netloc)
        if not proxy:
            return kind(url.netloc, timeout=self._timeout)
        via = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        login = base64.b64encode(unquote(f"{via.username}:{via.password or ''}").encode()).decode()
        headers = {"Proxy-Authorization": f"Basic {login}"} if via.username else {}
        connection = kind(via.hostname or "", via.port or 80, timeout=self._timeout)
        if url.scheme == "https":
            connection.set_tunnel(url.netloc, headers=headers)
        else:
            self._base = self.endpoint
            self._headers |= headers
        return connection


def _early_refusal(connection: HTTPConnection) -> Response | None:
    """A server that refuses a body for its size may respond, and hang up, while it is still being written."""
    with suppress(OSError, HTTPException), closing(connection), connection.getresponse() as response:
        if response.status >= 300:
            return Response(response.status, response.reason, response.headers, b"")
    return None


def _proxy_for(scheme: str, host: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    return None if proxy_bypass(host) else getproxies().get(scheme)
