"""When a trace is analysed next, and in which lane of the queue it waits."""

from datetime import datetime, timedelta
from typing import NamedTuple

from ingest.models import Lane

QUIET, ABANDONED = timedelta(seconds=2), timedelta(minutes=5)
# A trace that is never quiet is analysed this often: one whose root has ended, and one that is still running.
WHILE_CLOSED, WHILE_RUNNING = timedelta(seconds=10), timedelta(seconds=30)
# The least time between two analyses is some twenty times what one takes, so no trace keeps a worker to itself.
REST_A_SPAN, REST_A_MEGABYTE, LONGEST_REST = timedelta(milliseconds=20), timedelta(seconds=2), ABANDONED
# A small trace takes a tenth of a second at most.
MOST_SMALL_SPANS, MOST_SMALL_BYTES = 100, 128 * 1024
FLAGGED_ALLOWANCE = 8  # Times that size, since a person waits for it.


class Before(NamedTuple):
    """The columns of a stored trace, as a delivery finds them."""

    details: bytes
    span_count: int
    sent_bytes: int
    flagged: bool
    closed: bool
    received_at: datetime
    leased_at: datetime | None
    due_at: datetime | None


def lane_of(spans: int, sent_bytes: int, *, flagged: bool) -> Lane:
    if max(spans / MOST_SMALL_SPANS, sent_bytes / MOST_SMALL_BYTES) > (FLAGGED_ALLOWANCE if flagged else 1):
        return Lane.LARGE
    return Lane.FLAGGED if flagged else Lane.SMALL


def paced(before: Before, settled: datetime, now: datetime) -> datetime:
    """For a trace that has grown, and would be due at `settled` if nothing more came."""
    since = min(before.leased_at or before.received_at, now)
    rest = timedelta()
    if before.leased_at:
        rest = min(REST_A_SPAN * before.span_count + REST_A_MEGABYTE * (before.sent_bytes / 1e6), LONGEST_REST)
    if now - since >= max(rest, WHILE_CLOSED if before.closed else WHILE_RUNNING):
        return min(before.due_at or now, now)  # It keeps its place in the queue.
    return max(settled, since + rest)
