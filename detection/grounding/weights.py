"""Two logistic regressions, fitted to RAGTruth by `python -m benchmarks.fit_grounding`, which prints them."""

AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.
SURE = 0.7  # Not fitted: the score from which no other evidence is asked for.

STATEMENT = {
    "bias": -2.87,
    "derived_number": 2.12,
    "field_against_prose": -0.32,
    "flipped_negation": -1.54,
    "hard": 1.39,
    "has_number": 0.17,
    "missing_count": 1.88,
    "missing_name": 0.58,
    "missing_number": 2.03,
    "new_pairs": 0.77,
    "new_pairs_from_data": 0.72,
    "one_passage": -1.32,
    "specific_share": 4.29,
    "specific_terms": 0.01,
    "structured": -1.33,
    "things_beyond_data": 0.72,
    "wrong_field": 4.19,
    "wrong_hours": 4.41,
}
ANSWER = {
    "bias": 4.47,
    "new_pairs": -1.59,
    "risk": 1.82,
    "specific_terms": -0.42,
    "statements": -1.74,
    "things_beyond_data": 1.12,
}
