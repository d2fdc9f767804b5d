"""Whether a sum that is written out, or was handed to a calculator, comes to its result."""

from collections.abc import Iterator
from math import isclose

from detection.checks.registry import check
from detection.findings import Observation, quoted
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text.expressions import evaluate, wrong_sums

LONGEST_RESULT = 6  # In words.


@check(
    "wrong_arithmetic",
    "A tool, or a model that shows its working, gave another number than a sum comes to.",
    types=("tool", "llm"),
    family="reasoning_error",
    rules={"calculator": "warning", "working": "warning"},
    proofs=("calculator", "working"),
)
def wrong_arithmetic(step: Step, view: TraceView) -> Iterator[Observation]:
    if step.kind == "model":
        for written, right in () if step.acts or "=" not in step.made.main.raw else wrong_sums(step.made.main):
            if not _is_quoted(written, step):
                message = f"wrote {quoted(written)}, which comes to {right:,.6g}"
                yield Observation("working", message, [(step.made, written)])
    elif len(step.input.pieces) == 1 and step.made.size <= LONGEST_RESULT and not step.failed:
        asked, results = step.input.pieces[0].text.raw, step.made.text.values
        if (
            results
            and (total := evaluate(asked)) is not None
            and not any(isclose(abs(total), v.amount, abs_tol=v.error) for v in results)
        ):
            message = f"returned {quoted(results[-1].written)} for {quoted(asked)}, which comes to {total:,.6g}"
            yield Observation("calculator", message, [(step.made, None), (step.input, None)], family="bad_tool_result")


def _is_quoted(working: str, step: Step) -> bool:
    """A reply may repeat a user's sum in order to correct it."""
    request = step.context.request if step.context else None
    return request is not None and step.texts[working].spaced in request.text.spaced
