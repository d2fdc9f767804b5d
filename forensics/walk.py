"""Ranks the steps: the root cause is the first defective step on the way to the answer.

Each step has a chance of being defective, from the checks and the lineage. It is the root cause to the extent that it
is defective and all that it took data from is not.
"""

from collections.abc import Iterable

from msgspec import Struct

from detection.checks.departures import assurance
from detection.checks.tools import adds_up, runs_a_program
from detection.findings import WARNING, Finding, combined, scaled
from detection.outcomes import went_wrong
from detection.patterns.comparison import is_accounted_for
from detection.steps import Step
from detection.view import TraceView, downstream
from forensics.lineage.trail import CHECK, Lineage
from forensics.results import Role

# How readily each kind of step goes wrong unseen. Code mostly shows its faults; a source of facts cannot.
SILENT = {
    "model": 1.0,
    "search": 1.2,
    "tool": 0.9,
    "decision": 0.9,
    "select": 0.3,
    "embedding": 0.2,
    "code": 0.2,
    "wrapper": 0.02,
}
SILENT_TOTAL = 0.14  # Shared among the steps, whatever their number.
UNSEEN = 0.1  # That the cause is in no span at all.
INHERITED = 0.45  # How far a defect upstream excuses one that bad input does not explain.
HINT_POWER = 1.5  # Faint findings are common in sound runs: this keeps them from excusing clear ones downstream.
PLAIN = 0.78
MOST_ASSURED = 2000
OMISSIONS = ("context_loss", "ranking_error", "retrieval_miss", "bad_query", "step_error", "timeout")
REGARDLESS = ("planted_instruction", "question_lost", "loop")
MADE_UP = ("invented_argument", "ungrounded_answer")
MISSES = ("empty_results", "irrelevant_documents", "error_in_reply", "empty_output")


class Suspect(Struct):
    step: Step
    share: float
    findings: list[Finding]  # The most telling first.


class Walk:
    def __init__(self, view: TraceView, findings: Iterable[Finding], lineage: Lineage) -> None:
        self.view, self.lineage = view, lineage
        self.findings: dict[Step, list[Finding]] = {}
        for finding in (*findings, *lineage.findings):
            assert finding.step
            self.findings.setdefault(finding.step, []).append(finding)
        for finding in [*self._misrouted(), *self._starved()]:
            assert finding.step
            self.findings.setdefault(finding.step, []).append(finding)
        for own in self.findings.values():
            own.sort(key=lambda finding: -finding.strength)
        self.suspects = self._rank()

    def _bearing(self, step: Step) -> float:
        if self.lineage.target is self.view.last:
            return self.view.bearing(step)
        return 1.0 if step in self.lineage.path else 0.02 if step.index > self.lineage.target.index else 0.2

    def _rank(self) -> list[Suspect]:
        steps = self.view.steps
        bearing = {step: self._bearing(step) for step in steps}
        silent = {step: self._silent(step) * bearing[step] for step in steps}
        unit = SILENT_TOTAL / max(sum(silent.values()), 1)
        sound: dict[Step, float] = {}  # The chance that the step and all before it are sound.
        scores, plain = {}, {}
        for step in steps:
            assured = self._assured(step) if len(steps) <= MOST_ASSURED else 1
            fed_well = min((sound[source] for source in step.sources), default=1.0)
            defect, own_fault = (bearing[step] * chance for chance in self._chances(step, assured))
            sound[step] = fed_well * (1 - defect)
            seen = max(defect * fed_well, own_fault * (1 - INHERITED * (1 - fed_well)))
            scores[step] = seen + silent[step] * unit * self.lineage.factors.get(step, 1.0) * assured * fed_well
            if own_fault >= PLAIN and not (step.failed and not self.lineage.target.failed):
                plain[step] = own_fault
        # A plain fault is enough to spoil an answer, which leaves mere suspicions of other steps little to explain.
        rest = 1 - 0.7 * max(plain.values(), default=0)
        scores = {step: score if step in plain else score * rest for step, score in scores.items()}
        odds = {step: score / (1 - 0.8 * min(score, 1)) for step, score in scores.items()}
        # The best of several faint suspicions is still faint: with little evidence, much is left to no step at all.
        total = sum(odds.values()) + UNSEEN
        ranked = sorted(steps, key=lambda step: (-odds[step], step.index))
        return [Suspect(step, odds[step] / total, _most_telling(self.findings.get(step, []))) for step in ranked]

    def _assured(self, step: Step) -> float:
        return min(assurance(step, self.view), 0.2 if is_accounted_for(step, self.view) else 1)

    def _chances(self, step: Step, assured: float) -> tuple[float, float]:
        """That the step is defective, and that it is so whatever its input was."""
        if not (own := self.findings.get(step)):
            return 0.0, 0.0
        factor = self.lineage.factors.get(step, 1.0)

        def chance(findings: list[Finding]) -> float:
            if not findings:
                return 0.0
            best = findings[0]
            # That the right value got through shows that nothing was lost, not that nothing else was wrong.
            power = 0 if best.check in REGARDLESS else 1 if best.symptom or best.family in OMISSIONS else 0.6
            if self.lineage.never_present and not best.symptom:
                power = 0.25  # The expected answer may only be worded unlike its source.
            followed = combined(f for f in findings if f.check == CHECK)
            checked = combined(f for f in findings if f.check != CHECK) ** HINT_POWER
            return scaled(1 - (1 - followed) * (1 - checked), factor**power * assured**0.5)

        defect = chance(own)
        return defect, min(chance([finding for finding in own if not finding.symptom]), defect)

    def _silent(self, step: Step) -> float:
        if step.kind == "tool" and adds_up(step):
            return 0.01
        if runs_a_program(step):
            return 0.3
        if step.kind == "code" and step.made.recorded and step.input.recorded:
            if step.made.terms == step.input.terms:
                return 0.02
            if step.label or (step.type not in ("prompt", "parser") and not step.made.numbers <= step.given_terms):
                return 0.6  # It works something out, and no check can redo that.
        return SILENT[step.kind] * (0.1 if step.failed or step.type == "user" else 1)

    def _misrouted(self) -> Iterable[Finding]:
        """A branch that finds nothing to work with may be sound, and the wrong branch."""
        for step in self.view.work:
            if not step.label or not self.view.routes(step) or step.type == "guardrail" or "=" in step.label:
                continue
            branch = self.view.after(step, 6)
            missed = [
                f
                for other in branch
                for f in self.findings.get(other, ())
                if f.check in MISSES and f.symptom and f.score >= 0.4
            ]
            unanswered = self.lineage.never_present or self.lineage.no_answer
            score = 0.3 * max((f.score for f in missed), default=0) + 0.08 * unanswered
            if any(f.check == "blank_argument" for other in branch for f in self.findings.get(other, ())):
                score += 0.2  # The request did not even hold what the branch needs.
            if not any(other.fetches for other in branch) and self.lineage.never_sought:
                score = 0.6
            if score and not any(other.fetches for other in self.view.before(step, 3) if self.view.is_involved(other)):
                message = "sent the request down a branch that had nothing for it"
                step = self.view.chooser(step)
                yield Finding(score, message, [(step.made, None), (step.input, None)], step, "wrong_route", check=CHECK)

    def _starved(self) -> Iterable[Finding]:
        """An error that seemed worked around was not, if the next step had to make up what it should have supplied."""
        for step, own in self.findings.items():
            if (
                not own
                or own[0].severity == "error"
                or not step.fetches
                or own[0].strength < 0.2
                or not went_wrong(step)
            ):
                continue
            takers = [
                c
                for consumer in step.consumers
                for c in (consumer, *(consumer.consumers if consumer.kind == "code" else ()))
            ]
            after = [f for taker in takers[:2] for f in self.findings.get(taker, ())]
            if any(
                f.symptom and f.strength >= (0.6 if f.is_vague else 0.7) and (f.is_vague or f.check in MADE_UP)
                for f in after
            ):
                yield Finding(
                    0.75,
                    own[0].message,
                    own[0].pointers,
                    step,
                    own[0].family,
                    check=own[0].check,
                    symptom=own[0].check == "empty_results",
                )

    def roles(self, cause: Step, *, said_aloud: bool) -> dict[str, Role]:
        """`said_aloud` is for a conversation, where every later speaker heard the cause."""
        carrying = set(self.view.steps[cause.index :]) if said_aloud else downstream([cause]) & self.lineage.path
        roles: dict[str, Role] = {}
        for step in self.view.steps:
            unwell = any(f.severity in ("warning", "error") for f in self.findings.get(step, ()))
            harmless = unwell and all(f.weight < 0.2 and f.weight for f in self.findings[step] if f.score >= WARNING)
            roles[step.id] = "propagated" if step in carrying and not harmless else "degraded" if unwell else "healthy"
        parent = cause.parent
        while parent:  # Whatever holds the cause and leads to the answer carried its effect.
            if parent in self.lineage.path:
                roles[parent.id] = "propagated"
            parent = parent.parent
        roles[cause.id] = "root_cause"
        return roles


def _most_telling(findings: list[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda f: -f.strength * (0.5 if f.check == "changed_result" else 0.7 if f.is_vague else 1)
    )
