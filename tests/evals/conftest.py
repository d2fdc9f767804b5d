import pytest

from tests import stories


@pytest.fixture
def diagnosed(api, send):
    """`diagnosed("t1")` stores a flagged trace whose search came back empty, and gives its diagnosis's id."""

    def diagnosed(trace_id="t1", expected="30 days", **options):
        flags = [{"trace_id": trace_id, "reason": "Wrong", "expected": expected}]
        send(**stories.rag(trace_id, **{"found": False} | options), flags=flags)
        return api.get(f"/v1/traces/{trace_id}").json()["diagnosis_id"]

    return diagnosed


@pytest.fixture
def confirmed(api, diagnosed):
    """`confirmed("t1")` also confirms it, and gives the case's id."""

    def confirmed(trace_id="t1", **options):
        reply = api.post(f"/v1/diagnoses/{diagnosed(trace_id, **options)}/feedback", {"verdict": "confirm"})
        assert reply.status_code == 201, reply.content
        return reply.json()["eval_case_id"]

    return confirmed


@pytest.fixture
def dataset(api):
    """`dataset(case, ...)` makes one and gives its path in the API."""

    def dataset(*cases, name="regressions"):
        path = f"/v1/datasets/{api.post('/v1/datasets', {'name': name}).json()['id']}"
        for case in cases:
            reply = api.post(f"{path}/cases", case)
            assert reply.status_code == 201, reply.content
        return path

    return dataset


@pytest.fixture
def run(api, work):
    """`run(answer)` does a local run, with `answer(input, seed)` giving each trial; `run()` lets the worker do it."""

    def run(answer=None, **request):
        request = {"dataset": "regressions", "pipeline_version": "v1", "kind": answer and "local"} | request
        started = api.post("/v1/eval-runs", request)
        assert started.status_code == 202, started.content
        path = f"/v1/eval-runs/{started.json()['eval_run_id']}"
        if answer:
            tasks = api.get(f"{path}/tasks").json()
            results = [
                {
                    "result_id": task["result_id"],
                    "trials": [{"seed": s} | answer(task["input"], s) for s in tasks["seeds"]],
                }
                for task in tasks["results"]
            ]
            sent = api.post(f"{path}/answers", {"results": results})
            assert sent.status_code == 204, sent.content
        work()
        return api.get(path).json()

    return run
