"""An answer that says yes, in the very words in which its source says no."""

import re
from typing import NamedTuple

from detection.grounding.lexicon import FRAMING, stemmed
from detection.grounding.source import Source
from detection.text import Text
from detection.text.lexicon import NEGATORS, listed
from detection.text.words import stems

FEWEST_TERMS, MOST_TERMS, MOST_SENTENCES = 2, 5, 300
# They deny without a negator.
LIMITS = stemmed("""
excluded exclusion prohibited forbidden ineligible unavailable banned false avoid refrain unsafe instead apart barred
""")
SIDES = listed("above below over under before after inside outside")
_YES = re.compile(r"\W*(?:yes|yep|absolutely|certainly|definitely|good news)\b", re.I)
_CONDITION = re.compile(r"\b(?:if|unless|when|until|without|only|except|other than|but|once|more than)\b", re.I)
_NUMBERING = re.compile(r"\A\[[^\]]{1,30}\]")
_ALTERNATIVE = re.compile(r"[,;:(]| (?:or|and|as|so|because) ")


class Denial(NamedTuple):
    terms: set[str]
    sentence: str


def says_yes(answer: Text) -> bool:
    return _YES.match(answer.raw) is not None


def denies(text: Text) -> bool:
    return bool(text.negations or text.terms & LIMITS)


def overruled(statement: Text, source: Source) -> Denial | None:
    """The source's denial of what was asked, which a statement of an answer that says yes affirms."""
    if denies(statement) or denies(source.question) or _CONDITION.search(statement.raw):
        return None
    sentences = source.statements[-MOST_SENTENCES:]
    for sentence in sentences:
        if NEGATORS.isdisjoint(sentence.words) or _CONDITION.search(sentence.raw):
            continue
        words = _denied(sentence)
        terms = set(stems(words)) - FRAMING
        if (
            FEWEST_TERMS <= len(terms) <= MOST_TERMS
            and terms <= statement.terms
            and SIDES.intersection(words) <= set(statement.words)
            and not terms.isdisjoint(source.question.terms)
            and all(denies(other) for other in sentences if terms <= other.terms)
        ):
            return Denial(terms, sentence.raw)
    return None


def _denied(sentence: Text) -> list[str]:
    """The words of the clause that holds the negator, up to the first alternative."""
    clauses = (Text(raw).words for raw in _ALTERNATIVE.split(_NUMBERING.sub("", sentence.raw)))
    return next((words for words in clauses if not NEGATORS.isdisjoint(words)), [])
