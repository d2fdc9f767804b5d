"""Two logistic regressions, fitted to RAGTruth by `python -m benchmarks.fit_grounding`, which prints them."""

AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.
SURE = 0.7

STATEMENT = {
    "bias": -3.01,
    "derived_number": 1.46,
    "field_against_prose": -0.42,
    "flipped_negation": -1.44,
    "hard": 1.42,
    "has_number": 0.34,
    "missing_count": 1.96,
    "missing_name": 0.51,
    "missing_number": 1.41,
    "new_pairs": 1.04,
    "new_pairs_from_data": 1.04,
    "one_passage": -1.36,
    "specific_share": 4.29,
    "specific_terms": -0.07,
    "structured": -1.47,
    "things_beyond_data": 0.81,
    "wrong_field": 4.16,
    "wrong_hours": 3.94,
}
ANSWER = {
    "bias": 4.28,
    "new_pairs": -1.63,
    "risk": 1.8,
    "specific_terms": -0.33,
    "statements": -1.65,
    "things_beyond_data": 1.04,
}
