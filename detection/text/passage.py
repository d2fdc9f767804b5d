"""One string with all that is read from it, each part when first asked for."""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from math import log
from typing import TypeVar

from detection.lazy import lazy
from detection.text.languages import LATIN, language
from detection.text.sentences import sentences
from detection.text.values import Value, values_in
from detection.text.words import NOT, locate, numbers_among, stem, stems, tokenise
from tracelens_client.redact import MARKER

LONGEST_SEARCHED = 20_000  # Characters in which a word is sought for quoting.
_CAPITALISED = re.compile(r"[A-ZÀ-ÞΑ-ΩЁА-Я](?<![\w'’\[<].)\w+(?: [A-ZÀ-ÞΑ-ΩЁА-Я]\w+)*")
_SENTENCE_OPENERS = frozenset(".!?:\n-#>•¿¡|")
T = TypeVar("T")


class Text:
    def __init__(self, raw: str) -> None:
        self.raw = raw

    @lazy
    def words(self) -> list[str]:
        return tokenise(self.raw)

    @lazy
    def stems(self) -> list[str]:
        """Of each word: "" for a stop word, and `NOT` for a negator."""
        return list(map(stem, self.words))

    @lazy
    def terms(self) -> set[str]:
        """The stems of the words that carry meaning, and the numbers."""
        found = set(self.stems)
        found.difference_update(("", NOT))
        return found

    @lazy
    def numbers(self) -> set[str]:
        """The terms that start with a digit or mix letters and digits: amounts, parts of dates, identifiers."""
        return numbers_among(self.terms)

    @lazy
    def language(self) -> str:
        return language(self.words)

    @lazy
    def values(self) -> list[Value]:
        if not self.numbers and self.raw.isascii() and self.language == "en":
            return []
        raw = MARKER.sub(lambda marker: " " * len(marker[0]), self.raw) if self.is_masked else self.raw
        return values_in(raw, self.words, self.language if self.language in LATIN else "en")

    @lazy
    def is_masked(self) -> bool:
        return "[" in self.raw and MARKER.search(self.raw) is not None

    @lazy
    def negations(self) -> int:
        return self.stems.count(NOT)

    @lazy
    def names(self) -> set[str]:
        """The terms written with a capital other than at the start of a sentence."""
        raw, found = self.raw, []
        every_noun = self.language == "de"  # There only two capitals in a row make a name.
        for match in _CAPITALISED.finditer(raw):
            before = raw[max(match.start() - 5, 0) : match.start()].rstrip(" \"'(*")
            opens = not before or before[-1] in _SENTENCE_OPENERS
            if " " in match[0] or match[0] == raw.strip(" .") or not (opens or every_noun):
                found.append(match[0])
        return set(stems(tokenise(" ".join(found)))) & self.terms

    @lazy
    def spaced(self) -> str:
        """The words between spaces, so that `a.spaced in b.spaced` finds a phrase."""
        return f" {' '.join(self.words)} "

    @lazy
    def sentences(self) -> list["Text"]:
        found = [self.raw[start:end] for start, end in sentences(self.raw)]
        return [self] if found == [self.raw] else [Text(raw) for raw in found]

    def as_written(self, terms: Set[str]) -> str:
        """The first stretch that consists of these terms, as it is written here."""
        found = locate(self.raw[:LONGEST_SEARCHED], terms)
        return self.raw[slice(*found[0])] if found else min(terms, default="")


def once_per_text(function: Callable[[Text], T]) -> Callable[[Text], T]:
    """Remember what a function says of a text, for as long as the text lives."""
    name = f"{function.__module__}.{function.__name__}"

    def remembering(text: Text) -> T:
        if name not in (known := text.__dict__):
            known[name] = function(text)
        found: T = known[name]
        return found

    return remembering


class Texts(dict[str, Text]):
    """The texts of one run, so that a string which passes through many spans is read once."""

    def __missing__(self, raw: str) -> Text:
        self[raw] = text = Text(raw)
        return text


def terms_of(texts: Iterable[Text]) -> set[str]:
    return set().union(*(text.terms for text in texts))


def relevance(asked: Set[str], passages: Sequence[Text]) -> list[float]:
    """The share of the asked terms that each passage holds, weighted by their IDF among the passages."""
    held = [asked & passage.terms for passage in passages]
    counts: dict[str, int] = {}
    for terms in held:
        for term in terms:
            counts[term] = counts.get(term, 0) + 1
    weights = {term: log(1 + len(passages) / count) for term, count in counts.items()}
    whole = sum(weights.values()) + (len(asked) - len(weights)) / 2
    return [sum(weights[term] for term in terms) / whole if terms else 0.0 for terms in held]
