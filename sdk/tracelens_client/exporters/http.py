"""Sends a batch over HTTP, and turns the response into what the exporter should do next."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from tracelens_client.connection import Connection, Response, Unreachable
from tracelens_client.exporters.base import Refused, Unacceptable, Unavailable

TIMEOUT = 30.0
MAX_REPLY = 2**20
ATTEMPTS_ON_500 = 10  # About two minutes. The batch itself may be the cause, and must not block the rest for ever.


def connect(endpoint: str, headers: Mapping[str, str], prefix: str) -> Connection:
    return Connection(endpoint, headers, prefix, timeout=TIMEOUT, max_body=MAX_REPLY)


def deliver(
    connection: Connection, method: str, path: str, body: bytes, headers: Mapping[str, str] | None = None
) -> bytes:
    try:
        response = connection.request(method, path, body, headers)
    except Unreachable as error:
        raise Unavailable(str(error)) from error.__cause__
    _check(response, connection)
    return response.body


def _check(response: Response, connection: Connection) -> None:
    status, answered = response.status, f"{connection.endpoint} answered {response.status}"
    is_page = "html" in response.headers.get("Content-Type", "") and response.body.lstrip().startswith(b"<")
    if (status < 300 and not is_page) or status == 409:  # 409: it has this already.
        return
    if status in (401, 403):
        raise Refused(f"{answered}: the key is missing, wrong or revoked. Check {connection.prefix}_API_KEY.")
    if status in (408, 425, 429) or status >= 500:
        retry_after = _seconds(response.headers.get("Retry-After"))
        raise Unavailable(f"{answered}.", retry_after, ATTEMPTS_ON_500 if status == 500 else None)
    if status == 413:
        raise Unacceptable(f"{answered}: the span is larger than it accepts.")
    if status in (400, 422) and not is_page:
        raise Unacceptable(f"{answered}: {response.body[:300].decode(errors='replace')}")
    moved = f" It points to {location}." if (location := response.headers.get("Location")) else ""
    raise Refused(f"{answered}, so it is not the address of the API.{moved} Check {connection.prefix}_ENDPOINT.")


def _seconds(retry_after: str | None) -> float | None:
    if retry_after is None:
        return None
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
