"""Two web servers and two workers on one PostgreSQL server and one S3 endpoint, while each of them fails in turn."""

import glob
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import msgspec
import psycopg
import pytest

from tests.conftest import need
from tests.live import Server, eventually, free_port
from tests.s3 import start_s3
from tests.stories import rag


class Postgres:
    """A server of this test's own, so that it may be crashed."""

    def __init__(self, stack):
        found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)  # noqa: PTH207
        self.programs, self.port = Path(need(found, "PostgreSQL's server programs")).parent, free_port()
        self.folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        self.url = f"postgresql://tracelens@127.0.0.1:{self.port}/postgres"
        self.run("initdb", "-U", "tracelens", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        stack.callback(self.crash)

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self.run("pg_ctl", "-w", "-l", "log", "-o", f"-p {self.port} -h 127.0.0.1 -k {self.folder}", "start")

    def crash(self):
        self.run("pg_ctl", "-m", "immediate", "stop")


def payload(name):
    return " ".join(f"{name}w{i}" for i in range(1500))


@pytest.mark.once
@pytest.mark.slow
def test_nothing_acknowledged_is_lost_or_doubled_and_every_trace_is_analysed(tmp_path):
    with ExitStack() as stack:
        postgres, (s3_url, s3) = Postgres(stack), start_s3(stack)
        env = {"DATABASE_URL": postgres.url, "TRACELENS_S3_BUCKET": "payloads", "TRACELENS_S3_ENDPOINT": s3_url}
        env |= {"TRACELENS_SECRET_KEY": "shared", "TRACELENS_WEB_PROCESSES": "1", "TRACELENS_ANALYSIS_PROCESSES": "1"}
        machines = [Server(tmp_path / f"m{n}", "--only", half, env=env) for n, half in enumerate(["web", "worker"] * 2)]
        for machine in machines:
            stack.callback(machine.start(wait=False).kill)
        webs, workers = machines[::2], machines[1::2]
        for web in webs:
            eventually(web._ready)
        eventually(lambda: all("worker is running" in worker.log.read_text() for worker in workers))
        acknowledged, answers, stop = [], set(), threading.Event()

        def send(lane):
            """As a client does: the same batch to one server after another, until one accepts it."""
            targets = itertools.cycle(webs)
            for n in itertools.takewhile(lambda _: not stop.is_set(), range(5000)):
                name = f"m{lane}x{n}"
                spans = [*rag(name)["spans"], {"trace_id": name, "span_id": "big", "output": payload(name)}]
                body = msgspec.json.encode({"spans": spans, "complete": [name]})
                for _ in range(1000):
                    with suppress(httpx.TransportError):
                        answers.add(status := next(targets).http.post("/v1/ingest/batch", content=body).status_code)
                        if status == 202:
                            acknowledged.append(name)
                            break
                    time.sleep(0.05)
                time.sleep(0.05)

        def carry_on():
            wanted = len(acknowledged) + 15
            eventually(lambda: len(acknowledged) > wanted)

        with ThreadPoolExecutor(3) as pool:
            senders = [pool.submit(send, lane) for lane in range(3)]
            try:
                carry_on()
                webs[0].kill()
                workers[0].kill()
                carry_on()
                postgres.crash()
                eventually(lambda: 503 in answers)
                postgres.start()
                carry_on()
                answers.discard(503)
                s3.send_signal(signal.SIGSTOP)
                eventually(lambda: 503 in answers)
                s3.send_signal(signal.SIGCONT)
                carry_on()
            finally:
                stop.set()
        assert [sender.result() for sender in senders] == [None] * 3 and answers == {202, 503}

        webs[1].drain()
        for name in acknowledged:
            trace = webs[1].http.get(f"/v1/traces/{name}").json()
            assert trace["health"] != "pending"
            assert [span["output"] for span in trace["spans"] if span["span_id"] == "big"] == [payload(name)]
        counted = webs[1].http.get("/v1/dashboard").json()["overall"]["total"]["count"]
        with psycopg.connect(postgres.url) as database:
            rows = database.execute("SELECT count(*) FROM ingest_span").fetchone()[0]
        assert (rows, counted) == (4 * len(acknowledged), len(acknowledged))
