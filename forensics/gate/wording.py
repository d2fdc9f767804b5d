"""A sentence taken apart: its own words, its quotations, its steps, and which of its clauses are negative."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from detection.text.words import NOT, stems_of
from forensics.gate import quotations, step_mentions
from forensics.gate.facts import Facts
from forensics.gate.quotations import QUOTE
from forensics.gate.step_mentions import STEP

_CLAUSE = re.compile(r"[;:,.!?](?:\s|$)|\n| (?:but|so|because|although|though|while|which|that|and|yet) ")
# "Left out the passage" and "did not include the passage" say the same.
_LACKING = frozenset(
    stems_of("lack missing absent omit drop lose empty zero unsupported invalid unable nowhere unfilled")
)
_LEFT_OUT = re.compile(r"\b(?:left|leaves?|leaving)(?: \S+)? out\b|\bfail(?:ed|s)? to\b|\bmade up\b|\binvented\b")
_RECEIVED = re.compile(r"\b(?:given|handed|fed)\b")
# Ways to say the same thing of a step, each read as the first.
_SAME = {
    term: group[0]
    for group in map(
        stems_of,
        (
            "write return give produce generate answer reply output find come",
            "input prompt context",
            "usual normal typical",
            "pass forward",
        ),
    )
    for term in group
}
_NOT_NEGATION = re.compile(r"\bnot (?:only|just)\b|\bno\. ?\d")
_SIDE = re.compile(
    r"\b(?:(?P<input>given|received|got|asked about|request (?:has|had|says))|(?P<output>wrote|returned|gave|replied"
    rf"|answered|produced|output|generated|said))(?: (?:with|about|back|the \w+))?:? {QUOTE}|{QUOTE}"
)


class Clause(NamedTuple):
    terms: frozenset[str]
    negators: int
    lacks: bool

    @property
    def negative(self) -> bool:
        return bool(self.negators % 2) != self.lacks


class Wording:
    def __init__(self, text: str, facts: Facts, is_traced: Callable[[str], bool] = lambda _: False) -> None:
        self.text = text
        prose, self.quotations = quotations.read(
            text.replace(STEP, " "), is_name=lambda name: name.lower() in facts.by_name, is_traced=is_traced
        )
        self.prose, self.steps = step_mentions.read(prose, facts)

    @cached_property
    def terms(self) -> set[str]:
        return set(stems_of(self.prose))

    @cached_property
    def sides(self) -> list[tuple[str, str | None]]:
        """Each quotation, and whether it is said to be what a step was given or what it made."""
        said = (match.lastgroup for match in _SIDE.finditer(self.prose))
        return list(zip(self.quotations, said, strict=True))

    @property
    def skeleton(self) -> list[str]:
        return re.sub(f"{STEP}+", STEP, self.prose.replace("`", "")).lower().rstrip(".").split()


def clauses(prose: str, quoted: list[str] | None = None) -> list[Clause]:
    """A quotation is one term of its clause: a negator inside it is not the writer's."""
    found, remaining = [], iter(quoted or ())
    for part in _CLAUSE.split(_NOT_NEGATION.sub("", prose.lower())):
        inside = [next(remaining, "").lower() for _ in range(part.count(QUOTE))]
        own = [
            _SAME.get(term, term) for term in stems_of(_RECEIVED.sub("received", _LEFT_OUT.sub("omit", part)))
        ] + inside
        if own:
            found.append(Clause(frozenset(own) - {NOT}, own.count(NOT), not _LACKING.isdisjoint(own)))
    return found
