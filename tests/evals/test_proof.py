import pytest

from evals.replay.proof import prove
from evals.specs import CaseSpec
from forensics.results import Cause, Diagnosis
from ingest.merge import build_record
from tracelens_client.evals.wire import ReplayAttempt
from tracelens_client.wire import Span, Trace


def proven(attempts, suspects=("search",), context="nothing"):
    """`attempts` reads "search control wrong, search patch right"."""
    spans = [
        Span(trace_id="t", span_id="rewrite", input="Return time?", output="return"),
        Span(trace_id="t", span_id="search", type="retriever", input="return", output=[context]),
        Span(trace_id="t", span_id="prompt", input=[context], output=f"Context: {context}"),
        Span(trace_id="t", span_id="answer", type="llm", input=f"Context: {context}", output="90 days"),
    ]
    for span in spans:
        span.parent_span_id = "root"
    record = build_record(Trace(trace_id="t"), [Span(trace_id="t", span_id="root", output="90 days"), *spans])
    causes = [Cause(span_id=name, component_key=name, family="any", confidence=0.5) for name in suspects]
    results = {"right": {"output": "30 days"}, "wrong": {"output": "90 days"}, "error": {"error": "Boom"}}
    tried = [
        ReplayAttempt(span_id=span_id, how=how, **results.get(result, {"refused": "A tool would run."}))
        for span_id, how, result in map(str.split, attempts.split(","))
    ]
    diagnosis = Diagnosis(trace_id="t", health="failed", root_cause=causes[0], candidates=causes)
    return prove(record, diagnosis, CaseSpec(input="", expected="30 days"), tried).span_id


@pytest.mark.parametrize(
    ("attempts", "cause"),
    [
        ("search control wrong, search patch right", "search"),
        ("rewrite rerun wrong, search control wrong, search rerun right", "search"),
        ("rewrite rerun right, rewrite control right, search control wrong, search rerun right", "search"),
        ("search control wrong, search patch right, rewrite control wrong, rewrite patch right", "rewrite"),
        ("search patch wrong, prompt control wrong, prompt patch right", "prompt"),
        ("search patch right", None),
        ("search control right, search patch right", None),
        ("search control wrong, search control right, search patch right", None),
        ("search control error, search patch right", None),
        ("search control refused, search patch right", None),
        ("search control wrong, search rerun right, search rerun wrong", None),
        ("search control wrong, search patch wrong", None),
        ("search rerun wrong, prompt control wrong, prompt patch right", None),
    ],
)
def test_only_the_earliest_repair_with_a_failing_control_proves_a_cause(attempts, cause):
    assert proven(attempts) == cause


def test_correcting_the_last_step_proves_something_only_if_it_had_been_given_the_answer():
    attempts = "answer control wrong, answer patch right"
    assert proven(attempts, ["answer"]) is None
    assert proven(attempts, ["answer"], context="within 30 days") == "answer"


def test_a_later_replay_of_the_fixed_app_does_not_undo_a_proof(api, diagnosed):
    diagnosed()
    for control in ("90 days", "30 days"):
        attempts = [
            {"span_id": "search", "how": "control", "output": control},
            {"span_id": "search", "how": "patch", "output": "30 days"},
        ]
        assert api.post("/v1/traces/t1/replay", {"attempts": attempts}).json()["verified"] == (control == "90 days")
    assert api.get("/v1/traces/t1/replay").json()["verified"]


def test_replay_needs_the_right_answer(api, diagnosed):
    diagnosed(expected=None)
    assert "--expected" in api.post("/v1/traces/t1/replay", {"attempts": []}).json()["error"]
    assert api.post("/v1/traces/t1/replay", {"attempts": [], "expected": "30 days"}).status_code == 201
    assert api.get("/v1/traces/t1/replay").status_code == 404
