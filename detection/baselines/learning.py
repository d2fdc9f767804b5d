"""Takes runs into the baselines."""

from collections import defaultdict

from detection.baselines.baseline import Baseline
from detection.baselines.profile import profile_of
from detection.detect import Detection
from detection.run.soft_errors import went_wrong
from detection.run.steps import Step

MOST_RUNS_A_TRACE = 8  # Of one component, so that one huge trace is not the whole baseline.


def learn(baselines: dict[str, Baseline], detection: Detection) -> None:
    """For an unflagged run. Every run shows a component's habits, and only one that did not fail what is normal."""
    view = detection.view
    observed: defaultdict[Step | None, set[str]] = defaultdict(set)
    for finding in detection.observed:
        observed[finding.step].add(finding.feature)
    for (component, job), steps in view.runs.items():
        baseline = baselines.setdefault(component, Baseline()).of_job(job)
        for step in steps[:MOST_RUNS_A_TRACE]:
            baseline.add_habits(profile_of(step), observed[step])
            if detection.health != "failed" and not went_wrong(step) and profile_of(step).fault_key not in view.faults:
                baseline.add(profile_of(step), view.subject)
