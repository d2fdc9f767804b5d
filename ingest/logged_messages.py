"""Chat messages that were logged apart from their span, and are joined to it on reading.

Each delivery of them is stored as one more message about that span, so they are as durable as spans, and neither their
order nor a repeat changes the result.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from ingest.record import CONTENT_DROPPED
from tracelens_client.wire import Span

# The attribute that marks such a message: for "input" and "output", when each item was logged, in nanoseconds.
LOGGED_AT = "otel.logged_at"
SIDES = ("input", "output")
_canonical = msgspec.json.Encoder(order="sorted").encode


def is_logged(message: Span) -> bool:
    return message.attributes is not None and isinstance(message.attributes.get(LOGGED_AT), dict)


def joined(messages: Sequence[Span]) -> Sequence[Span]:
    """The messages about one span, with the logged chat in place of any side that the span itself did not record."""
    if not any(map(is_logged, messages)):
        return messages
    logs, own = [m for m in messages if is_logged(m)], [m for m in messages if not is_logged(m)]
    whole = [m for m in own if not (m.attributes or {}).get(CONTENT_DROPPED)]
    missing = [side for side in SIDES if all(getattr(m, side) is None for m in whole)]
    chat = {side: items for side in missing if (items := _in_order(logs, side))}
    rest = [replace(m, input=None, output=None, attributes=_unmarked(m)) for m in logs]
    return [replace(m, **chat) for m in (*own, *rest)]


def _unmarked(message: Span) -> dict[str, Any] | None:
    return {key: value for key, value in (message.attributes or {}).items() if key != LOGGED_AT} or None


def _in_order(logs: list[Span], side: str) -> list[Any]:
    """By time, and then as they were sent, since some clocks count only milliseconds."""
    found: dict[tuple[int, bytes, int], Any] = {}
    for timed in sorted((_timed(log, side) for log in logs), key=lambda timed: ([t for t, _ in timed], repr(timed))):
        repeats = Counter[tuple[int, bytes]]()
        for time, item in timed:
            key = time, _canonical(item)
            repeats[key] += 1
            found.setdefault((*key, repeats[key]), item)
    return [found[key] for key in sorted(found, key=lambda key: key[0])]


def _timed(log: Span, side: str) -> list[tuple[int, Any]]:
    items, times = getattr(log, side), (log.attributes or {})[LOGGED_AT].get(side)
    if not (isinstance(items, list) and isinstance(times, list)):
        return []
    # A masking rule may have taken a time for a secret.
    return [(time if type(time) is int else 0, item) for time, item in zip(times, items, strict=False)]
