"""Gathers the clues about every step that could be the cause, and turns them into probabilities."""

from collections.abc import Mapping

from msgspec import Struct

from detection.findings import Finding
from detection.readers import encoder
from detection.run.graph import downstream, upstream
from detection.run.soft_errors import gives_nothing, is_at_a_loss
from detection.run.steps import Step
from detection.scoring.scorer import gravity
from detection.scoring.weights import Features, shares, shipped
from forensics.clues import Clue, excuse
from forensics.lineage.following import MOST_STEPS, Lineage
from forensics.lineage.other_traces import OtherTraces, Similar
from forensics.lineage.turns import drawn_on, other_exchanges
from forensics.ranking import calls, dead_ends, defects, memory, passages, polarity, priors, readers, relays, routes
from forensics.ranking.priors import setting_of
from forensics.ranking.team import Team

COMPONENT = "component "
# How the clues begin that say a step did its work well, and those that show where it did not.
SOUND = (
    *("only passes on", "adds nothing", "is as asked", "read the best", "repeats a draft"),
    *("had the expected", "came before the expected", "keeps the", "as usual", "only acknowledges", "noted what"),
)
UNSOUND = (
    *("reverses its source", "invented value", "was given the expected stance", "took the wrong", "read another"),
    *("leaves the question out", "passes over the last", "followed up on another", "stored another"),
    "leaves a reference",
)
WORTH_TELLING = 0.25  # Log-odds.


class Suspect(Struct):
    step: Step
    share: float
    findings: list[Finding]  # What speaks against it, the most telling first.


class Ranking:
    """`target` gave the bad answer, and `findings` are the checks', for its turn and the earlier ones."""

    def __init__(
        self, target: Step, findings: list[Finding], expected: str | None, similar: Similar | None = None
    ) -> None:
        view, turns = target.view, drawn_on(target.view)
        self.path = view.path if target is view.last else upstream([target])
        if gives_nothing(target.output.main):  # That a step found nothing reaches the answer in no words of its own.
            self.path = self.path | upstream(s for s in view.work if s.index < target.index and is_at_a_loss(s))
        # Whatever follows a flagged step cannot have caused it.
        steps = view.session[: len(view.session) if target is view.last else target.index + 1]
        aside = other_exchanges(target).union(view.afterwards if target is view.last else ())
        steps = [step for step in steps if step.view in turns and step not in aside]
        self.steps = [step for step in steps if step.kind != "message"] or steps
        self.lineage = lineage = Lineage(self.steps, target, self.path, expected)
        self.other_traces = OtherTraces(lineage, similar) if similar and lineage.state == "absent" else None
        found = [*priors.clues(self.steps, target, self.path), *memory.clues(self.steps, lineage)]
        if view.is_team:
            found += Team(view, [step for step in self.steps if step.view is view]).clues()
        else:
            latest = self.steps[-MOST_STEPS:]
            found += (*lineage.clues(), *relays.clues(latest), *routes.clues(latest))
            found += (*calls.clues(latest, findings), *dead_ends.clues(self.steps, target), *polarity.clues(lineage))
            reader = (
                encoder.load()
                if setting_of(view) in ("agent", "pipeline") or any(s.documents for s in view.fetchers)
                else None
            )
            found += self.other_traces.clues if self.other_traces else ()
            found += (*passages.clues(lineage, reader), *readers.clues(lineage, reader))
        self._of_the_run = found
        self._compared = {step for step in self.steps if step.baseline and step.baseline.runs >= defects.FEWEST_RUNS}
        self.weigh_in(findings)

    def weigh_in(self, findings: list[Finding]) -> None:
        """Takes these as all that the checks found."""
        self.findings = findings
        self.clues: dict[Step, list[Clue]] = {step: [] for step in self.steps}
        found = [*self._of_the_run, *defects.clues(self.lineage, self.steps, findings, self._compared)]
        unsound = {clue.step for clue in found if clue.name.startswith(UNSOUND)}
        found += (excuse(step, "fed by a slip") for step in downstream(c for each in unsound for c in each.consumers))
        faulty = defects.faulty(findings) | unsound
        misled = defects.misled(findings)
        for clue in found:
            # That a step did most of its work well says nothing, once it is known where it did not.
            is_void = (clue.step in faulty and clue.name.startswith(SOUND)) or (clue.step in misled and clue.sign > 0)
            if clue.value and clue.step in self.clues and not is_void:
                self.clues[clue.step].append(clue)

    def features(self, step: Step) -> Features:
        """No shipped weight names a component, but a project's own may."""
        return {clue.name: clue.value for clue in self.clues[step]} | {f"{COMPONENT}{step.component}": 1}

    def suspects(self, learned: Mapping[str, float]) -> list[Suspect]:
        """Every step, likeliest first. `learned` is what a project's reviews add to the weights."""
        base = shipped_ranker()
        weights = base | {name: base.get(name, 0) + change for name, change in learned.items()}
        found = zip(self.steps, shares(weights, [self.features(step) for step in self.steps]), strict=True)
        ranked = sorted(found, key=lambda pair: -pair[1])
        return [Suspect(step, share, _telling(self.clues[step], weights)) for step, share in ranked]


def shipped_ranker() -> Features:
    return shipped().ranker_with_encoder if encoder.is_installed() else shipped().ranker


def _telling(clues: list[Clue], weights: Features) -> list[Finding]:
    """Proof comes first, then whatever weighed most. That a step is merely unusual comes last."""
    worth: dict[int, tuple[Finding, float]] = {}
    for clue in clues:
        if clue.finding:
            before = worth.get(id(clue.finding), (clue.finding, 0.0))[1]
            worth[id(clue.finding)] = (
                clue.finding,
                before + (weights.get(clue.name, 0) * clue.value if clue.value > 0 else 0),
            )
    kept = [(f, amount) for f, amount in worth.values() if amount > WORTH_TELLING or f.severity in ("warning", "error")]
    kept.sort(key=lambda pair: (pair[0].severity != "error", pair[0].family == "drift", -pair[1], -gravity(pair[0])[1]))
    return [finding for finding, _ in kept]
