"""One kept-alive HTTP connection, and what each answer means for a batch. It never follows a redirect."""

import base64
import os
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import unquote, urlsplit

from tracelens_client.exporters.base import Refused, Unacceptable, Unavailable
from tracelens_client.version import __version__

TIMEOUT = 30.0
MAX_REPLY = 2**20
HUNG_UP = (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)
ATTEMPTS_ON_500 = 10  # About two minutes. The batch itself may be the cause, and must not block the rest for ever.


class Connection:
    """`prefix` is that of the variables which a message tells the user to check."""

    def __init__(self, endpoint: str, headers: Mapping[str, str], prefix: str) -> None:
        self._endpoint, self._prefix = endpoint, prefix
        self._url = urlsplit(endpoint)
        self._headers = {"Content-Type": "application/json", "User-Agent": f"tracelens-client/{__version__}", **headers}
        self._open: HTTPConnection | None = None
        self._base = self._url.path
        self._pid = os.getpid()
        self.is_local = self._url.hostname in ("localhost", "127.0.0.1", "::1")

    def request(self, method: str, path: str, body: bytes, headers: Mapping[str, str] | None = None) -> bytes:
        try:
            response, reply = self._exchange(method, path, body, headers or {})
        except (OSError, HTTPException) as error:
            # A server that refuses a body for its size may hang up while it is still being written.
            if isinstance(error, HUNG_UP) and (early := self._early_answer):
                self._check(early, b"")
            raise Unavailable(why_unreachable(self._endpoint, error, self._prefix)) from error
        self._check(response, reply)
        return reply

    def _exchange(self, method: str, path: str, body: bytes, headers: Mapping[str, str]) -> tuple[HTTPResponse, bytes]:
        reused = self._open if self._pid == os.getpid() else None
        self._open, self._pid, self._early_answer = None, os.getpid(), None
        connection = reused or self._connect()
        try:
            try:
                connection.request(method, self._base + path, body, {**self._headers, **headers})
            except HUNG_UP:
                with suppress(OSError, HTTPException):
                    self._early_answer = connection.getresponse()
                raise
            response = connection.getresponse()
            reply = response.read(MAX_REPLY)
        except (OSError, HTTPException) as error:
            connection.close()
            if reused and not isinstance(error, TimeoutError):  # The server closed it while it was idle.
                return self._exchange(method, path, body, headers)
            raise
        if response.isclosed():
            self._open = connection
        else:
            connection.close()
        return response, reply

    def _connect(self) -> HTTPConnection:
        url = self._url
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        proxy = None if self.is_local else _proxy_for(url.scheme, url.netloc)
        if not proxy:
            return kind(url.netloc, timeout=TIMEOUT)
        via = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        login = base64.b64encode(unquote(f"{via.username}:{via.password or ''}").encode()).decode()
        headers = {"Proxy-Authorization": f"Basic {login}"} if via.username else {}
        connection = kind(via.hostname or "", via.port or 80, timeout=TIMEOUT)
        if url.scheme == "https":
            connection.set_tunnel(url.netloc, headers=headers)
        else:
            self._base = self._endpoint
            self._headers |= headers
        return connection

    def _check(self, response: HTTPResponse, reply: bytes) -> None:
        status, answered = response.status, f"{self._endpoint} answered {response.status}"
        is_page = "html" in response.headers.get("Content-Type", "") and reply.lstrip().startswith(b"<")
        if (status < 300 and not is_page) or status == 409:  # 409: it has this already.
            return
        if status in (401, 403):
            raise Refused(f"{answered}: the key is missing, wrong or revoked. Check {self._prefix}_API_KEY.")
        if status in (408, 425, 429) or status >= 500:
            retry_after = _seconds(response.headers.get("Retry-After"))
            raise Unavailable(f"{answered}.", retry_after, ATTEMPTS_ON_500 if status == 500 else None)
        if status == 413:
            raise Unacceptable(f"{answered}: the span is larger than it accepts.")
        if status in (400, 422) and not is_page:
            raise Unacceptable(f"{answered}: {reply[:300].decode(errors='replace')}")
        moved = f" It points to {location}." if (location := response.headers.get("Location")) else ""
        raise Refused(f"{answered}, so it is not the address of the API.{moved} Check {self._prefix}_ENDPOINT.")


def why_unreachable(endpoint: str, error: object, prefix: str = "TRACELENS") -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"The certificate of {endpoint} is not trusted ({error.verify_message.rstrip('.')}). "
            "If an authority of your own signed it, name that authority's certificate in SSL_CERT_FILE."
        )
    return f"{endpoint} does not answer ({error}). Check {prefix}_ENDPOINT."


def _proxy_for(scheme: str, host: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    return None if proxy_bypass(host) else getproxies().get(scheme)


def _seconds(retry_after: str | None) -> float | None:
    if retry_after is None:
        return None
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
