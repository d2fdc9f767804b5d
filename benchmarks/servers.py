"""Starts TraceLens and its peers on scratch storage, for measuring side by side.

The peers call out by default, and Phoenix listens on every interface: run these benchmarks in a network namespace
that has only loopback.
"""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import httpx
import psutil
import psycopg

from tests.live import KEY, PASSWORD, eventually, free_port, scratch_database

SETTLE_SECONDS, IDLE_CPU_SECONDS = 3, 0.3
QUIET_PEERS = {
    "DO_NOT_TRACK": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_AGENTS_DISABLE_WEB_ACCESS": "true",
    "PHOENIX_AGENTS_DISABLE_GITHUB": "true",
    "PHOENIX_AGENTS_DISABLE_BASH": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    "PHOENIX_HOST": "127.0.0.1",
}


@dataclass
class Running:
    name: str
    url: str
    headers: dict[str, str]
    folder: Path
    database_url: str | None
    process: subprocess.Popen
    ready_seconds: float

    def get(self, path: str, **params: object) -> dict:
        return json.load(urlopen(Request(f"{self.url}{path}?{urlencode(params)}", headers=self.headers), timeout=120))

    def sql(self, statement: str) -> object:
        if self.database_url:
            connection = psycopg.connect(self.database_url, autocommit=True)
        else:
            connection = sqlite3.connect(next(p for p in self.folder.iterdir() if p.suffix in (".db", ".sqlite3")), 60)
        with closing(connection):
            cursor = connection.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    def stored_spans(self) -> int:
        return self.get("/v1/stats")["spans"] if self.name == "TraceLens" else self.sql("SELECT count(*) FROM spans")

    def disk_bytes(self) -> int:
        """Blocks in use, so that small files count for what they take."""
        self.sql("CHECKPOINT" if self.database_url else "PRAGMA wal_checkpoint(TRUNCATE)")
        database = self.sql("SELECT pg_database_size(current_database())") if self.database_url else 0
        return database + sum(path.stat().st_blocks * 512 for path in self.folder.rglob("*"))

    def memory_mib(self) -> float:
        return sum(process.memory_full_info().pss for process in self._processes()) / 2**20

    def cpu_seconds(self) -> float:
        """Of its own processes, and so without PostgreSQL's."""
        return sum(sum(process.cpu_times()[:4]) for process in self._processes())

    def settle(self) -> None:
        """Waits until it is nearly idle. MLflow starts its job runners after it first answers."""
        used = -IDLE_CPU_SECONDS
        while (now := self.cpu_seconds()) - used >= IDLE_CPU_SECONDS:
            used = now
            time.sleep(SETTLE_SECONDS)

    def _processes(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]


Launch = Callable[[Path, int, str | None], tuple[list[str], dict[str, str]]]


def tracelens(postgres: str | None = None, folder: Path | None = None):
    def launch(folder: Path, port: int, database_url: str | None):
        env = {"TRACELENS_INIT_API_KEY": KEY, "TRACELENS_INIT_PASSWORD": PASSWORD, "DATABASE_URL": database_url or ""}
        return [sys.executable, "-m", "tracelens", "serve", "--data", str(folder), "--port", str(port)], env

    return _running("TraceLens", launch, "/readyz", {"Authorization": f"Bearer {KEY}"}, postgres, folder)


def mlflow(program: Path, postgres: str | None = None):
    def launch(folder: Path, port: int, database_url: str | None):
        store = (database_url or f"sqlite:///{folder}/mlflow.db").replace("postgresql:", "postgresql+psycopg2:")
        command = [str(program), "server", "--host", "127.0.0.1", "--port", str(port), "--backend-store-uri", store]
        return command, {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}

    return _running("MLflow", launch, "/health", {"x-mlflow-experiment-id": "0"}, postgres)


def phoenix(program: Path):
    def launch(folder: Path, port: int, _: str | None):
        ports = {"PHOENIX_PORT": str(port), "PHOENIX_GRPC_PORT": str(free_port())}
        return [str(program), "serve"], {"PHOENIX_WORKING_DIR": str(folder), **ports}

    return _running("Phoenix", launch, "/healthz", {}, None)


@contextmanager
def _running(
    name: str, launch: Launch, probe: str, headers: dict[str, str], postgres: str | None, folder: Path | None = None
) -> Iterator[Running]:
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database_url = stack.enter_context(scratch_database(postgres)) if postgres else None
        port, log = free_port(), stack.enter_context(tempfile.TemporaryFile())
        command, env = launch(folder, port, database_url)
        url, client, began = f"http://127.0.0.1:{port}", stack.enter_context(httpx.Client()), time.monotonic()
        process = subprocess.Popen(
            command, env=os.environ | QUIET_PEERS | env, cwd=folder, stdout=log, stderr=log, start_new_session=True
        )

        def ready() -> bool:
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{name} did not start:\n{log.read().decode(errors='replace')}")
            with suppress(httpx.TransportError):
                return client.get(url + probe).status_code == 200
            return False

        try:
            eventually(ready, seconds=180, what=name)
            yield Running(name, url, headers, folder, database_url, process, time.monotonic() - began)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
