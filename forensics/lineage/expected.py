"""What the answer should have said and did not, and which texts hold that."""

import re
from typing import NamedTuple

from detection.grounding.lexicon import FRAMING, stemmed
from detection.run.envelopes import parse_json
from detection.run.payload import Payload
from detection.run.steps import Step
from detection.text import Text, share
from detection.text.figures import Figures
from detection.text.values import Value
from ingest.content import shapes as content

LONGEST_VALUE = 12  # In terms. Anything longer is prose, which may have been put in other words.
FOLLOWS_THE_ANSWER = 0.6  # Prose that shares this much with the answer differs from it in its values.
LONGEST_PHRASE = 6  # In words.
BY_CHANCE = 0.7  # What a sighting of a small bare number is worth.
MOST_TEXTS = 200
REMARKS = stemmed("""
said say mention answer correct right expected reply actually instead supposed should yes true false ja nein
""")
_CORRECTION = re.compile(r"(?<=\w)(?:, not| \(not| instead of| rather than) [^.]{1,40}\.?\Z")


class Sighting(NamedTuple):
    amount: float  # From 0 to 1.
    written: str = ""


NOWHERE = Sighting(0)


class Expected:
    def __init__(self, expected: str, answer: Text, question: Text) -> None:
        if (record := parse_json(expected)) is not None:  # The names of its fields are no part of the value.
            expected = ", ".join(str(leaf) for _, leaf in content.leaves(record))
        self.text = text = Text(_CORRECTION.sub("", expected))
        said = Figures([answer, question])
        self.is_prose = len(text.terms) > LONGEST_VALUE
        differs_in_values = not self.is_prose or share(text.terms, answer.terms) >= FOLLOWS_THE_ANSWER
        self.values = [value for value in text.values if not said.holders(value)] if differs_in_values else []
        asked = question.terms if len(question.terms) < 5 * LONGEST_VALUE else set()
        unsaid = text.terms - answer.terms - asked - REMARKS
        names = unsaid & text.names if not self.is_prose and len(text.words) > 4 else set()
        self.terms = names or (unsaid - FRAMING if self.is_prose else unsaid)
        if not self.values and text.values and not self.is_prose and not self.terms - text.numbers:
            self.terms = set()  # The answer has the same value in another form.

    def __bool__(self) -> bool:
        return bool(self.values or self.terms)

    @property
    def is_exact(self) -> bool:
        """Whether it is a value, a name or a few words, and no sentence or remark."""
        return bool(self.values) or not (self.is_prose or self.text.negations or len(self.text.words) > LONGEST_PHRASE)

    @property
    def written(self) -> str:
        return self.values[0].phrase if self.values else self.text.raw

    def held_by(self, texts: list[Text]) -> Sighting:
        texts = texts[-MOST_TEXTS:]
        if self.values:
            figures = Figures(texts)
            found = [(value, figures.holders(value)) for value in self.values]
            amounts = [max((_trust(value, holder) for holder in holders), default=0) for value, holders in found]
            holder = next((holders[0] for _, holders in found if holders), None)
            return Sighting((sum(amounts) / len(amounts) + max(amounts)) / 2, holder.phrase) if holder else NOWHERE
        holders = [text for text in texts if not self.terms.isdisjoint(text.terms)]
        if not holders:
            return NOWHERE
        whole = max(holders, key=lambda text: len(self.terms & text.terms))
        sentences = (each for text in holders for each in text.sentences)
        best = max(sentences, key=lambda sentence: len(self.terms & sentence.terms), default=whole)
        if self.is_prose:
            return Sighting(share(self.terms, whole.terms), best.raw)
        is_phrase = any(self.text.spaced in text.spaced for text in holders)
        return Sighting(1 if is_phrase else 0.9 * share(self.terms, best.terms) ** 2, best.as_written(self.terms))

    def made_by(self, step: Step) -> Sighting:
        return self.held_by([d.text for d in step.documents if d.text.raw] or texts_of(step.made))

    def given_to(self, step: Step) -> Sighting:
        if step.context:
            return self.held_by([entry.text for entry in step.context.entries if entry.role != "tools"])
        return self.held_by([text for payload in step.given for text in texts_of(payload)])


def texts_of(payload: Payload) -> list[Text]:
    """Documents without their ids and scores, or else all of it with its fields' names."""
    return [document.text for document in payload.documents or () if document.text.raw] or [payload.text]


def _trust(value: Value, holder: Value) -> float:
    """The chance that a sighting is of the value itself, and not of the same number by accident."""
    if value.kind == "number" and value.unit != holder.unit and not holder.key and value.unit and holder.unit:
        return 0 if value.amount * value.unit.size != holder.amount * holder.unit.size else 1
    if value.kind == "number" and value.unit and not (holder.unit or holder.key) and holder.noun != value.noun:
        return 0 if holder.noun or value.amount <= 12 else BY_CHANCE
    if value.kind != "number" or value.amount > 100 or value.step or (value.unit and holder.unit):
        return 1
    return 1 if value.noun and value.noun == holder.noun else BY_CHANCE if value.amount <= 12 else (1 + BY_CHANCE) / 2
