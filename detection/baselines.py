"""Learns what the runs of each component look like."""

from detection.checks import CHECKS
from detection.detect import Detection
from detection.history import MOST_NAMES, MOST_VALUES, MOST_WORDS, Baseline, Choices, Memory, count_words
from detection.outcomes import went_wrong
from detection.profiles import Profile, document_version, profile_of
from detection.steps import Step
from detection.view import downstream

__all__ = ["Baseline", "learn"]

MOST_RUNS_A_TRACE = 16  # Of one component, so that one huge trace is not the whole baseline.
MOST_INPUTS = 200
NOTABLE = 0.2
DOUBTFUL = 0.7  # Leaving out every warning would keep a whole kind of request from ever becoming normal.


def learn(baselines: dict[str, Baseline], detection: Detection) -> None:
    """Take in an unflagged trace. Only its sound steps say what is normal; all say how often each check fires.

    A step that only departs from its baseline counts as sound, or a change made on purpose could never become normal.
    """
    view = detection.view
    fired: dict[Step, set[str]] = {}
    phrases: dict[Step, set[str]] = {}
    doubted: set[Step] = set()
    failed = False
    for finding in detection.findings:
        assert finding.step
        if finding.score >= NOTABLE:
            fired.setdefault(finding.step, set()).update(finding.habits())
        phrases.setdefault(finding.step, set()).update(finding.phrases)
        known = CHECKS.get(finding.check)
        if finding.severity in ("warning", "error") and finding.strength >= DOUBTFUL and not (known and known.compares):
            doubted.add(finding.step)
            failed = failed or finding.severity == "error"
    tainted = downstream(doubted)
    for component, steps in view.runs.items():
        baseline = baselines.setdefault(component, Baseline())
        for step in steps[:MOST_RUNS_A_TRACE]:
            if step.kind == "wrapper":
                continue
            profile = profile_of(step, view)
            _count_checks(baseline, profile, fired.get(step, set()), phrases.get(step, set()))
            if not (failed or step in tainted or went_wrong(step)):
                _add_sound_run(baseline, profile)


def _count_checks(baseline: Baseline, profile: Profile, fired: set[str], phrases: set[str]) -> None:
    """The same bad request sent a hundred times is one bad request, and no habit."""
    if profile.key in baseline.inputs:
        return
    if profile.key is not None:
        baseline.inputs[profile.key] = True
        if len(baseline.inputs) > MOST_INPUTS:
            del baseline.inputs[next(iter(baseline.inputs))]
    baseline.runs += 1
    count_words(baseline.phrases, phrases)
    for name in sorted(fired):
        if name in baseline.fired or len(baseline.fired) < MOST_NAMES:
            baseline.fired[name] = baseline.fired.get(name, 0) + 1


def _add_sound_run(baseline: Baseline, profile: Profile) -> None:
    step = profile.step
    baseline.sound += 1
    baseline.used += any(consumer.sources[step] != "order" for consumer in step.consumers)
    for name, value in profile.measures.items():
        baseline.add_measure(profile.named(name), value)
    for name, trait in profile.traits.items():
        baseline.add_trait(profile.trait_name(name), trait)
    if profile.wording is not None and (profile.turn in baseline.wordings or len(baseline.wordings) < MOST_VALUES):
        usual = baseline.wordings.setdefault(profile.turn, {})
        if len(usual) < MOST_WORDS // 2:
            count_words(usual, profile.wording | {""})
    if profile.key is not None and step.made.recorded:
        baseline.results = baseline.results or Memory()
        baseline.results.add(profile.key, profile.version)
    for document in step.documents[:50] if step.kind == "search" else ():
        if len(document.text.words) > 3:
            baseline.documents = baseline.documents or Memory()
            baseline.documents.add(*document_version(document))
    if choice := profile.choice():
        baseline.choices = baseline.choices or Choices()
        baseline.choices.add(*choice)
