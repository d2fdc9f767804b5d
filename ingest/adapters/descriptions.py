"""What spans say of their trace, in protocols that have no message for the trace itself."""

from datetime import UTC, datetime

from msgspec.structs import replace

from ingest.delivery import Delivery
from ingest.merge import IDENTITY
from tracelens_client.wire import Span, Trace

LAST = datetime.max.replace(tzinfo=UTC)


def said_by(span: Span, trace: Trace, *, is_root: bool) -> Trace:
    """Records when a child span that names a session or a user began, so that merging can prefer the earliest."""
    if not is_root and (named := [field for field in IDENTITY if getattr(trace, field)]):
        trace.said_at = dict.fromkeys(named, (span.start_time or LAST).isoformat(timespec="microseconds"))
    return trace


class Descriptions:
    """Most spans say the same as the one before, and then one message serves for both."""

    def __init__(self, delivery: Delivery) -> None:
        self.delivery = delivery
        self.latest: dict[str, Trace] = {}

    def add(self, trace: Trace) -> None:
        known = self.latest.get(trace.trace_id)
        if known is None or known != replace(trace, said_at=known.said_at):
            self.delivery.traces.append(trace)
            self.latest[trace.trace_id] = trace
        elif list((trace.said_at or {}).values()) < list((known.said_at or {}).values()):
            known.said_at = trace.said_at
