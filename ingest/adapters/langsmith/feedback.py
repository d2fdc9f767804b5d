"""LangSmith feedback. All of it is kept on its run, and the negative also flags the trace."""

import re
from typing import Any

from msgspec import Struct

from ingest.adapters.fields import check_depth, convert
from ingest.adapters.jsontext import as_text
from ingest.content.shapes import main_text
from ingest.delivery import UNKNOWN_TRACE, BadInput, Delivery
from tracelens_client.wire import Flag, Id, Span

BAD_VALUES = frozenset(("thumbs_down", "thumbs down", "down", "👎", "negative", "bad", "incorrect", "wrong", "fail"))
# Under these keys 0 is not a complaint: they measure a fault, or something that is neither good nor bad.
_NOT_A_RATING = re.compile(r"hallucinat|toxic|harm|bias|error|pii|inject|jailbreak|refus|latency|cost|count|distance")


class Feedback(Struct):
    run_id: Id | None = None
    trace_id: Id | None = None
    key: str = "feedback"
    score: float | bool | None = None
    value: Any = None
    comment: str | None = None
    correction: Any = None


def add_feedback(item: Any, delivery: Delivery) -> None:
    check_depth(item)
    feedback = convert(item, Feedback)
    run_id = feedback.run_id or feedback.trace_id
    if run_id is None:
        raise BadInput("run_id: feedback must name a run or a trace")
    said = {key: item[key] for key in ("score", "value", "comment", "correction") if item.get(key) is not None}
    # With no trace named, this waits for its run and never makes a span of its own.
    delivery.spans.append(Span(trace_id=UNKNOWN_TRACE, span_id=run_id, attributes={f"feedback.{feedback.key}": said}))
    if _is_negative(feedback):
        rating = as_text(item["score"] if feedback.score is not None else feedback.value)
        reason = feedback.comment or (f"{feedback.key}: {rating}" if rating else feedback.key)
        expected = None if feedback.correction is None else main_text(feedback.correction, "output") or None
        delivery.flags.append(
            Flag(trace_id=feedback.trace_id or UNKNOWN_TRACE, span_id=run_id, reason=reason, expected=expected)
        )


def _is_negative(feedback: Feedback) -> bool:
    if feedback.score is not None and feedback.score != 0:
        return feedback.score < 0 or (feedback.score < 1 and bool(feedback.correction))
    if feedback.correction:
        return True
    if _NOT_A_RATING.search(feedback.key.lower()):
        return False
    return feedback.score == 0 or feedback.value is False or str(feedback.value).lower() in BAD_VALUES
