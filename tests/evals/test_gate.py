"""The gate never ships an app that is still broken."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.models import Case
from evals.runs.answers import Unclear, answer_text
from evals.runs.checks import run_checks
from evals.specs import CaseSpec
from tests import stories
from tests.evals.apps import saying, traced

SOURCE = "Kettles can be returned within 30 days."
SOURCES = st.sampled_from(
    [SOURCE, [SOURCE], [SOURCE, SOURCE], [{"id": "d1", "content": SOURCE}], {"d1": SOURCE}, [{"answer": SOURCE}]]
)
ANSWER_NAMES = st.sampled_from(["answer", "response", "output", "result", "text", "data", "final_answer", "verdict"])
SOURCE_NAMES = st.sampled_from(["sources", "documents", "context", "citations", "retrieved", "kb", "quote"])


def is_not_the_convention(pair):
    """Text and then a list is read as `return answer, documents`."""
    return not (pair[0] == SOURCE and isinstance(pair[1], list | None))


def beside_sources(answer):
    """What an app may return: the answer, nested up to three deep with sources at each level."""

    def wrapped(inner):
        pairs = st.tuples(inner, SOURCES).flatmap(st.permutations).filter(is_not_the_convention).map(list)
        named = st.builds(
            lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)), ANSWER_NAMES, inner, SOURCE_NAMES, SOURCES
        )
        return pairs | named | named.map(json.dumps)

    return st.recursive(st.just(answer), wrapped, max_leaves=3)


@pytest.mark.once
@settings(max_examples=600)
@given(beside_sources("You have 90 days.") | beside_sources("") | beside_sources(None))
def test_a_wrong_answer_never_passes_on_the_strength_of_its_sources(output):
    (result,) = run_checks(CaseSpec(input="How long?", expected="30 days"), output, None)
    assert result.outcome == "failed" or (result.outcome == "error" and "--answer PATH" in result.reason)


@pytest.mark.once
@pytest.mark.parametrize(
    "output",
    [
        ["Yes", [{"content": SOURCE}]],
        ["Yes", [SOURCE]],
        [[{"content": SOURCE}], "Yes"],
        {"data": {"answer": "Yes", "sources": [SOURCE]}, "status": "ok"},
        {"result": {"text": "Yes", "docs": [SOURCE]}},
        {"question": "May I?", "label": "Yes", "confidence": 0.9},
        {"messages": [{"role": "tool", "content": SOURCE}, {"role": "assistant", "content": "Yes"}]},
        {"choices": [{"message": {"role": "assistant", "content": "Yes"}}]},
        {"role": "assistant", "content": json.dumps({"answer": "Yes", "sources": [SOURCE]})},
        json.dumps({"answer": "Yes", "sources": [SOURCE]}),
    ],
    ids=lambda output: str(output)[:40],
)
def test_the_answer_is_found_in_the_usual_shapes(output):
    assert answer_text(output) == "Yes"


@pytest.mark.once
def test_a_chat_that_ends_in_a_tools_result_has_no_answer_and_a_path_must_exist():
    assert answer_text([{"role": "assistant", "content": "Looking."}, {"role": "tool", "content": SOURCE}]) == ""
    with pytest.raises(Unclear, match=r"no “data\.reply”.*“data\.text”"):
        answer_text({"data": {"text": "Yes"}}, "data.reply")


def test_an_answer_that_cannot_be_told_is_an_error_until_it_is_pointed_at(api, dataset, run):
    path, app = dataset({"input": "How long?", "expected": "30 days"}), saying(lambda _: ["90 days", SOURCE])
    (case,) = run(app)["cases"]
    assert (case["status"], "“0”, “1”" in case["reason"]) == ("error", True)
    api.patch(path, {"answer_path": "0"})
    assert [run(app, answer_path=chosen)["cases"][0]["status"] for chosen in (None, "1")] == ["failed", "passed"]


def answering(right):
    """Of the cases 0, 1, 2 and so on, gets those in `right` right."""
    return saying(lambda number: "yes" if number in right else "no")


def test_neither_an_outage_nor_running_again_earns_ship(api, dataset, run):
    path = dataset(*({"input": n, "expected": "yes"} for n in range(10)))
    down = run(lambda *_: {"error": {"type": "ConnectionError"}})
    assert [run(answering({0}))["recommendation"] for _ in range(2)] == ["not_enough_evidence"] * 2
    assert api.get(f"/v1/eval-runs/{down['id'] + 1}").json()["baseline_id"] is None

    assert run(answering(range(9)))["recommendation"] == "not_enough_evidence"
    assert [run(answering(range(8)))["recommendation"] for _ in range(2)] == ["not_enough_evidence"] * 2
    assert run(answering(range(9)))["recommendation"] == "ship"

    api.post(f"{path}/cases", {"input": 10, "expected": "yes"})
    added = [run(answering(range(9))) for _ in range(2)]
    assert [report["recommendation"] for report in added] == ["not_enough_evidence"] * 2
    assert run(answering(range(9)), baseline=added[0]["id"])["recommendation"] == "ship"


def stale(days):
    return lambda *given: json.loads(json.dumps(traced(found=True)(*given), default=str).replace("30 days", days))


def test_a_bare_confirmation_blocks_its_fault_however_often_production_repeats_it(api, send, run):
    for n in range(11):
        send(**stories.rag(f"stale-{n}"))
    diagnosis_id = api.get("/v1/traces/stale-0").json()["diagnosis_id"]
    reply = api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", {"verdict": "confirm"})
    assert (reply.status_code, reply.json()["eval_case_id"]) == (201, Case.objects.get().pk)

    assert run(stale("30 days"))["recommendation"] == "block"
    assert run(stale("thirty days"))["recommendation"] == "block"
    other = run(stale("45 days"))
    assert (other["recommendation"], "Add the right answer" in other["reason"]) == ("not_enough_evidence", True)

    api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", {"verdict": "confirm", "expected": "60 days"})
    assert [run(stale(f"{n} days"))["recommendation"] for n in (30, 45, 60)] == ["block", "block", "ship"]


def test_a_case_that_the_wrong_answer_would_pass_is_not_saved(api, diagnosed):
    path = f"/v1/diagnoses/{diagnosed()}/feedback"
    refused = [api.post(path, {"verdict": "confirm", "expected": "90 days"})]
    assert not Case.objects.exists()
    case_id = api.post(path, {"verdict": "confirm"}).json()["eval_case_id"]
    refused.append(api.patch(f"/v1/cases/{case_id}", {"checks": [{"kind": "pattern", "value": r"\d+ days"}]}))
    row = f"id,input,expected,confirmed\nt1,{stories.QUESTION},days,yes"
    refused.append(api.post(f"/v1/datasets/{Case.objects.get().dataset_id}/import?replace=true", row, "text/csv"))

    assert [(reply.status_code, "would pass" in reply.json()["error"]) for reply in refused] == [(400, True)] * 3
    assert Case.objects.get().spec.expected == "30 days"


def test_the_sources_of_a_run_that_crashed_are_not_taken_for_its_answer(api, send, run):
    batch = stories.rag("crashed")
    batch["spans"][1]["output"] = SOURCE
    for span in batch["spans"][::2]:
        span.update(output=None, status="error", error={"type": "TimeoutError"})
    send(**batch)
    diagnosis_id = api.get("/v1/traces/crashed").json()["diagnosis_id"]
    api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", {"verdict": "confirm", "expected": "30 days"})
    assert run(traced(found=True))["recommendation"] == "ship"


def test_a_flags_answer_that_the_wrong_one_satisfies_is_not_taken_for_the_right_one(confirmed, run):
    confirmed(expected="days")
    answers = ("You have 90 days to return it.", "It takes 75 days.")
    assert [run(saying(lambda _, a=a: a))["recommendation"] for a in answers] == ["block", "not_enough_evidence"]
