"""Whether a model took its answer from the part of a result that best fits the request.

If it did, the result was wrong as it came.
"""

import re
from collections.abc import Iterator
from math import log1p
from typing import NamedTuple

from detection.findings import quoted
from detection.grounding.contradictions import are_comparable, subject_of
from detection.grounding.lexicon import FRAMING
from detection.readers.encoder import Encoder
from detection.run.soft_errors import gives_nothing, is_at_a_loss
from detection.run.steps import Step
from detection.run.view import lookups_of, plans, query_of, ranks
from detection.text import Text, absent, share
from detection.text.figures import Figures
from detection.text.passage import relevance
from detection.text.values import Value
from detection.text.words import stems
from forensics.clues import Clue, excuse, hint, told
from forensics.lineage.expected import texts_of
from forensics.lineage.following import Lineage
from forensics.ranking.passages import DRAWN, is_terse, sentences_of
from forensics.ranking.priors import part_of, setting_of
from forensics.ranking.relays import of_rewording

MOST_READERS, MOST_VALUES, MOST_ENCODED, REACH = 8, 60, 5, 8
_YES_OR_NO_QUESTION = re.compile(
    r"(?:^|[.?!,] )(?:is|are|am|was|were|can|could|may|do|does|did|will|would|should|has|have)\b(?! you\b)", re.I
)
_YES_OR_NO = re.compile(r"\W*(?:yes|no|not|absolutely)\b", re.I)


class Reading(NamedTuple):
    used: Text
    rivals: list[Text]
    other_field: Value | None = None  # The value of the field that the question names, if it took another.


def clues(lineage: Lineage, encoder: Encoder | None) -> Iterator[Clue]:
    readers = [step for step in lineage.steps if step.context and not step.acts and not step.view.routes(step)]
    readers = [step for step in readers if not any(lookup.runs_a_program for lookup in lookups_of(step))]
    for step in readers[-MOST_READERS:]:
        view = step.view
        if not view.subject or setting_of(view) not in ("agent", "pipeline") or plans(step) or ranks(step):
            continue
        lookups = [each for each in view.before(step, REACH) if each.fetches and each in view.path and each.made.terms]
        if view is lineage.view and (lookups or step is view.author):
            yield from _of_task(step)
        if reworded := of_rewording(step):
            yield reworded
        elif lookups and (step is view.author or _is_a_hop(step, lookups[-1])):
            asked = view.question if step is view.author else query_of(lookups[-1])
            for lookup in reversed(lookups):
                if reading := _of_values(step, lookup) or _of_sentences(step, lookup, asked):
                    yield from _judged(step, lookup, reading, asked, encoder)
                    break


def _is_a_hop(step: Step, lookup: Step) -> bool:
    """Whether it is known what a model that is not the author was to find: the answer to its search's question."""
    return lookup.kind == "search" and lookup in step.sources and query_of(lookup).raw.endswith(("?", "？"))


def _of_task(step: Step) -> Iterator[Clue]:
    """A yes or a no can be wrong though all of its words and values are its source's."""
    assert step.context
    said, question = step.made.said, step.view.question
    if not (gives_nothing(said) or is_at_a_loss(step) or "```" in step.made.main.raw):
        is_asked = step is step.view.author and _YES_OR_NO_QUESTION.search(question.raw)
        yield hint(step, "gives a verdict", bool(is_asked or _YES_OR_NO.match(said.raw)))
        yield hint(
            step, f"adds words: {part_of(step)}", log1p(len(step.context.lacks(said.terms - question.terms - FRAMING)))
        )


def _arrived(step: Step, texts: list[Text]) -> list[Text]:
    assert step.context
    return [text for text in texts if 2 * len(step.context.lacks(text.terms)) < len(text.terms)]


def _of_values(step: Step, lookup: Step) -> Reading | None:
    given, asked = Figures(texts_of(lookup.made)), Figures([step.view.question])
    own = (value for value in step.made.said.values[:MOST_VALUES] if not (value.is_citation or asked.holders(value)))
    holders = next(filter(None, map(given.holders, own)), None)
    if not holders:
        return None
    said = Figures([step.made.said])
    used = max(map(_described, holders), key=lambda text: len(text.terms & step.view.subject))
    others = [v for v in given.values[:MOST_VALUES] if _could_answer(v, holders[0]) and not said.holders(v)]
    topic = step.view.subject - FRAMING
    used_keys = {term for value in given.values[:MOST_VALUES] if said.holders(value) for term in stems(value.key[-1:])}
    named = (value for value in others if value.key and topic.intersection(stems(value.key[-1:])) - used_keys)
    other_field = next(named, None) if holders[0].key and topic.isdisjoint(used_keys) else None
    return Reading(used, _arrived(step, [*map(_described, others)]), other_field)


def _could_answer(other: Value, used: Value) -> bool:
    return are_comparable(used, other) or (
        other.kind == used.kind and not (used.unit and other.unit) and bool(other.key)
    )


def _described(value: Value) -> Text:
    return Text(subject_of(value) if value.key else value.clause)


def _of_sentences(step: Step, lookup: Step, asked: Text) -> Reading | None:
    passages = _arrived(step, sentences_of(texts_of(lookup.made))) if lookup.kind == "search" else []
    said = step.made.said.terms - asked.terms - FRAMING
    drawn = [(share(said, each.terms), len(asked.terms & each.terms)) for each in passages]
    if not said or not passages or max(drawn)[0] < DRAWN:
        return None
    used = passages.pop(drawn.index(max(drawn)))
    return Reading(used, passages)


def _judged(step: Step, lookup: Step, reading: Reading, asked: Text, encoder: Encoder | None) -> Iterator[Clue]:
    used, rivals, other_field = reading
    if other_field:
        message = f"did not give {quoted(other_field.written)}, which stands under {quoted('_'.join(other_field.key))}"
        yield told(step, "read another field", message, (lookup.made, other_field.written), (step.made, None))
    own, *others = relevance(asked.terms - FRAMING, [used, *rivals])
    ranked = [text for _, text in sorted(zip(others, rivals, strict=True), key=lambda pair: -pair[0])]
    fits = {"words": (own, sorted(others, reverse=True))}
    if encoder:
        first, *rest = encoder.similarities([asked.raw], [text.raw for text in (used, *ranked[:MOST_ENCODED])])[0]
        fits["meaning"] = first, rest
    keys = step.view.keys if asked is step.view.question else asked.names | asked.numbers
    lacks_a_name = lookup.kind == "search" and absent(keys, lookup.made.terms)
    for reader, (fit, rest) in fits.items():
        if rest and max(rest) > fit and max(others) >= own and not lacks_a_name:
            best = ranked[rest.index(max(rest))]
            message = f"answered from {quoted(used.raw)}, though {quoted(best.raw)} fits the question better"
            name, value = f"passed over the best match by the {reader} of the question", min(5 * (max(rest) - fit), 1)
            yield told(step, name, message, (lookup.made, best.terms), (step.made, None), value=value)
        elif not (is_terse(step) and lookup.kind == "search"):
            lead = min(0.5 + 3 * (fit - max(rest, default=0)), 1)
            yield excuse(step, f"read the best match by the {reader} of the question", lead)
