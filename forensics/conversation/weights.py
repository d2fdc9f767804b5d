"""The log-odds that each clue adds to a turn."""

# Fitted on 92 failed runs of Who&When by `python -m benchmarks.fit_conversation`; docs/accuracy.md has the figures.
WEIGHTS = {
    "executor": -1.07,
    "coordinator": -1.55,
    "says_little": -0.88,
    "work_before": -0.69,
    "first_work": 0.66,
    "last_work": 0.93,
    "brief": -0.34,
    "brief_off_topic": 1.62,
    "code_ran": 1.0,
    "first_failed_code": 0.57,
    "goes_on_after_failure": 1.12,
    "trouble_follows": 0.5,
    "assumes": 0.84,
    "claims_a_check": 0.82,
    "brings_in_result": 1.41,
    "asked_again": 0.98,
}

# Too few of those runs scored higher than this to show that a higher figure would be earned.
MOST_CONFIDENT = 0.75
