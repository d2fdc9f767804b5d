"""The destination that is a TraceLens server."""

import zlib
from collections.abc import Sequence

import msgspec

from tracelens_client.exporters.base import Destination, Packet, batch_json
from tracelens_client.exporters.http import connect, deliver


class _Rejection(msgspec.Struct):
    reason: str = ""


class _Receipt(msgspec.Struct):
    rejected: list[_Rejection] = []


class TraceLens(Destination):
    def __init__(self, endpoint: str, api_key: str) -> None:
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._connection = connect(endpoint, headers, "TRACELENS")

    def send(self, packets: Sequence[Packet]) -> Sequence[str]:
        body, headers = batch_json(packets), {}
        # Compressing takes longer than all the rest, and saves nothing on loopback.
        if not self._connection.is_local:
            body, headers = zlib.compress(body, 1), {"Content-Encoding": "deflate"}
        reply = deliver(self._connection, "POST", "/v1/ingest/batch", body, headers)
        return [rejection.reason for rejection in msgspec.json.decode(reply or b"{}", type=_Receipt).rejected]
