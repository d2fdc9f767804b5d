import json
import os
import subprocess
import sys
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from subprocess import PIPE

import pytest

from evals.models import Run
from evals.runs import worker as steps
from tests import stories
from tests.live import eventually, free_port


@pytest.fixture
def app():
    """A pipeline on this machine. `app.reply(body)` gives the status and the body of its answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            listener.calls.append((self.headers, body))
            status, reply = listener.reply(body)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply, default=str).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.calls, listener.url = [], f"http://127.0.0.1:{listener.server_port}/eval"
        listener.handle_error = lambda *_: None
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        yield listener
        listener.shutdown()


@pytest.fixture
def registered(api, app):
    assert api.post("/v1/pipelines", {"name": "staging", "url": app.url, "token": "open-sesame"}).status_code == 201
    return app


def test_a_datasets_pipeline_is_called_with_each_seed_and_the_token(api, registered, dataset, run):
    api.patch(dataset({"key": "sum", "input": {"n": 2}, "expected": "4"}), {"pipeline": "staging"})
    registered.reply = lambda body: (200, {"output": body["input"]["n"] * 2})

    report = run(seed=5, repeats=2)

    assert (report["kind"], report["recommendation"]) == ("pipeline", "ship")
    assert [(h["Authorization"], b["case"], b["seed"]) for h, b in registered.calls] == [
        ("Bearer open-sesame", "sum", seed) for seed in (5, 6)
    ]
    assert b"open-sesame" not in api.get("/v1/pipelines").content


def test_spans_in_the_reply_are_diagnosed(registered, confirmed, run):
    confirmed()
    registered.reply = lambda _: (200, {"output": "90 days", "spans": stories.rag("x", found=False)["spans"]})
    assert run(pipeline="staging")["cases"][0]["blamed"] == "search"


def test_the_run_waits_for_the_trace_that_the_app_sends(api, registered, confirmed, send):
    confirmed()
    registered.reply = lambda _: (200, {"output": "Within 30 days."})
    run_id = api.post("/v1/eval-runs", {"dataset": "regressions", "pipeline": "staging"}).json()["eval_run_id"]
    steps.step(Run.objects.get().job)
    assert api.get(f"/v1/eval-runs/{run_id}").json()["cases"][0]["status"] == "answered"

    _, trace_id, parent, _ = registered.calls[0][0]["traceparent"].split("-")
    batch = stories.rag(trace_id)
    batch["spans"][0]["parent_span_id"] = parent
    send(**batch)

    assert (api.get(f"/v1/eval-runs/{run_id}").json()["recommendation"], len(registered.calls)) == ("ship", 1)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (lambda _: (500, {"output": "30 days"}), "answered 500"),
        (lambda _: (307, {"output": "30 days"}), "answered 307"),
        (lambda _: (200, b"<html>"), "not valid JSON"),
        (lambda _: (200, {"answer": "30 days"}), "no `output`"),
        (lambda _: (time.sleep(0.6), (200, {"output": "30 days"}))[1], "no answer within"),
    ],
)
def test_a_bad_reply_is_an_error(registered, confirmed, run, monkeypatch, reply, reason):
    monkeypatch.setattr(steps, "UNNAMED_TRACE_WAIT", timedelta())
    confirmed()
    registered.reply = reply
    (case,) = run(pipeline="staging", timeout=0.3 if "within" in reason else 60)["cases"]
    eventually(lambda: registered.calls)
    assert (case["status"], reason in case["reason"], len(registered.calls)) == ("error", True, 1), case["reason"]


@pytest.mark.parametrize(("output", "recommendation"), [("Within 30 days.", "ship"), ("Within 90 days.", "block")])
def test_a_pipeline_that_returns_only_an_answer_is_graded_on_it(
    registered, confirmed, run, monkeypatch, output, recommendation
):
    monkeypatch.setattr(steps, "UNNAMED_TRACE_WAIT", timedelta())
    confirmed()
    registered.reply = lambda _: (200, {"output": output})
    report = run(pipeline="staging")
    assert (report["recommendation"], report["errors"]) == (recommendation, 0)


def test_a_refusal_is_shown_without_waiting_for_a_trace(api, registered, confirmed):
    confirmed()
    registered.reply = lambda _: (401, {})
    api.post("/v1/eval-runs", {"dataset": "regressions", "pipeline": "staging"})
    steps.step(Run.objects.get().job)
    assert Run.objects.get().results.get().reason == "BadReply: the pipeline answered 401"


@pytest.mark.parametrize(
    ("inputs", "sent"),
    [(["a", {"question": "b"}], ["a", "b"]), ([{"question": "a"}, "b"], [{"question": "a"}, {"question": "b"}])],
)
def test_a_dataset_sends_its_inputs_in_one_shape(registered, dataset, run, inputs, sent):
    dataset(*({"input": given, "expected": "ok"} for given in inputs))
    registered.reply = lambda _: (200, {"output": "ok"})
    run(pipeline="staging", concurrency=1)
    assert [(body["input"], body["question"]) for _, body in registered.calls] == list(zip(sent, "ab", strict=True))


def test_cancelling_frees_the_worker_from_a_call_that_hangs(server, app):
    released = threading.Event()
    app.reply = lambda body: (body["input"] == "quick" or released.wait(), (200, {"output": "ok"}))[1]
    server.http.post("/v1/pipelines", json={"name": "hanging", "url": app.url})

    def start(name, given):
        made = server.http.post("/v1/datasets", json={"name": name, "pipeline": "hanging"}).json()
        server.http.post(f"/v1/datasets/{made['id']}/cases", json={"input": given, "expected": "ok"})
        started = server.http.post("/v1/eval-runs", json={"dataset": name, "timeout": 3600})
        return f"/v1/eval-runs/{started.json()['eval_run_id']}"

    try:
        # More of them, one after another, than there are workers for slow jobs.
        for number in range(1, 4):
            path = start(f"hangs {number}", "slow")
            eventually(lambda number=number: len(app.calls) == number)
            assert server.http.post(f"{path}/cancel").json()["recommendation"] is None
        path = start("answers", "quick")
        eventually(lambda: server.http.get(path).json()["recommendation"] == "ship")
    finally:
        released.set()


def test_a_pipeline_that_is_down_blocks(api, dataset, run):
    api.post("/v1/pipelines", {"name": "down", "url": f"http://127.0.0.1:{free_port()}"})
    dataset({"input": "1", "expected": "2"})
    report = run(pipeline="down")
    assert (report["recommendation"], "could not be reached" in report["cases"][0]["reason"]) == ("block", True)


@pytest.mark.parametrize("url", ["", "staging", "ftp://127.0.0.1/", "http://127.0.0.1:99999", "http://a:b@127.0.0.1/"])
def test_a_bad_address_is_refused(api, url):
    reply = api.post("/v1/pipelines", {"name": "x", "url": url})
    assert (reply.status_code, reply.json()["error"][:4]) == (400, "url:")


def test_runs_go_on_after_the_server_is_killed(running_server, app, tmp_path):
    """One run in the worker and one in a command, each held in its fourth case while the server dies."""
    may_answer = threading.Event()
    app.reply = lambda body: (body["input"] < 3 or may_answer.wait(120), (200, {"output": body["input"]}))[1]
    (tmp_path / "held.py").write_text("def answer(n):\n    n == 3 and input('held\\n')\n    return n")
    with running_server() as server:
        server.http.post("/v1/pipelines", json={"name": "staging", "url": app.url})
        dataset = server.http.post("/v1/datasets", json={"name": "regressions", "pipeline": "staging"}).json()
        lines = "".join(f'{{"input": {n}, "expected": "{n}"}}\n' for n in range(6))
        server.http.post(f"/v1/datasets/{dataset['id']}/import", content=lines)
        started = server.http.post("/v1/eval-runs", json={"dataset": "regressions", "concurrency": 1}).json()
        env = os.environ | {"TRACELENS_ENDPOINT": server.url, "TRACELENS_API_KEY": server.key}
        command = [sys.executable, "-m", "tracelens_client", "eval", "held:answer"]
        with subprocess.Popen(command, cwd=tmp_path, env=env, stdin=PIPE, stdout=PIPE, text=True) as local:
            assert local.stdout.readline() == "held\n"
            eventually(lambda: len(app.calls) == 4)

            server.kill()
            may_answer.set()
            print(file=local.stdin, flush=True)
            server.start()

            assert "6 of 6 passed" in local.communicate()[0]
        path = f"/v1/eval-runs/{started['eval_run_id']}"
        assert (
            eventually(lambda: (report := server.http.get(path).json())["status"] == "done" and report)["passed"] == 6
        )
    assert [body["input"] for _, body in app.calls] == [0, 1, 2, 3, 3, 4, 5]
