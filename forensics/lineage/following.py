"""The clues that come of following the answer's values back, and the expected answer forward."""

import re
from collections.abc import Iterator
from itertools import islice
from math import log

from detection.findings import family_of, quoted
from detection.grounding.contradictions import are_comparable, is_reckoning
from detection.grounding.lexicon import FRAMING
from detection.lazy import lazy
from detection.run.graph import upstream
from detection.run.requests import is_for_a_schema
from detection.run.soft_errors import gives_nothing, is_at_a_loss, went_wrong
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text.figures import MISSING, Figures
from detection.text.values import Value
from forensics.clues import Clue, excuse, hint, told
from forensics.lineage import operands
from forensics.lineage.expected import NOWHERE, Expected, Sighting
from forensics.lineage.origins import Origin, Origins
from forensics.ranking.priors import part_of, setting_of

MOST_STEPS, MOST_VALUES = 300, 4
MANY_FIGURES = 40
PRESENT, NEARLY_AS_MUCH = 0.55, 0.2
LONGEST_DATED, STALE_YEARS = 1000, range(2, 10)
_YEAR = re.compile(r"(?<![^\W_]|[.$€£])20\d\d(?![^\W_])")
_FILED = re.compile("creat|found")  # A document that was begun long ago may be up to date.


class Lineage:
    """`state` says what became of the expected answer: "present", "computable", "absent", or "unknown" without one.

    It is only "unseen" if it is not exact, since then it may be there in other words.
    """

    def __init__(self, steps: list[Step], target: Step, path: set[Step], expected: str | None) -> None:
        self.target, self.view, self.path = target, target.view, path
        self.answer = target.output.main
        working = [step for step in steps if step.index < target.index and step.kind not in ("wrapper", "message")]
        self.steps = [*working[1 - MOST_STEPS :], target]
        self.origins = Origins([step for step in self.steps if step in path or step.view is not self.view])
        self.right = Expected(expected or "", self.answer, self.view.question)
        self.held = {step: self.right.made_by(step) if self.right else NOWHERE for step in self.steps}
        if self.right and target.kind == "wrapper":  # A graph returns its whole state beside the answer.
            self.held[target] = self.right.held_by([self.answer])
        self.most = max(sighting.amount for sighting in self.held.values())
        self.author = (
            next((step for step in reversed(self.steps) if step is self.view.author), None)
            if target is self.view.last
            else target
        )
        self.wrong = self._wrong_values()
        self.state = self._state()

    def _state(self) -> str:
        if not self.right:
            return "unknown"
        if self.most >= PRESENT or (self.author and self.right.given_to(self.author).amount >= PRESENT):
            return "present"
        if self._operands():
            return "computable"
        return "absent" if self.right.is_exact and not self._has_many_figures() else "unseen"

    def _has_many_figures(self) -> bool:
        """From a table of figures, a ratio or a total may follow in more ways than can be tried."""
        known = self.origins.known_to(self.author).values if self.author else []
        is_worked_out = any(value.kind == "number" and not value.is_year for value in self.right.values)
        return is_worked_out and len(known) > MANY_FIGURES and not (self.wrong and self._is_copied)

    @lazy
    def _is_copied(self) -> bool:
        return self.author is not None and all(map(self.origins.known_to(self.author).holders, self.wrong))

    @lazy
    def _is_computed(self) -> bool:
        """An expected value that the answer had only to copy, as it did the wrong one, is no result of a sum."""
        known = self.origins.known_to(self.author) if self.author else None
        if not (known and self.wrong) or is_reckoning(self.view.question.raw):
            return known is not None
        tools = (step for step in self.steps if step.kind == "tool" and not step.runs_a_program)
        is_a_result = any(self.origins.made_by(tool).holders(self.wrong[0]) for tool in tools)
        return not (is_a_result or (known.holders(self.wrong[0]) and not self.view.question.values))

    def _operands(self) -> tuple[Value, ...]:
        """The numbers from which the author could have worked the expected one out."""
        if not (self.author and self.right.values) or is_at_a_loss(self.author) or not self._is_computed:
            return ()
        known = self.origins.known_to(self.author)
        shown = [
            *self.view.question.values[:12],
            *(v for v in (*self.right.text.values, *self.answer.values[:12]) if known.holders(v)),
        ]
        return known.derived(self.right.values[0], shown).sources

    def _wrong_values(self) -> list[Value]:
        """The answer's own values: those in the place of the expected ones, if any are."""
        agreed = Figures([self.view.question, self.right.text])
        own = [
            v
            for v in self.answer.values[:40]
            if agreed.stated(v) is MISSING and f"[{v.written}]" not in self.answer.raw
        ]
        in_place = [value for value in own if any(_could_replace(value, right) for right in self.right.values)]
        units = {right.unit for right in self.right.values} - {None}
        in_place = [value for value in in_place if value.unit in units] or in_place
        if (
            self.right
            and not self.right.values
            and not self.right.is_prose
            and self.answer.names - self.view.question.terms
        ):
            return []
        return (in_place or [value for value in own if not value.is_count] or own)[:MOST_VALUES]

    def clues(self) -> Iterator[Clue]:
        yield from self._of_origins()
        if self.state == "unknown":
            return
        reply = "nothing" if gives_nothing(self.answer) else "something"
        setting = setting_of(self.view)
        for step in self.steps:
            if step.view.fetchers:
                yield Clue(step, f"{self.state}: {part_of(step)} in {setting}")
            if step.fetches and not (step.failed or is_for_a_schema(step)) and self.state in ("absent", "unseen"):
                message = f"returned nothing that holds the expected {quoted(self.right.written)}"
                yield told(
                    step,
                    f"{self.state} from {part_of(step)}, answer gives {reply}",
                    message,
                    (step.made, None),
                    (step.input, None),
                )
        if self.state == "present":
            yield from self._of_loss()
        elif self.state == "computable" and self.author:
            made = (each.step for value in self.wrong[:1] for each in self.origins.of_value(value, self.target.index))
            step = max([self.author, *islice(made, 1)], key=lambda step: step.index)
            given = " and ".join(quoted(value.phrase) for value in self._operands()[:3])
            message = f"was given {given}, from which the expected {quoted(self.right.written)} follows"
            pointers = (step.input, self._operands()[0].written), (step.made, None)
            yield told(step, "could have computed it", message + self._but_gave(step), *pointers)

    def _of_origins(self) -> Iterator[Clue]:
        if gives_nothing(self.answer):
            return
        found = [origin for value in self.wrong for origin in self.origins.of_value(value, self.target.index)]
        working = {(origin.step, origin.written) for origin in found if origin.is_operand}  # An answer may show it.
        found = [origin for origin in found if origin.is_operand or (origin.step, origin.written) not in working]
        if not found:
            own = self.answer.terms - self.view.question.terms - self.right.text.terms - FRAMING
            found = list(self.origins.of_words(own & self.answer.names or own, self.answer)) if own else []
        if trail := {origin.step.view for origin in found if origin.value} - {self.view}:
            aside = (step for step in self.steps if step.view is not self.view and step.view not in trail)
            yield from (excuse(step, "in a turn that no value came from") for step in aside)
        for step, how in dict.fromkeys((origin.step, origin.how) for origin in found):
            same = [origin for origin in found if (origin.step, origin.how) == (step, how)]
            value = min(len(same) / max(len(self.wrong), 1), 1)
            what = "words" if not same[0].value else "operand" if same[0].is_operand else "value"
            who = part_of(step) if step.fetches else step.kind
            name = f"{how} {what}: {who}, {self.state}"
            yield self._told_origin(same[0], name, value)
            if step.view is not self.view:
                yield Clue(step, f"{how} in an earlier turn", value)
            if self.right.values:
                yield from operands.clues(same[0], self.right.values[0], self.origins)
            if how == "fetched":
                yield from self._of_source(same[0], value)

    def _told_origin(self, origin: Origin, name: str, value: float) -> Clue:
        step, own, written = origin.step, origin.value, quoted(origin.written)
        rivals = (right for right in self.right.values if own and _could_replace(own, right))
        rival = None if origin.is_operand else next(rivals, None)
        if origin.how == "fetched":
            did, family = f"returned {written}", "bad_source" if step.kind == "search" and rival else ""
        elif origin.how == "invented":
            did, family = f"wrote {written} without being given it", "hallucination" if step.kind == "model" else ""
        else:
            did, family = f"worked out {written}", ""
        if rival:
            did += f", where {quoted(rival.phrase)} was expected"
        elif origin.is_operand:
            did += ", and the answer was worked out from that"
        elif origin.how == "fetched":
            did += ", which the answer rests on"
        return told(step, name, did, (step.made, own.written if own else origin.written), family=family, value=value)

    def _of_source(self, origin: Origin, value: float) -> Iterator[Clue]:
        """A reader can have taken the wrong one of several values. Where there was but one, it was wrong as it came."""
        step = origin.step
        if own := origin.value:
            rivals = {v.written for v in self.origins.made_by(step).values[:200] if _is_beside(own, v)} - {own.written}
            yield Clue(step, f"{'one of several values' if rivals else 'only such value'}, {self.state}", value)
            if self.author and rivals:
                yield hint(self.author, f"chose among values, {self.state}", value)
                yield excuse(step, "one of many values", value * log(len(rivals)))
            in_place = not origin.is_operand and any(_could_replace(own, right) for right in self.right.values)
            if in_place and self.state == "absent" and not step.runs_a_program:
                yield hint(step, "value in the expected one's place")
        if year := _past_year(origin, self.view):
            message = f"returned {quoted(origin.written)} from a source dated {year}"
            yield told(step, "source is of a past year", message, (step.made, year), family="bad_source")

    def _of_loss(self) -> Iterator[Clue]:
        enough = max(PRESENT, self.most - NEARLY_AS_MUCH)
        carriers = [step for step in self.steps if self.held[step].amount >= enough]
        carrier = next(reversed([step for step in carriers if step in self.path] or carriers), None)
        trust = self.held[carrier].amount if carrier else PRESENT
        form = "prose" if self.right.is_prose and not self.right.values else "value"
        before = upstream([carrier]) if carrier else set()
        later = [
            s
            for s in self.steps
            if s in self.path and s.index > (carrier.index if carrier else -1) and not s.view.routes(s)
        ]
        seen = {step: self.right.given_to(step) for step in later}
        takers = [
            s
            for s in later
            if not s.fetches and s.kind != "embedding" and (seen[s].amount >= enough or carrier in upstream([s]))
        ]
        seeing = [step for step in takers if seen[step].amount >= enough and step.kind != "wrapper"]
        loser = next((s for s in seeing if s.kind == "model" and not s.acts), None) or next(
            iter(seeing or takers), None
        )
        for step in self.steps:
            if step in carriers or step in before:
                yield excuse(
                    step, f"{'had the' if step in carriers else 'came before the'} expected {form}: {step.kind}", trust
                )
            elif step is loser:
                yield self._told_loss(step, carrier, seen[step], f"lost the expected {form}: {part_of(step)}", trust)
            elif step in seeing:
                yield self._told_loss(step, carrier, seen[step], f"also saw the expected {form}: {step.kind}", trust)
            elif loser and step.index > loser.index:
                yield excuse(step, f"came after the loss of the {form}", trust)
        if loser and any(went_wrong(source) for source in loser.sources):
            yield hint(loser, "lost it after a failed lookup")

    def _told_loss(self, step: Step, carrier: Step | None, seen: Sighting, name: str, trust: float) -> Clue:
        written = seen.written if seen.amount >= PRESENT or not carrier else self.held[carrier].written
        source = carrier.made if carrier else step.input
        if carrier and step.kind == "model" and seen.amount < PRESENT:
            message, family = f"was not given {quoted(written)}, which {carrier.name} had found", "context_loss"
        elif step.kind == "select":
            message, family = f"dropped the passage that holds the expected {quoted(written)}", family_of(step)
        else:
            outcome = self._but_gave(step) or (
                " and did not use it" if step.kind == "model" else " and did not pass it on"
            )
            message, family = f"was given the expected {quoted(written)}{outcome}", family_of(step)
        instead = self.wrong[0].written if self.wrong and step.kind != "select" else None
        return told(step, name, message, (source, written), (step.made, instead), family=family, value=trust)

    def _but_gave(self, step: Step) -> str:
        """Only a value that could stand in the expected one's place is named against it."""
        in_place = (v for v in self.wrong if any(_could_replace(v, right) for right in self.right.values))
        own = next((held[0] for value in in_place if (held := self.origins.made_by(step).holders(value))), None)
        return f" but gave {quoted(own.phrase)}" if own else ""


def _past_year(origin: Origin, view: TraceView) -> str | None:
    """The latest year in the document that a value came from, if that is some years ago. A record's dates are data."""
    step, own = origin.step, origin.value
    source = next((each for each in step.documents if (own.written if own else origin.written) in each.text.raw), None)
    if not (source and (started := step.span.start_time)) or (own and own.is_year):
        return None
    is_dated = len(source.text.raw) < LONGEST_DATED
    labels = [source.id, *(leaf for key, leaf in source.metadata.items() if not _FILED.search(key))]
    year = max(_YEAR.findall(" ".join(map(str, labels))) or _YEAR.findall(source.text.raw * is_dated), default="")
    is_asked = re.search(r"20\d\d", view.question.raw + step.input.text.raw)
    return year if year and not is_asked and started.year - int(year) in STALE_YEARS else None


def _could_replace(value: Value, right: Value) -> bool:
    """A flag often gives a bare number, which any amount of about its size could stand for."""
    is_bare = (
        right.kind == value.kind == "number" and not right.unit and not right.noun and value.is_year == right.is_year
    )
    return (
        are_comparable(value, right)
        or are_comparable(right, value)
        or (is_bare and right.amount / 30 <= value.amount <= right.amount * 30 + 30)
        or value.kind == right.kind == "code"
    )


def _is_beside(value: Value, other: Value) -> bool:
    return value.key == other.key if value.key else are_comparable(value, other)
