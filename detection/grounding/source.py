"""What a model was given, indexed for the questions that its answer raises."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, count, pairwise
from typing import Any

from detection.grounding.fields import Fields
from detection.grounding.lexicon import SIGNS
from detection.grounding.timetable import DAY_WORDS, TIMETABLE_TERMS, Timetable, timetable
from detection.lazy import lazy
from detection.run.context import OWN_ROLES, Entry, entries_of
from detection.run.payload import Payload, RunTexts
from detection.text import Text
from detection.text.figures import Figures
from detection.text.languages import language
from detection.text.passage import once_per_text, terms_of
from detection.text.words import NOT, stem, stems

REACH = 3  # The terms after a negator that it may deny.
RESULT_ROLES = ("tool", "observation")
_QUESTION = re.compile(r"[?？]|\b(?:[Qq]uestion|[Qq]uery|Q)\W{0,2}:")


@once_per_text
def _statements(text: Text) -> list[Text]:
    return [each for each in text.sentences if not _QUESTION.search(each.raw)]


_CONDITION = re.compile(r"\b(?:if|unless)\b[^,;]*", re.I)


class Source:
    def __init__(self, entries: Iterable[Entry], question: Text | None = None) -> None:
        self.entries = list(entries)
        self.texts = list(dict.fromkeys(entry.text for entry in self.entries))
        self._question = question

    @classmethod
    def of(cls, given: Any) -> "Source":
        """From a model's whole input: a prompt, a chat or JSON."""
        return cls(entries_of(Payload("", "input", given, RunTexts())))

    @lazy
    def text(self) -> str:
        return "\n".join(text.raw for text in self.texts)

    @lazy
    def has_tool_replies(self) -> bool:
        return any(entry.role in RESULT_ROLES for entry in self.entries)

    @lazy
    def material(self) -> list[Text]:
        """What states facts: tools' results where there are any, else all but the model's own words."""
        results = [entry.text for entry in self.entries if entry.role in RESULT_ROLES]
        return results or [entry.text for entry in self.entries if entry.role not in (*OWN_ROLES, "tools")]

    @lazy
    def is_fresh(self) -> bool:
        """Whether nobody has spoken since its last result, which may have asked for a change to it."""
        roles = [entry.role for entry in self.entries if entry.role in (*RESULT_ROLES, "user")]
        return not self.has_tool_replies or (roles[-1] != "user" and roles.count("user") < 3)

    @lazy
    def question(self) -> Text:
        if self._question and self._question.raw:
            return self._question
        asking = [entry.text for entry in self.entries if entry.role in ("user", "data")]
        asked = (s for text in reversed(asking) for s in reversed(text.sentences) if _QUESTION.search(s.raw))
        return next(asked, Text(""))

    @lazy
    def words(self) -> list[str]:
        return list(chain.from_iterable(text.words for text in self.texts))

    @lazy
    def vocabulary(self) -> set[str]:
        return set[str]().union(*[text.words for text in self.texts])

    @lazy
    def sequence(self) -> list[str]:
        return list(filter(None, chain.from_iterable(text.stems for text in self.texts)))

    @lazy
    def language(self) -> str:
        return language(self.words)

    @lazy
    def fields(self) -> Fields:
        return Fields("\n".join(text.raw for text in self.material))

    @lazy
    def timetable(self) -> Timetable:
        return {} if self.vocabulary.isdisjoint(DAY_WORDS) else timetable(self.text)

    @lazy
    def terms(self) -> set[str]:
        signs = (stem(name) for sign, name in SIGNS.items() if sign in self.text)
        return terms_of(self.texts).union(self.fields.terms, signs, TIMETABLE_TERMS if self.timetable else ())

    @lazy
    def pairs(self) -> dict[tuple[str, str], int]:
        """Where each pair of neighbouring terms last stands, counted from 1."""
        return dict(zip(pairwise(self.sequence), count(1)))

    @lazy
    def statements(self) -> list[Text]:
        """The sentences of the material that do not ask."""
        return list(chain.from_iterable(map(_statements, self.material)))

    @lazy
    def counts(self) -> Counter[str]:
        """How often the material uses each word."""
        return Counter(chain.from_iterable(each.words for each in self.statements))

    def asserts(self, first: str, second: str) -> bool:
        """Whether the two terms stand together outside a question, and not as a condition."""
        plain = (Text(_CONDITION.sub("", each.raw)) for each in self.statements if first in each.terms)
        return (first, second) in self.pairs and any(_runs((first, second), plain))

    def denies(self, first: str, second: str) -> bool:
        """Whether one sentence has a negator between the two terms."""
        return any(_runs((first, NOT, second), self.statements))

    @lazy
    def _negations(self) -> list[int]:
        """The places of the negators in `sequence`."""
        places = [-1]
        for _ in range(self.sequence.count(NOT)):
            places.append(self.sequence.index(NOT, places[-1] + 1))
        return places[1:]

    @lazy
    def denied(self) -> set[str]:
        """The terms that stand near a negator."""
        own = self.sequence
        return {term for at in self._negations for term in (*own[max(at - 1, 0) : at], *own[at + 1 : at + 1 + REACH])}

    @lazy
    def negated(self) -> set[tuple[str, str]]:
        """The terms on either side of each negator."""
        own = self.sequence
        return {(own[at - 1], own[at + 1]) for at in self._negations if 0 < at < len(own) - 1}

    @lazy
    def figures(self) -> Figures:
        return Figures([*self.texts, Text(f"{len(self.timetable)} days")] if self.timetable else self.texts)

    @lazy
    def roots(self) -> set[str]:
        """The first letters of each term: China and Chinese share theirs."""
        return {term[:4] for term in self.terms}

    @lazy
    def _names(self) -> list[tuple[str, str]]:
        return [pair for pair in re.findall(r"([A-Z]\w+) (?=([A-Z]\w+))", self.text) if stem(pair[0].lower())]

    @lazy
    def name_starts(self) -> set[str]:
        """The words with a capital that another such follows."""
        return {first for first, _ in self._names}

    @lazy
    def name_ends(self) -> set[str]:
        return {last for _, last in self._names}

    @lazy
    def initials(self) -> str:
        return "".join(re.findall(r"[A-Z]", self.text))

    @lazy
    def capitals(self) -> set[str]:
        """Short forms such as CA and U.S."""
        return {found.replace(".", "") for found in re.findall(r"[A-Z](?<!\w.)\.?[A-Z](?:\.?[A-Z]){0,4}\b", self.text)}


def _runs(wanted: tuple[str, ...], sentences: Iterable[Text]) -> Iterable[bool]:
    holders = (stems(each.words) for each in sentences if wanted[0] in each.terms)
    return (tuple(own[at : at + len(wanted)]) == wanted for own in holders for at in range(len(own)))
