from math import comb

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.runs.comparison import Score, compare, recommend
from evals.statistics import sign_test

pytestmark = pytest.mark.once

STATUSES = {"p": "passed", "f": "failed", "e": "error", "u": "passed"}


def scores(letters, duration=1.0, cost=None):
    """One case for each letter; a capital is a confirmed case, and “u” passed with no right answer."""
    return [
        Score(
            n,
            str(n),
            0,
            f"part{n % 2}",
            letter.isupper(),
            STATUSES[letter.lower()],
            duration,
            cost,
            None,
            letter in "uU",
        )
        for n, letter in enumerate(letters)
    ]


@given(st.integers(0, 300), st.integers(0, 300))
def test_the_sign_test_is_the_exact_binomial_one(up, down):
    exact = 2 * sum(comb(up + down, k) for k in range(min(up, down) + 1)) / 2 ** (up + down)
    assert sign_test(up, down) == pytest.approx(min(exact, 1))


@pytest.mark.parametrize(
    ("baseline", "run", "recommendation"),
    [
        ("", "Ppp", "ship"),
        ("", "Ppf", "not_enough_evidence"),
        ("", "fe", "block"),
        ("F" + "f" * 50, "F" + "p" * 50, "block"),
        ("Ppp", "Epp", "block"),
        ("p" * 20, "f" * 5 + "p" * 15, "not_enough_evidence"),
        ("p" * 20, "f" * 6 + "p" * 14, "block"),
        ("p" * 20, "e" * 6 + "p" * 14, "block"),
        ("pfppp", "fpppp", "ship"),
        ("e" * 10, "p" + "f" * 9, "not_enough_evidence"),
        ("f" * 10, "p" * 9 + "f", "not_enough_evidence"),
        ("p" + "f" * 9, "p" + "f" * 9, "not_enough_evidence"),
        ("p" * 90, "p" * 90 + "f" * 9, "not_enough_evidence"),
        ("", "Upppp", "not_enough_evidence"),
        ("", "upppp", "ship"),
        ("", "uup", "not_enough_evidence"),
        ("ppe", "ppe", "not_enough_evidence"),
    ],
)
def test_the_recommendation(baseline, run, recommendation):
    assert recommend(compare(scores(run), scores(baseline)), frozen=False)[0] == recommendation


@given(st.text("pfePFE", max_size=12), st.text("pfePFE", min_size=1, max_size=12), st.booleans())
def test_a_confirmed_failure_always_blocks_and_a_frozen_run_never_ships(baseline, run, frozen):
    recommendation, _ = recommend(compare(scores(run), scores(baseline)), frozen=frozen)
    assert recommendation == "block" or not {"F", "E"} & set(run)
    assert not (frozen and recommendation == "ship")


MOSTLY_PASSING = st.lists(st.sampled_from("p" * 20 + "PPfffeuUFE"), min_size=1, max_size=20).map("".join)


def ships(run, baseline):
    return recommend(compare(scores(run), scores(baseline)), frozen=False)[0] == "ship"


@settings(max_examples=400)
@given(MOSTLY_PASSING, st.data())
def test_ship_is_earned(baseline, data):
    edits = data.draw(st.dictionaries(st.integers(0, len(baseline) - 1), st.sampled_from("pfeu"), max_size=2))
    run = "".join(edits.get(n, letter) for n, letter in enumerate(baseline))
    if not ships(run, baseline):
        return
    assert not set(run) & set("eEFU") and run.lower().count("p") >= 0.8 * len(run)
    if "f" in run:
        assert ships(baseline, baseline), "the run that excuses a failure is itself sound"
        assert run.count("f") <= baseline.count("f")
    assert not ships(run + "f", baseline), "a new failing case counts"
    assert ships(run.replace("f", "p", 1), baseline), "a fix never costs the recommendation"


def test_deltas_count_only_the_cases_in_both_runs():
    deltas = compare(scores("fpfpf"), scores("pffp")).deltas
    assert (deltas.regressed, deltas.fixed, deltas.still_failing, deltas.new_failures) == (1, 1, 1, 1)
    assert (deltas.pass_rate.baseline, deltas.pass_rate.current, deltas.pass_rate.pairs, deltas.cost) == (
        0.5,
        0.5,
        4,
        None,
    )
    assert [(row.component_key, row.pass_rate.change) for row in deltas.components] == [("part0", -0.5), ("part1", 0.5)]


def test_a_slower_and_dearer_run_ships_and_says_so():
    comparison = compare(scores("p" * 8, 300, 0.02), scores("p" * 8, 100, 0.01))
    assert recommend(comparison, frozen=False) == (
        "ship",
        "All 8 cases passed. Latency rose by 200% (p = 0.008). Cost rose by 100% (p = 0.008).",
    )
