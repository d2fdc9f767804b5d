"""Two logistic regressions, fitted to RAGTruth by `python -m benchmarks.fit_grounding`, which prints them."""

AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.
SURE = 0.7  # Not fitted: the score from which no other evidence is asked for.

STATEMENT = {
    "bias": -2.99,
    "derived_number": 1.56,
    "field_against_prose": -0.36,
    "flipped_negation": -1.4,
    "hard": 1.35,
    "has_number": 0.31,
    "missing_count": 1.95,
    "missing_name": 0.57,
    "missing_number": 1.47,
    "new_pairs": 1.02,
    "new_pairs_from_data": 1.1,
    "one_passage": -1.38,
    "specific_share": 4.14,
    "specific_terms": -0.03,
    "structured": -1.47,
    "things_beyond_data": 0.78,
    "wrong_field": 4.17,
    "wrong_hours": 3.89,
}
ANSWER = {
    "bias": 4.37,
    "new_pairs": -1.66,
    "risk": 1.81,
    "specific_terms": -0.35,
    "statements": -1.69,
    "things_beyond_data": 1.0,
}
