"""The whole loop with the example app, a live server and the real command."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
QUESTION, RIGHT = "How long does the warranty on a steel frame last?", "12 years"
SERVE_USERS = f"""
import os, tracelens_client as tl
from examples import questions, rag
for question in questions.HELP_CENTRE:
    rag.answer(question)
os.environ["EXAMPLE_FAULT"] = "dropped_passage"
with tl.new_trace(trace_id="bad-answer"):
    print(rag.answer({QUESTION!r}))
"""


def test_a_silent_fault_is_diagnosed_verified_confirmed_and_kept_out(running_server, tmp_path):
    with running_server() as server:

        def python(*arguments, fault=""):
            env = {"TRACELENS_ENDPOINT": server.url, "TRACELENS_API_KEY": server.key, "EXAMPLE_FAULT": fault}
            command = [sys.executable, *map(str, arguments)]
            return subprocess.run(command, env=os.environ | env, cwd=ROOT, capture_output=True, text=True)

        def gate(version, fault=""):
            reports = ("--junit", tmp_path / "junit.xml", "--markdown", tmp_path / "summary.md")
            done = python(
                "-m", "tracelens_client", "eval", "examples.rag:answer", "--version", version, *reports, fault=fault
            )
            run_id = server.http.get("/v1/eval-runs").json()["results"][0]["id"]
            return done, server.http.get(f"/v1/eval-runs/{run_id}").json()

        served = python("-c", SERVE_USERS)
        assert served.returncode == 0 and RIGHT not in served.stdout, served.stderr
        server.drain()  # The diagnosis compares with the healthy runs.
        assert all(span["status"] == "ok" for span in server.analysed("bad-answer", spans=6)["spans"])

        server.http.post("/v1/traces/bad-answer/flags", json={"reason": "Wrong", "expected": RIGHT})
        diagnosis = server.diagnose("bad-answer")
        assert diagnosis["root_cause"]["component_key"] == "rag.rerank"

        replay = ("-m", "tracelens_client", "replay", "examples.rag:answer", "bad-answer")
        unrepaired = python(*replay, fault="dropped_passage")
        assert (unrepaired.returncode, "No repair made the answer right" in unrepaired.stdout) == (1, True)
        repaired = python(*replay)
        assert repaired.returncode == 0, repaired.stdout + repaired.stderr
        proof = server.http.get("/v1/traces/bad-answer/replay").json()
        assert (proof["verified"], proof["component_key"]) == (True, "rag.rerank")
        findings = {(tried["component_key"], tried["how"]): tried["finding"] for tried in proof["attempts"]}
        assert (findings["rag.rerank", "control"], findings["rag.rerank", "rerun"]) == ("wrong", "right")
        assert ("rag.search", "rerun") in findings, "earlier steps are tried too"

        confirmed = server.http.post(f"/v1/diagnoses/{diagnosis['id']}/feedback", json={"verdict": "confirm"})
        assert confirmed.status_code == 201
        assert server.http.delete("/v1/traces/bad-answer").status_code == 204
        traces = server.http.get("/v1/stats").json()["traces"]

        done, faulty = gate("v1", "dropped_passage")
        assert (done.returncode, faulty["recommendation"]) == (1, "block"), done.stderr

        done, fixed = gate("v2")
        assert (done.returncode, fixed["recommendation"], fixed["cases"][0]["change"]) == (0, "ship", "fixed")

        done, returned = gate("v3", "dropped_passage")
        (case,) = returned["cases"]
        assert (done.returncode, returned["recommendation"], returned["baseline_id"]) == (1, "block", fixed["id"])
        assert (case["change"], case["blamed"]) == ("regressed", "rag.rerank")
        assert "Regressed (confirmed)" in done.stdout
        result = server.http.get(f"/v1/eval-runs/{returned['id']}/results/{case['result_id']}").json()
        assert result["first_difference"]["component_key"] == "rag.rerank"
        assert RIGHT in ElementTree.parse(tmp_path / "junit.xml").find("testsuite/testcase/failure").get("message")
        assert (tmp_path / "summary.md").read_text().startswith("## TraceLens: Block")

        assert server.http.get("/v1/stats").json()["traces"] == traces, "a gate's traces stay out of production's"
