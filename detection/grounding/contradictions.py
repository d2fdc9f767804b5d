"""Where the source says something else in the very place of what an answer says. A mere absence is no contradiction."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from math import isclose
from typing import NamedTuple

from detection.grounding.denials import says_yes
from detection.grounding.lexicon import FRAMING
from detection.grounding.remarks import ASIDE
from detection.grounding.source import Source
from detection.lazy import lazy
from detection.text import Text
from detection.text.arithmetic import Operands, Pool, could_give, follows_plainly, is_scaled, near_miss
from detection.text.figures import MISSING, Support
from detection.text.units import MONEY, RATIO
from detection.text.values import LARGEST_COUNT, Value, is_slip, look_alike, shape
from detection.text.words import stems, stems_of, words_apart

MOST_RIVALS = 40  # Among more values of one kind than this, some will look like a rival by chance.
FEW_RIVALS, MOST_VALUES = 6, 16
SIBLINGS = 3
FEWEST_TRANSPOSED = 4  # In digits. A shorter number is another one reordered by chance.
WIDEST_GAP = 6  # The ratio of two amounts that one might be mistaken for the other.
LONGEST_AMOUNT = 4  # In digits. A longer bare number in a question is an id.
_RECKONING = re.compile(
    r"\b(?:more|less|fewer|extra|difference|cheaper|sav(?:e|ing)|total|altogether|left|remain|over|short|average|per)\b",
    re.I,
)
_GAIN = re.compile(r"\b(?:gained|rose|grew|is up|a (?:gain|profit|rise) of)(?: by| about)?[\s*+$€£]+\Z")
_A_LOSS = re.compile(r"\b(?:deficit|loss|debt|overdraft|shortfall|gap)", re.I)  # It grows as a balance falls.
_DURATION = re.compile(r"\bPT?\d+[DHM]|duration")
_TEXT_FIELD = re.compile(r""":\s?["']([^"']*)""")


class Rival(NamedTuple):
    value: Value
    fit: int  # How many terms of its clause the answer's clause or the question has.


class Answered:
    """The values of an answer, each with its support."""

    def __init__(self, text: Text, source: Source) -> None:
        self.text, self.source = text, source
        self.says_yes = says_yes(text)

    @lazy
    def supports(self) -> dict[Value, Support]:
        values = self.text.values
        return self.source.figures.account_for(values, self.source.question.values) if values else {}

    @lazy
    def _used(self) -> set[float]:
        """The source's amounts that the answer gives or works from."""
        return {source.amount for support in self.supports.values() for source in support.sources}

    @lazy
    def _facts(self) -> list[Value]:
        """A tool that repeats a time of the request confirms it."""
        confirmed = "time" if self.source.has_tool_replies else ""
        asked = {value.amount for value in self.source.question.values if value.kind not in (confirmed, "code")}
        return [value for text in self.source.material for value in text.values if value.amount not in asked]

    def _alike(self, value: Value) -> list[Value]:
        found = list(islice(filter(partial(are_comparable, value), self._facts), MOST_RIVALS + 1))
        return found if len(found) <= MOST_RIVALS else []

    def contradiction(self, value: Value) -> Value | None:
        """For a value that has no support: the source's own value for that thing, which the answer passes over."""
        if not self._is_plain_claim(value) or (value.kind == "time" and value.is_hedged):  # That is a forecast.
            return None
        alike = self._alike(value)
        unused = [other for other in alike if other.amount not in self._used and _is_of_a_size(value, other)]
        alone = not any(are_comparable(value, other) and self._is_from_material(other) for other in self.supports)
        is_crowded = len(alike) > (2 if value.is_year or value.kind == "date" else FEW_RIVALS)
        said = _about(value) | (self.source.question.terms - FRAMING if alone and not is_crowded else set())
        rivals = sorted((Rival(other, len(said & _about(other))) for other in unused), key=lambda rival: -rival.fit)
        if not rivals or _may_be_a_total(value, rivals):
            return None
        least = (len({other.amount for other in alike}) > 1) + (not alone) + is_crowded + (len(alike) > FEW_RIVALS)
        rival = next((each for each in rivals if look_alike(value.written, each.value.written)), rivals[0])
        rival = rival if rival.fit >= least else rivals[0]
        return rival.value if rival.fit >= least and not self._may_be_worked_out(value, rival.value) else None

    def garbled(self, value: Value) -> Value | None:
        """The source's figure of which this is a bad copy, if the answer has no other use for that one."""
        if self.supports[value].how == "stated" or value.kind not in ("number", "code"):
            return None
        known = self.source.figures.values
        if len(known) > MOST_RIVALS or not self._is_plain_claim(value):
            return None
        stated = {source for support in self.supports.values() if support.how == "stated" for source in support.sources}
        original = next((other for other in known if _is_a_bad_copy(value, other) and other not in stated), None)
        gap = abs(value.amount - original.amount) if original and value.kind == "number" else 0
        is_a_sum = gap and any(isclose(gap, each.amount) for each in known)
        return None if is_a_sum else original

    def loss_told_as_gain(self, value: Value) -> Value | None:
        """The source's negative figure, where the answer says that something gained by that much."""
        holders = self.supports[value].sources if self.supports[value].how == "stated" else ()
        is_negative = bool(holders) and all(each.key and each.raw.endswith("-", 0, each.start) for each in holders)
        gains = is_negative and _GAIN.search(value.raw, max(value.start - 30, 0), value.start)
        return holders[0] if gains and not _A_LOSS.search(value.sentence) else None

    def is_coincidence(self, value: Value) -> bool:
        """Whether the source has the number only where it speaks of something else, and another where it answers."""
        holders = self.supports[value].sources if self.supports[value].how == "stated" and value.unit else ()
        if not holders or any(each.key or each.unit or each not in self._facts for each in holders):
            return False
        said = (_about(value) | self.source.question.terms) - FRAMING - {value.noun}
        if any(said & _about(each) or not _about(each) for each in holders):
            return False
        return any(len(said & _about(other)) > 1 for other in self._alike(value)) and bool(self.contradiction(value))

    def _may_be_worked_out(self, value: Value, rival: Value) -> bool:
        """Where a sum was asked for or is under way, a figure that the solver dare not claim may still be right."""
        question, known = self.source.question, self.source.figures
        if value.kind != "number":  # An arrival is a departure and a duration, however that is written.
            has_a_period = any(each.unit and each.unit.dimension == "time" for each in known.values)
            return _about(value).isdisjoint(stems(rival.key) or _about(rival)) and bool(
                has_a_period or _DURATION.search(self.source.text)
            )
        if sorted(value.written) == sorted(rival.written):
            return False
        is_plain = not is_slip(value.written, rival.written) and follows_plainly(value, self._operands)
        if is_plain or is_scaled(value, rival, question.values, self._facts):
            return True
        asked = [each for each in question.values if each.kind == "number" and not each.is_year]
        asked = [each for each in asked if each.unit or len(each.written) <= LONGEST_AMOUNT]
        worked = [other for other, support in self.supports.items() if support.how == "derived"]
        counted = any(other.is_count and other.amount * rival.amount == value.amount for other in self.supports)
        if not (asked or worked or counted or is_reckoning(question.raw) or is_reckoning(value.sentence)):
            return False
        return known.may_follow(value, [*asked, *(other for other in self.supports if other is not value)]) or (
            len(asked) > 1 and not look_alike(value.written, rival.written)
        )

    @lazy
    def _operands(self) -> list[float]:
        """Numbers of the results, the question and the answer, also those within a size such as 16x20."""
        values = [*self._facts[:MOST_RIVALS], *self.source.question.values[:MOST_RIVALS], *self.text.values]
        sizes = " ".join(each.written for each in values if "x" in each.written)
        inner = map(float, re.findall(r"\d{1,9}", sizes)[:MOST_RIVALS])
        return list({*(each.amount for each in values if each.kind == "number" and not each.is_citation), *inner} - {0})

    def _is_plain_claim(self, value: Value) -> bool:
        """Not an aside, a question, the result of a sum, or one of very many figures."""
        if len(self.supports) > MOST_VALUES or "=" in value.raw[max(value.start - 4, 0) : value.start]:
            return False
        return not (ASIDE.search(value.sentence) or value.sentence.rstrip().endswith("?"))

    def miscalculation(self, value: Value) -> tuple[float, Operands] | None:
        shown = [
            other
            for other, support in self.supports.items()
            if other.kind == "number" and support is not MISSING and not other.is_year
        ]
        asked = [other for other in self.source.question.values if other.kind == "number"]
        distinct = list({other.amount: other for other in (*asked, *shown)}.values())
        if value.kind != "number" or value.is_hedged or value.is_year or len(distinct) > FEW_RIVALS:
            return None
        slip = near_miss(value, distinct, self._facts[:MOST_RIVALS])
        beside = [other for other in self.supports if other is not value]
        return None if slip and could_give(value, Pool([*asked, *beside]), Pool([])) else slip

    def _is_from_material(self, value: Value) -> bool:
        support = self.supports[value]
        return support is not MISSING and not any(value.amount == asked.amount for asked in self.source.question.values)

    def mix_up(self, value: Value) -> tuple[Value, bool] | None:
        """For a value that belongs to another thing: that of the thing asked about, and whether this is plain."""
        asked = self.source.question.terms - FRAMING
        if not asked or len(self.supports) > MOST_VALUES or value.is_year or not self._is_from_material(value):
            return None
        holders = [other for other in self.supports[value].sources if other in self._facts]
        others = self._unused_beside(holders[0]) if holders else []
        if not others or not self._is_plain_claim(value):
            return None
        said, theirs = _about(value), set().union(*map(_about, holders))
        if asked <= theirs:  # No other value can be more about what was asked.
            return None
        found = []
        for other in others:
            own = _about(other)
            # Where the question names both, the answer's own clause says which is meant.
            about = said if (own - theirs) & said and (theirs - own) & asked and other.key else asked | said
            named, against = (own - theirs) & about, (theirs - own) & (about | self.text.names)
            if other.sentence == holders[0].sentence and holders[0].clause.startswith(holders[0].phrase):
                named -= Text(other.clause.partition(other.written)[0]).terms  # "A is 6 here and 9 there."
            if named & asked and not against:
                # Of two entries in one list that differ in a word, the question picks one.
                is_sibling = other.sentence == holders[0].sentence and len(own ^ theirs) <= SIBLINGS + len(named)
                plain = len(named & asked & said) + (is_sibling and len(self.supports) <= SIBLINGS)
                found.append((plain, len(named), bool(theirs - own), other))
        best = max(found, key=lambda each: each[:3], default=None)
        sums = (support.sources for support in self.supports.values() if support.how == "derived")
        is_a_part = any(each.amount == value.amount for operands in sums for each in operands)  # Of a total.
        return best and (best[3], bool(best[0]) and best[2] and len(self.supports) <= FEW_RIVALS and not is_a_part)

    def _unused_beside(self, fact: Value) -> list[Value]:
        """The source's other values of the same field and unit, which the answer does not give."""
        unused = (other for other in self._alike(fact) if other.amount not in self._used)
        return [other for other in unused if other.key[-1:] == fact.key[-1:] and other.unit == fact.unit]


def is_reckoning(raw: str) -> bool:
    """Whether words speak of a sum, a difference or a rate."""
    return _RECKONING.search(raw, 0, 400) is not None


def are_comparable(first: Value, second: Value) -> bool:
    """Whether one could stand in the other's place."""
    if first.kind != second.kind or first.kind == "code":
        return False
    if first.kind != "number" or (first.is_year and second.is_year):
        return True
    if first.unit and second.unit:
        return first.unit.dimension == second.unit.dimension
    if first.unit == RATIO and second.key and 0 < second.amount < 1:
        return not {"rate", "ratio", "share"}.isdisjoint(second.key)
    if first.is_year or second.is_year or "score" in second.key:
        return False
    named = {second.noun, *(() if second.unit else stems(second.key))}  # `jug_l` counts litres, and no jugs.
    is_open = bool(second.key) and not second.unit and bool(first.unit or not first.noun)
    return first.noun in named - {""} or (is_open and not named.isdisjoint(_about(first)))


def _is_a_bad_copy(value: Value, other: Value) -> bool:
    """Its digits with another unit or scale, or with two of them in each other's place."""
    if other.kind != value.kind or value.is_year or value.is_hedged:
        return False
    if value.unscaled == other.unscaled > LARGEST_COUNT:
        is_rescaled = value.scale != other.scale and min(value.scale, other.scale) > 1
        return is_rescaled or bool(
            value.unit and other.unit and value.unit != other.unit and are_comparable(value, other)
        )
    own, theirs = (re.sub(r"[^\d.]", "", each.written) for each in (value, other))
    swaps = (f"{own[:at]}{own[at + 1]}{own[at]}{own[at + 2 :]}" for at in range(len(own) - 1))
    is_alike = other.unit in (value.unit, None) and (
        value.kind != "code" or shape(value.written) == shape(other.written)
    )
    return is_alike and len(own.strip("0")) >= FEWEST_TRANSPOSED and own != theirs and theirs in swaps


def _is_of_a_size(value: Value, other: Value) -> bool:
    """Thirty days may stand for fourteen, but hardly for a year."""
    if value.kind != "number" or not (value.amount and other.amount):
        return bool(other.amount) or value.unit == other.unit
    if not other.unit and (value.unit == MONEY or (value.unit == RATIO and other.amount < 1)):
        return True  # It may be kept in cents, in thousands or as a fraction.
    ratio = value.amount / other.amount * (value.unit.size / other.unit.size if value.unit and other.unit else 1)
    is_shifted = any(isclose(ratio, factor) for factor in (10, 0.1))
    return 1 / WIDEST_GAP <= ratio <= WIDEST_GAP or is_shifted or look_alike(value.written, other.written)


def _may_be_a_total(value: Value, rivals: Sequence[Rival]) -> bool:
    """Where several of the source's values fit equally well, the answer may have combined them."""
    return value.kind == "number" and len({r.value.amount for r in rivals if r.fit == rivals[0].fit}) > 2


def subject_of(value: Value) -> str:
    """What a value's clause speaks of. Of a record, that is its name, its texts, and the name of the value's field."""
    clause = value.clause
    if value.key and "{" in clause:
        return " ".join([clause.partition("{")[0], *_TEXT_FIELD.findall(clause), *value.key])
    return f"{clause} {' '.join(value.key)}" if clause.startswith("|") else clause


def _about(value: Value) -> set[str]:
    """Asked of each of a source's values for each of an answer's."""
    if value.about is None:
        own = () if value.key else stems_of(value.phrase)
        value.about = set(stems(words_apart(subject_of(value)))).difference(FRAMING, own, stems_of(value.written))
    return value.about
