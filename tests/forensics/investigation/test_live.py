"""The real server and the real command."""

import json
import subprocess
import sys

import msgspec

from tests.live import eventually
from tests.model_servers import HANG, MODEL, report
from tests.stories import rag

# Runs the command, then reports what it imported and connected to.
WATCHED = """
import atexit, json, sys
seen = set()
sys.addaudithook(lambda event, args: event == "socket.getaddrinfo" and seen.add(f"http://{args[0]}:{args[1]}"))
atexit.register(lambda: print(json.dumps([sorted({"litellm", "django"} & set(sys.modules)), sorted(seen)])))
from tracelens.cli import main
main()
"""


def diagnose(tmp_path, *options):
    (file := tmp_path / "traces.json").write_bytes(msgspec.json.encode(rag("t")))
    run = subprocess.run([sys.executable, "-c", WATCHED, "diagnose", file, "--json", *options], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
    return [json.loads(line) for line in run.stdout.splitlines()]


def test_without_a_model_the_command_loads_no_litellm_and_connects_to_nothing(tmp_path):
    assert diagnose(tmp_path)[1] == [[], []]


def test_with_one_it_connects_to_that_server_alone(tmp_path, llm, monkeypatch):
    monkeypatch.delenv("TRACELENS_MODEL")
    llm.reports = [report("answer", "answer", "30 days", failure_probability=0.9)]
    diagnosis, watched = diagnose(tmp_path, "--model", MODEL)
    assert (diagnosis["health"], diagnosis["root_cause"]["decided_by"]) == ("failed", "llm")
    assert watched == [["litellm"], [llm.url]]


def test_a_model_that_hangs_holds_up_neither_ingest_nor_the_rules(running_server, llm):
    llm.fault = HANG
    with running_server(
        env=llm.as_llm | {"TRACELENS_MODEL_TIMEOUT": "300", "TRACELENS_SLOW_JOB_PROCESSES": "1"}
    ) as server:

        def send(trace_id):
            batch = rag(trace_id, found=False) | {"complete": [trace_id]}
            assert server.http.post("/v1/ingest/batch", content=msgspec.json.encode(batch)).status_code == 202
            return server.analysed(trace_id)

        send("first")
        job = f"/v1/jobs/{server.http.post('/v1/traces/first/analyses').json()['job_id']}"
        eventually(lambda: llm.asked)
        assert send("second")["diagnosis_id"]
        assert server.http.get(job).json()["status"] == "running"
        llm.close()
        done = eventually(lambda: (state := server.http.get(job).json())["status"] == "done" and state)
        diagnosis = server.http.get(f"/v1/diagnoses/{done['diagnosis_id']}").json()
        assert diagnosis["root_cause"]["span_id"] == "search"
        assert "could not be reached" in diagnosis["notes"][-1]
