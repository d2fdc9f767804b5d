"""Whether a sum that is written out, or was handed to a calculator, comes to its result."""

import re
from collections.abc import Iterator
from itertools import pairwise

from detection.checks.registry import check
from detection.findings import Observation, quoted
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text.expressions import evaluate, wrong_sums
from detection.text.sentences import sentence_at

LONGEST_RESULT = 6  # In words.
MOST_VALUES = 60
_TREND = re.compile(
    r"(?<!not )(?<!n't )\b(?:(?P<up>grew|rose|increased)|fell|dropped|decreased|declined|shrank)\b"
    r"[\d\s*,.%()]*(?:by [\d\s*,.%$€£]+)?from[\s*$€£]*\Z"
)
_TO = re.compile(r"[*%]*(?: [^\W\d]+){0,3}\** to[\s*$€£]*")
_SIGNS = ("-", "−", "-$", "(")


@check(
    "wrong_arithmetic",
    "A tool, or a model that shows its working, gave another number than a sum comes to.",
    types=("tool", "llm"),
    family="reasoning_error",
    rules={"calculator": "warning", "working": "warning", "trend": "warning"},
    proofs=("calculator", "working", "trend"),
)
def wrong_arithmetic(step: Step, view: TraceView) -> Iterator[Observation]:
    if step.kind == "model":
        for written, right in () if step.acts or "=" not in step.made.main.raw else wrong_sums(step.made.main):
            if not _is_quoted(written, step):
                message = f"wrote {quoted(written)}, which comes to {right:,.6g}"
                yield Observation("working", message, [(step.made, written)])
        yield from () if step.acts else _against_its_figures(step)
    elif len(step.input.pieces) == 1 and step.made.size <= LONGEST_RESULT and not step.failed:
        asked, results = step.input.pieces[0].text.raw, step.made.text.values
        if (
            results
            and (total := evaluate(asked)) is not None
            and not any(abs(abs(total) - v.amount) <= v.error for v in results)
        ):
            message = f"returned {quoted(results[-1].written)} for {quoted(asked)}, which comes to {total:,.6g}"
            yield Observation("calculator", message, [(step.made, None), (step.input, None)], family="bad_tool_result")


def _is_quoted(working: str, step: Step) -> bool:
    """A reply may repeat a user's sum in order to correct it."""
    request = step.context.request if step.context else None
    return request is not None and step.texts[working].spaced in request.text.spaced


def _against_its_figures(step: Step) -> Iterator[Observation]:
    """ "It grew from 5,120 to 4,480"."""
    text = step.made.main
    for first, second in pairwise(text.values[:MOST_VALUES]) if "from" in text.raw else ():
        start = sentence_at(text.raw, first.start)[0]
        trend = _TREND.search(text.raw, start, first.start)
        is_a_change = first.kind == second.kind == "number" and not (first.is_year or second.is_year)
        if not (
            trend and is_a_change and first.unit == second.unit and _TO.fullmatch(text.raw, first.end, second.start)
        ):
            continue
        is_signed = any(text.raw.endswith(_SIGNS, 0, each.start) for each in (first, second))
        if first.amount != second.amount and (first.amount < second.amount) != bool(trend["up"]) and not is_signed:
            written = text.raw[trend.start() : second.end]
            message = f"wrote {quoted(written)}, which is a {'fall' if trend['up'] else 'rise'}"
            yield Observation("trend", message, [(step.made, written)])
