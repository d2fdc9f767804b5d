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
            profile = profile_of(step)
            baseline.add_habits(profile, observed[step])
            is_known_fault = view.faults and profile.fault_key in view.faults
            if not (detection.health == "failed" or went_wrong(step) or is_known_fault):
                baseline.add(profile, view.subject)
