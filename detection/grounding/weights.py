"""Two logistic regressions, fitted to RAGTruth by `python -m benchmarks.fit_grounding`, which prints them."""

AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.
SURE = 0.7

STATEMENT = {
    "bias": -2.98,
    "derived_number": 1.89,
    "field_against_prose": -0.35,
    "flipped_negation": -1.5,
    "hard": 1.46,
    "missing_count": 2.18,
    "missing_name": 0.52,
    "missing_number": 1.59,
    "new_pairs": 1.03,
    "one_passage": -1.26,
    "specific_share": 4.06,
    "specific_terms": -0.01,
    "structured": -1.46,
    "things_beyond_data": 0.8,
    "wrong_field": 4.11,
    "wrong_hours": 4.19,
}
ANSWER = {
    "bias": 3.89,
    "new_pairs": -1.0,
    "risk": 1.79,
    "specific_terms": -0.72,
    "statements": -1.46,
    "things_beyond_data": 3.35,
}
