"""Where the values of an answer first came from, through any sums that they went into."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from detection.run.steps import Step
from detection.text import Text, share
from detection.text.figures import MISSING, Figures
from detection.text.values import Value
from forensics.lineage import inversion
from forensics.lineage.expected import texts_of

MOST_DEPTH, MOST_OPERANDS, MOST_SHOWN = 3, 4, 12
MOST_ENTRIES = 60
How = Literal["fetched", "invented", "computed"]


class Origin(NamedTuple):
    step: Step
    how: How
    written: str
    value: Value | None = None
    is_operand: bool = False  # The answer's value was worked out from it.
    sum: inversion.Sum | None = None


def _remembered(step: Step) -> Iterator[Text]:
    """The session's earlier questions and answers, which an app may keep where no span shows it."""
    turn = step.view.earlier
    while turn:
        yield from (turn.question, turn.answer)
        turn = turn.earlier


class Origins:
    """`steps` are those that may have brought something in, in order."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self._made: dict[Step, Figures] = {}

    def made_by(self, step: Step) -> Figures:
        if step not in self._made:
            self._made[step] = Figures(texts_of(step.made))
        return self._made[step]

    @staticmethod
    def known_to(step: Step) -> Figures:
        if step.context:
            heard = [entry.text for entry in step.context.entries[-MOST_ENTRIES:] if entry.role != "tools"]
            return Figures([*_remembered(step), *heard])
        return Figures(text for payload in step.given for text in dict.fromkeys((*texts_of(payload), payload.text)))

    def of_value(self, value: Value, before: int, depth: int = 0) -> Iterator[Origin]:
        """Nothing, if it came with the request."""
        holders = ((step, self.made_by(step).holders(value)) for step in self.steps if step.index <= before)
        found = [(step, held[0]) for step, held in holders if held]
        if not found:
            return
        # A number that an early search happened to hold is not the source of one that a later tool returned.
        fetched = [pair for pair in found if pair[0].fetches and not self.known_to(pair[0]).holders(value)]
        step, own = fetched[-1] if fetched and found[0][0].fetches else found[0]
        written = (
            inversion.as_written(step.input.pieces[0].text) if step.fetches and len(step.input.pieces) == 1 else None
        )
        written = written or (self._converted(step, own) if step.kind == "tool" else None)
        if (step.fetches or step.recalls) and not written:
            if fetched or step.recalls:
                yield Origin(step, "fetched", own.phrase, own, depth > 0)
            return
        found_sum: inversion.Sum | None
        if written:
            operands, found_sum = tuple(written.operands), written
        else:
            known = self.known_to(step)
            if known.stated(own) is not MISSING:
                return
            beside = [other for other in self.made_by(step).values[:MOST_SHOWN] if known.holders(other)]
            operands = known.derived(own, [*beside, *step.view.question.values[:MOST_SHOWN]]).sources
            found_sum = inversion.behind(own, operands)
            if not operands and known.may_follow(own, step.view.question.values[:MOST_OPERANDS]) and own.is_count:
                return
        yield Origin(step, "computed" if operands else "invented", own.phrase, own, depth > 0, found_sum)
        for operand in operands[:MOST_OPERANDS] if depth < MOST_DEPTH else ():
            yield from self.of_value(operand, step.index - 1, depth + 1)

    def _converted(self, tool: Step, value: Value) -> inversion.Sum | None:
        """A tool that returns an amount with the rate by which it got it from its argument."""
        amounts, rates = (
            [
                each
                for each in values[:MOST_OPERANDS]
                if each.kind == "number" and each.amount not in (0, 1, value.amount)
            ]
            for values in (tool.input.text.values, self.made_by(tool).values)
        )
        products = (inversion.Sum("{}*{}", (amount, rate)) for amount in amounts for rate in rates)
        return next((each for each in products if each.gives(value)), None)

    def of_words(self, terms: set[str], answer: Text) -> Iterator[Origin]:
        """For an answer that has no values: its names, or its words."""
        held = [(share(terms, step.content_terms), step) for step in self.steps]
        fetched = max((pair for pair in held if pair[1].fetches), key=lambda pair: pair[0], default=None)
        if fetched and fetched[0] >= 0.5:
            yield Origin(fetched[1], "fetched", answer.as_written(terms & fetched[1].content_terms))
        elif step := next((step for amount, step in held if amount > 0.5), None):
            lacking = step.context.lacks(terms) if step.context else terms - step.given_terms
            if 2 * len(lacking) > len(terms):
                yield Origin(step, "invented", answer.as_written(lacking))
