"""Cuts a trace of any length down to one prompt: the suspects in full, and the steps nearest to them in outline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from detection.llm.fitting import as_text, fit_all, terms
from detection.run.view import TraceView
from forensics.results import Diagnosis
from tracelens_client.wire import Span

OUTLINED_STEPS, CHARS_AN_OUTLINE = 12, 300
# Of the room for traced text, what goes to the question, the answer and the flags, and at most to the outlines.
FRAME_SHARE, OUTLINE_SHARE = 0.15, 0.2
LONGEST_NAME, MOST_SOURCES = 80, 5
NOT_RECORDED = "(not recorded)"


class Briefing:
    """Steps are numbered as they finished. The sender's ids are traced text too, and stay out of our questions."""

    def __init__(self, view: TraceView, diagnosis: Diagnosis) -> None:
        self.view, self.record, self.diagnosis = view, view.record, diagnosis
        self.spans = {span.span_id: span for span in self.record.spans}
        self.number = {step.id: step.index + 1 for step in view.steps}
        self._sources: defaultdict[str, list[str]] = defaultdict(list)
        self._targets: defaultdict[str, list[str]] = defaultdict(list)
        for edge in diagnosis.edges:
            if edge.source in self.spans and edge.target in self.spans:
                self._sources[edge.target].append(edge.source)
                self._targets[edge.source].append(edge.target)

    def upstream(self, span_id: str) -> Iterator[str]:
        """The steps whose output reaches this one, nearest first."""
        return _outward([span_id], self._sources)

    def state(self, suspects: Sequence[str], chars: int) -> dict[str, Any]:
        frame = self._frame(int(chars * FRAME_SHARE))
        most = min(OUTLINED_STEPS, int(chars * OUTLINE_SHARE) // CHARS_AN_OUTLINE)
        near = list(islice(_outward(suspects, self._sources, self._targets), most))
        fields = [(span_id, field) for span_id in suspects for field in _fields(self.spans[span_id])]
        room = chars - sum(map(len, frame.values())) - len(near) * CHARS_AN_OUTLINE
        steps = {span_id: self._heading(span_id) for span_id in (*suspects, *near)}
        for (span_id, (name, _)), part in zip(
            fields, fit_all([f[1] for _, f in fields], self._focus, room), strict=True
        ):
            steps[span_id][name] = part.text
        for span_id in near:
            name, text = _fields(self.spans[span_id])[-1]
            steps[span_id][name] = fit_all([text], self._focus, CHARS_AN_OUTLINE)[0].text
        ordered = sorted(steps.values(), key=lambda step: step["step"])
        return frame | {"steps": ordered, "steps_left_out": len(self.spans) - len(steps)}

    @cached_property
    def _focus(self) -> set[str]:
        said = [text for flag in self.record.flags for text in (flag.reason, flag.expected or "")]
        quotes = [evidence.quote for evidence in self.diagnosis.evidence]
        return terms([self.view.question.raw, self.view.answer.raw, *said, *quotes])

    def _frame(self, chars: int) -> dict[str, str]:
        flags = self.record.flags[::-1]
        parts = {
            "question": self.view.question.raw,
            "final_answer": self.view.answer.raw,
            "complaint": next((flag.reason for flag in flags if flag.reason), ""),
            "expected_answer": next((flag.expected for flag in flags if flag.expected), ""),
        }
        fitted = fit_all(list(parts.values()), self._focus, chars)
        return {name: part.text for name, part in zip(parts, fitted, strict=True) if part.text}

    def _heading(self, span_id: str) -> dict[str, Any]:
        span = self.spans[span_id]
        return {
            "step": self.number[span_id],
            "name": (span.name or "")[:LONGEST_NAME],
            "type": (span.type or "")[:LONGEST_NAME],
            "input_from_steps": sorted({self.number[source] for source in self._sources[span_id]})[-MOST_SOURCES:],
        }


def _fields(span: Span) -> list[tuple[str, str]]:
    fields = [
        (name, NOT_RECORDED if v is None else as_text(v))
        for name, v in (("input", span.input), ("output", span.output))
    ]
    if span.error or span.status == "error":
        fields.append(("error", f"{span.error.type or 'Error'}: {span.error.message or ''}" if span.error else "Error"))
    return fields


def _outward(start: Iterable[str], *neighbours: dict[str, list[str]]) -> Iterator[str]:
    order = list(start)
    seen = set(order)
    for span_id in order:
        for other in (other for links in neighbours for other in links.get(span_id, ()) if other not in seen):
            seen.add(other)
            order.append(other)
            yield other
