"""Scores as TraceLens's own clients send them, and the limits that hold for every sender's."""

import math
from typing import Any

from ingest.adapters import jsontext
from ingest.adapters.fields import check_depth, convert, in_utc
from ingest.delivery import BadInput
from tracelens_client.redact.markers import MARKER
from tracelens_client.wire import Score

LONGEST_LABEL = 200
LARGEST_NUMBER = 1e100  # Sums of larger ones would overflow.


def read_score(item: Any) -> Score:
    check_depth(item)
    if isinstance(item, dict) and "expected" in item:
        item = item | {"expected": jsontext.as_text(item["expected"])}
    return checked(convert(item, Score))


def checked(score: Score) -> Score:
    score.name, score.created_at = score.name.strip(), in_utc(score.created_at)
    if isinstance(score.value, str):
        score.value = score.value.strip()
    elif not (math.isfinite(score.value) and abs(score.value) <= LARGEST_NUMBER):
        raise BadInput(f"value: a number must be between -{LARGEST_NUMBER} and {LARGEST_NUMBER}")
    if not score.name or score.value == "":
        raise BadInput("a score needs a name and a value")
    if score.trace_id is not None:
        score.session_id = None
    elif score.span_id or not score.session_id or MARKER.fullmatch(score.session_id):
        raise BadInput("trace_id: a score must name a trace, or a session and no span")
    return score


def fitted(value: Any, comment: str | None) -> tuple[bool | float | str, str | None]:
    """A value that other tools allow to be any JSON. One too long for a label is kept whole in the comment."""
    if isinstance(value, bool | int | float):
        return value, comment
    text = jsontext.as_text(value) or ""
    if len(text) <= LONGEST_LABEL:
        return text, comment
    return text[: LONGEST_LABEL - 1] + "…", "\n".join(filter(None, (comment, text)))
