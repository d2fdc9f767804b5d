"""Whether a claim denies what its evidence states, or states what it denies."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from detection.grounding.words import NOT, terms

_CLAUSE = re.compile(r"[;:,.!?](?:\s|$)|\n| (?:but|so|because|although|though|while|which|that|and|yet) ")
# "Left out the passage" and "did not include the passage" say the same.
_LACKING = frozenset(terms("lack missing absent omit drop lose empty unsupported invent fabricate nowhere ignore"))
_LEFT_OUT = re.compile(r"\b(?:left|leaves|leaving) out\b|\bfail(?:ed|s)? to\b|\bmade up\b")
_NOT_NEGATION = re.compile(r"\bnot (?:only|just)\b|\bno\. ?\d")
SAME_CLAUSE = 0.6  # The share of a clause's terms that another must hold to be about the same thing.


class Clause(NamedTuple):
    terms: frozenset[str]
    negators: int
    lacks: bool

    @property
    def negative(self) -> bool:
        return bool(self.negators % 2) != self.lacks


def clauses(text: str) -> list[Clause]:
    found = []
    for part in _CLAUSE.split(_LEFT_OUT.sub("omit", _NOT_NEGATION.sub("", text.lower()))):
        if own := terms(part):
            found.append(Clause(frozenset(own) - {NOT}, own.count(NOT), not _LACKING.isdisjoint(own)))
    return found


def flipped(claim: str, evidence: Iterable[str]) -> bool:
    known = [clause for text in evidence for clause in clauses(text)]
    for clause in clauses(claim):
        shared = [len(clause.terms & other.terms) for other in known]
        most = max(shared, default=0)
        alike = most and most >= SAME_CLAUSE * len(clause.terms)
        closest = [other for other, count in zip(known, shared, strict=True) if count == most]
        if clause.negative and not any(other.negative for other in known):
            if clause.negators:
                return True
        elif alike and all(other.negative != clause.negative for other in closest):
            return True
    return False
