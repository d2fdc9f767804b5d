"""Two logistic regressions, fitted to RAGTruth by `python -m benchmarks.fit_grounding`, which prints them."""

AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.
SURE = 0.7  # Not fitted: the score from which no other evidence is asked for.

STATEMENT = {
    "bias": -2.88,
    "derived_number": 1.84,
    "field_against_prose": -0.1,
    "flipped_negation": -1.55,
    "hard": 1.39,
    "has_number": 0.21,
    "missing_count": 1.87,
    "missing_name": 0.54,
    "missing_number": 1.89,
    "new_pairs": 0.81,
    "new_pairs_from_data": 0.72,
    "one_passage": -1.32,
    "specific_share": 4.31,
    "specific_terms": -0.01,
    "structured": -1.34,
    "things_beyond_data": 0.75,
    "wrong_field": 4.23,
    "wrong_hours": 4.46,
}
ANSWER = {
    "bias": 4.65,
    "new_pairs": -1.66,
    "risk": 1.88,
    "specific_terms": -0.46,
    "statements": -1.79,
    "things_beyond_data": 1.09,
}
