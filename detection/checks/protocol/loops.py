"""Calls that were made more often than they should have been."""

import re
from collections.abc import Iterator
from itertools import pairwise

from detection.checks.registry import check
from detection.findings import Observation, quoted
from detection.run.soft_errors import erred, gives_nothing, is_pending
from detection.run.steps import Step
from detection.run.tool_names import changes_something
from detection.run.view import TraceView, writer_of

FEWEST_REPEATS = 3
_MANY = re.compile(r"\b(?:twice|both|each|times|pair|couple)\b", re.I)


@check(
    "loop",
    "The same call was made again and again with the same result, or the same change was made twice.",
    family="loop",
    once=True,
    rules={"stuck": "error"},
    proofs=("done_twice",),
)
def loop(last: Step, view: TraceView) -> Iterator[Observation]:
    repeats: dict[tuple[object, ...], list[Step]] = {}
    for step in view.fetchers:
        if step.input.recorded:
            repeats.setdefault((step.component, step.input.text, step.made.text), []).append(step)
    yield from _done_twice(view)
    latest = {(step.component, step.input.text): step for step in view.fetchers}
    for steps in repeats.values():
        # A result that changed in the end was being waited for.
        if len(steps) >= FEWEST_REPEATS and latest[steps[0].component, steps[0].input.text] is steps[-1]:
            gave_up = last.failed or last.made.calls or (gives_nothing(view.answer) and not is_pending(steps[-1]))
            ended_there = steps[-1] is view.fetchers[-1] and (gave_up or erred(steps[-1]))
            message = f"called {steps[0].name} {len(steps)} times with the same input and the same result"
            culprit = writer_of(steps[1]) or steps[1]
            yield Observation("stuck" if ended_there else "repeated", message, [(steps[-1].input, None)], culprit)


def _done_twice(view: TraceView) -> Iterator[Observation]:
    for first, second in pairwise(view.fetchers):
        if second.call and _repeats_a_change(first, second) and not _may_be_meant(first, second, view):
            message = f"called {second.name} again with {quoted(second.input.text.raw)}, though it had worked"
            yield Observation("done_twice", message, [(first.made, None), (second.made, None)], second.call[0])


def _may_be_meant(first: Step, repeat: Step, view: TraceView) -> bool:
    """Whether the reply gives both ids, or the request may be for several. A count in the call is of something else."""
    request, passed = view.question, {each.amount for each in repeat.input.text.values}
    counts = (each for each in request.values if each.is_count and each.amount > 1 and each.amount not in passed)
    is_told = _ids_of(first) | _ids_of(repeat) <= {each.written for each in view.answer.values}
    return is_told or request.language != "en" or any(counts) or _MANY.search(request.raw) is not None


def _ids_of(tool: Step) -> set[str]:
    return {each.written for each in tool.made.text.values if each.kind == "code"}


def _repeats_a_change(first: Step, second: Step) -> bool:
    """Whether two calls for one request made two things of one amount, such as two refunds, each with its own id."""
    if first.component != second.component or first.input.text is not second.input.text or not first.input.numbers:
        return False
    askers = {tool.call[0] for tool in (first, second) if tool.call}
    requests = {id(asker.context.request) for asker in askers if asker.context}
    if len(askers) < 2 or len(requests) > 1 or not changes_something(first.name) or erred(first) or erred(second):
        return False
    one, other = _ids_of(first), _ids_of(second)
    return bool(one - other and other - one)
