"""Finds a value, such as the expected answer or the wrong one, in what the steps were given and made."""

from detection.lazy import lazy
from detection.lexicon import MONTHS
from detection.matching import digits, rounds_to
from detection.payload import Payload
from detection.steps import Step
from detection.text import Text, is_number, share, stem
from detection.view import TraceView

LONGEST_VALUE = 6  # In terms. Anything longer is prose, which may have been put in other words.
MOST_WRONG = 4
VERDICTS = {stem(word) for word in ("yes", "true", "false", "ja", "nein", "oui", "si", "да", "нет")}


class Needle:
    """The terms by which a value is known, without those that the question or the other answer has too."""

    def __init__(self, text: Text, terms: set[str], *, whole: bool = False) -> None:
        self.text, self.terms, self.whole = text, terms, whole
        self.is_short = len(text.terms) <= LONGEST_VALUE
        self.numbers = {term for term in terms if is_number(term)}
        self._found: dict[Text, float] = {}

    def __bool__(self) -> bool:
        return bool(self.terms)

    @lazy
    def weights(self) -> dict[str, float]:
        heavy = self.text.numbers | self.text.names
        return {term: 3.0 if term in heavy else 1.0 for term in self.terms}

    @lazy
    def date(self) -> set[str] | None:
        """A written date as the numbers by which the same date is written in figures."""
        months = [str(MONTHS.index(word[:3]) + 1) for word in self.text.words if word[:3] in MONTHS and word.isalpha()]
        return {*months, *self.text.numbers} if len(months) == 1 and len(self.text.numbers) == 2 else None

    def within(self, text: Text) -> float:
        """From 0 to 1: how much of the value the text holds."""
        if text not in self._found:
            self._found[text] = self._measure(text)
        return self._found[text]

    def _measure(self, text: Text) -> float:
        held = self.terms & text.terms
        if (
            self.is_short
            and self.date
            and any(self.date <= set(text.words[i : i + 3]) for i in range(min(len(text.words), 500)))
        ):
            return 1.0
        for number in self.numbers - held if self.is_short else ():
            if digits(number) > 2 and any(
                "." in n and is_number(n) and rounds_to(float(n), number) for n in text.numbers
            ):
                held = held | {number}
        if not held:
            return 0.0
        if self.is_short and self.text.spaced in text.spaced:
            return 1.0
        if self.is_short:
            if self.numbers - held or self.whole:
                return 0.0
            # Without the phrase, its other words must at least stand in the same sentence.
            near = (s for s in text.sentences if not held.isdisjoint(s.terms))
            whole = max(
                (share(self.text.terms - self.numbers, s.terms) * self._share(s.terms | self.numbers) for s in near),
                default=1,
            )
            return max(0.9 * whole, 0.6 if self.numbers and max(map(digits, self.numbers)) > 1 else 0)
        if len(text.words) <= 3 * len(self.text.words):
            return self._share(held)
        sentences = text.sentences
        width = len(self.text.sentences) + 1
        windows = (set().union(*(s.terms & held for s in sentences[i : i + width])) for i in range(len(sentences)))
        return max(map(self._share, windows), default=0.0)

    def _share(self, terms: set[str]) -> float:
        return sum(self.weights[term] for term in terms & self.terms) / sum(self.weights.values())

    def best(self, payload: Payload) -> tuple[float, Text | None]:
        texts = [text for _, text in payload.pieces]
        found = max(((self.within(text), text) for text in texts), key=lambda pair: pair[0], default=(0.0, None))
        # A record holds "12.5" and "EUR" in separate fields, and a list holds one sentence in each item.
        if (
            len(texts) > 1
            and payload.size <= max(3 * len(self.text.words), 40)
            and self.numbers <= payload.terms
            and not self.whole
        ):
            together = 0.9 * self._share(payload.terms)
            if together > found[0]:
                return together, max(texts, key=lambda text: len(text.terms & self.terms))
        return found

    def made_by(self, step: Step) -> tuple[float, Text | None]:
        found = self.best(step.made)
        # A reranker may name its documents only by id.
        named = ((self.within(d.text), d.text) for d in step.documents) if step.kind == "select" else ()
        return max((found, *named), key=lambda pair: pair[0])


def right_value(expected: str | None, answer: Text, view: TraceView) -> Needle:
    """What the answer should have said and did not."""
    wanted = view.texts[expected or ""]
    unsaid = wanted.terms - answer.terms - VERDICTS
    asked = view.question.terms if view.subject else set()
    if len(wanted.terms) <= LONGEST_VALUE and not unsaid - asked and wanted.terms - asked:
        return Needle(wanted, unsaid, whole=True)  # The 10 of "10 October" is in the question, but the date is not.
    return Needle(wanted, unsaid - asked)


def wrong_values(right: Needle, answer: Text, view: TraceView) -> list[Needle]:
    """What the answer said instead: each of its numbers, else its names, else its words."""
    wanted = right.text
    wrong = answer.terms - wanted.terms - (view.question.terms if view.subject else set()) - VERDICTS
    numbers = [word for word in dict.fromkeys(answer.words[:400]) if word in wrong and word in answer.numbers]
    names = wrong & answer.names if len(answer.words) < 400 else set()
    wants_words = bool(right) and right.is_short and not wanted.numbers
    if numbers and not (wants_words and names):
        return [Needle(answer, {number}) for number in sorted(numbers, key=lambda n: len(n) < 2)[:MOST_WRONG]]
    # Words that no step before the last one holds are only its manner of speaking, unless that is all of them.
    fetched = set().union(*(step.made.terms & wrong for step in view.work if step.fetches))
    return [Needle(answer, names or (fetched if len(fetched) * 3 >= len(wrong) else wrong))]
