"""A real `tracelens serve`, for tests that speak HTTP."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg

KEY, PASSWORD = "test-key-0123456789abcdef", "test-password-0123"
_claims = []
MIGRATE = "from tracelens.commands.options import open_database; open_database(None, create=True)"
SET_UP = f"from accounts.first_start import set_up; set_up(password={PASSWORD!r}, api_key={KEY!r})"
CLOSE = "from django.db import connection; connection.close()"


def eventually(check, seconds=120, what=""):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still waiting for {what or check}"
        time.sleep(0.05)
    return value


def free_port():
    """A port that stays free until the caller listens on it, and that nobody else gets once the caller stops.

    It is below the range from which the kernel hands ports out. Test runs side by side keep off each other's by
    holding the UDP port of the same number.
    """
    for port in range(20_000, 32_000):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError):
            claim.bind(("127.0.0.1", port))
            if is_free(port):
                _claims.append(claim)
                return port
        claim.close()
    raise OSError("no port is free")


def is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def living(processes):
    """Those that have not ended. In a container nobody may reap an orphan."""

    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, processes))


@contextmanager
def scratch_database(server_url, *, copy_of=None):
    """The address of a new database on a PostgreSQL server: an empty one, or a copy of the one at that address."""
    template = f" TEMPLATE {urlsplit(copy_of).path[1:]}" if copy_of else ""
    name = f"live_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}{template}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Server:
    key, password = KEY, PASSWORD

    def __init__(self, data, *arguments, env=None, command=(sys.executable, "-m", "tracelens")):
        self.data, self.arguments, self.command, self.port = data, arguments, command, free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", data.parent / f"{data.name}-{self.port}.log"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TRACELENS_", "DATABASE_URL", "DJANGO_"))}
        first = {"TRACELENS_INIT_API_KEY": KEY, "TRACELENS_INIT_PASSWORD": PASSWORD, "TRACELENS_DATA": str(data)}
        self.env = inherited | first | (env or {})
        self.http = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=120)
        self.process = None

    def migrate(self, set_up=False):
        """Does to the database what a first start does, without serving."""
        steps = (MIGRATE, SET_UP, CLOSE) if set_up else (MIGRATE, CLOSE)
        subprocess.run([sys.executable, "-c", "\n".join(steps)], env=self.env, check=True)

    def start(self, wait=True):
        eventually(lambda: is_free(self.port), what="the last start's children to let the port go")
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.command, "serve", "--port", str(self.port), *self.arguments],
                env=self.env,
                cwd=self.data.parent,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if wait:
            eventually(self._ready, what="/readyz")
        return self

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/readyz", timeout=5).status_code == 200

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(120)

    def kill(self):
        """SIGKILL for every process of the server."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def processes(self):
        supervisor = psutil.Process(self.process.pid)
        return living([supervisor, *supervisor.children(recursive=True)])

    def run(self, *arguments, **options):
        """Another `tracelens` command, on this server's data."""
        return subprocess.run(
            [*self.command, *map(str, arguments)], env=self.env, capture_output=True, text=True, **options
        )

    def analysed(self, trace_id, spans=None):
        """The trace, once detection has run on it (and on that many spans)."""

        def check():
            trace = self.http.get(f"/v1/traces/{trace_id}").json()
            return trace.get("health", "pending") != "pending" and spans in (None, len(trace["spans"])) and trace

        return eventually(check, what=f"trace {trace_id}")

    def diagnose(self, trace_id):
        job_id = self.http.post(f"/v1/traces/{trace_id}/analyses").json()["job_id"]
        job = eventually(
            lambda: (job := self.http.get(f"/v1/jobs/{job_id}").json())["status"] in ("done", "failed") and job
        )
        assert job["status"] == "done", job
        return self.http.get(f"/v1/diagnoses/{job['diagnosis_id']}").json()

    def drain(self):
        eventually(lambda: self.http.get("/v1/stats").json()["pending_traces"] == 0, what="the backlog")
