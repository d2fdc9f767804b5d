"""Finds a value, such as the expected answer or the wrong one, in what the steps were given and made."""

import re
from datetime import date
from math import log10

from detection.grounding.dates import are_one_day, written_dates
from detection.matching import as_written, digits, negations, rounds_to
from detection.payload import Payload
from detection.steps import Step
from detection.structure import parse_json
from detection.text import Text, is_number, share, stem
from detection.view import TraceView
from ingest.content import shapes as content

LONGEST_VALUE = 6  # In terms. Anything longer is prose, which may have been put in other words.
LONGEST_STATEMENT = 14  # Prose up to this long stands or falls by its number or name.
MOST_WRONG = 4
MOST_FACTS = 12
REMARKS = Text("said say answer answered correct right expected reply actually instead supposed").terms
_CORRECTION = re.compile(r"(?<=\w)(?:, not| \(not| instead of| rather than) [^.]{1,40}\.?\Z")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:]{5,8})?|\d\d?[./]\d\d?[./]\d{4}")
_PARTS = re.compile(r"[,;] | (?:and|und|et|y|&|/) |[，；、]")
VERDICTS = {stem(word) for word in ("yes", "true", "false", "ja", "nein", "oui", "si", "да", "нет")}


class Needle:
    """A short value, known by those of its terms that neither the question nor the other answer has."""

    is_short = True
    decisive = True  # Whether an answer is wrong merely for lacking it.

    def __init__(self, text: Text, terms: set[str], *, whole: bool = False) -> None:
        self.text, self.terms, self.whole = text, terms, whole
        self.numbers = {term for term in terms if is_number(term)}
        self.is_small = len(text.terms) == len(self.numbers) == 1 and len(min(self.numbers)) == 1
        self._found: dict[Text, float] = {}

    def __bool__(self) -> bool:
        return bool(self.terms)

    def is_among(self, terms: set[str]) -> bool:
        return len(self.terms & terms) >= 0.6 * len(self.terms) > 0

    def came_from(self, step: Step) -> bool:
        if not self.is_among(step.content_terms):
            return False
        holders = [text for _, text in step.made.pieces if not self.terms.isdisjoint(text.terms)]
        return not (holders and self.terms == self.numbers and all(map(self._is_only_in_dates, holders)))

    def within(self, text: Text) -> float:
        """From 0 to 1: how much of the value the text holds."""
        if text not in self._found:
            self._found[text] = self._measure(text)
        return self._found[text]

    def _measure(self, text: Text) -> float:
        words = text.words
        held = self.terms & text.terms
        for number in self.numbers - held:
            if digits(number) > 2 and any(
                "." in n and is_number(n) and rounds_to(float(n), number) for n in text.numbers
            ):
                held = held | {number}
        if held and self.is_small and not self._stands_alone(words):
            return 0.0
        if held and self._is_only_in_dates(text):
            return 0.0
        if held and self.text.spaced in text.spaced:
            return 1.0
        if not held or self.numbers - held or self.whole:
            return 0.0
        width = len(self.text.words) + 1
        if len(self.numbers) > 1 and not any(self.numbers <= set(words[i : i + width]) for i in range(len(words))):
            return 0.0
        # Without the phrase, its other words must at least stand in the same sentence.
        others = self.text.terms - self.numbers
        near = (sentence.terms | self.numbers for sentence in text.sentences_with(held) if held & sentence.terms)
        together = max((share(others, terms) * share(self.terms, terms) for terms in near), default=1)
        return max(0.9 * together, 0.6 if any(digits(number) > 1 for number in self.numbers) else 0)

    def _stands_alone(self, words: list[str]) -> bool:
        """The 4 of "4:51" or of a date is not the answer "four"."""
        padded = ["x", *words, "x"]
        around = zip(padded, words, padded[2:], strict=False)
        return any(
            stem(word) in self.terms and not (is_number(before) or is_number(after)) for before, word, after in around
        )

    def _is_only_in_dates(self, text: Text) -> bool:
        """Nor is the 17 of 2014-08-17 the answer "17 days"."""
        if len(self.text.numbers) != 1 or len(number := min(self.text.numbers)) > 2:
            return False
        rest, dates = _DATE.subn(" ", text.raw)
        return dates > 0 and number in text.numbers and number not in Text(rest).terms

    def best(self, payload: Payload) -> tuple[float, Text | None]:
        texts = [text for _, text in payload.pieces]
        found = max(((self.within(text), text) for text in texts), key=lambda pair: pair[0], default=(0.0, None))
        # A record holds "12.5" and "EUR" in separate fields.
        if len(texts) > 1 and payload.size <= 40 and self.is_short and self.numbers <= payload.terms and not self.whole:
            terms = set().union(*(text.terms for text in texts if not self._is_only_in_dates(text)))
            together = 0.9 * share(self.terms, terms) ** 2 * (self.numbers <= terms)
            if together > found[0]:
                return together, max(texts, key=lambda text: len(text.terms & self.terms))
        return found

    def made_by(self, step: Step) -> tuple[float, Text | None]:
        # A reranker may name its documents only by id.
        named = ((self.within(d.text), d.text) for d in step.documents) if step.kind == "select" else ()
        return max((self.best(step.made), *named), key=lambda pair: pair[0])


class Date(Needle):
    """A day, in whatever way it is written."""

    def __init__(self, text: Text, day: date) -> None:
        super().__init__(text, {str(day.day)})
        self.day, self.whole, self.is_small = day, True, False

    def came_from(self, step: Step) -> bool:
        return self.made_by(step)[0] > 0

    def _measure(self, text: Text) -> float:
        return float(self.terms <= text.terms and _has_day(text, self.day))


def _has_day(text: Text, day: date) -> bool:
    return any(are_one_day(day, written.day) for written in written_dates(text.raw))


def _other_date(text: Text, other: Text, view: TraceView) -> Date | None:
    """The first date of a short text that the other does not have, in either reading."""
    found = list(written_dates(text.raw)) if text.numbers and len(text.words) < 200 else []
    shared = {written.start for written in found if _has_day(other, written.day)}
    new = next((written for written in found if written.start not in shared), None)
    return new and Date(view.texts[text.raw[new.start : new.end]], new.day)


class Gist(Needle):
    """An answer in prose, known by the sentences of the sources that it draws on. Any one of them counts as it."""

    is_short = False

    def __init__(self, text: Text, terms: set[str], facts: list[set[str]], *, decisive: bool = True) -> None:
        super().__init__(text, terms)
        self.facts, self.decisive = facts, decisive

    def _measure(self, text: Text) -> float:
        near = [fact for fact in self.facts if share(fact, text.terms) > 0.5]
        parts = text.sentences if near and len(text.words) > 60 else [text]
        return max((share(fact, part.terms) for fact in near for part in parts), default=0.0)


def right_value(expected: str | None, answer: Text, view: TraceView) -> Needle:
    """What the answer should have said and did not."""
    if expected and (record := parse_json(expected)) is not None:  # The names of its fields are no part of the value.
        expected = ", ".join(str(leaf) for _, leaf in content.leaves(record))
    wanted = _missing_part(view.texts[_CORRECTION.sub("", expected or "")], answer, view)
    unsaid = wanted.terms - answer.terms - VERDICTS
    asked = view.question.terms if view.subject else set()
    day = _other_date(wanted, answer, view) if len(wanted.terms) <= LONGEST_STATEMENT else None
    if day and not (unsaid & wanted.numbers) - day.text.terms:
        return day
    if len(wanted.terms) > LONGEST_VALUE and 0 < len(unsaid) <= 3 and (new := unsaid - asked):
        value = view.texts[
            as_written(new & wanted.numbers or new & wanted.names or new, wanted)
        ]  # The answer has the rest.
        return Needle(value, value.terms & unsaid)
    if len(wanted.terms) <= LONGEST_STATEMENT and (core := _core(wanted, unsaid - asked - REMARKS, view)):
        return core
    if len(wanted.terms) > LONGEST_VALUE:
        return _detail(wanted, answer, asked, view) or _gist(wanted, answer, asked, view)
    if not unsaid - asked and wanted.terms - asked:
        return Needle(wanted, unsaid, whole=True)  # The 10 of "10 October" is in the question, but the date is not.
    return Needle(wanted, unsaid - asked)


def _missing_part(wanted: Text, answer: Text, view: TraceView) -> Text:
    """Of several figures, as in "793 euros, 24 months", the one that was lost first. Each has a source of its own."""
    parts = [view.texts[part] for part in _PARTS.split(wanted.raw)] if len(wanted.terms) <= LONGEST_STATEMENT else []
    is_date = len(wanted.numbers) == 2 and any(written_dates(wanted.raw))
    if len(parts) < 2 or is_date or not all(part.numbers for part in parts):
        return wanted

    def last_held(part: Text) -> int:
        return max((step.index for step in view.work if part.numbers <= step.content_terms), default=-1)

    return min((part for part in parts if part.numbers - answer.terms), key=last_held, default=wanted)


def _core(wanted: Text, new: set[str], view: TraceView) -> Needle | None:
    """The part that matters of an expected answer written as a sentence: "It should have said Ward."."""
    is_remark = not wanted.terms.isdisjoint(REMARKS) and len(wanted.words) > len(wanted.terms)
    is_sentence = len(wanted.words) > 3 and wanted.raw.rstrip()[-1:] in ".!。" and len(wanted.sentences) == 1
    if not new or not (is_remark or is_sentence or len(wanted.terms & view.subject) > 1):
        return None
    values = new & (wanted.numbers | wanted.names)
    if values and len(new - values) <= (LONGEST_VALUE if values & wanted.numbers else 2):
        text = view.texts[as_written(values & wanted.numbers or values, wanted)]
        # The words around a number or a name tell it from the same one elsewhere.
        whole = view.texts[as_written(new, wanted)]
        if text.terms <= whole.terms and any(
            whole.spaced in t.spaced for s in view.work[:200] for _, t in s.made.pieces if whole.terms <= t.terms
        ):
            text = whole
        return Needle(text, text.terms & new)
    if len(new) > LONGEST_VALUE:
        return None
    return Needle(view.texts[" ".join(word for word in wanted.raw.split() if view.texts[word].terms & new)], new)


def _detail(wanted: Text, answer: Text, asked: set[str], view: TraceView) -> Needle | None:
    """The number or name in which an answer differs from an expected sentence that it otherwise follows."""
    sentence = max(wanted.sentences, key=lambda sentence: share(sentence.terms, answer.terms), default=wanted)
    if share(sentence.terms, answer.terms) < 0.6 and len(wanted.terms) > LONGEST_STATEMENT:
        return None
    for ours, theirs in ((sentence.numbers, answer.numbers), (sentence.names, answer.names)):
        missing = ours - answer.terms - asked
        if missing and theirs - sentence.terms - asked:
            value = view.texts[as_written(missing, sentence)]
            return Needle(value, value.terms & missing)
    return None


def _gist(wanted: Text, answer: Text, asked: set[str], view: TraceView) -> Needle:
    terms = wanted.terms - asked
    if answer.terms and share(answer.terms, wanted.terms) > 0.7:  # What it says is right: follow what it leaves out.
        unsaid = [s.terms - answer.terms for s in wanted.sentences if share(s.terms - asked, answer.terms) < 0.6]
        if facts := [fact for fact in unsaid if len(fact) > 1][:MOST_FACTS]:
            nearest = max(wanted.sentences, key=lambda sentence: share(answer.terms, sentence.terms))
            return Gist(wanted, terms - answer.terms, facts, decisive=negations(answer) <= negations(nearest))
    held = [step.made for step in view.work if step.fetches] + ([view.entry.input] if view.entry else [])
    texts = {text: None for payload in held for _, text in payload.pieces if len(terms & text.terms) >= 3}
    shared = [(terms & s.terms, s.terms - asked) for text in texts for s in text.sentences_with(terms & text.terms, 3)]
    drawn_on = [
        fact
        for fact, own in shared
        if len(fact) >= 3 and (len(fact) >= 0.4 * len(own) or len(fact) >= 0.4 * len(terms))
    ]
    drawn_on.sort(key=len, reverse=True)
    facts = [fact for fact in drawn_on[:MOST_FACTS] if len(fact) >= 0.3 * len(drawn_on[0])]
    if any(share(fact, answer.terms) > 0.7 for fact in facts):
        return Needle(wanted, set())  # The answer has the substance, so whatever is wrong with it is something else.
    return Gist(wanted, terms - answer.terms, facts)


def wrong_values(right: Needle, answer: Text, view: TraceView) -> list[Needle]:
    """What the answer said instead: each of its numbers, else its names, else its words."""
    wanted = right.text
    if isinstance(right, Date) and (day := _other_date(answer, wanted, view)):
        return [day]
    wrong = answer.terms - wanted.terms - (view.question.terms if view.subject else set()) - VERDICTS
    numbers = [
        word for word in dict.fromkeys(answer.words[:400]) if word in wrong and not word.isalpha() and word.isascii()
    ]
    numbers = [number for number in numbers if f"[{number}]" not in answer.raw]
    names = wrong & answer.names if len(answer.words) < 400 else set()
    wants_words = bool(right) and right.is_short and not wanted.numbers
    if numbers and not (wants_words and names):
        if len(right.numbers) == 1 and right.is_short:
            return [Needle(answer, {_counterpart(right, answer, numbers)})]
        return [Needle(answer, {number}) for number in sorted(numbers, key=lambda n: len(n) < 2)[:MOST_WRONG]]
    # Words that no source holds are only the model's manner of speaking, unless that is nearly all of them.
    fetched = set().union(*(step.made.terms & wrong for step in view.work if step.fetches))
    return [Needle(answer, names or (fetched if len(fetched) * 3 >= len(wrong) else wrong))]


def _counterpart(right: Needle, answer: Text, numbers: list[str]) -> str:
    """The number of the answer that stands in for the right one: by its unit, its form and its size."""
    wanted = min(right.numbers)
    unit = _beside(wanted, right.text)
    in_dates = Text(" ".join(answer.raw[start:end] for start, end, _ in written_dates(answer.raw[:600]))).numbers

    def likeness(number: str) -> float:
        if not is_number(number) or max(len(number), len(wanted)) > 20:
            return -10
        apart = min(abs(log10((float(number) + 0.1) / (float(wanted) + 0.1))), 1.5)
        same_unit, same_form = not unit.isdisjoint(_beside(number, answer)), ("." in number) == ("." in wanted)
        return 2 * same_unit + 0.5 * same_form - apart - 3 * (number in in_dates)

    return max(numbers, key=likeness)


def _beside(word: str, text: Text) -> set[str]:
    at = text.words.index(word) if word in text.numbers else -2
    return set(text.words[max(at - 1, 0) : at + 2]) - {word}
