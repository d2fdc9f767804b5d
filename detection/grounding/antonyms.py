"""Where an answer says the opposite of its source about the same thing: denied for approved, fell for rose."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from detection.grounding.lexicon import FRAMING, stemmed
from detection.grounding.remarks import ASIDE
from detection.grounding.source import Source
from detection.grounding.timetable import DAY_WORDS
from detection.text import Text
from detection.text.passage import once_per_text
from detection.text.words import NOT, stems, stems_of

NEGATION_REACH = 3  # In terms.
_OPPOSITES = [
    (stemmed(one), stemmed(other))
    for one, _, other in (
        line.partition("/")
        for line in """
        approved accepted granted / denied rejected declined refused
        rose increased grew gained climbed jumped growth higher / fell decreased dropped declined shrank lower
        available / unavailable
        active / inactive expired suspended
        confirmed / cancelled canceled
        paid / unpaid overdue
        passed succeeded successful / failed
        allowed permitted / prohibited forbidden banned
        included / excluded
        enabled / disabled
        eligible / ineligible
        valid / invalid
        open / closed
        positive / negative
        profit / loss
        """.strip().splitlines()
    )
]
_POLES = [poles for pair in _OPPOSITES for poles in (pair, pair[::-1])]
_POLAR = frozenset().union(*(ours for ours, _ in _POLES))
_TRENDS = {"up": "rose", "down": "fell"}
_TREND = re.compile(r"\b(?:up|down)(?= (?:by )?\**[\d.,]+ ?(?:%|percent))")
_AS_A_VERB = re.compile(r"\b(?:you|to|I|we|please|can) open\b")
_STATUS = re.compile(r"""(?:status|state|decision|outcome|result)["']?: ?["']?(\w+)""", re.I)
_CLAUSE_END = re.compile(r"; |,? (?:and|but|while|whereas) ")


class Opposite(NamedTuple):
    term: str
    instead: str  # As the source has it.


def has_pole(words: Iterable[str], terms: Iterable[str]) -> bool:
    """Whether a statement has a word with an opposite. Few have, and this is far quicker than `opposite`."""
    return not (_POLAR.isdisjoint(terms) and _TRENDS.keys().isdisjoint(words))


def opposite(statement: Text, answer: Text, source: Source) -> Opposite | None:
    for clause in _clauses(statement):
        for ours, theirs in _POLES:
            term = min(ours & clause.terms, default=None)
            may_differ = term and not (theirs.isdisjoint(source.terms) and source.vocabulary.isdisjoint(_TRENDS))
            if not (term and may_differ) or _is_negated(clause, term) or ASIDE.search(statement.raw):
                continue
            if _AS_A_VERB.search(clause.raw):
                continue
            if instead := _said_instead(clause, ours, theirs, answer, source):
                return Opposite(term, instead)
    return None


def _said_instead(clause: Text, ours: frozenset[str], theirs: frozenset[str], answer: Text, source: Source) -> str:
    poles = ours | theirs
    holders = (each for each in source.statements if not poles.isdisjoint(each.terms) or _has_trend(each))
    clauses = [clause for each in holders for clause in _clauses(each)]
    asked = source.question.terms - ours - theirs
    about = clause.terms - (FRAMING - asked) - ours
    if agreeing := [other for other in clauses if ours & other.terms]:
        # The source says both, of different things. Only a far better match, figure and all, shows which is meant.
        clauses = [other for other in clauses if clause.numbers & other.numbers]
        least = max(2, 1 + 2 * max(len(about & other.terms) for other in agreeing))
    elif theirs.isdisjoint(answer.terms):
        # A lone status is about whatever was asked.
        is_status = len(clauses) == 1 and about <= asked and not theirs.isdisjoint(_statuses(clauses[0]))
        # In a summary the question is the source itself, and says nothing of what a clause is about.
        topic = asked - FRAMING if theirs.isdisjoint(source.question.terms) else set()
        about, least = about | topic, 0 if is_status else 1
    else:
        return ""
    for other in clauses if theirs.isdisjoint(clause.terms) else ():
        held = min(theirs & other.terms, default=None)
        same_days = DAY_WORDS.intersection(clause.words).issubset(other.words)  # Open on Monday, closed on Sunday.
        is_match = same_days and len(about & other.terms) >= least and not ASIDE.search(other.raw)
        if held and is_match and not _is_negated(other, held):
            return other.as_written({held})
    return ""


def _statuses(record: Text) -> tuple[str, ...]:
    return stems_of(" ".join(_STATUS.findall(record.raw)))


def _has_trend(sentence: Text) -> bool:
    return ("up " in sentence.raw or "down " in sentence.raw) and _TREND.search(sentence.raw) is not None


@once_per_text
def _clauses(sentence: Text) -> list[Text]:
    parts = _CLAUSE_END.split(_TREND.sub(lambda trend: _TRENDS[trend[0]], sentence.raw))
    return [sentence] if parts == [sentence.raw] else list(map(Text, parts))


def _is_negated(sentence: Text, term: str) -> bool:
    """In a record, so is a field's name whose value is false."""
    own = stems(sentence.words)
    at = own.index(term)
    return NOT in own[max(at - NEGATION_REACH, 0) : at + 2] or own[at + 1 : at + 2] in (["fals"], ["0"], ["null"])
