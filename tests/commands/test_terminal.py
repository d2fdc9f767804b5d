"""`python -m tracelens_client failures`, `search` and `show`, against a live server."""

import json
import os
import subprocess
import sys
import unicodedata

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stories import QUESTION, rag
from tracelens_client.terminal.text import _tree
from tracelens_client.wire import Span

CONTROLS = "\x1b]0;title\x07 \x1b[2J \x9b31m \r\nSteps \x08\x7f\u202e"


@pytest.fixture(scope="module")
def terminal(server):
    hostile = rag("terminal-hostile", found=False, name=CONTROLS, app="terminal-hostile")
    for span in hostile["spans"]:
        span |= {"name": CONTROLS, "model": CONTROLS, "attributes": {CONTROLS: CONTROLS}}
    hostile["spans"][0] |= {"input": CONTROLS, "output": CONTROLS, "error": {"message": CONTROLS, "stack": CONTROLS}}
    hostile["flags"] = [{"trace_id": "terminal-hostile", "reason": CONTROLS, "expected": CONTROLS}]
    for batch in (rag("terminal-good", app="terminal"), rag("terminal-bad", found=False, app="terminal"), hostile):
        trace_id = batch["traces"][0]["trace_id"]
        for span in batch["spans"]:  # Other tests' reviews teach the shared project about the usual components.
            span["component_key"] = f"terminal.{span['span_id']}"
        server.http.post("/v1/ingest/batch", content=msgspec.json.encode(batch))
        server.http.post(f"/v1/traces/{trace_id}/complete")
        server.analysed(trace_id)
    key = server.http.post("/v1/keys", json={"name": "terminal", "scope": "read"}).json()["key"]
    env = os.environ | {"TRACELENS_ENDPOINT": server.url, "TRACELENS_API_KEY": key, "PYTHONUTF8": "1"}

    def run(*arguments, status=0):
        done = subprocess.run([sys.executable, "-m", "tracelens_client", *arguments], env=env, capture_output=True)
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).decode()

    return run


def test_failures_lead_to_a_trace_with_its_verdict(terminal):
    [group] = json.loads(terminal("failures", "--app", "terminal", "--json"))["results"]
    verdict = group["examples"][0]["verdict"]
    listed = terminal("failures", "--app", "terminal")
    assert f"Group {group['id']}  terminal.search: retrieval_miss  in terminal  1 trace" in listed and verdict in listed

    assert terminal("search", "--group", str(group["id"])).splitlines()[1:] == [f"    {QUESTION}", f"    {verdict}"]
    shown = terminal("show", "terminal-bad").splitlines()
    assert shown[1] == verdict and "    search  search  retriever  200 ms  <- ROOT CAUSE" in shown
    assert "  You have 90 days to return it." in terminal("show", "terminal-bad", "--step", "answer").splitlines()
    assert json.loads(terminal("show", "terminal-bad", "--json"))["diagnosis"]["root_cause"]["span_id"] == "search"


def test_a_search_is_paged(terminal):
    first = terminal("search", "kettle", "--app", "terminal", "--limit", "1")
    second = terminal("search", "kettle", "--app", "terminal", first.split()[-1])
    assert (first.split()[0], second.split()[0]) == ("terminal-bad", "terminal-good") and "--cursor" not in second
    assert terminal("search", "teapot", "--app", "terminal") == "No trace matches.\n"


def test_traced_text_sends_no_control_character_and_poses_as_no_heading(terminal):
    name = "terminal-hostile"
    for command in (
        ["failures", "--app", name],
        ["search", "--app", name],
        ["show", name],
        ["show", name, "--step", "root"],
    ):
        for form in ([], ["--json"]):
            printed = terminal(*command, *form)
            assert "title" in printed and "\nSteps " not in printed
            assert {c for c in printed if unicodedata.category(c) in ("Cc", "Cf")} == {"\n"}
    assert json.loads(printed)["input"] == CONTROLS


def test_a_mistake_is_named(terminal):
    assert "no such trace" in terminal("show", "terminal-nothing", status=2)
    assert "no step 'x'" in terminal("show", "terminal-bad", "--step", "x", status=2)
    assert "window" in terminal("failures", "--window", "2w", status=2)


@pytest.mark.once
@given(st.lists(st.none() | st.integers(0, 9), max_size=8))
def test_the_tree_holds_each_step_once_whatever_the_parents(parents):
    spans = [
        Span(trace_id="t", span_id=str(n), parent_span_id=None if p is None else str(p)) for n, p in enumerate(parents)
    ]
    assert sorted(span.span_id for _, span in _tree(spans)) == [span.span_id for span in spans]
