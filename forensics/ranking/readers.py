"""Whether a model took its answer from the part of a result that best fits the request.

If it did, the result was wrong as it came, or about something else.
"""

from collections.abc import Iterator
from typing import NamedTuple

from detection.findings import quoted
from detection.grounding.contradictions import are_comparable, subject_of
from detection.grounding.lexicon import FRAMING
from detection.readers.encoder import Encoder
from detection.run.steps import Step
from detection.run.view import lookups_of, query_of
from detection.text import Text, absent, share
from detection.text.figures import Figures
from detection.text.passage import relevance, terms_of
from detection.text.values import Value
from forensics.clues import Clue, excuse, hint, told
from forensics.lineage.expected import texts_of
from forensics.lineage.following import Lineage
from forensics.ranking.passages import sentences_of
from forensics.ranking.priors import part_of, setting_of

MOST_READERS, MOST_VALUES, MOST_ENCODED, REACH = 8, 60, 5, 8
DRAWN = 0.5  # The share of an answer's own terms that the sentence it rests on has.
TERSE = 5  # In words.


class Reading(NamedTuple):
    used: Text
    rivals: list[Text]


def clues(lineage: Lineage, encoder: Encoder | None) -> Iterator[Clue]:
    readers = [step for step in lineage.steps if step.context and not step.acts and not step.view.routes(step)]
    readers = [step for step in readers if not any(lookup.runs_a_program for lookup in lookups_of(step))]
    for step in readers[-MOST_READERS:]:
        view = step.view
        lookups = [each for each in view.before(step, REACH) if each.fetches and each in view.path and each.made.terms]
        if not lookups or not view.subject or setting_of(view) not in ("agent", "pipeline"):
            continue
        asked = view.question if step is view.author or lookups[-1].kind != "search" else query_of(lookups[-1])
        for lookup in reversed(lookups):
            if reading := _of_values(step, lookup) or _of_sentences(step, lookup, asked):
                yield from _judged(step, lookup, reading, asked, encoder)
                break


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
    others = (v for v in given.values[:MOST_VALUES] if _could_answer(v, holders[0]) and not said.holders(v))
    return Reading(used, _arrived(step, [*map(_described, others)]))


def _could_answer(other: Value, used: Value) -> bool:
    return are_comparable(used, other) or (
        other.kind == used.kind and not (used.unit or other.unit) and bool(other.key)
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
    used, rivals = reading
    own, *others = relevance(asked.terms - FRAMING, [used, *rivals])
    ranked = [text for _, text in sorted(zip(others, rivals, strict=True), key=lambda pair: -pair[0])]
    fits = {"words": (own, sorted(others, reverse=True))}
    if encoder:
        first, *rest = encoder.similarities([asked.raw], [text.raw for text in (used, *ranked[:MOST_ENCODED])])[0]
        fits["meaning"] = first, rest
    # A model that only points at a few words may point at the wrong ones of the right sentence.
    manner = "tersely" if len(step.made.said.words) < TERSE and step is step.view.author else "in full"
    topic = (asked.terms & step.view.subject or asked.terms) - FRAMING
    missing = absent(topic, terms_of(texts_of(lookup.made))) if lookup.kind == "search" else set()
    lacks_a_name = bool(missing & (asked.names | asked.numbers))
    for reader, (fit, rest) in fits.items():
        if rest and max(rest) > fit and max(others) >= own and not lacks_a_name:
            best = ranked[rest.index(max(rest))]
            message = f"answered from {quoted(used.raw)}, though {quoted(best.raw)} fits the question better"
            name, value = f"passed over the best match by the {reader} of the question", min(5 * (max(rest) - fit), 1)
            yield told(step, name, message, (lookup.made, best.terms), (step.made, None), value=value)
        elif manner == "in full":
            lead = min(0.5 + 3 * (fit - max(rest, default=0)), 1)
            yield excuse(step, f"read the best match by the {reader} of the question: {lookup.kind}", lead)
    yield Clue(lookup, f"was read {manner}: {part_of(lookup)}")
    if missing:
        message = f"returned {quoted(used.raw)}, and nothing about {quoted(asked.as_written(missing))}"
        pointers = (lookup.made, used.terms), (lookup.input, missing)
        yield told(lookup, "answered about something else", message, *pointers, value=2 * len(missing) / len(topic))
        yield hint(lookup, "lacks a name of the question", lacks_a_name)
