"""Times as files hold them: ISO 8601 text, or a count since 1970 in whatever unit."""

from datetime import datetime, timedelta
from typing import Any

from ingest.adapters.fields import in_utc
from ingest.adapters.otlp import otel
from ingest.delivery import BadInput

# (Upper limit, nanoseconds in the unit) for seconds, milliseconds and microseconds. Right for times since 1973.
UNITS = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3))


def nanoseconds(sent: Any) -> int:
    """0 for a time that is not given."""
    if sent is None or sent == "":
        return 0
    if isinstance(sent, str) and sent.isdecimal() and len(sent) < 30:
        sent = int(sent)
    if isinstance(sent, int | float):
        return round(sent * next((scale for limit, scale in UNITS if abs(sent) < limit), 1))
    try:
        parsed = in_utc(datetime.fromisoformat(sent)) or otel.EPOCH
    except (TypeError, ValueError):
        raise BadInput(f"{str(sent)[:40]!r} is neither an ISO 8601 time nor a count since 1970") from None
    return (parsed - otel.EPOCH) // timedelta(microseconds=1) * 1000


def moment(sent: Any) -> datetime | None:
    return otel.moment(nanoseconds(sent))
