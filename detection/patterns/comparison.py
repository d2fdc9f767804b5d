"""Sets one run of a step beside the healthy ones that did the same job."""

from typing import NamedTuple

from detection.outcomes import says_it_failed
from detection.patterns.facts import Run, operands_of, run_of
from detection.patterns.formulas import holds
from detection.patterns.slots import MOST_PIECES
from detection.patterns.window import Pattern, Window
from detection.profiles import profile_of
from detection.steps import Step
from detection.view import TraceView

MOST_DOUBT = 0.08


class Comparison(NamedTuple):
    window: Window
    key: int
    run: Run


def comparison_of(step: Step, view: TraceView) -> Comparison | None:
    if not (baseline := view.baseline(step)):
        return None
    profile = profile_of(step, view)
    window = baseline.windows.get(profile.turn)
    if not window or profile.key is None or not profile.is_comparable or says_it_failed(step):
        return None
    if baseline.results and baseline.results.sightings(profile.key, profile.version)[0] > 1:
        return None  # It has done just this before.
    return Comparison(window, profile.identity, run_of(step, view))


def formula_holds(step: Step, run: Run, pattern: Pattern) -> bool | None:
    """None where that cannot be told. A formula that is not among a run's facts may only not have been tried."""
    if not pattern.fact.startswith("= ") or max(len(step.input.pieces), len(step.made.pieces)) > MOST_PIECES:
        return None
    value, *others = run.made[pattern.name]
    if others or value.amount is None:
        return None
    return holds(pattern.fact[2:], value.amount, value.error, operands_of(run.given, run.made, pattern.name))


def is_accounted_for(step: Step, view: TraceView) -> bool:
    """Whether each value that the step made was copied or worked out just as in healthy runs."""
    if step.kind in ("search", "select") or not (comparison := comparison_of(step, view)):
        return False
    window, key, run = comparison
    made = {topic: true for topic, true in run.facts.items() if topic.startswith("made ")}
    usual = [p for p in window.patterns(key, run.cues, made, broken=False) if p.doubt < MOST_DOUBT]
    explained = {pattern.topic for pattern in usual if pattern.fact.startswith(("from ", "= "))}
    for pattern in window.patterns(key, run.cues, made, broken=True) if len(explained) < len(made) else ():
        if pattern.doubt < MOST_DOUBT and formula_holds(step, run, pattern):
            explained.add(pattern.topic)
    return bool(made) and len(explained) == len(made)
