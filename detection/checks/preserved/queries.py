"""Whether a rewritten query or a plan is still about what was asked."""

from collections.abc import Iterator
from itertools import pairwise

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.run.steps import Step
from detection.run.view import TraceView, lookups_of, makers
from detection.text import Text, absent, share
from detection.text.words import stems

LONGEST_QUERY = 80  # In words.
LITTLE = 0.34  # The share of a question's terms.


@check(
    "lost_subject",
    "A query or a plan lost or changed what the request was about.",
    types=("llm", "transform"),
    family="bad_query",
    excusable=True,
)
def lost_subject(step: Step, view: TraceView) -> Iterator[Observation]:
    made, question = step.made, view.question
    if (
        step.failed
        or made.calls
        or not made.text.words
        or made.size > LONGEST_QUERY
        or made.is_unknown
        or view.routes(step)
    ):
        return
    if (
        all(lookup.runs_a_program for lookup in lookups_of(step))
        or not view.subject
        or share(view.subject, step.input.terms) < 0.9
    ):
        return
    if (
        any(maker.kind in ("model", "tool") for maker in makers(step))
        or made.text.language != question.language != "en"
    ):
        return  # A later hop is about what the one before it found.
    lost = absent(view.keys, made.terms)
    new = (made.text.names | made.numbers | _in_place_of(lost, question, made.said)) - step.input.terms
    pointers: list[Pointer] = [(made, new or None), (step.input, lost or view.subject)]
    if lost and new and bool(lost & question.numbers) == bool(new & made.numbers):
        message = (
            f"wrote {quoted(made.text.as_written(new))} where the request says {quoted(question.as_written(lost))}"
        )
        yield Observation("swapped", message, pointers)
    elif 1 - len(absent(view.subject, made.terms)) / len(view.subject) < LITTLE:
        feature = "reworded" if step.kind == "model" else "replaced"
        yield Observation(feature, f"turned {quoted(question.raw)} into {quoted(made.said.raw)}", pointers)
    elif lost:
        yield Observation(
            "key_lost", f"left {quoted(question.as_written(lost))} out of {quoted(made.said.raw)}", pointers
        )


def _in_place_of(lost: set[str], question: Text, query: Text) -> set[str]:
    """The words that stand before the same word as a lost one did: "Basic plan" for "Senior plan"."""
    followers = {second for first, second in pairwise(stems(question.words)) if first in lost and second}
    return {first for first, second in pairwise(stems(query.words)) if second in followers} & query.terms
