"""Stores what replaying a trace proved."""

from evals.models import Replay
from ingest.models import Trace


def replay_of(trace: Trace) -> Replay | None:
    """The latest replay that proved a cause, else the latest. After the fix, a replay no longer can."""
    latest = trace.replays.order_by("-pk")
    return latest.filter(span_id__isnull=False).first() or latest.first()
