"""The SDK's runner and commands, against a live server."""

import asyncio
import json
import math
import random
import re
import sqlite3
import sys
import time
import uuid
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import msgspec
import pytest
from junitparser import Error, Failure, JUnitXml
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import tracelens_client as tl
from examples import agent, rag, shop
from tests.live import free_port
from tracelens_client import context, startup, wire
from tracelens_client.__main__ import main
from tracelens_client.evals import EvalError, assert_not_blocked, evaluate, runner
from tracelens_client.evals import server as connection

pytestmark = pytest.mark.once


@pytest.fixture(autouse=True)
def settings(server, monkeypatch):
    monkeypatch.setenv("TRACELENS_ENDPOINT", server.url)
    monkeypatch.setenv("TRACELENS_API_KEY", server.key)
    monkeypatch.setattr(startup, "_settings", None)
    monkeypatch.setattr(context, "process_scope", None)


@pytest.fixture
def cases(server):
    """Makes a dataset of (input, expected) and gives its name."""

    def cases(*pairs, confirmed=True):
        made = server.http.post("/v1/datasets", json={"name": uuid.uuid4().hex}).json()
        lines = [json.dumps({"input": given, "expected": right, "confirmed": confirmed}) for given, right in pairs]
        assert server.http.post(f"/v1/datasets/{made['id']}/import", content="\n".join(lines)).status_code == 200
        return made["name"]

    return cases


def unruly(command):
    if command == "exit":
        sys.exit(0)
    if command == "crash":
        raise KeyError("lost")
    if command in ("hang", "stubborn"):
        try:
            time.sleep(30)
        except BaseException:
            if command == "hang":
                raise
    return "done"


async def unruly_async(command):
    await asyncio.sleep(30 if command in ("hang", "stubborn") else 0)
    return unruly(command)


def echo(text):
    return text


@pytest.mark.parametrize(("app", "concurrency"), [(unruly, 1), (unruly, 5), (unruly_async, 1), (unruly_async, 5)])
def test_crashes_exits_and_timeouts_are_errors_and_the_run_goes_on(cases, app, concurrency):
    dataset = cases(*((command, "done") for command in ("exit", "crash", "hang", "stubborn", "work")))

    report = evaluate(app, dataset, timeout=3, concurrency=concurrency)

    assert [(case.status, case.reason.partition(":")[0]) for case in report.cases[:4]] == [
        ("error", kind) for kind in ("SystemExit", "KeyError", "Timeout", "Timeout")
    ]
    assert (report.passed, report.recommendation) == (1, "block")


def test_seeds_are_fixed_and_the_callers_thread_and_random_state_are_kept(cases):
    seen, database, state = [], sqlite3.connect(":memory:"), random.getstate()

    def app(question, seed):
        seen.append((seed, random.random()))
        return database.execute("SELECT ?", [question]).fetchone()[0]

    assert_not_blocked(app, cases(("a", "a"), ({"question": "b"}, "b")), seed=3, repeats=2)

    assert seen == [(seed, random.Random(seed).random()) for seed in (3, 4)] * 2
    assert random.getstate() == state


def test_an_async_app_keeps_one_event_loop_and_untraced_functions_get_one_trace(cases, server):
    loops, step = set(), tl.traced(echo)

    async def app(text):
        loops.add(asyncio.get_running_loop())
        return step(step(text))

    report = evaluate(app, cases(("a", "a"), ("b", "b")))

    result = server.http.get(f"/v1/eval-runs/{report.id}/results/{report.cases[0].result_id}").json()
    assert [span.get("parent_span_id") for span in result["trace"]["record"]["spans"]] == [None, "run", "run"]
    assert (len(loops), report.passed) == (1, 2)


def test_other_tracers_spans_join_the_sdks_in_one_trace_and_are_sent_again_afterwards(cases, server):
    sent, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(sent))
    tracer, unsampled = provider.get_tracer("app"), TracerProvider(sampler=ALWAYS_OFF).get_tracer("app")

    @tl.traced
    def app(text):
        with ThreadPoolExecutor() as pool:
            pool.submit(lambda: tracer.start_span("in a thread", attributes={"odd": [math.nan]}).end()).result()
        unsampled.start_span("not sampled").end()
        return text

    report = evaluate(app, cases(("a", "a")))
    tracer.start_span("afterwards").end()

    result = server.http.get(f"/v1/eval-runs/{report.id}/results/{report.cases[0].result_id}").json()
    root, *others = result["trace"]["record"]["spans"]
    assert {span["name"]: span["parent_span_id"] for span in others} == dict.fromkeys(
        ("in a thread", "not sampled"), root["span_id"]
    )
    assert [span.name for span in sent.get_finished_spans()] == ["afterwards"]


def test_the_pytest_helper_fails_with_the_reason(cases):
    with pytest.raises(AssertionError, match="“Paris”"):
        assert_not_blocked(echo, cases(("Lyon", "Paris")))


def test_an_interrupted_run_resumes_where_it_stopped(cases, monkeypatch):
    monkeypatch.setattr(runner, "SECONDS_PER_BATCH", 0)
    asked, runs = [], []

    def app(text):
        asked.append(text)
        if asked == ["a", "b"]:
            raise KeyboardInterrupt
        return text

    with pytest.raises(KeyboardInterrupt):
        evaluate(app, cases(("a", "a"), ("b", "b"), ("c", "c")), watch=runs.append)

    assert (evaluate(app, resume=runs[0].id).passed, asked) == (3, ["a", "b", "b", "c"])


def test_reports_keep_traced_text_as_text_and_agree_with_the_exit_status(cases, tmp_path, capsys):
    text = "@team ![x](y) <b>|`\x1b[2J"
    dataset, junit, markdown = (
        cases((text, "other"), ("a", "a"), confirmed=False),
        tmp_path / "a/j.xml",
        tmp_path / "s.md",
    )
    command = ["eval", f"{__name__}:echo", "--dataset", dataset, "--junit", str(junit), "--markdown", str(markdown)]

    assert main([*command, "--require-ship"]) == 1

    (suite,) = JUnitXml.fromfile(str(junit))
    failing, passing = suite
    assert (suite.name, suite.tests, suite.failures, suite.errors, passing.is_passed) == (dataset, 2, 1, 0, True)
    assert (type(failing.result[0]), "“other”" in failing.result[0].message) == (Failure, True)
    assert "| `@team ![x](y) <b>¦'\ufffd[2J` |" in markdown.read_text()
    assert "\x1b" not in capsys.readouterr().out
    assert main(command) == 0
    assert [case.is_skipped for suite in JUnitXml.fromfile(str(junit)) for case in suite] == [True, False]


def test_a_junit_reader_counts_what_the_file_says_it_holds(cases, tmp_path):
    dataset, junit = cases(("crash", "done"), ("work", "done"), ("rest", "other")), tmp_path / "j.xml"
    assert main(["eval", f"{__name__}:unruly", "--dataset", dataset, "--junit", str(junit)]) == 1

    (suite,) = JUnitXml.fromfile(str(junit))
    stated = suite.tests, suite.failures, suite.errors, suite.skipped
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped) == (3, 1, 1, 0)
    assert [[type(result) for result in case.result] for case in suite] == [[Error], [], [Failure]]


def within_a_tenth(output, expected):
    return abs(float(output) - float(expected)) <= 0.1, f"It is {output}."


def test_a_scorer_that_reads_the_expected_answer_replaces_the_default_check(cases, capsys):
    dataset, scorer = cases(("3.1", "3.14"), ("4", "3.14"), ("pi", "3.14")), f"{__name__}:within_a_tenth"
    assert main(["eval", f"{__name__}:echo", "--dataset", dataset, "--scorer", scorer]) == 1
    said = capsys.readouterr().out
    assert "1 of 3 passed; errors: 1" in said
    assert "within_a_tenth: It returned False. It is 4." in said and "within_a_tenth: ValueError" in said


def test_other_scorers_add_to_the_checks(cases):
    async def brevity(output):
        return {"ok": 1.0, "ok, long": 0.2, "ok!": None}.get(output, 0.9)

    report = evaluate(echo, cases(*((text, "ok") for text in ("ok", "ok, long", "ok!", "no"))), scorers=[brevity])

    assert [case.status for case in report.cases] == ["passed", "failed", "error", "failed"]
    with pytest.raises(EvalError, match="takes `reply`"):
        evaluate(echo, "any", scorers=[lambda reply: True])


@pytest.mark.parametrize(
    "app",
    [
        lambda text: SimpleNamespace(answer=text, sources=["It is Paris."]),
        lambda text: namedtuple("Reply", "context answer")("It is Paris.", text),
    ],
    ids=["object", "named tuple"],
)
def test_an_objects_answer_is_read_apart_from_its_sources(cases, app):
    report = evaluate(app, cases(("Lyon", "Paris"), ("Paris", "Paris")))
    assert [case.status for case in report.cases] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("app", "environment", "message"),
    [
        ("nowhere:answer", {}, "could not be imported"),
        ("examples.rag:nothing", {}, "has no function"),
        ("examples.rag", {}, "module:function"),
        ("examples.rag:answer", {}, "no such dataset"),
        ("examples.rag:answer", {"TRACELENS_API_KEY": "wrong"}, "unknown or revoked"),
        ("examples.rag:answer", {"TRACELENS_ENDPOINT": f"http://127.0.0.1:{free_port()}"}, "does not answer"),
    ],
    ids=["module", "function", "form", "dataset", "key", "server"],
)
def test_a_gate_that_cannot_run_says_why_and_does_not_pass(monkeypatch, capsys, app, environment, message):
    monkeypatch.setattr(connection, "FIRST_PATIENCE", 0)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert main(["eval", app, "--dataset", "none"]) == 2
    assert message in capsys.readouterr().err


def recorded(server, app, question, expected):
    with tl.capture() as batch:
        app(question)
    trace_id = batch.spans[0].trace_id
    batch.flags.append(wire.Flag(trace_id=trace_id, reason="Wrong", expected=expected))
    server.http.post("/v1/ingest/batch", content=msgspec.json.encode(batch))
    server.diagnose(trace_id)
    return trace_id


def test_a_corrected_output_proves_the_cause_before_the_code_is_fixed(server, monkeypatch, tmp_path, capsys):
    question = "How long does a gift card stay valid?"
    (tmp_path / "found.json").write_text(json.dumps(rag.search("gift card valid", "primary")))
    monkeypatch.setenv("EXAMPLE_FAULT", "stale_index")
    trace_id = recorded(server, rag.answer, question, "36 months")

    main(["replay", "examples.rag:answer", trace_id, "--patch", f"rag.search=@{tmp_path / 'found.json'}"])

    assert server.http.get(f"/v1/traces/{trace_id}/replay").json()["component_key"] == "rag.search", capsys.readouterr()


def test_replay_runs_a_tool_only_when_it_is_allowed(server, monkeypatch, capsys):
    monkeypatch.setenv("EXAMPLE_FAULT", "wrong_order")
    trace_id = recorded(server, agent.answer, "Where is my order A-1042?", "2 days")
    monkeypatch.delenv("EXAMPLE_FAULT")
    command, sent = ["replay", "examples.agent:answer", trace_id, "--step", "shop.get_order"], list(shop.OUTBOX)

    assert main(command) == 1
    said = capsys.readouterr().out
    assert re.search("would have to run.*--allow-tool ", said) and said.endswith(f"/p/default/traces/{trace_id}\n")
    main([*command, "--allow-tool", "shop.get_order", "--allow-tool", "track_parcel"])

    proof = server.http.get(f"/v1/traces/{trace_id}/replay").json()
    assert (proof["component_key"], sent) == ("shop.get_order", shop.OUTBOX), capsys.readouterr().out
