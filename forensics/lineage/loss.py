"""Finds the step that had the right value and did not pass it on."""

from detection.checks.retrieval import are_alike, query_of
from detection.checks.tools import runs_a_program
from detection.findings import ERROR, WARNING, family_of, quoted
from detection.matching import as_written, matches
from detection.steps import Step
from detection.text import Text, is_number, share
from detection.view import TraceView, downstream, makers, upstream
from forensics.lineage.absence import blame_sources
from forensics.lineage.trail import MOST_PASSAGES, Lineage

APPROVALS = ("yes", "=true", "ok", "approve", "approved", "pass", "passed")
PRESENT = 0.55  # The share of a value that counts as holding it.


class Loss:
    def __init__(self, lineage: Lineage) -> None:
        self.lineage, self.view, self.right = lineage, lineage.view, lineage.right
        self.held = {step: self.right.made_by(step) for step in lineage.steps if step.kind != "wrapper"}
        self.given = self.right.best(self.view.entry.input) if self.view.entry else (0.0, None)
        self.most = max(self.given[0], *(amount for amount, _ in self.held.values()), 0.0)
        self.enough = max(PRESENT, self.most - (0.2 if self.right.is_short else 0.3))
        self.was_present = self.most >= PRESENT
        self.was_present_in_part = self.most > 0.2 and len(self.right.terms) > 2

    def explain(self) -> bool:
        """Whether some step could be blamed."""
        carriers = [step for step, (amount, _) in self.held.items() if amount >= self.enough]
        carrier = next(reversed([step for step in carriers if step in self.lineage.path] or carriers), None)
        passage = self.held[carrier][1] if carrier else self.given[1]
        loser = self._loser(carrier)
        if not loser or not passage or loser.failed:  # A step that raised is judged by its error.
            return False
        source = next((step for step in reversed(carriers) if step.fetches), None)
        trust = self._clear_others(loser, carrier, self._trust(source))
        value, score = self._as_written(passage), 0.9 * trust
        if self._led_astray(carrier, loser, value, trust) or self._contradicted(source, passage):
            score = min(score, 0.5)
        had = loser.input if self._sees(loser) or not carrier else carrier.made
        family, message = self._describe(loser, carrier, quoted(value))
        self.lineage.accuse(loser, score, family, message, (had, value), (loser.made, self.lineage.wrong.terms))
        if trust < 0.75:
            blame_sources(self.lineage, 0.9 - trust)
        return True

    def _sees(self, step: Step) -> bool:
        return self.right.best(step.input)[0] >= self.enough

    def _loser(self, carrier: Step | None) -> Step | None:
        lineage = self.lineage
        later = [s for s in lineage.steps[carrier.index + 1 if carrier else 0 :] if s in lineage.path]
        work = [step for step in later if step.kind != "wrapper"]
        handed = _next_steps(carrier) if carrier else set()
        takers = [step for step in work if step in handed or self._sees(step)]
        # One that hands its state on still holds the value. Of steps that share out the work, one was given it.
        takers = [s for s in takers if s.made is s.output or self.right.best(s.output)[0] < self.enough] or takers
        seeing = {step.component for step in takers if self._sees(step)}
        takers = [step for step in takers if step.component not in seeing or self._sees(step)]
        if carrier and (store := next((step for step in takers if _fetches_in_full(step, carrier)), None)):
            return store
        if carrier and carrier.kind == "model":  # A model beside it, such as another sample, never had its output.
            takers = [step for step in takers if step in handed] or takers
        # A grader that approved of the passage did its part.
        takers = [s for s in takers if not (s.label or "").strip(".").endswith(APPROVALS)] or takers
        if models := [s for s in takers if s.kind == "model" and (self._sees(s) or not s.input.recorded)]:
            says_wrong = (m for m in models if not m.made.calls and lineage.wrong.is_among(m.made.terms))
            return next(says_wrong, ([model for model in models if not self._only_decides(model)] or models)[-1])
        if carrier and not takers:
            returned = (c for c in carrier.consumers if self.right.best(c.made)[0] < self.enough)
            return next((s for s in work if not s.fetches), None) or next(returned, later[-1] if later else None)
        passing = [step for step in takers if not self._only_decides(step) and step.kind != "embedding"]
        return next((step for step in passing if not step.fetches), None) or next(iter(passing or takers), None)

    def _only_decides(self, step: Step) -> bool:
        """A grader or a router reads the material, but is not there to pass it on."""
        unused = bool(step.label) and all(consumer.sources[step] == "order" for consumer in step.consumers)
        return bool(step.made.calls) or self.view.routes(step) or (unused and step is not self.view.answerer)

    def _trust(self, source: Step | None) -> float:
        """The chance that this sighting is the answer's source, and not the same word or number by accident."""
        terms = self.right.terms
        telling = len(terms) > 1 or any(len(term) > 2 or not is_number(term) for term in terms)
        trust = 0.85 if not telling else 0.97 if self.right.is_short else 0.9
        trust *= 1 if self.most >= 0.85 else 0.9 if self.most >= 0.6 else 0.7
        if source and source.kind == "search" and (passage := self.held[source][1]):
            query = query_of(source, self.view).terms
            fit = max(share(self.view.subject or query, passage.terms), share(query, passage.terms))
            trust *= min((0.45 if len(terms) < 3 else 0.8) + 1.4 * fit, 1)
            trust *= _fit_among_its_kind(source, passage, self.view)
        return trust if self.right.decisive else trust * 0.4

    def _clear_others(self, loser: Step, carrier: Step | None, trust: float) -> float:
        """Returns the trust that is left, given who the loser is."""
        lineage, after = self.lineage, downstream([loser]) - {loser}
        if loser.kind == "wrapper":  # It may have stopped the run for a reason that lies in its steps.
            trust *= 0.6
        if self.right.is_short and loser not in lineage.plain and lineage.plain & upstream([loser]):
            trust *= 0.5  # After a plain fault, a word or a number is more likely to be there by accident.
        elif self.right.is_short and lineage.doubts.get(loser, 0) < WARNING and self._follows_an_oddity(loser):
            trust *= 0.65
        if any((step.kind == "search" or runs_a_program(step)) and step in lineage.path for step in after):
            trust *= 0.3  # An earlier hop was not meant to yield the final answer.
        elif not self.right.is_short and any(
            lineage.doubts.get(step, 0) >= ERROR for step in after if step.kind == "code"
        ):
            trust *= 0.5  # Prose is often given only in part, and a later step plainly damaged what there was.
        else:
            lineage.clear(after, 1.1 - trust)
        lineage.clear(upstream([carrier] if carrier else []), 1.02 - trust)
        lineage.clear((step for step in lineage.steps if step not in lineage.path), 1.05 - trust)
        return trust

    def _follows_an_oddity(self, loser: Step) -> bool:
        """A sound step can pass over the right value because what should have singled it out was spoiled."""
        return any(self.lineage.doubts.get(step, 0) >= 0.65 for step in upstream(loser.sources))

    def _as_written(self, passage: Text) -> str:
        if not self.right.is_short:
            return max(passage.sentences, key=self.right.within, default=passage).raw
        expected = self.right.text.raw.strip(" .")
        return expected if expected in passage.raw else as_written(self.right.terms, passage)

    def _describe(self, loser: Step, carrier: Step | None, value: str) -> tuple[str, str]:
        lineage = self.lineage
        if carrier and loser.kind == "model" and loser.input.recorded and not self._sees(loser):
            return "context_loss", f"was not given {value}, which {carrier.name} had"
        family = "hallucination" if loser.kind == "model" and lineage.origin is loser else family_of(loser)
        replaces = self.right.is_short and loser.made.size < 100 and loser.kind != "select" and not lineage.no_answer
        if replaces and lineage.wrong.is_among(loser.made.terms):
            return family, f"was given {value} but gave {lineage.wrong_in(loser)}"
        return family, f"was given {value} and did not pass it on"

    def _led_astray(self, carrier: Step | None, loser: Step, value: str, trust: float) -> bool:
        """Whether a call fetched the wrong value after the right one had come in."""
        origin = self.lineage.origin
        if not (carrier and origin and origin.kind == "tool" and carrier.index < origin.index < loser.index):
            return False
        if caller := next((maker for maker in makers(origin) if not maker.fetches and self._sees(maker)), None):
            message = f"was given {quoted(value)} but looked up something else"
            self.lineage.accuse(
                caller, 0.55 * trust, "bad_arguments", message, (caller.input, value), (caller.made, None)
            )
        return bool(caller)

    def _contradicted(self, source: Step | None, passage: Text) -> bool:
        """Whether the wrong value came from a passage that says just what the right one says, but for the value."""
        lineage, origin, wrong = self.lineage, self.lineage.origin, self.lineage.wrong.terms
        if not source or not origin or not origin.fetches or not self.right.is_short:
            return False
        true = max(passage.sentences, key=self.right.within, default=passage)
        rest = true.terms - self.right.text.terms
        subject = rest & (true.names | self.view.subject | query_of(origin, self.view).terms)
        for other in origin.made.passages[:MOST_PASSAGES] if len(rest) > 2 else ():
            if not wrong | subject <= other.terms or self.right.within(other) >= PRESENT:
                continue
            if share(rest, other.terms) >= 0.75 and share(other.terms - wrong, true.terms) >= 0.6:
                lineage.factors[origin] = 1.0
                message = f"returned a passage that says {lineage.wrong_in(origin)} where another says otherwise"
                lineage.accuse(origin, 0.7, "bad_source", message, (origin.made, other.raw), (source.made, true.raw))
                return True
        return False


def _fit_among_its_kind(source: Step, passage: Text, view: TraceView) -> float:
    """Among records cut from one template, the same value turns up in those about other things."""
    if not are_alike(source.documents):
        return 1.0
    query = query_of(source, view)
    fit, *others = matches(query.terms, [passage, *(d.text for d in source.documents[:20] if d.text is not passage)])
    if fit < max(others, default=0) - 0.05 or not (query.names | query.numbers) <= passage.terms:
        return 0.25
    return 0.6 if fit in others and not query.names else 1.0


def _fetches_in_full(step: Step, search: Step) -> bool:
    """Whether the step looks up, by their ids, the documents that a search found."""
    ids = {document.id for document in search.documents} if search.kind in ("search", "select") else ()
    return step.fetches and bool(step.input.pieces) and all(text.raw in ids for _, text in step.input.pieces)


def _next_steps(step: Step) -> set[Step]:
    """The steps that took the output, directly or from a parent that returned it."""
    stack, seen = [step], {step}
    while stack:
        fresh = [consumer for consumer in stack.pop().consumers if consumer not in seen]
        seen.update(fresh)
        stack += [consumer for consumer in fresh if consumer.kind == "wrapper" and consumer.first <= step.index]
    return seen - {step}
