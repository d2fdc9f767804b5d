"""What a protocol adapter hands to the one ingest path."""

from msgspec import Struct

from tracelens_client.wire import Batch

# The trace id of a span, flag or score whose sender named only a run (LangSmith). It is parked until that run is known.
UNKNOWN_TRACE = ""


class BadInput(ValueError):
    """A whole body or file cannot be read. The message names the place and the cause."""


class TooLarge(BadInput):
    """A stated limit was passed."""


class Rejection(Struct):
    """One item that was left out, by its position among the items of its kind as they were sent."""

    index: int
    reason: str


class Delivery(Batch, kw_only=True):
    rejected: list[Rejection] = []
    # True where the protocol lets later messages name a span without its trace.
    global_span_ids: bool = False
