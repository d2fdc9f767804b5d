"""The server under the faults that happen to servers."""

import json
import os
import resource
import sqlite3
from contextlib import closing, suppress

import msgspec
import psutil

from tests.live import eventually, living
from tests.stories import rag

POISON = """
import os, signal
from forensics.jobs import analysis

by_rules = analysis.by_rules

def fatal(detection, similar):
    if detection.record.trace.trace_id == "poison":
        os.kill(os.getpid(), signal.SIGKILL)
    if detection.record.trace.trace_id == "raises":
        raise ValueError("the customer's private words")
    return by_rules(detection, similar)

analysis.by_rules = fatal

from datetime import timedelta
from tracelens.server import tasks
tasks.LEASE, tasks.RENEW_SECONDS = timedelta(seconds=4), 0.3
"""


def post(server, *names):
    batch = {"spans": [span for name in names for span in rag(name)["spans"]], "complete": list(names)}
    return server.http.post("/v1/ingest/batch", content=msgspec.json.encode(batch))


def limit_files(server, size):
    for process in server.processes():
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_trace_that_kills_its_worker_is_set_aside_and_logs_hold_no_payload(running_server, tmp_path):
    (tmp_path / "poison.py").write_text(POISON)
    with running_server(env={"TRACELENS_VALIDATORS": "poison", "PYTHONPATH": str(tmp_path)}) as server:
        others = [f"fine{n}" for n in range(4)]
        post(server, *others[:2], "poison", "raises", *others[2:])
        server.drain()
        assert "worker stopped" in server.http.get("/v1/traces/poison").json()["analysis_error"]
        assert {server.http.get(f"/v1/traces/{name}").json()["health"] for name in others} == {"healthy"}
        eventually(lambda: len(server.http.get("/v1/traces?q=kettle").json()["results"]) == 6)
        log = server.log.read_text()
        assert "ValueError" in {json.loads(line).get("exception") for line in log.splitlines() if line.startswith("{")}
        assert "private words" not in log


def test_dead_children_are_replaced_and_a_dead_supervisor_leaves_no_orphans(running_server):
    with running_server() as server:
        for child in psutil.Process(server.process.pid).children():
            child.kill()
        eventually(lambda: server.log.read_text().count("starting another") == 2)
        eventually(server._ready)
        post(server, "after")
        assert server.analysed("after")["health"] == "healthy"
        family = server.processes()
        server.process.kill()
        eventually(lambda: not living(family))


def test_a_locked_database_and_a_full_disk_get_503_and_then_recover(running_server):
    with running_server(env={"DATABASE_URL": "", "TRACELENS_WEB_PROCESSES": "1"}) as server:
        post(server, "before")
        server.analysed("before")
        with closing(sqlite3.connect(server.data / "tracelens.sqlite3", timeout=60)) as outsider:
            outsider.execute("BEGIN IMMEDIATE")
            assert post(server, "refused").status_code == 503
            assert server.http.get("/v1/traces/before").status_code == 200

        # No file may grow or be written past its first byte, which is how a full disk looks to the server.
        limit_files(server, 1)
        large = {"spans": [{"trace_id": "refused", "span_id": "s", "output": os.urandom(9000).hex()}]}
        for refusal in (post(server, "refused"), server.http.post("/v1/ingest/batch", json=large)):
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        limit_files(server, resource.RLIM_INFINITY)

        assert post(server, "after").status_code == 202
        server.analysed("after")
        assert server.http.get("/v1/stats").json() == {"traces": 2, "spans": 6, "pending_traces": 0}


def test_workers_that_have_rested_are_replaced_and_the_new_ones_work(running_server, tmp_path):
    (tmp_path / "brief.py").write_text("from tracelens.server import worker\nworker.REST_SECONDS = 0.5")
    counts = {f"TRACELENS_{kind}_PROCESSES": "1" for kind in ("WEB", "ANALYSIS", "SLOW_JOB")}
    with running_server(env={"TRACELENS_VALIDATORS": "brief", "PYTHONPATH": str(tmp_path), **counts}) as server:
        # The supervisor, the dispatcher and gunicorn's two stay. The cluster is three workers and django-q2's three.
        before = eventually(lambda: len(started := server.processes()) == 10 and started)
        post(server, "first")
        server.analysed("first")
        eventually(lambda: len(living(before)) == 4)
        post(server, "second")
        assert server.analysed("second")["health"] == "healthy"
        assert '"level"' not in server.log.read_text()
