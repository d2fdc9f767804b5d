"""Whether the fields that a step reads out of a text hold what the text says."""

import re
from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Finding, Pointer, quoted
from detection.matching import derivable
from detection.steps import Step
from detection.text import Text, is_number, stem
from detection.view import TraceView

MOST_FIELDS = 40
NEAR = 4  # In words, between a field's name and its value in the text.
_JUDGEMENT = re.compile(
    r"score|rating|confidence|probab|priority|count|total|sum|average|index|rank|year|date|time|step"
)


@check(
    "misread_field",
    "A field read out of a text holds a value that is not there, or another field's value.",
    types=("llm", "transform"),
    family="hallucination",
)
def misread_field(step: Step, view: TraceView) -> Iterator[Finding]:
    if not isinstance(step.made.data, dict) or step.made.calls or step.partial or not step.input.pieces:
        return
    fields = [(key, step.texts[str(leaf)]) for key, leaf in step.made.fields if type(leaf) in (str, int, float)]
    fields = [(key, value) for key, value in fields if value.terms]
    copied = [(key, value) for key, value in fields if value.terms <= step.input.terms]
    if not 2 <= len(fields) <= MOST_FIELDS or len(copied) * 2 < len(fields):
        return  # It composes, and does not extract.
    if finding := _swapped(step, copied) or (_made_up(step, fields) if step.kind == "model" else None):
        yield finding


def _made_up(step: Step, fields: list[tuple[str, Text]]) -> Finding | None:
    best: Finding | None = None
    for key, value in fields:
        new = value.terms - step.input.terms
        if not new or len(value.words) > 4 or _JUDGEMENT.search(key) or value.raw.startswith("0."):
            continue
        if numbers := new & value.numbers:
            plain = len(value.words) == 1 and len(value.words[0]) > 1
            score = 0.82 if plain and not all(derivable(n, step.input.numbers, units=False) for n in numbers) else 0.2
        else:
            score = 0.4
        if not best or score > best.score:
            pointers: list[Pointer] = [(step.made, value.raw), (step.input, step.texts[key].terms)]
            best = Finding(score, f"gave {quoted(key)} as {quoted(value.raw)}, which is not in its input", pointers)
            best.symptom = True
    return best


def _swapped(step: Step, fields: list[tuple[str, Text]]) -> Finding | None:
    """Two fields, each with the number that stands next to the other's name."""
    numbers = {key: value.words[0] for key, value in fields if len(value.words) == 1 and is_number(value.words[0])}
    if len(set(numbers.values())) < 2 or step.input.size > 2000:
        return None
    sentences = [sentence for _, text in step.input.pieces for sentence in text.sentences if sentence.numbers]
    beside = {key: _numbers_beside(step.texts[key].terms, sentences) for key in numbers}
    for key, number in numbers.items():
        others = (
            o for o in numbers if numbers[o] in beside[key] and number in beside[o] and numbers[o] not in beside[o]
        )
        if number not in beside[key] and (other := next(others, None)):
            family = "reasoning_error" if step.kind == "model" else "altered_value"
            pointers: list[Pointer] = [(step.made, {number}), (step.input, {number})]
            return Finding(0.85, f"swapped the values of {quoted(key)} and {quoted(other)}", pointers, family=family)
    return None


def _numbers_beside(name: set[str], sentences: list[Text]) -> set[str]:
    """For each mention of the name, the nearest number."""
    found = set()
    for words in (sentence.words for sentence in sentences if not name.isdisjoint(sentence.terms)):
        places = [place for place, word in enumerate(words) if is_number(word)]
        for mention in (place for place, word in enumerate(words) if stem(word) in name):
            nearest = min(places, key=lambda place: abs(place - mention - 0.1), default=-NEAR - 1)
            if abs(nearest - mention) <= NEAR:
                found.add(words[nearest])
    return found
