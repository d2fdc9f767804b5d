"""Two logistic regressions, fitted to RAGTruth by `python -m benchmarks.fit_grounding`, which prints them."""

AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.
SURE = 0.7  # Not fitted: the score from which no other evidence is asked for.

STATEMENT = {
    "bias": -2.96,
    "derived_number": 2.04,
    "field_against_prose": -0.36,
    "flipped_negation": -1.44,
    "hard": 1.41,
    "has_number": 0.27,
    "missing_count": 2.06,
    "missing_name": 0.54,
    "missing_number": 1.83,
    "new_pairs": 0.96,
    "new_pairs_from_data": 1.05,
    "one_passage": -1.37,
    "specific_share": 4.3,
    "specific_terms": -0.04,
    "structured": -1.47,
    "things_beyond_data": 0.76,
    "wrong_field": 4.16,
    "wrong_hours": 4.05,
}
ANSWER = {
    "bias": 4.56,
    "new_pairs": -1.63,
    "risk": 1.85,
    "specific_terms": -0.41,
    "statements": -1.77,
    "things_beyond_data": 1.1,
}
