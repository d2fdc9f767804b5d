"""Gives a run's spans simulated times.

Real times would give the label away: a faulted prompt is a new one, and so the only one that waits for the model.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from random import Random

from tracelens_client.wire import Span

TYPICAL_MILLISECONDS = {"llm": 700, "retriever": 90, "reranker": 60, "tool": 120, "guardrail": 40, "decision": 30}
TIMEOUT = timedelta(seconds=5)
GAP = timedelta(milliseconds=1)


def retime(spans: Sequence[Span], parallel: Collection[str], rng: Random) -> None:
    """`spans` are in start order. Steps named in `parallel` start together with those before them."""
    children: defaultdict[str | None, list[Span]] = defaultdict(list)
    for span in spans:
        children[span.parent_span_id].append(span)

    def place(span: Span, start: datetime) -> datetime:
        end = opening = start + GAP
        free: dict[str | None, datetime] = {}
        for child in children[span.span_id]:
            begin = free.get(child.name, opening) if child.name in parallel else end
            free[child.name] = place(child, begin) + GAP
            end = max(end, free[child.name])
            opening = opening + GAP if child.name in parallel else end
        if span.error and span.error.type == "TimeoutError":
            end += TIMEOUT
        elif not children[span.span_id]:
            end += GAP * TYPICAL_MILLISECONDS.get(span.type or "", 2) * rng.lognormvariate(0, 0.4)
        span.start_time, span.end_time = start, end
        return end

    place(spans[0], datetime(2026, 3, 2, tzinfo=UTC) + timedelta(seconds=rng.randrange(86_400)))
