"""Clues in a run that could not answer: where it first had nothing to go on."""

from collections.abc import Iterator

from detection.findings import quoted
from detection.grounding.lexicon import FRAMING
from detection.run.graph import makers
from detection.run.soft_errors import erred, gives_nothing, is_at_a_loss, went_wrong
from detection.run.steps import Step
from detection.run.view import query_of, writer_of
from detection.text import share
from detection.text.words import words_of_name
from forensics.clues import Clue, excuse, told
from forensics.ranking.priors import part_of

REACH, MOST_FIELDS = 6, 60


def clues(steps: list[Step], target: Step) -> Iterator[Clue]:
    view, work = target.view, [step for step in steps if step.view is target.view and step.kind != "wrapper"]
    first = next(filter(is_at_a_loss, work), None)
    if target.failed:
        return
    if not first and not (gives_nothing(target.output.main) and any(map(went_wrong, view.fetchers))):
        return
    first = first or view.author or target
    earlier = work[-REACH:] if first.kind == "wrapper" else view.before(first, REACH)
    lookups = [step for step in earlier if step.fetches and (step.call or _is_asked(step))]
    if not lookups:
        return
    lookup, state = lookups[-1], "empty" if went_wrong(lookups[-1]) else "full"
    asked = quoted(query_of(lookup).raw)
    if state == "full" and (topic := view.subject - FRAMING):
        held = _coverage(topic, lookup)
        message = f"had a result from {lookup.name} about what was asked, and gave no answer from it"
        pointers = (lookup.made, topic), (first.made, None)
        name = f"gives up on a fitting result: {part_of(lookup)}"
        yield told(first, name, message, *pointers, family="refusal", value=2 * held - 1)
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
    for step in view.before(writer_of(lookup) or lookup, REACH):
        if view.routes(step) and step.type != "guardrail" and not any(view.routes(maker) for maker in makers(step)):
            message = f"chose {quoted(step.label)}, a branch that had no answer"
            yield told(step, f"routed to the dry lookup, {state}", message, family="wrong_route")
    opening = (writer_of(lookup) or lookup).index
    for step in work:
        if step.index > first.index or (step.index > lookup.index and state == "empty"):
            yield excuse(step, "after the run went dry")
        elif step.index < opening and step.fetches and not went_wrong(step):
            yield excuse(step, "before the run went dry")


def _coverage(topic: set[str], lookup: Step) -> float:
    """The share of the question that one passage speaks of, or a record with the call that asked for it."""
    if lookup.documents:
        return max(share(topic, document.text.terms) for document in lookup.documents)
    fields = lookup.texts[" ".join(word for key, _ in lookup.made.fields[:MOST_FIELDS] for word in words_of_name(key))]
    return share(topic, lookup.made.text.terms | lookup.input.terms | fields.terms)


def _is_asked(lookup: Step) -> bool:
    """Unlike a step that loads settings or saves a checkpoint."""
    return lookup.kind == "search" or lookup in lookup.view.path
