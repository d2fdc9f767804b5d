"""Fits detection/scoring/weights.json.

python -m benchmarks.accuracy.fit DATA PIPELINES
"""

import argparse
import gc
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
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
RUNS = {"real": 60, "app": 12, "written": 80, "team": 0, "pipeline": 30}
SUSPECTS = {"real": 200, "app": 8, "written": 16, "pipeline": 6}
FAILURES = {"real": 70, "app": 28, "written": 40, "team": 35, "pipeline": 50}
SMOOTHING, MOST_SCORE = 0.7, 0.97
FEWEST_SIGHTINGS = 1.2
UNSURE = ("_seldom", "_rarely")  # A pattern that a component's healthy runs break too degrades no run.
# A severity is earned by a score, and by a share of false alarms in the real source that has most.
EARNED = {"error": (0.8, 0.025), "warning": (0.72, 0.025)}
SUSPICION_PENALTY, RANKER_PENALTY = 8, 2
PRESUMED = 0.6  # In log-odds, what a sign of trouble weighs until the runs say otherwise.
SETTINGS = ("bias", "dialogue", "agent", "encoded")  # Every other feature of a run is a sign of trouble.
# In log-odds, for clues that are all but proof and too rare to be fitted freely.
LEAST = {
    "first proof": 5.5,
    "is off by one term": 2,
    "operand is off: scale": 2,
    "operand is off: inverse": 2,
    "took the wrong operand": 2,
    "miscalculated an operand": 2,
    "document differs elsewhere": 1.5,
}
MOST = {"recalls all": -3}  # The same, for those that all but clear a step.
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
                # A component's habits excuse it only once it has some, so a new project's first runs count too.
                alarms[pool].update(features.union(finding.feature for finding in detection.observed))
    found = {}
    for feature in sorted(seen[True] | seen[False]):
        bad, good = seen[False][feature], seen[True][feature]
        score = min((bad + SMOOTHING) / (bad + good + 2 * SMOOTHING), MOST_SCORE)
        worst = max(alarms[pool][feature] / healthy[pool] for pool in healthy)
        name, _, own = feature.partition(".")
        earned = (
            severity
            for severity, (least, most) in EARNED.items()
            if (score >= least or (own in CHECKS[name].proofs and not good))
            and worst <= most
            and (severity != "error" or own in CHECKS[name].proofs)
        )
        is_measured = bad >= FEWEST_SIGHTINGS and not own.endswith(UNSURE)
        found[feature] = Worth(round(score, 2), next(earned, None) if is_measured else None)
    return found


def signs_of(read: Sequence[Samples]) -> Features:
    rankings = (failure.ranking for each in read for failure in each.failures)
    return {clue.name: clue.sign for each in rankings for own in each.clues.values() for clue in own if clue.sign}


def fit_ranker(choices: Sequence[fitting.Choice], signs: Features) -> Features:
    """A clue keeps its sign, and proof always counts heavily against a step."""
    return fitting.fit(
        choices,
        penalty=RANKER_PENALTY,
        prior={name: PRESUMED * sign for name, sign in signs.items()},
        least={name: 0 for name, sign in signs.items() if sign > 0} | LEAST,
        most={name: 0 for name, sign in signs.items() if sign < 0} | MOST,
    )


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
    found = fitting.fit(
        choices, penalty=SUSPICION_PENALTY, prior=dict.fromkeys(signs, PRESUMED), least=dict.fromkeys(signs, 0)
    )
    found["bias"] = round(found.get("bias", 0) + sum(found.get(name, 0) for name in names) / max(len(names), 1), 2)
    return {name: weight for name, weight in found.items() if name not in (*names, *RUNS)}


def _without(features: Mapping[str, float], words: str) -> Features:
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
    signs = signs_of(read)
    weights.ranker_with_encoder = fit_ranker(choices, signs)
    by_words = [c._replace(options=[_without(option, BY_MEANING) for option in c.options]) for c in choices]
    weights.ranker = fit_ranker(by_words, _without(signs, BY_MEANING))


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
