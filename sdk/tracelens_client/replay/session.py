"""Decides, for each step of one replay, whether it is served from the recording, patched, run, or refused."""

from __future__ import annotations

import shlex
import threading
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn

import msgspec

from tracelens_client import wire
from tracelens_client.graph import RECORDED_AFTERWARDS
from tracelens_client.replay.recorded import Recorded, component_of, same_input
from tracelens_client.replay.restoring import as_corrected, as_recorded
from tracelens_client.values import to_json

if TYPE_CHECKING:
    from tracelens_client.recording import RecordedSpan
    from tracelens_client.traced_function import Step

StandIn = Callable[[], Any]
How = Literal["served", "patched", "live"]


class Patch(Enum):
    RERUN = "rerun"  # Run the step's code as it is now.
    RECORDED = "recorded"  # The control: the step as it was, and all that follows it run again.


RERUN, RECORDED = Patch.RERUN, Patch.RECORDED


class ReplayRefused(Exception):
    """The replay would have repeated a side effect, or could not make the change that was asked for."""


class Stop(BaseException):
    """Unwinds the app after a refusal. Not an Exception, so that its retry loops let it pass."""


class ReplayedStep(NamedTuple):
    span_id: str | None  # In the recording; None for a step that the recorded run did not take.
    name: str
    how: How


class Session:
    def __init__(self, recorded: Recorded, patches: Mapping[str, Any], allow_tools: Iterable[str]) -> None:
        if unknown := patches.keys() - recorded.spans.keys():
            raise ValueError(f"The recording has no span {', '.join(sorted(unknown))}.")
        self.steps: list[ReplayedStep] = []
        self.refusal: str | None = None
        self._recorded, self._patches = recorded, patches
        self._allowed = {allow_tools} if isinstance(allow_tools, str) else set(allow_tools)
        for span in recorded.spans.values():
            if (span.attributes or {}).get(RECORDED_AFTERWARDS) and not self._is_allowed(span):
                raise ReplayRefused(_refusal(span, "it is recorded only after it has run"))
        self._must_run = {recorded.root.span_id, *(a for span_id in patches for a in recorded.ancestors(span_id))}
        self._tool_calls = {
            (component_of(span), to_json(span.input)): span for span in recorded.spans.values() if span.type == "tool"
        }
        self._twins: dict[str, str] = {}  # The recorded span of each live one.
        # The steps that really ran since the first patch.
        self._fresh: dict[str, tuple[RecordedSpan, wire.Span | None]] = {}
        self._rerun: set[str] = set()  # Live spans inside a step that is being run afresh.
        self._past_control = False
        self._lock = threading.RLock()

    def enter_block(self, span: RecordedSpan) -> None:
        self.enter_step(span, None)

    def enter_step(self, span: RecordedSpan, step: Step | None) -> StandIn | None:
        """What to call in place of the step, or None to run it. `step` is None for a block, which cannot be skipped."""
        with self._lock:
            if self.refusal:
                raise Stop
            masked = _masked(span, span.data.input)
            twin = self._find_twin(span, masked)
            how, stand_in = self._decide(span, step, twin, masked)
            if stand_in is None and span.data.type == "tool":
                self._check_allowed(span, step, twin, masked)
            self.steps.append(ReplayedStep(twin.span_id if twin else None, span.name, how))
            span.set_attributes(replay=how)
            if how != "served":
                self._note_effects(span, twin)
            return stand_in

    def unreached(self) -> list[wire.Span]:
        reached = {step.span_id for step in self.steps}
        return [self._recorded.spans[span_id] for span_id in self._patches if span_id not in reached]

    def _find_twin(self, span: RecordedSpan, input: Any) -> wire.Span | None:
        parent = self._twins.get(span.data.parent_span_id or "")
        if parent is None and not span.is_outermost:
            return None
        twin = self._recorded.take(parent, component_of(span.data), input)
        if twin:
            self._twins[span.span_id] = twin.span_id
        return twin

    def _decide(
        self, span: RecordedSpan, step: Step | None, twin: wire.Span | None, input: Any
    ) -> tuple[How, StandIn | None]:
        if twin and twin.span_id in self._patches:
            return self._patched(span, step, twin, self._patches[twin.span_id])
        if step is None or (twin and twin.span_id in self._must_run):
            return "live", None
        if span.data.type == "tool" and not self._may_run(span):
            source = twin if twin and same_input(twin, input) else self._same_call(span, input)
        else:
            source = twin if twin and self._is_unaffected(span, twin, input) else None
        stand_in = source and as_recorded(step, source)
        return ("served", stand_in) if stand_in else ("live", None)

    def _patched(
        self, span: RecordedSpan, step: Step | None, twin: wire.Span, patch: Any
    ) -> tuple[How, StandIn | None]:
        if patch is RERUN:
            return "live", None
        if patch is RECORDED:
            self._past_control = True
            stand_in = step and as_recorded(step, twin)
            return ("served", stand_in) if stand_in else ("live", None)
        if step is None:
            self._refuse(
                f"{span.name} is a `with span` block, whose output cannot be replaced. Make it a traced function."
            )
        try:
            return "patched", as_corrected(step, twin, patch)
        except Exception as error:
            self._refuse(f"The corrected output does not fit {span.name}: {error}.")

    def _is_unaffected(self, span: RecordedSpan, twin: wire.Span, input: Any) -> bool:
        if self._past_control or span.data.parent_span_id in self._rerun or not same_input(twin, input):
            return False
        # A step with no result works by changing something, and a masked result is not what the app saw.
        if (twin.output is None and not twin.error) or b"[REDACTED:" in to_json(twin.output):
            return False
        # Its arguments are unchanged, but its sources may have changed. With no input, any step may be a source.
        sources = (span.data.inputs_from or ()) if input else self._fresh
        return not any(_has_changed(*self._fresh[source]) for source in sources if source in self._fresh)

    def _note_effects(self, span: RecordedSpan, twin: wire.Span | None) -> None:
        is_patched = twin is not None and twin.span_id in self._patches
        if is_patched or span.data.parent_span_id in self._rerun:
            self._rerun.add(span.span_id)
        if is_patched or self._fresh:
            self._fresh[span.span_id] = span, twin

    def _same_call(self, span: RecordedSpan, input: Any) -> wire.Span | None:
        """A recorded call of this tool with these arguments, wherever it was and however often it has been served."""
        return None if input is None else self._tool_calls.get((component_of(span.data), to_json(input)))

    def _may_run(self, span: RecordedSpan) -> bool:
        """An allowed tool runs only where the recording has no answer or, as here, inside a step that is re-run."""
        return span.data.parent_span_id in self._rerun and self._is_allowed(span.data)

    def _is_allowed(self, tool: wire.Span) -> bool:
        return not self._allowed.isdisjoint((tool.name, component_of(tool)))

    def _check_allowed(self, span: RecordedSpan, step: Step | None, twin: wire.Span | None, input: Any) -> None:
        if self._is_allowed(span.data):
            return
        if step is None:
            why = "it is a `with span` block, which cannot be skipped"
        elif twin and (self._patches.get(twin.span_id) is RERUN or twin.span_id in self._must_run):
            why = "it is, or contains, the step to run again"
        elif self._same_call(span, input):
            why = "its result cannot be rebuilt from the recording (it may need a return annotation)"
        else:
            why = "the recording has no call of it with these arguments"
        self._refuse(_refusal(span.data, why))

    def _refuse(self, reason: str) -> NoReturn:
        self.refusal = reason
        raise Stop


def _masked(span: RecordedSpan, value: msgspec.Raw | None) -> Any:
    """A live value in the form that the recording has."""
    return msgspec.json.decode(span.run.tracer.redactor.json(bytes(value or b"null")))


def _has_changed(span: RecordedSpan, twin: wire.Span | None) -> bool:
    if twin is None or twin.output is None:
        return True
    return bool(_masked(span, span.data.output) != twin.output)


def _refusal(tool: wire.Span, why: str) -> str:
    option = f"--allow-tool {shlex.quote(tool.name or '')}"
    return f"The tool {tool.name} would have to run, because {why}. If that is safe, add {option} (or `allow_tools`)."
