"""Two logistic regressions, fitted to RAGTruth by `python -m benchmarks.fit_grounding`, which prints them."""

AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.
SURE = 0.7  # Not fitted: the score from which no other evidence is asked for.

STATEMENT = {
    "bias": -2.88,
    "derived_number": 2.12,
    "field_against_prose": -0.09,
    "flipped_negation": -1.53,
    "hard": 1.38,
    "has_number": 0.18,
    "missing_count": 1.88,
    "missing_name": 0.59,
    "missing_number": 2.04,
    "new_pairs": 0.76,
    "new_pairs_from_data": 0.71,
    "one_passage": -1.31,
    "specific_share": 4.31,
    "specific_terms": 0.02,
    "structured": -1.33,
    "things_beyond_data": 0.72,
    "wrong_field": 4.24,
    "wrong_hours": 4.49,
}
ANSWER = {
    "bias": 4.53,
    "new_pairs": -1.57,
    "risk": 1.84,
    "specific_terms": -0.46,
    "statements": -1.75,
    "things_beyond_data": 1.15,
}
