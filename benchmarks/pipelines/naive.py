"""Rules of thumb to compare with. Each names a span, or none."""

from collections import Counter
from collections.abc import Callable, Sequence

from ingest.record import Record

Rule = Callable[[Record], str | None]


def first_error(record: Record) -> str | None:
    """A parent fails when its child raises, so the first error is the first to end."""
    failed = [span for span in record.spans if span.status == "error" and span.end_time]
    return min(failed, key=lambda span: span.end_time or 0).span_id if failed else None


def last_model_call(record: Record) -> str | None:
    return next((span.span_id for span in reversed(record.spans) if span.type == "llm"), None)


def best_fixed_position(failures: Sequence[tuple[Record, str | None]]) -> Rule:
    """Chosen with hindsight, on the very cases that it is scored on."""
    places = Counter(i for record, cause in failures for i, span in enumerate(record.spans) if span.span_id == cause)
    best = max(places, key=places.__getitem__, default=0)
    return lambda record: record.spans[best].span_id if best < len(record.spans) else None
