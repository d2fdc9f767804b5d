import json
from datetime import timedelta
from unittest import mock

import pytest
from django.utils import timezone

from evals.models import FrozenTrace, Result, Run
from evals.runs import worker as steps
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.storage.packing import unpack
from tests import stories
from tests.evals.apps import saying, traced
from tests.model_servers import Status, llm  # noqa: F401 (a fixture)

SUMS = [{"input": str(n), "expected": str(2 * n)} for n in range(1, 13)]


def doubling(wrong=()):
    return saying(lambda text: "no idea" if int(text) in wrong else f"It is {2 * int(text)}.")


def start(api, **request):
    return f"/v1/eval-runs/{api.post('/v1/eval-runs', {'dataset': 'regressions'} | request).json()['eval_run_id']}"


def test_with_no_pipeline_the_frozen_traces_are_diagnosed_and_nothing_ships(api, confirmed, work):
    for n in range(3):
        confirmed(f"t{n}")
    started = api.post("/v1/eval-runs", {"dataset": "regressions", "pipeline_version": "v2"})
    path = f"/v1/eval-runs/{started.json()['eval_run_id']}"
    assert (started.status_code, api.get(path).json()["status"]) == (202, "queued")

    work()

    report = api.get(path).json()
    assert (report["status"], report["passed"], report["failed"], len(report["cases"])) == ("done", 3, 0, 3)
    assert (report["recommendation"], report["deltas"]["regressed"]) == ("not_enough_evidence", 0)


def test_a_right_answer_does_not_pass_while_the_blamed_component_is_broken(confirmed, run):
    confirmed()
    (case,) = run(traced(found=False, output="You have 30 days."))["cases"]
    assert (case["status"], case["reason"].startswith("search is not healthy")) == ("failed", True)
    assert run(traced(found=True))["recommendation"] == "ship"


def test_a_fix_that_changes_a_document_is_not_held_against_the_component(api, send, diagnosed, run):
    for n in range(30):
        send(**stories.rag(f"usual-{n}"))
    correction = {"verdict": "correct", "component_key": "search", "family": "bad_source"}
    api.post(f"/v1/diagnoses/{diagnosed(found=True, expected='60 days')}/feedback", correction)

    def reindexed(*arguments):
        return json.loads(json.dumps(traced(found=True)(*arguments), default=str).replace("30 days", "60 days"))

    assert [run(app)["recommendation"] for app in (traced(found=True), reindexed)] == ["block", "ship"]


def test_with_no_trace_a_case_is_graded_on_its_answer_or_else_is_an_error(api, dataset, confirmed, run):
    api.post(f"{dataset()}/cases", {"input": "Anything?"})
    confirmed()
    assert [case["status"] for case in run(saying(lambda _: "30 days"))["cases"]] == ["error", "passed"]


def test_a_crash_is_an_error_whatever_the_output(dataset, run):
    dataset({"input": "1", "expected": "2"})
    report = run(lambda *_: {"output": "2", "error": {"type": "Timeout", "message": "too slow"}})
    assert (report["cases"][0]["status"], report["cases"][0]["reason"]) == ("error", "Timeout: too slow")


def test_a_case_must_pass_with_every_seed(dataset, run):
    dataset({"input": "1", "expected": "2", "confirmed": True})
    (case,) = run(lambda _, seed: {"output": "3" if seed == 8 else "2"}, seed=7, repeats=3)["cases"]
    assert (case["status"], case["passes"]) == ("failed", 2)


def test_the_judge_check_is_an_error_with_no_model(dataset, run):
    dataset({"input": "Hi", "checks": [{"kind": "judge", "value": "It is polite."}], "confirmed": True})
    report = run(saying(lambda _: "Hello"))
    assert (report["cases"][0]["status"], report["recommendation"]) == ("error", "block")
    assert Job.objects.filter(kind="eval_run").last().slow


def test_the_judge_is_shown_the_answer_alone_and_decides_each_case(dataset, run, llm, monkeypatch):  # noqa: F811
    for name, value in llm.as_llm.items():
        monkeypatch.setenv(name, value)
    llm.answers = {"verdict": lambda asked, _: "no" if "Go away" in asked.text else "yes"}
    polite = [{"kind": "judge", "value": "It is polite."}]
    dataset(
        {"input": "Hi", "checks": polite},
        {"input": "Help", "checks": polite, "confirmed": True},
        {"input": "When?", "expected": "At noon", "checks": [{"kind": "judge"}]},
    )
    answers = {"Hi": "Hello", "Help": "Go away", "When?": "Midday"}

    report = run(saying(lambda question: {"answer": answers[question], "sources": ["The etiquette guide"]}))

    assert [case["status"] for case in report["cases"]] == ["passed", "failed", "passed"]
    assert ("It is polite." in llm.asked[0].text, "At noon" in llm.asked[2].text) == (True, True)
    assert (report["recommendation"], any("etiquette" in asked.text for asked in llm.asked)) == ("block", False)
    llm.fault = Status(400)
    assert run(saying(answers.get))["errors"] == 3


def test_the_baseline_is_the_last_passing_run_of_the_same_kind(api, dataset, run):
    dataset(*SUMS)
    good = run(doubling())
    slipped = run(doubling(wrong={1}))
    fell = run(doubling(wrong=range(1, 8)))
    again = run(doubling(wrong=range(1, 8)))

    assert [r["recommendation"] for r in (good, slipped, fell, again)] == [
        "ship",
        "not_enough_evidence",
        "block",
        "block",
    ]
    assert [r["baseline_id"] for r in (good, slipped, fell, again)] == [None, good["id"], good["id"], good["id"]]
    other = api.get(f"/v1/eval-runs/{fell['id']}?baseline={slipped['id']}").json()
    assert (other["deltas"]["regressed"], other["deltas"]["still_failing"]) == (6, 1)


def test_a_frozen_run_is_no_baseline_for_a_local_one(confirmed, run):
    confirmed()
    run()
    assert run(traced(found=True))["baseline_id"] is None


def test_a_run_keeps_the_cases_as_it_ran_them(api, confirmed, run):
    case_id = confirmed()
    first = run(traced(found=True))
    api.patch(f"/v1/cases/{case_id}", {"expected": "60 days"})
    assert run(traced(found=True))["cases"][0]["change"] == "new_failure"
    api.delete(f"/v1/cases/{case_id}")

    kept = api.get(f"/v1/eval-runs/{first['id']}/results/{first['cases'][0]['result_id']}").json()

    assert (kept["case"]["expected"], kept["first_difference"]["component_key"]) == ("30 days", "search")
    for row in api.get("/v1/eval-runs").json()["results"]:
        assert api.delete(f"/v1/eval-runs/{row['id']}").status_code == 204
    assert not FrozenTrace.objects.exists()


def test_a_step_that_dies_or_runs_twice_loses_and_repeats_nothing(api, confirmed, work, monkeypatch):
    monkeypatch.setattr(steps, "GRADING_SECONDS", 0)
    for n in range(3):
        confirmed(f"t{n}")
    path, first = start(api), Run.objects.get().job

    steps.step(first)
    steps.step(first)
    assert (api.get(path).json()["passed"], Job.objects.filter(kind="eval_run").count()) == (1, 2)
    with mock.patch("evals.runs.services.tally", side_effect=RuntimeError):
        jobs.run(Run.objects.get().job_id)
    assert api.get(path).json()["status"] == "running"
    work()

    assert [api.get(path).json()[name] for name in ("status", "passed")] == ["done", 3]


def test_a_run_that_the_worker_gives_up_on_fails_with_no_verdict(confirmed, run):
    confirmed()
    with mock.patch("evals.runs.services.tally", side_effect=RuntimeError("broken")):
        report = run()
    assert (report["status"], report["recommendation"], report["errors"]) == ("failed", None, 0)


def test_answers_can_come_in_parts_and_twice(api, dataset, work):
    dataset(*SUMS[:2])
    path = start(api, kind="local")
    first, second = (task["result_id"] for task in api.get(f"{path}/tasks").json()["results"])

    for output in ("2", "wrong"):
        api.post(f"{path}/answers", {"results": [{"result_id": first, "trials": [{"seed": 0, "output": output}]}]})
        work()

    assert [api.get(f"{path}/progress").json()[name] for name in ("status", "passed", "failed")] == ["running", 1, 0]
    assert [task["result_id"] for task in api.get(f"{path}/tasks").json()["results"]] == [second]
    for answered in ({"result_id": second, "trials": []}, {"result_id": 10**30, "trials": [{"seed": 0}]}):
        assert api.post(f"{path}/answers", {"results": [answered]}).status_code == 400


def test_a_cancelled_or_abandoned_run_gives_no_verdict(api, dataset):
    dataset(*SUMS[:2])
    cancelled, abandoned = start(api, kind="local"), start(api, kind="local")
    api.post(f"{cancelled}/cancel")
    Run.objects.update(active_at=timezone.now() - timedelta(hours=2))

    for path, reason in ((cancelled, "Cancelled"), (abandoned, "stopped sending")):
        report = api.get(path).json()
        assert (report["status"], report["recommendation"], report["errors"]) == ("failed", None, 0)
        assert ({case["status"] for case in report["cases"]}, report["deltas"]["regressed"]) == ({"skipped"}, 0)
        assert reason in report["reason"] and reason in api.get(f"{path}/tasks").json()["error"]


def test_secrets_in_answers_and_their_traces_are_masked(dataset, run):
    secret = "sk-proj-" + "a1B2c3D4" * 6
    dataset({"input": f"Use {secret}", "expected": "done"})
    span = {"trace_id": "t", "span_id": "s", "output": secret}
    run(lambda *_: {"output": secret, "spans": [span], "error": {"message": secret, "stack": secret}})
    result = Result.objects.get()
    assert secret not in str([unpack(result.detail, dict), result.spec, result.reason, result.question])


@pytest.mark.parametrize(
    ("request_body", "status", "message"),
    [
        ({"dataset": "nothing"}, 404, "dataset"),
        ({"dataset": "empty"}, 400, "no cases"),
        ({}, 400, "frozen trace"),
        ({"pipeline": "prod"}, 400, "pipeline"),
        ({"kind": "pipeline"}, 400, "pipeline"),
        ({"kind": "local", "baseline": 10**30}, 400, "baseline"),
        ({"kind": "local", "repeats": 0}, 400, "repeats"),
    ],
)
def test_a_run_that_cannot_start_says_why(api, dataset, request_body, status, message):
    dataset(SUMS[0])
    dataset(name="empty")
    reply = api.post("/v1/eval-runs", {"dataset": "regressions"} | request_body)
    assert (reply.status_code, message in reply.json()["error"], Run.objects.count()) == (status, True, 0)


def test_a_missing_dataset_says_what_to_do(api):
    def refusal():
        reply = api.post("/v1/eval-runs", {"dataset": "regresions"})
        return reply.status_code, reply.json()["error"].partition("; ")[2]

    assert refusal() == (404, "confirm a diagnosis, or import cases, to make the first")
    api.post("/v1/datasets", {"name": "regressions"})
    assert refusal() == (404, "it has: regressions")
