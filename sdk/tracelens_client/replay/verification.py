"""Finds the earliest step whose repair makes the answer right, and checks that the repair is what did it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tracelens_client import wire
from tracelens_client.replay.recorded import Recorded
from tracelens_client.replay.running import Replayed, replay
from tracelens_client.replay.session import RECORDED, RERUN, ReplayRefused


class Attempt(NamedTuple):
    span_id: str
    fixed: bool
    replayed: Replayed | None
    refusal: str | None = None


class Verification(NamedTuple):
    verified: bool
    span_id: str | None  # The earliest step whose repair made the answer right, even if that proves nothing.
    reason: str
    attempts: list[Attempt]


def verify(
    app: Callable[..., Any],
    spans: Iterable[wire.Span],
    is_right: Callable[[Any], bool],
    *,
    patches: Mapping[str, Any] | None = None,
    allow_tools: Iterable[str] = (),
) -> Verification:
    """Tries each patch alone, in the order in which the steps ended. By default it runs each step's code again.

    Repairing the last step always fixes the answer, so only the earliest repair that does so counts, and only if the
    control, with that step as recorded and all that follows it run again, still fails.
    """
    recorded = Recorded(spans)
    every = list(recorded.spans.values())
    allowed = [allow_tools] if isinstance(allow_tools, str) else list(allow_tools)
    if patches is None:
        patches = {span.span_id: RERUN for span in every if span is not recorded.root}
    if unknown := patches.keys() - recorded.spans.keys():
        raise ValueError(f"The recording has no span {', '.join(sorted(unknown))}.")

    def attempt(span_id: str, patch: Any) -> Attempt:
        try:
            replayed = replay(app, every, {span_id: patch}, allow_tools=allowed)
        except ReplayRefused as refusal:
            return Attempt(span_id, False, None, str(refusal))
        return Attempt(span_id, replayed.error is None and bool(is_right(replayed.answer)), replayed)

    attempts: list[Attempt] = []
    for span in _in_end_order(recorded, patches):
        attempts.append(attempt(span.span_id, patches[span.span_id]))
        if attempts[-1].fixed:
            doubt = _doubt(span, attempts, attempt(span.span_id, RECORDED), recorded.root)
            proof = f"Repairing {span.name} makes the answer right, and the unpatched control still fails."
            return Verification(doubt is None, span.span_id, doubt or proof, attempts)
    refusal = next((f" {tried.refusal}" for tried in attempts if tried.refusal), "")
    return Verification(False, None, f"No repair that was tried makes the answer right.{refusal}", attempts)


def _in_end_order(recorded: Recorded, ids: Iterable[str]) -> list[wire.Span]:
    """A step inside another ends first, and is the more exact cause."""

    def ended(span: wire.Span) -> tuple[float, int]:
        return span.end_time.timestamp() if span.end_time else float("inf"), -len([*recorded.ancestors(span.span_id)])

    return sorted((recorded.spans[span_id] for span_id in ids), key=ended)


def _doubt(span: wire.Span, attempts: list[Attempt], control: Attempt, root: wire.Span) -> str | None:
    if control.refusal:
        return f"The control for {span.name} could not run. {control.refusal}"
    if control.fixed:
        return f"The answer is right without repairing {span.name}, so the replay proves nothing."
    if control.replayed and control.replayed.error and not root.error:
        return f"The control for {span.name} crashed with {control.replayed.error!r}, so the replay proves nothing."
    if refusal := next((attempt.refusal for attempt in attempts if attempt.refusal), None):
        return f"Repairing {span.name} makes the answer right, but an earlier step could not be tried. {refusal}"
    return None
