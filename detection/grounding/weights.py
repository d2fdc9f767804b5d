"""Two logistic regressions, fitted to RAGTruth by `python -m benchmarks.fit_grounding`, which prints them."""

AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.
SURE = 0.7

STATEMENT = {
    "bias": -2.98,
    "derived_number": 1.71,
    "field_against_prose": -0.34,
    "flipped_negation": -1.5,
    "hard": 1.44,
    "missing_count": 2.18,
    "missing_name": 0.53,
    "missing_number": 1.63,
    "new_pairs": 1.05,
    "one_passage": -1.27,
    "specific_share": 4.1,
    "specific_terms": -0.03,
    "structured": -1.46,
    "things_beyond_data": 0.8,
    "wrong_field": 4.12,
    "wrong_hours": 4.19,
}
ANSWER = {
    "bias": 3.9,
    "new_pairs": -1.03,
    "risk": 1.78,
    "specific_terms": -0.71,
    "statements": -1.46,
    "things_beyond_data": 3.35,
}
