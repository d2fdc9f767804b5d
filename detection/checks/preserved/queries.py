"""Whether a rewritten query or a plan is still about what was asked."""

import re
from collections.abc import Iterator
from itertools import pairwise

from detection.checks.preserved.requests import THERE_AND_BACK
from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.grounding.names import CALENDAR
from detection.run.graph import follows_a_model, makers
from detection.run.requests import unasked
from detection.run.steps import Step
from detection.run.view import TraceView, lookups_of, plans
from detection.text import Text, absent, share
from detection.text.figures import MISSING, Figures
from detection.text.passage import terms_of
from detection.text.values import shape
from detection.text.words import stems

LONGEST_QUERY = 80  # In words.
FORM = 3  # With this many fields, an output is a form that was filled in, and no query.
LITTLE, MOSTLY = 0.34, 0.9  # Shares of a question's terms.
_JOURNEY = re.compile(r"\b[Ff]rom ([A-Z]\w+) to ([A-Z]\w+)")


@check(
    "lost_subject",
    "A query or a plan lost or changed what the request was about.",
    types=("llm", "transform"),
    family="bad_query",
    proofs=("swapped",),
    excusable=True,
)
def lost_subject(step: Step, view: TraceView) -> Iterator[Observation]:
    made = step.made
    if step.failed or made.calls or not made.text.words or made.size > LONGEST_QUERY or made.is_unknown:
        return
    if made.main.raw.startswith("{") and isinstance(made.data, str):
        return  # In broken JSON, keys cannot be told from values.
    if view.routes(step) or not (lookups_of(step) or plans(step)) or not view.subject:
        return
    if any(lookup.runs_a_program for lookup in lookups_of(step)):
        yield from _of_program(step, view)
        return
    yield from _reversed(step, view)
    if not (question := _asked_of(step, view)) or made.text.language != question.language != "en":
        return
    subject, keys = (view.subject, view.keys) if question is view.question else (question.terms, question.names)
    lost = absent(keys, made.terms)
    lost = lost if any(lookup.kind == "search" for lookup in lookups_of(step)) else unasked(view, lost)
    names = {name for _, leaf in made.fields if isinstance(leaf, str) for name in step.texts[leaf].names}
    new = (names | made.numbers | _in_place_of(lost, question, made.said)) - step.input.terms
    known = Figures([step.input.text])
    new -= terms_of(step.texts[value.written] for value in made.text.values if known.stated(value) is not MISSING)
    counts = {value.written for value in made.text.values if value.is_count}
    pointers: list[Pointer] = [(made, new or None), (step.input, lost or subject)]
    if lost and new and _are_alike(meant := question.as_written(lost), said := made.text.as_written(new)):
        yield Observation("swapped", f"wrote {quoted(said)} where the request says {quoted(meant)}", pointers)
    elif added := (new - counts) & terms_of(lookup.input.text for lookup in view.fetchers):
        message = f"brought in {quoted(made.text.as_written(added))}, which it was not given"
        yield Observation("added", message, pointers)
    elif len(made.fields) < FORM and 1 - len(absent(subject, made.terms)) / len(subject) < LITTLE:
        feature = "reworded" if step.kind == "model" else "replaced"
        yield Observation(feature, f"turned {quoted(question.raw)} into {quoted(made.said.raw)}", pointers)
    elif lost:
        message = f"left {quoted(question.as_written(lost))} out of {quoted(made.said.raw)}"
        yield Observation("key_lost", message, pointers)


def _reversed(step: Step, view: TraceView) -> Iterator[Observation]:
    meant, said = _JOURNEY.findall(view.question.raw), _JOURNEY.findall(step.made.text.raw)
    if len(meant) == 1 and said == [meant[0][::-1]] and not THERE_AND_BACK.search(view.question.raw):
        wrong, right = (f"from {start} to {end}" for start, end in (*said, *meant))
        message = f"wrote {quoted(wrong)} where the request says {quoted(right)}"
        yield Observation("swapped", message, [(step.made, wrong), (step.input, right)])


def _asked_of(step: Step, view: TraceView) -> Text | None:
    """The question, or the part of a plan that the step was given. A later hop is about what the one before found."""
    if any(source.kind == "search" for maker in makers(step) for source in (maker, *makers(maker))) or any(
        maker.kind == "model" or (maker.kind == "tool" and maker.input.terms & view.subject) for maker in makers(step)
    ):
        return None
    if step.kind == "code" and follows_a_model(step):
        return None
    if share(view.subject, step.input.terms) >= MOSTLY:
        return view.question
    planned = (text for maker in makers(step) if step.kind == "model" for _, text in maker.made.pieces)
    parts = [text for text in planned if text.raw.endswith("?") and text.terms and text.terms <= step.input.terms]
    return parts[0] if len(parts) == 1 else None


def _are_alike(lost: str, new: str) -> bool:
    """Whether both are names, or both numbers of one shape."""
    first, second = (bool(Text(written).numbers) for written in (lost, new))
    return first == second and (not first or shape(lost) == shape(new))


def _of_program(step: Step, view: TraceView) -> Iterator[Observation]:
    """A query has words of its own, but needs the request's names and numbers. "Q4" or "May" may become a range."""
    keys = {term for term in view.keys & step.input.terms - CALENDAR if term[0].isdigit() == term[-1].isdigit()}
    if lost := unasked(view, keys) - step.made.terms:
        message = f"left {quoted(view.question.as_written(lost))} out of {quoted(step.made.said.raw)}"
        yield Observation("condition", message, [(step.made, None), (step.input, lost)])


def _in_place_of(lost: set[str], question: Text, query: Text) -> set[str]:
    """The words that stand before the same word as a lost one did: "Basic plan" for "Senior plan"."""
    followers = {second for first, second in pairwise(stems(question.words)) if first in lost and second}
    return {first for first, second in pairwise(stems(query.words)) if second in followers} & query.terms
