"""Follows the right value and the wrong one through the data flow.

Where the right one was last present tells who lost it, and clears every step before. Where the wrong one first appears
tells who made it, and clears the steps that only passed it on.
"""

from collections.abc import Iterable

from detection.checks.arguments import caller_of
from detection.checks.retrieval import are_alike, nearest_search, query_of, relevance
from detection.checks.tools import adds_up
from detection.findings import Finding, Pointer, quoted
from detection.matching import as_written, derivable, matches, negations
from detection.outcomes import gives_nothing, went_wrong
from detection.payload import Payload
from detection.steps import Step
from detection.text import Text, is_number, share
from detection.view import TraceView, downstream, makers, upstream
from forensics.sighting import Needle, right_value, wrong_values
from forensics.sums import miscalculation

PRESENT = 0.55  # The share of a value that counts as holding it.
MOST_PASSAGES = 400
LOSS_FAMILIES = {
    "model": "reasoning_error",
    "select": "ranking_error",
    "tool": "bad_tool_result",
    "decision": "wrong_route",
}


class Lineage:
    """`findings` accuse steps, and `factors` multiply the odds against them."""

    def __init__(self, view: TraceView, target: Step, expected: str | None, found: list[Finding]) -> None:
        self.view, self.target = view, target
        self.answer = target.output.main
        self.right = right_value(expected, self.answer, view)
        self.path = upstream([target])
        self.steps = [step for step in view.steps if step.index <= target.index]
        self.no_answer = gives_nothing(self.answer)
        self.findings: list[Finding] = []
        self.factors: dict[Step, float] = {}
        self.never_present = False
        self.doubts: dict[Step | None, float] = {}
        for finding in found:
            self.doubts[finding.step] = max(self.doubts.get(finding.step, 0), finding.strength)
        self.needs_facts = False
        self.enough = PRESENT
        traced = [
            (wrong, None if self.no_answer else self._first_wrong(wrong))
            for wrong in wrong_values(self.right, self.answer, view)
        ]
        made_up = (pair for pair in traced if pair[1] and not pair[1].fetches and len(min(pair[0].terms)) > 1)
        self.wrong, self.origin = next(made_up, traced[0])
        if not (self.right and self._follow_right()):
            self._follow_wrong()

    def _accuse(self, step: Step, score: float, family: str, message: str, pointers: Iterable[Pointer]) -> None:
        self.findings.append(Finding(score, message, list(pointers), step, family, symptom=True, check="lineage"))

    def _clear(self, steps: Iterable[Step], factor: float) -> None:
        for step in steps:
            self.factors[step] = min(self.factors.get(step, 1.0), factor)

    def _holds_wrong(self, payload: Payload) -> bool:
        return bool(self.wrong) and share(self.wrong.terms, payload.terms) >= 0.6

    def _first_wrong(self, wrong: Needle) -> Step | None:
        """Going back from the answer, the step that made the wrong value without having been given it."""

        def holds(terms: set[str]) -> bool:
            return len(wrong.terms & terms) >= 0.6 * len(wrong.terms) > 0

        step: Step | None = self.target if holds(self.target.made.terms) else None
        while step and not step.fetches:
            holders = [source for source in step.sources if holds(source.content_terms)]
            if not holders and (holds(step.input.terms) or not step.input.recorded):
                holders = [other for other in self.view.before(step, 30) if holds(other.content_terms)]
            if not holders:
                break
            step = max(holders, key=lambda holder: holder.index)
        return step

    # The right value.

    def _follow_right(self) -> bool:
        """Whether the expected answer told anything."""
        held = {step: self.right.made_by(step) for step in self.steps if step.kind != "wrapper"}
        entry = self.view.entry
        given = self.right.best(entry.input) if entry else (0.0, None)
        most = max(given[0], *(amount for amount, _ in held.values()), 0.0)
        if most < PRESENT:
            return self._never_present(in_part=most > 0.2 and len(self.right.terms) > 2)
        self.enough = max(PRESENT, most - (0.2 if self.right.is_short else 0.3))
        carriers = [step for step, (amount, _) in held.items() if amount >= self.enough]
        on_path = [step for step in carriers if step in self.path]
        carrier = (on_path or carriers or [None])[-1]
        passage = held[carrier][1] if carrier else given[1]
        loser = self._loser(carrier)
        if not loser or not passage or loser.failed:  # A step that raised is judged by its error.
            return False
        first = next((step for step in reversed(carriers) if step.fetches), carriers[0] if carriers else None)
        trust = self._trust(first, held[first][1] if first else passage, most)
        self._blame_loss(loser, carrier, first, passage, trust)
        return True

    def _sees_right(self, step: Step) -> bool:
        return self.right.best(step.input)[0] >= self.enough

    def _loser(self, carrier: Step | None) -> Step | None:
        """The step that had the right value, or should have, and did not pass it on."""
        later = [step for step in self.steps if not carrier or step.index > carrier.index]
        handed = set(_next_steps(carrier)) if carrier else set()
        models = [
            s
            for s in later
            if s.kind == "model" and s in self.path and (self._sees_right(s) or (s in handed and not s.input.recorded))
        ]
        if models:
            says_wrong = (m for m in models if not m.made.calls and share(self.wrong.terms, m.made.terms) >= 0.6)
            writers = [model for model in models if not self._only_decides(model)]
            return next(says_wrong, (writers or models)[-1])
        takers = [s for s in later if s.kind != "wrapper" and (s in handed or self._sees_right(s)) and s in self.path]
        if carrier and not takers:
            returned = [
                c for c in carrier.consumers if c.kind == "wrapper" and self.right.best(c.made)[0] < self.enough
            ]
            following = (s for s in later if s.kind != "wrapper" and s in self.path and not s.fetches)
            return next(following, None) or next(iter(returned), None) or (self.target if later else None)
        passing = [step for step in takers if not self._only_decides(step) and step.kind != "embedding"]
        return next((step for step in passing if not step.fetches), None) or next(iter(passing or takers), None)

    def _only_decides(self, step: Step) -> bool:
        """A grader or a router reads the material, but is not there to pass it on."""
        unused = bool(step.label) and all(consumer.sources[step] == "order" for consumer in step.consumers)
        return bool(step.made.calls) or self.view.routes(step) or (unused and step is not self.view.answerer)

    def _trust(self, source: Step | None, passage: Text | None, amount: float) -> float:
        """The chance that this sighting is the answer's source, and not the same word or number by accident."""
        telling = len(self.right.terms) > 1 or any(len(term) > 2 or not is_number(term) for term in self.right.terms)
        trust = (0.85 if not telling else 0.97 if self.right.is_short else 0.9) * (
            1 if amount >= 0.85 else 0.9 if amount >= 0.6 else 0.7
        )
        if source and passage and source.kind == "search":
            asked = self.view.subject or query_of(source, self.view).terms
            fit = max(share(asked, passage.terms), share(query_of(source, self.view).terms, passage.terms))
            trust *= _fit_among_its_kind(source, passage, self.view)
            trust *= min((0.45 if len(self.right.terms) < 3 else 0.8) + 1.4 * fit, 1)
        return trust if self.right.decisive else trust * 0.4

    def _blame_loss(self, loser: Step, carrier: Step | None, source: Step | None, passage: Text, trust: float) -> None:
        value = self._value_in(passage)
        asks_again = any(s.kind == "search" and s.index > loser.index and s in self.path for s in downstream([loser]))
        if loser.kind == "wrapper":  # It may have stopped the run for a reason that lies in its steps.
            trust *= 0.6
        if asks_again:  # An earlier hop was not meant to yield the final answer.
            trust *= 0.3
        kept = upstream([carrier]) if carrier else set()
        if carrier and carrier.fetches and loser.kind == "model":
            kept = {step for step in kept if step.index <= carrier.index}
        self._clear(kept, 1.02 - trust)
        self._clear((s for s in self.steps if s not in self.path and s is not loser), 1.05 - trust)
        if not asks_again:
            self._clear(downstream([loser]) - {loser}, 1.1 - trust)
        had = loser.input if self._sees_right(loser) or not carrier else carrier.made
        pointers: list[Pointer] = [(had, value), (loser.made, self.wrong.terms)]
        family = LOSS_FAMILIES.get(loser.kind) or _code_family(loser)
        message = f"was given {quoted(value)} and did not pass it on"
        if had is not loser.input and loser.input.recorded and loser.kind == "model":
            family, message = (
                "context_loss",
                f"was not given {quoted(value)}, which {carrier.name if carrier else ''} had",
            )
        elif loser.kind == "model" and self.origin is loser:
            family, message = "hallucination", f"was given {quoted(value)} but wrote {quoted(self._wrong_in(loser))}"
        elif self._holds_wrong(loser.made) and not self.no_answer and loser.made.size < 200:
            message = f"was given {quoted(value)} but gave {quoted(self._wrong_in(loser))}"
        score = 0.9 * trust
        if (caller := self._led_astray(carrier, loser)) or (source and self._conflict(source, passage)):
            score = min(score, 0.5)
            if caller:
                said = f"was given {quoted(value)} but looked up something else"
                self._accuse(caller, 0.55 * trust, "bad_arguments", said, [(caller.input, value), (caller.made, None)])
        self._accuse(loser, score, family, message, pointers)
        if trust < 0.75:
            self._blame_sources(0.9 - trust)

    def _led_astray(self, carrier: Step | None, loser: Step) -> Step | None:
        """The step whose call fetched the wrong value, after the right one had come in."""
        origin = self.origin
        if not (carrier and origin and origin.kind == "tool" and carrier.index < origin.index < loser.index):
            return None
        return next((maker for maker in makers(origin) if not maker.fetches and self._sees_right(maker)), None)

    def _conflict(self, source: Step, passage: Text) -> bool:
        """Whether the wrong value came from a passage that says just what the right one says, but for the value."""
        origin = self.origin
        if not origin or not origin.fetches or not self.right.is_short:
            return False
        true = max(passage.sentences, key=self.right.within, default=passage)
        rest = true.terms - self.right.text.terms
        for other in origin.made.passages[:MOST_PASSAGES]:
            if not self.wrong.terms <= other.terms or self.right.within(other) >= PRESENT or len(rest) < 3:
                continue
            same_subject = rest & (true.names | self.view.subject | query_of(origin, self.view).terms) <= other.terms
            if (
                same_subject
                and share(rest, other.terms) >= 0.75
                and share(other.terms - self.wrong.terms, true.terms) >= 0.6
            ):
                self.factors[origin] = 1.0
                message = f"returned a passage that says {quoted(self._wrong_in(origin))} where another says otherwise"
                self._accuse(origin, 0.7, "bad_source", message, [(origin.made, other.raw), (source.made, true.raw)])
                return True
        return False

    def _never_present(self, *, in_part: bool) -> bool:
        """No step held the right value: it had to be fetched, or worked out."""
        if blamed := miscalculation(self.right, self.wrong, [s for s in self.steps[:200] if s in self.path], self.view):
            assert blamed.step
            origin = self.origin
            if origin and origin.kind == "tool" and origin.index < blamed.step.index and blamed.step.kind == "model":
                blamed.step = caller_of(origin) or origin  # The later model only reported what the tool said.
            self._clear(upstream(makers(blamed.step)), 0.3)
            self.findings.append(blamed)
            return True
        sources = [step for step in self.steps if step.fetches and self.view.bearing(step) >= 0.5]
        if not sources:
            self.needs_facts = True
            return False
        self.never_present = True
        last = sources[-1]
        invented = self.origin and not self.origin.fetches and self.origin.kind != "wrapper"
        computed = bool(self.right.numbers) and any(step.kind == "tool" for step in sources)
        # A search that got all that it asked for, which was only part of the question, may not have been the last.
        asked = query_of(last, self.view).terms if last.kind == "search" else set()
        midway = bool(asked) and (relevance(last, self.view) or 0) >= 0.8 and share(self.view.subject, asked) < 0.7
        self._blame_sources(0.25 if computed else 0.35 if midway or in_part else 0.6)
        if not (computed and (invented or self.no_answer)):
            certain = self.right.is_short and not computed and not in_part
            self._clear(downstream([last]) - {last}, 0.6 if midway and self.no_answer else 0.12 if certain else 0.3)
        self._follow_wrong()
        return True

    def _blame_sources(self, total: float) -> None:
        sources = [step for step in self.steps if step.fetches and self.view.bearing(step) >= 0.5]
        sources = [s for s in sources[-20:] if not adds_up(s) and not (went_wrong(s) and self.doubts.get(s, 0) < 0.3)]
        # Of several that lack it, one that looks wrong in itself is the likeliest to have had it.
        weights = {
            s: (2.0 if s is self.origin else 1.1 if s is sources[-1] else 1.0) + 10 * self.doubts.get(s, 0)
            for s in sources
        }
        value = self.right.text.raw
        for step, weight in weights.items():
            score = total * weight / sum(weights.values())
            family = "retrieval_miss" if step.kind == "search" else "bad_tool_result"
            message = "returned nothing that holds the expected answer"
            pointers: list[Pointer] = [(step.made, self.wrong.terms | self.view.subject), (step.input, None)]
            if step is self.origin and self._answers_query(step):
                family = "bad_source" if step.kind == "search" else family
                message = f"returned {quoted(self._wrong_in(step))} where {quoted(value)} was expected"
            if not step.failed:
                self._accuse(step, score, family, message, pointers)

    def _answers_query(self, step: Step) -> bool:
        asked = query_of(step, self.view).terms
        stating = (p for p in step.made.passages[:MOST_PASSAGES] if share(self.wrong.terms, p.terms) >= 0.6)
        return step.kind == "tool" or any(share(asked, passage.terms) >= 0.6 for passage in stating)

    def _value_in(self, passage: Text) -> str:
        short = self.right.is_short and self.right.text.raw.strip(" .") in passage.raw
        return self.right.text.raw.strip(" .") if short else as_written(self.right.terms, passage)

    def _wrong_in(self, step: Step) -> str:
        holder = max(
            (text for _, text in step.made.pieces), key=lambda t: len(t.terms & self.wrong.terms), default=None
        )
        return as_written(self.wrong.terms, holder) if holder else ""

    # The wrong value.

    def _follow_wrong(self) -> None:
        origin = self.origin
        if (
            origin
            and origin.kind in ("model", "code")
            and not self._holds_wrong(origin.input)
            and origin.input.recorded
        ):
            numbers = self.wrong.numbers - origin.given_terms
            computed = bool(numbers) and all(derivable(number, origin.input.numbers) for number in numbers)
            is_value = bool(self.wrong.terms & (self.answer.numbers | self.answer.names))
            message = f"is where {quoted(self._wrong_in(origin))} first appears"
            family = "altered_value" if origin.kind == "code" else "reasoning_error" if computed else "hallucination"
            score = 0.2 if computed or not is_value else 0.45
            self._accuse(
                origin,
                score if origin.kind == "model" else score / 2,
                family,
                message,
                [(origin.made, self.wrong.terms)],
            )
        elif origin and adds_up(origin) and (writer := caller_of(origin)):
            self._accuse(
                writer, 0.12, "reasoning_error", f"wrote the sum that {origin.name} worked out", [(writer.made, None)]
            )
        elif origin and origin.fetches and not self.never_present:
            message = f"is where {quoted(self._wrong_in(origin))} first appears"
            family = "bad_source" if origin.kind == "search" else "bad_tool_result"
            self._accuse(origin, 0.07, family, message, [(origin.made, self.wrong.terms), (origin.input, None)])
        models = [step for step in self.steps if step.kind == "model" and step in self.path][-20:]
        for step in models:
            self._judge_reading(step)
        if models and origin and origin.fetches and not self.never_present:
            self._judge_stopover(origin, models[-1])
        if models and not self.wrong and not self.no_answer and not models[-1].made.calls:
            self._accuse(models[-1], 0.2, "reasoning_error", "chose the answer", [(models[-1].made, None)])

    def _judge_stopover(self, origin: Step, last: Step) -> None:
        """A value that was used to look something else up was a means, and not the answer."""
        for step in self.view.after(origin, 12):
            if step.kind == "search" and step.index < last.index and self._holds_wrong(step.input):
                message = f"answered with {quoted(self._wrong_in(last))}, which was only a step on the way"
                self._accuse(last, 0.5, "reasoning_error", message, [(last.made, None), (step.input, None)])
                return

    def _judge_reading(self, step: Step) -> None:
        """Whether a model that answered from documents took the passage that best matches what it was asked."""
        search = nearest_search(step)
        if not search or step.made.calls or not step.input.recorded:
            return
        asked = query_of(search, self.view).terms
        if len(self.view.runs[search.component]) == 1:
            asked = self.view.subject or asked
        passages = [
            p
            for p in step.input.passages[:MOST_PASSAGES]
            if share(p.terms, search.made.terms) > 0.7 and p.terms - asked
        ]
        fit = matches(asked, passages)
        if not fit:
            return
        best = passages[fit.index(max(fit))]
        if gives_nothing(step.made.said):
            if share(asked, best.terms) >= 0.7:
                message = "gave no answer though a passage matches the question"
                self._accuse(step, 0.4, "refusal", message, [(step.made, None), (step.input, best.raw)])
            return
        said = step.made.said.terms - asked
        said = said & (step.made.said.numbers | step.made.said.names) or said
        used = [f for f, passage in zip(fit, passages, strict=True) if said and share(said, passage.terms) >= 0.6]
        if negations(step.made.main) > negations(best) and share(asked | best.terms, step.made.main.terms) > 0.25:
            self._accuse(
                step,
                0.35,
                "hallucination",
                "denies something where its best source does not",
                [(step.made, None), (step.input, best.raw)],
            )
        elif used and (margin := max(fit) - max(used)) > 0.1:
            message = "answered from a passage that matches the question less well than another"
            self._accuse(
                step, min(0.1 + margin, 0.5), "reasoning_error", message, [(step.made, said), (step.input, best.raw)]
            )
        elif used and len(best.terms - asked - said) <= 4:
            self._clear([step], 0.4)  # The best passage leaves no other answer to give.


def _fit_among_its_kind(source: Step, passage: Text, view: TraceView) -> float:
    """Among records cut from one template, the same value turns up in those about other things."""
    if not are_alike(source.documents):
        return 1.0
    query = query_of(source, view)
    fit, *others = matches(query.terms, [passage, *(d.text for d in source.documents[:20] if d.text is not passage)])
    if fit < max(others, default=0) - 0.05 or not (query.names | query.numbers) <= passage.terms:
        return 0.25
    return 0.6 if fit in others and not query.names else 1.0


def _next_steps(step: Step) -> list[Step]:
    """The steps that took the output, directly or from a parent that returned it."""
    found, stack, seen = [], [step], {step}
    while stack:
        for consumer in stack.pop().consumers:
            if consumer not in seen:
                seen.add(consumer)
                if consumer.kind != "wrapper":
                    found.append(consumer)
                elif consumer.first <= step.index:
                    stack.append(consumer)
    return found


def _code_family(step: Step) -> str:
    if step.type == "guardrail":
        return "guardrail_block"
    return "context_loss" if step.type == "prompt" or step.documents_given else "altered_value"
