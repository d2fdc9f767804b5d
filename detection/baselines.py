"""Learns what the runs of each component look like."""

from collections import defaultdict
from collections.abc import Iterator

from detection.checks import CHECKS
from detection.detect import Detection
from detection.findings import Finding
from detection.habits import COMMON
from detection.history import MOST_VALUES, MOST_WORDS, Baseline, Choices, Memory, count_words
from detection.outcomes import went_wrong
from detection.patterns.facts import run_of
from detection.patterns.window import Window
from detection.profiles import Profile, document_version, profile_of
from detection.steps import Step
from detection.view import TraceView, downstream

__all__ = ["Baseline", "learn"]

MOST_RUNS_A_TRACE = 16  # Of one component, so that one huge trace is not the whole baseline.
MOST_JOBS = 12
MOST_INPUTS = 200
HARM = ("span_error", "refusal", "empty_output", "ungrounded_answer")
DOUBTFUL = 0.7  # Leaving out every warning would keep a whole kind of request from ever becoming normal.


def learn(baselines: dict[str, Baseline], *detections: Detection) -> None:
    """Take in unflagged traces. All say how often each check fires, and only sound steps say what is normal.

    The first comes first for them all, for a step is sound in spite of what the checks always say of it.
    """
    for detection in detections:
        _count_checks(baselines, detection)
    for detection in detections:
        if (tainted := _tainted(baselines, detection)) is not None:
            for step in _learned_steps(detection.view):
                if not (step in tainted or went_wrong(step)):
                    _add_sound_run(_baseline_of(baselines, step), profile_of(step, detection.view))


def _baseline_of(baselines: dict[str, Baseline], step: Step) -> Baseline:
    whole = baselines.get(step.component) or baselines.setdefault(step.component, Baseline())
    if step.job and step.job not in whole.jobs:
        if len(whole.jobs) >= MOST_JOBS:  # Jobs come and go as prompts are edited, so the least used makes room.
            del whole.jobs[min(whole.jobs, key=lambda job: whole.jobs[job].habits.runs)]
        whole.jobs[step.job] = Baseline()
    return whole.jobs[step.job] if step.job else whole


def _learned_steps(view: TraceView) -> Iterator[Step]:
    return (step for steps in view.runs.values() for step in steps[:MOST_RUNS_A_TRACE] if step.kind != "wrapper")


def _count_checks(baselines: dict[str, Baseline], detection: Detection) -> None:
    view = detection.view
    found: defaultdict[Step | None, list[Finding]] = defaultdict(list)
    for finding in detection.findings:
        found[finding.step].append(finding)
    answered = not any(f.severity == "error" and f.check in HARM for f in detection.findings)
    for step in _learned_steps(view):
        baseline, key = _baseline_of(baselines, step), profile_of(step, view).key
        if key in baseline.inputs:  # The same bad request sent a hundred times is one bad request, and no habit.
            continue
        if key is not None:
            baseline.inputs[key] = True
            if len(baseline.inputs) > MOST_INPUTS:
                del baseline.inputs[next(iter(baseline.inputs))]
        baseline.habits.add(found[step], answered=answered)
        count_words(baseline.phrases, set().union(*(finding.phrases for finding in found[step])))


def _tainted(baselines: dict[str, Baseline], detection: Detection) -> set[Step] | None:
    """The doubtful steps and those that they fed, or None if the whole run failed.

    A step that only departs from its baseline counts as sound, or a change made on purpose could never become normal.
    """
    doubted = set()
    for finding in detection.findings:
        assert finding.step
        known = CHECKS.get(finding.check)
        if finding.severity not in ("warning", "error") or finding.strength < DOUBTFUL or (known and known.compares):
            continue
        if finding.step.kind != "wrapper" and _baseline_of(baselines, finding.step).habits.excuse(finding) >= COMMON:
            continue
        if finding.severity == "error":
            return None
        doubted.add(finding.step)
    return downstream(doubted)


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
    if profile.is_comparable and (profile.turn in baseline.windows or len(baseline.windows) < MOST_VALUES):
        run = run_of(step, profile.view)
        baseline.windows.setdefault(profile.turn, Window()).add(profile.identity, run.cues, run.facts)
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
