"""A floor for false alarms and accuracy, on recordings of real frameworks that are in no fit."""

from collections import defaultdict
from statistics import mean

import pytest

from benchmarks.accuracy import score, sources

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def marks():
    scores = defaultdict(score.Scores)
    for path in sorted(sources.HERE.glob("unseen_apps/*.xz")):
        source = sources.read_cases(path, "app")
        score.measure(source, {case.id for case in source.cases}, scores)
    return scores["apps"].marks


def test_healthy_runs_are_seldom_called_failed_or_degraded(marks):
    assert len(marks["Successes called failed"]) > 40
    assert mean(marks["Successes called failed"]) <= 0.04
    assert mean(marks["Failed or degraded"]) <= 0.15


def test_faults_are_caught_and_their_steps_are_named(marks):
    assert mean(marks["Failures called failed"]) >= 0.14
    assert mean(marks["Exact step"]) >= 0.55
    assert mean(marks["Top three"]) >= 0.8
    assert mean(marks["With the expected answer"]) >= mean(marks["Exact step"]) - 0.05
