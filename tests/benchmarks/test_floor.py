"""A floor for false alarms and accuracy, on recorded and written runs that are in no fit."""

from statistics import mean

import pytest

from benchmarks.accuracy import score, sources

pytestmark = pytest.mark.once

# Each is just under the folder's own score, and so guards against a regression.
FLOORS = {
    "unseen_apps": {"Failures called failed": 0.14, "Exact step": 0.6, "Top three": 0.9},
    "unseen_written": {"Failures called failed": 0.24, "Exact step": 0.7, "Top three": 0.95},
}


@pytest.fixture(scope="module")
def scores():
    return score.as_shipped([sources.HERE / folder for folder in FLOORS])


@pytest.mark.parametrize("folder", FLOORS)
def test_healthy_runs_are_seldom_called_failed_or_degraded(scores, folder):
    marks = scores[folder].marks
    assert len(marks["Successes called failed"]) > 100
    assert mean(marks["Successes called failed"]) <= 0.04
    assert mean(marks["Failed or degraded"]) <= 0.15


@pytest.mark.parametrize("folder", FLOORS)
def test_faults_are_caught_and_their_steps_are_named(scores, folder):
    marks = scores[folder].marks
    for measure, floor in FLOORS[folder].items():
        assert mean(marks[measure]) >= floor, measure
    assert mean(marks["With the expected answer"]) >= mean(marks["Exact step"]) - 0.05
