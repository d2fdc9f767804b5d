"""Fits detection/scoring/weights.json.

python -m benchmarks.accuracy.fit DATA PIPELINES
"""

import argparse
import gc
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from benchmarks.accuracy import grounding, samples, sources
from benchmarks.accuracy.samples import Samples, weighed_again
from detection.checks import CHECKS
from detection.scoring import fitting
from detection.scoring.suspicion import features_of
from detection.scoring.weights import FILE, Features, Worth, shipped
from forensics.ranking.ranker import COMPONENT

# How many runs one source of each kind counts for at most, so that the scripted ones do not outvote the real.
RUNS = {"real": 60, "app": 12, "team": 0, "pipeline": 30}
SUSPECTS = {"real": 200, "app": 26, "pipeline": 6}
FAILURES = {"real": 70, "app": 32, "team": 92, "pipeline": 50}
SMOOTHING, MOST_SCORE, FEWEST_SIGHTINGS = 0.7, 0.97, 1.5
# A severity is earned by a score, and by a share of false alarms in the real source that has most.
EARNED = {"error": (0.8, 0.025), "warning": (0.72, 0.05)}
SUSPICION_PENALTY, RANKER_PENALTY = 2, 0.6
SETTINGS = ("bias", "dialogue", "agent", "encoded")  # Every other feature of a run is a sign of trouble.
# In log-odds, for clues that are all but proof and too rare to be fitted freely.
LEAST = {
    "first proof": 4.5,
    "is off by one term": 2,
    "operand is off: scale": 2,
    "document differs elsewhere": 1.5,
}
NATURAL = 5  # A failure that a real model made in RAG counts for this many injected ones.
BY_MEANING = "meaning of"


def fit_worth(read: Sequence[Samples]) -> dict[str, Worth]:
    seen: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    alarms: defaultdict[str, Counter[str]] = defaultdict(Counter)  # By source, with all the apps as one.
    healthy: Counter[str] = Counter()
    for source, runs, _ in read:
        sizes = Counter(run.case.ok for run in runs)
        for case, detection, _ in runs:
            features = {finding.feature for finding in detection.findings}
            seen[bool(case.ok)].update(
                dict.fromkeys(features, RUNS[source.kind] / max(sizes[case.ok], RUNS[source.kind] / 2))
            )
            if case.ok:
                pool = source.name if source.kind == "real" else source.kind
                healthy[pool] += 1
                alarms[pool].update(features)
    found = {}
    for feature in sorted(seen[True] | seen[False]):
        bad, good = seen[False][feature], seen[True][feature]
        score = min((bad + SMOOTHING) / (bad + good + 2 * SMOOTHING), MOST_SCORE)
        worst = max(alarms[pool][feature] / healthy[pool] for pool in healthy)
        name, _, own = feature.partition(".")
        earned = (
            severity
            for severity, (least, most) in EARNED.items()
            if score >= least and worst <= most and (severity != "error" or own in CHECKS[name].proofs)
        )
        found[feature] = Worth(round(score, 2), next(earned, None) if bad >= FEWEST_SIGHTINGS else None)
    return found


def _fit(choices: Sequence[fitting.Choice], penalty: float) -> Features:
    """What a check observes never speaks for a step, and proof always counts heavily against it."""
    return fitting.fit(choices, penalty=penalty, least=dict.fromkeys(shipped().features, 0) | LEAST)


def fit_suspicion(read: Sequence[Samples], *, encoded: bool) -> Features:
    """Each source has an intercept of its own, since how often it fails says nothing of another. Their mean is kept."""
    choices, names = [], [each.source.name for each in read if each.source.kind == "real"]
    for source, runs, _ in read:
        for case, detection, extra in runs:
            features = features_of(detection.view, weighed_again(detection.findings)) | (extra if encoded else {})
            weight = SUSPECTS[source.kind] / len(runs)
            choices.append(
                fitting.yes_or_no(
                    features | {source.name if source.kind == "real" else source.kind: 1}, not case.ok, weight
                )
            )
    signs = {name for choice in choices for name in choice.options[0]} - {*names, *RUNS, *SETTINGS}
    found = fitting.fit(choices, penalty=SUSPICION_PENALTY, least=dict.fromkeys(signs, 0))
    found["bias"] = round(found.get("bias", 0) + sum(found.get(name, 0) for name in names) / max(len(names), 1), 2)
    return {name: weight for name, weight in found.items() if name not in (*names, *RUNS)}


def _without(features: Features, words: str) -> Features:
    return {name: value for name, value in features.items() if words not in name}


def ranker_choices(read: Sequence[Samples]) -> list[fitting.Choice]:
    choices = []
    for source, _, failures in read:
        for failure in filter(lambda failure: failure.right, failures):
            ranking = failure.ranking
            ranking.weigh_in(weighed_again(ranking.findings))
            weight = min(FAILURES[source.kind] / len(failures), 1) * (NATURAL if failure.case.is_natural_rag else 1)
            choices.append(
                fitting.Choice(
                    [_without(ranking.features(step), COMPONENT) for step in ranking.steps], failure.right, weight
                )
            )
    return choices


def fit(read: Sequence[Samples]) -> None:
    """Puts the weights in force."""
    weights = shipped()
    weights.features = fit_worth(read)
    weights.suspicion, weights.suspicion_with_encoder = (fit_suspicion(read, encoded=each) for each in (False, True))
    choices = ranker_choices(read)
    weights.ranker_with_encoder = _fit(choices, RANKER_PENALTY)
    by_words = [c._replace(options=[_without(option, BY_MEANING) for option in c.options]) for c in choices]
    weights.ranker = _fit(by_words, RANKER_PENALTY)


def save() -> None:
    FILE.write_bytes(msgspec.json.format(msgspec.json.encode(shipped()), indent=1) + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("pipelines", type=Path)
    options = parser.parse_args()
    gc.disable()  # Every run is kept until the end.
    grounding.fit(grounding.load(options.data))
    fit([samples.read(source) for source in sources.load(options.data, options.pipelines)])
    save()


if __name__ == "__main__":
    main()
