"""What exporters and destinations have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from tracelens_client import wire
from tracelens_client.spans import Flushed
from tracelens_client.values import clean_text, to_json

if TYPE_CHECKING:
    from tracelens_client.recording import RecordedSpan
    from tracelens_client.redact import Redactor

Kind = Literal["traces", "spans", "flags", "scores", "complete"]  # The fields of `wire.Batch`.
PERSONAL_IDS = {"traces": ("user_id", "session_id"), "scores": ("author", "session_id")}
OVERHEAD = 800  # Bytes of memory that a waiting message takes beside its content.
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(wire.Batch).decode


class Packet:
    """One message on its way out. It can be read only masked, and the work of masking waits until it is read."""

    __slots__ = ("_json", "_message", "_redactor", "kind", "size")

    def __init__(self, kind: Kind, message: Any, size: int, redactor: Redactor) -> None:
        self.kind = kind
        self.size = size + OVERHEAD
        self._message = message
        self._redactor = redactor
        self._json: bytes | None = None

    def json(self) -> bytes:
        if self._json is None:
            for name in PERSONAL_IDS.get(self.kind, ()):
                if sent_id := getattr(self._message, name):
                    setattr(self._message, name, self._redactor.alias(sent_id))
            try:
                encoded = _encode(self._message)
            except (TypeError, ValueError):
                encoded = to_json(self._message)
            self._json = encoded if self.kind == "complete" else self._redactor.json(encoded)
            self._message = None
        return self._json

    def shrink(self, limit: int) -> bool:
        """Replaces each field of a span that is over `limit` bytes, and says whether there was one."""
        fields = msgspec.json.decode(self.json(), type=dict[str, msgspec.Raw]) if self.kind == "spans" else {}
        large = [name for name in ("input", "output", "attributes", "error") if len(fields.get(name, b"")) > limit]
        if not large:
            return False
        span = msgspec.json.decode(self.json(), type=wire.Span)
        for name in large:
            setattr(span, name, None)
        if "error" in large:
            error = msgspec.json.decode(fields["error"], type=wire.Error)
            span.error = wire.Error(type=error.type, message=clean_text(error.message or "")[: limit // 8])
        span.attributes = (span.attributes or {}) | {"content_dropped": True}
        self._json = _encode(span)
        return True


def batch_json(packets: Sequence[Packet]) -> bytes:
    groups: dict[str, list[msgspec.Raw]] = {"spans": []}
    for packet in packets:
        groups.setdefault(packet.kind, []).append(msgspec.Raw(packet.json()))
    return _encode(groups)


def to_batch(packets: Sequence[Packet]) -> wire.Batch:
    return _decode(batch_json(packets))


def count_of(packets: Sequence[Packet]) -> int:
    """What a person would count: spans, flags and scores, without the messages that only accompany them."""
    return sum(packet.kind in ("spans", "flags", "scores") for packet in packets)


class Exporter:
    """Takes messages on the app's thread. This one discards them; a subclass overrides at least `export`."""

    wants_starts = False  # Whether every span is exported when it starts, as well as when it ends.

    def export(self, packets: Sequence[Packet]) -> None: ...

    def flush(self, timeout: float) -> Flushed:
        return Flushed()

    def keep(self) -> None:
        """Told that a span has failed. It matters only to the exporter of a trace that sampling left out."""

    def started(self, span: RecordedSpan) -> None:
        if self.wants_starts:
            self.export(span.packets())

    def ended(self, span: RecordedSpan) -> None:
        self.export(span.packets())


class Destination:
    """Where a `BackgroundExporter` delivers. `send` raises one of the errors below to say what should happen next."""

    batch_spans = 100
    batch_bytes = 4 * 2**20
    wants_starts = False

    def send(self, packets: Sequence[Packet]) -> Sequence[str]:
        """Delivers the packets, and returns a reason for each one that was turned down by itself."""
        raise NotImplementedError


class Unavailable(Exception):
    """Try again later: after `retry_after` seconds if given, and at most `attempts` times in all if that is."""

    def __init__(self, reason: str, retry_after: float | None = None, attempts: int | None = None) -> None:
        super().__init__(reason)
        self.retry_after, self.attempts = retry_after, attempts


class Refused(Exception):
    """Trying again would not help, as with a wrong key."""


class Unacceptable(Refused):
    """Something in the batch is too large or malformed, so its halves are tried."""
