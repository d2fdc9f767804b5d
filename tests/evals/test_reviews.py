from unittest import mock

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.models import AuditEntry, Project
from evals.datasets import erasure
from evals.models import Case, FrozenTrace, Result, Review
from forensics.models import Diagnosis
from tests import stories
from tests.evals.apps import traced


def feedback(api, diagnosis_id, **body):
    return api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", body)


def crashed(trace_id):
    batch = stories.rag(trace_id)
    for span in batch["spans"][::2]:
        span.update(output=None, status="error", error={"type": "TimeoutError", "message": "the model timed out"})
    return batch


def test_confirming_makes_a_case_and_an_audit_entry(api, confirmed):
    case = api.get(f"/v1/cases/{confirmed()}").json()

    assert (case["input"], case["expected"], case["component_key"]) == (stories.QUESTION, "30 days", "search")
    assert case["confirmed"]
    assert Case.objects.get().dataset.name == "regressions"
    assert AuditEntry.objects.get(action="diagnosis.confirm").detail["case"] == case["id"]


def test_no_case_is_kept_if_its_audit_entry_cannot_be(api, diagnosed, dataset):
    dataset()
    diagnosis_id = diagnosed()
    with mock.patch("accounts.audit.record", side_effect=RuntimeError), pytest.raises(RuntimeError):
        feedback(api, diagnosis_id, verdict="confirm")
    assert not (Case.objects.exists() or Review.objects.exists() or FrozenTrace.objects.exists())


def test_a_case_and_its_review_outlive_the_trace(api, confirmed, run):
    case_id = confirmed()
    api.delete("/v1/traces/t1")

    assert len(api.get(f"/v1/cases/{case_id}").json()["trace"]["record"]["spans"]) == 3
    assert api.get("/v1/review-queue").json()["agreement"]["agreed"] == 1
    assert run()["passed"] == 1


def test_a_correction_updates_the_same_case_and_keeps_its_edits(api, confirmed):
    case_id = confirmed()
    api.patch(f"/v1/cases/{case_id}", {"expected": "thirty days"})
    diagnosis_id = api.get("/v1/traces/t1").json()["diagnosis_id"]

    reply = feedback(api, diagnosis_id, verdict="correct", span_id="answer", family="hallucination").json()

    case = api.get(f"/v1/cases/{case_id}").json()
    assert (reply["eval_case_id"], reply["agreed"]) == (case_id, False)
    assert (case["component_key"], case["family"], case["expected"]) == ("answer", "hallucination", "thirty days")


def test_what_a_later_review_leaves_out_stays_as_it_was_saved(api, diagnosed):
    diagnosis_id = diagnosed()
    first = {"span_id": "answer", "family": "hallucination", "dataset": "other", "note": "See the FAQ"}
    case_id = feedback(api, diagnosis_id, verdict="correct", **first).json()["eval_case_id"]
    edited = api.patch(f"/v1/cases/{case_id}", {"expected": "one month", "component_key": "mine"}).json()

    kept = feedback(api, diagnosis_id, verdict="correct").json()
    noted = feedback(api, diagnosis_id, verdict="correct", note="Again").json()

    assert (kept["note"], noted["note"]) == ("See the FAQ", "Again")
    assert (noted["span_id"], noted["family"], noted["eval_case_id"]) == ("answer", "hallucination", case_id)
    assert api.patch(f"/v1/cases/{case_id}", {}).json() == edited


ACTIONS = [
    {"verdict": "confirm"},
    {"verdict": "confirm", "dataset": "second"},
    {"verdict": "correct", "component_key": "guard", "dataset": "third"},
    {"verdict": "correct", "span_id": "answer"},
    {"verdict": "dismiss"},
    "rename",
]


@settings(max_examples=20)
@given(actions=st.lists(st.sampled_from(ACTIONS), min_size=2, max_size=6))
def test_a_trace_never_has_a_case_but_its_reviews_one(api, diagnosed, actions):
    diagnosis_id = api.get("/v1/traces/t1").json().get("diagnosis_id") or diagnosed()
    for number, action in enumerate([*actions, {"verdict": "dismiss"}]):
        if action != "rename":
            assert feedback(api, diagnosis_id, **action).status_code == 201
        elif case := Case.objects.first():
            api.patch(f"/v1/cases/{case.pk}", {"key": f"renamed-{number}"})
        assert list(Case.objects.all()) == [review.case for review in Review.objects.exclude(case=None)]
    assert not Case.objects.exists()


def test_a_confirmed_trace_comes_back_only_when_its_cause_changes(api, diagnosed, signed_in):
    feedback(api, diagnosis_id := diagnosed(), verdict="confirm")

    def waiting_after(**changed):
        later = Diagnosis.objects.get(pk=diagnosis_id)
        Diagnosis.objects.update(current=False)
        vars(later).update(changed, id=None, current=True, created_at=timezone.now())
        later.save()
        return api.get("/v1/review-queue").json()["count"]

    assert (waiting_after(confidence=0.5), waiting_after(span_id="root")) == (0, 1)
    page = signed_in().get("/p/shop/traces/t1").text
    assert ("The diagnosis has changed" in page, "Confirmed by" in page) == (True, False)


def test_confirming_twice_keeps_one_frozen_trace(api, diagnosed):
    diagnosis_id = diagnosed()
    first, second = (feedback(api, diagnosis_id, verdict="confirm").json()["eval_case_id"] for _ in range(2))
    assert (first, FrozenTrace.objects.count()) == (second, 1)


def test_a_correction_may_blame_a_component_that_never_ran(api, diagnosed, run):
    assert feedback(api, diagnosed(), verdict="correct", component_key="guard", dataset="other").status_code == 201
    report = run(dataset="other")
    assert (report["passed"], report["failed"], report["recommendation"]) == (0, 1, "block")


def test_dismissing_withdraws_the_case(api, confirmed):
    confirmed()
    reply = feedback(api, api.get("/v1/traces/t1").json()["diagnosis_id"], verdict="dismiss")
    assert (reply.status_code, reply.json()["eval_case_id"]) == (201, None)
    assert not (Case.objects.exists() or FrozenTrace.objects.exists())


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "verdict"),
        ({"verdict": "maybe"}, "verdict"),
        ({"verdict": "correct"}, "component_key"),
        ({"verdict": "correct", "span_id": "nowhere"}, "span_id"),
        ({"verdict": "correct", "span_id": "answer", "component_key": "search"}, "component_key"),
        ({"verdict": "confirm", "dataset": "x" * 101}, "dataset"),
    ],
)
def test_bad_feedback_names_its_field(api, diagnosed, body, field):
    reply = feedback(api, diagnosed(), **body)
    assert (reply.status_code, field in reply.json()["error"], Case.objects.count()) == (400, True, 0)


def test_the_queue_puts_flags_first_and_counts_agreement(api, send, diagnosed):
    ids = [diagnosed(f"t{n}") for n in range(5)]
    send(**crashed("unflagged"))
    send(**stories.rag("healthy"))
    feedback(api, ids[0], verdict="confirm")
    feedback(api, ids[1], verdict="correct", expected="a month")
    feedback(api, ids[2], verdict="correct", component_key="answer")
    feedback(api, ids[3], verdict="dismiss")

    queue = api.get("/v1/review-queue").json()

    assert [row["trace_id"] for row in queue["results"]] == ["t4", "unflagged"]
    agreement = queue["agreement"]
    assert [agreement[name] for name in ("reviewed", "agreed", "corrected", "dismissed", "rate")] == [4, 2, 1, 1, 0.5]
    assert agreement["interval"] == pytest.approx([0.15, 0.85], abs=0.001)


def test_a_dismissed_trace_comes_back_when_somebody_flags_it(api, send):
    send(**crashed("t1"))
    feedback(api, api.get("/v1/traces/t1").json()["diagnosis_id"], verdict="dismiss")
    assert api.get("/v1/review-queue").json()["count"] == 0
    send(flags=[{"trace_id": "t1", "reason": "Wrong", "expected": "30 days"}])
    assert api.get("/v1/review-queue").json()["count"] == 1


def test_with_no_right_answer_known_the_flagged_answer_still_fails(confirmed, run):
    confirmed(found=True, expected=None)
    (case,) = run(traced(found=True))["cases"]
    assert (case["status"], "still the one that was flagged" in case["reason"]) == ("failed", True)


def test_another_project_sees_none_of_it(api, project, confirmed, run):
    case_id, report = confirmed(), run()
    dataset_id, diagnosis_id = Case.objects.get().dataset_id, api.get("/v1/traces/t1").json()["diagnosis_id"]
    project.keys.update(project=Project.objects.create(slug="other", name="Other"))

    for path in (f"cases/{case_id}", f"datasets/{dataset_id}/export", f"eval-runs/{report['id']}", "traces/t1/review"):
        assert api.get(f"/v1/{path}").status_code == 404
    assert feedback(api, diagnosis_id, verdict="confirm").status_code == 404
    assert api.get("/v1/eval-runs").json() == api.get("/v1/datasets").json() == {"results": []}


def test_erasing_a_user_takes_their_cases_out_of_every_run(api, project, confirmed, run):
    confirmed("theirs", user_id="ann")
    confirmed("kept", user_id="bo")
    report = run()

    erasure.forget_user(project, ["ann"])

    assert [case["key"] for case in api.get(f"/v1/eval-runs/{report['id']}").json()["cases"]] == ["kept"]
    assert (Case.objects.get().key, FrozenTrace.objects.get().trace_id) == ("kept", "kept")
    erasure.forget_project(project)
    assert not (Result.objects.exists() or FrozenTrace.objects.exists())
