"""Turns reviewed traces into lessons. Pure."""

from collections import Counter
from collections.abc import Sequence
from math import log

from msgspec import Struct

from detection.baselines.profile import profile_of
from detection.detect import Detection
from detection.scoring import fitting
from detection.scoring.lessons import Lessons
from detection.scoring.weights import Features, shares
from forensics.diagnose import rank
from forensics.ranking.ranker import shipped_ranker

FEWEST_CAUSES, FOLDS = 6, 3
PENALTY = 2  # How firmly the refit is held to the shipped weights.
MOST_OPTIONS = 60  # Of a long run, the cause and its likeliest rivals are kept.


class Example(Struct, omit_defaults=True):
    """What one review teaches. It holds no traced text."""

    failed: bool
    alarms: list[tuple[str, str]] = []  # Each component with a check that failed it.
    fault: tuple[int, str] | None = None
    options: list[Features] = []  # The features of each suspect.
    right: set[int] = set()


def dismissal(detection: Detection) -> Example:
    return Example(False, _alarms(detection))


def confirmation(detection: Detection, *, span_id: str | None, component: str | None, family: str | None) -> Example:
    """The cause is the span if one is named, else any step of the component."""
    found = Example(True, _alarms(detection))
    if not detection.view.last:
        return found
    ranking = rank(detection)
    suspects = [suspect.step for suspect in ranking.suspects({})]
    causes = [step for step in suspects if (step.id == span_id if span_id else step.component == component)]
    causes = [step for step in causes if step.view is ranking.lineage.view] or causes  # Turns may share span ids.
    steps = list(dict.fromkeys([*causes, *suspects]))[:MOST_OPTIONS]
    if causes:
        found.options = [ranking.features(step) for step in steps]
        found.right = set(range(min(len(causes), len(steps))))
    if len(causes) == 1 and causes[0].view is ranking.lineage.view and causes[0].made.recorded:
        found.fault = profile_of(causes[0]).fault_key, family or "unknown"
    return found


def _alarms(detection: Detection) -> list[tuple[str, str]]:
    return sorted({(f.step.component, f.check) for f in detection.findings if f.step and f.severity == "error"})


def learn(examples: Sequence[Example]) -> Lessons:
    against: Counter[tuple[str, str]] = Counter()
    for example in examples:
        against.update(dict.fromkeys(example.alarms, -1 if example.failed else 1))
    return Lessons(
        dismissed={alarm for alarm, count in against.items() if count > 0},
        faults=dict(example.fault for example in examples if example.fault),
        ranker=_refit([fitting.Choice(example.options, example.right) for example in examples if example.right]),
    )


def _refit(choices: Sequence[fitting.Choice]) -> Features:
    """The change to the shipped weights, if it names more causes among the reviews that it was not fitted to."""
    if len(choices) < FEWEST_CAUSES:
        return {}
    base, gains = shipped_ranker(), []
    for fold in range(FOLDS):
        refitted = fitting.fit(
            [c for place, c in enumerate(choices) if place % FOLDS != fold], penalty=PENALTY, prior=base
        )
        for choice in choices[fold::FOLDS]:
            (named, likelihood), (named_before, likelihood_before) = _outcome(refitted, choice), _outcome(base, choice)
            gains.append((named - named_before, likelihood - likelihood_before))
    if min(map(sum, zip(*gains, strict=True))) <= 0:
        return {}
    refitted = fitting.fit(choices, penalty=PENALTY, prior=base)
    changes = {name: round(refitted.get(name, 0) - base.get(name, 0), 2) for name in refitted.keys() | base.keys()}
    return {name: change for name, change in changes.items() if change}


def _outcome(weights: Features, choice: fitting.Choice) -> tuple[int, float]:
    """Whether the cause comes first, and the logarithm of its share."""
    found = shares(weights, choice.options)
    best = max(reversed(range(len(found))), key=found.__getitem__)  # The cause stands first, so a tie goes against it.
    return best in choice.right, log(sum(found[place] for place in choice.right) + 1e-9)
