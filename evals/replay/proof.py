"""Decides what a set of replays proves. Pure.

A step is the proven cause if the answer is still wrong without its repair, right with it, and not made right by the
repair of any earlier step.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from evals.matching.literal import contains
from evals.runs import checks
from evals.specs import CaseSpec
from forensics.results import Diagnosis
from ingest.content.shapes import leaves, main_text
from ingest.content.summary import output_of, top_spans
from ingest.delivery import BadInput
from ingest.merge import NEVER
from ingest.record import Record
from tracelens_client.evals.wire import Finding, Proof, ReplayAttempt, Tried
from tracelens_client.wire import Span

DETAIL_LENGTH = 500


class _Step(Struct):
    span: Span
    findings: dict[str, set[Finding]]  # By the way that it was replayed; a way may have been tried several times.

    def gave(self, how: str, *findings: Finding) -> bool:
        return how in self.findings and self.findings[how] <= set(findings)

    @property
    def name(self) -> str:
        return self.span.component_key or self.span.span_id

    @property
    def cleared(self) -> bool:
        """The answer came out right with this step as it was recorded."""
        return self.gave("control", "right")

    @property
    def repaired(self) -> bool:
        return any("right" in self.findings.get(how, ()) for how in ("rerun", "patch"))


def prove(
    record: Record, diagnosis: Diagnosis, spec: CaseSpec, attempts: Sequence[ReplayAttempt], answer_path: str = ""
) -> Proof:
    """`spec` says what a right answer is."""
    spans = {span.span_id: span for span in record.spans}
    if unknown := next((attempt.span_id for attempt in attempts if attempt.span_id not in spans), None):
        raise BadInput(f"span_id: the trace has no span “{unknown}”")
    tried = [_judged(attempt, spans[attempt.span_id], spec, answer_path) for attempt in attempts]
    findings: defaultdict[str, dict[str, set[Finding]]] = defaultdict(dict)
    for one in tried:
        findings[one.span_id].setdefault(one.how, set()).add(one.finding)
    # Data flows from a step once it has ended. Among equals the later start is the inner one, and goes first.
    order = record.spans
    if all(span.end_time for span in order):
        order = sorted(order, key=lambda span: span.end_time or NEVER, reverse=True)[::-1]
    steps = [_Step(span, findings.get(span.span_id, {})) for span in order]
    repaired = [index for index, step in enumerate(steps) if step.repaired]
    if not repaired:
        refusal = next((f" {one.detail}" for one in reversed(tried) if one.finding == "refused"), "")
        return Proof(reason=f"No repair made the answer right.{refusal}", attempts=tried)
    at = next((index for index in repaired if not steps[index].cleared), repaired[-1])
    step = steps[at]
    if doubt := _doubt(step, steps[:at], record, diagnosis, spec):
        return Proof(reason=f"Repairing {step.name} made the answer right, but {doubt}.", attempts=tried)
    repair = "a corrected output" if step.gave("patch", "right") else "a new run"
    earlier = sum(other.cleared or other.gave("rerun", "wrong") or other.gave("patch", "wrong") for other in steps[:at])
    reason = f"With {step.name} as recorded the answer is still wrong, and with {repair} of it the answer is right."
    if earlier:
        reason += f" Repairing an earlier step made no difference ({earlier} tried)."
    return Proof(span_id=step.span.span_id, component_key=step.name, reason=reason, attempts=tried)


def _judged(attempt: ReplayAttempt, span: Span, spec: CaseSpec, answer_path: str) -> Tried:
    finding: Finding
    if attempt.refused or attempt.error:
        finding, detail = "refused" if attempt.refused else "error", attempt.refused or attempt.error or ""
    else:
        results = checks.run_checks(spec, attempt.output, None, path=answer_path)
        outcomes = {result.outcome: result.reason for result in results}
        if "error" in outcomes:
            raise BadInput(f"expected: {outcomes['error']}")
        finding, detail = "wrong" if "failed" in outcomes else "right", _text(attempt.output)
    component = span.component_key or span.span_id
    return Tried(span.span_id, component, attempt.how, finding, detail[:DETAIL_LENGTH])


def _doubt(step: _Step, earlier: list[_Step], record: Record, diagnosis: Diagnosis, spec: CaseSpec) -> str | None:
    crashed = any(span.status == "error" for span in top_spans(record))
    failing: tuple[Finding, ...] = ("wrong", "error") if crashed else ("wrong",)
    if "right" in step.findings.get("control", ()):
        return "so did the control without the repair: the fault is gone, is elsewhere, or comes and goes"
    if not step.gave("control", *failing):
        return "no control showed that it is still wrong without the repair"
    if not (step.gave("rerun", "right") or step.gave("patch", "right")):
        return "not every time"
    suspects = [cause.span_id for cause in diagnosis.candidates]
    above = suspects[: suspects.index(step.span.span_id)] if step.span.span_id in suspects else suspects
    for other in (other for other in earlier if not other.cleared):
        patched = other.gave("patch", *failing)
        # Running a step with a bug in it again repairs nothing, so that clears no likelier suspect.
        if other.span.span_id in above and not patched:
            return f"{other.name} is earlier and more suspect; give it a corrected output too"
        unhealthy = diagnosis.roles.get(other.span.span_id) == "propagated"
        if unhealthy and not (patched or other.gave("rerun", *failing)):
            return f"{other.name} is earlier, is not healthy, and was not tried"
    if earlier and not step.gave("rerun", "right") and _hands_over_the_answer(step.span, record, spec):
        return "correcting the step that writes the answer always does, and its input did not hold the right one"
    return None


def _hands_over_the_answer(span: Span, record: Record, spec: CaseSpec) -> bool:
    """Whether this step writes the answer without having been given the right one. Tools and retrievers never count."""
    final, own = _text(output_of(record)), _text(span.output)
    if span.type in ("retriever", "tool") or not (final and own and (own in final or final in own)):
        return False
    given = "\n".join(str(leaf) for _, leaf in leaves(span.input))
    return not (spec.expected and contains(given, spec.expected))


def _text(output: Any) -> str:
    return "" if output is None else main_text(output, "output")
