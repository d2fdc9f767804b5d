"""Clues in a run that could not answer: where it first had nothing to go on."""

from collections.abc import Iterator

from detection.findings import quoted
from detection.run.soft_errors import abstains, erred, gives_nothing, went_wrong
from detection.run.speech_cues import names_a_gap
from detection.run.steps import Step
from detection.run.view import query_of, writer_of
from detection.text import share
from forensics.clues import Clue, told
from forensics.ranking.priors import part_of

REACH = 6


def is_at_a_loss(step: Step) -> bool:
    return step.kind == "model" and not step.acts and bool(abstains(step.made.said) or names_a_gap(step.made.said))


def clues(steps: list[Step], target: Step) -> Iterator[Clue]:
    view, work = target.view, [step for step in steps if step.view is target.view and step.kind != "wrapper"]
    first = next(filter(is_at_a_loss, work), None)
    if not first and not (gives_nothing(target.output.main) and any(map(went_wrong, view.fetchers))):
        return
    first = first or view.author or target
    if first.context and view.subject:
        given = (text for entry in first.context.new if entry.role != "system" for text in entry.text.sentences)
        held = max(
            (
                share(view.subject, text.terms)
                for text in given
                if not text.terms <= view.question.terms and "?" not in text.raw
            ),
            default=0,
        )
        yield Clue(first, "gives up with little to go on", 1 - held)
    lookups = [step for step in view.before(first, REACH) if step.fetches and (step.call or _is_asked(step))]
    if not lookups:
        return
    lookup, state = lookups[-1], "empty" if went_wrong(lookups[-1]) else "full"
    asked = quoted(query_of(lookup).raw)
    message = f"returned nothing from which {first.name} could answer {asked}"
    yield told(lookup, f"ran dry, {state}: {part_of(lookup)}", message, (lookup.made, None), (first.made, None))
    if not erred(lookup) and (writer := writer_of(lookup)):
        message = f"asked for {asked}, which brought back no answer"
        yield told(writer, f"led to the dry lookup, {state}: {part_of(writer)}", message, family="bad_query")
    for step in view.after(lookup, REACH):
        if step.kind == "select" and step.index < first.index and len(step.documents) < len(step.documents_given):
            yield told(
                step,
                "dropped documents before the run went dry",
                f"dropped documents, and {first.name} could not answer from the rest",
                (step.input, None),
                (first.made, None),
            )
    opening = (writer_of(lookup) or lookup).index
    for step in work:
        if step.index > first.index or (step.index > lookup.index and state == "empty"):
            yield Clue(step, "after the run went dry")
        elif step.index < opening and step.fetches and not went_wrong(step):
            yield Clue(step, "before the run went dry")


def _is_asked(lookup: Step) -> bool:
    """Unlike a step that loads settings or saves a checkpoint."""
    return lookup.kind == "search" or lookup in lookup.view.path
