"""Backup, restore, and opening what an earlier release stored."""

import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

from tests.live import Server, scratch_database
from tests.s3 import start_s3
from tests.stories import rag


def fill(server):
    big = {"trace_id": "bad", "span_id": "big", "parent_span_id": "root", "output": ["退款政策 " * 2000, 2**64 + 1]}
    for batch in (
        rag("good", user_id="u1", tags=["eu"]),
        rag("bad", found=False),
        {"spans": [big], "complete": ["good", "bad"]},
    ):
        assert server.http.post("/v1/ingest/batch", content=msgspec.json.encode(batch)).status_code == 202
    server.http.post("/v1/traces/bad/flags", json={"reason": "wrong", "expected": "30 days"})
    diagnosis = server.diagnose("bad")
    assert server.http.post(f"/v1/diagnoses/{diagnosis['id']}/feedback", json={"verdict": "confirm"}).status_code == 201
    server.drain()
    return diagnosis["id"]


def contents(server, diagnosis_id):
    paths = (
        "traces/good",
        "traces/bad",
        "traces?q=退款",
        "traces?tag=eu",
        f"diagnoses/{diagnosis_id}",
        "audit",
        "datasets",
    )
    return [server.http.get(f"/v1/{path}").raise_for_status().json() for path in paths]


@pytest.fixture(scope="module")
def backup(running_server, tmp_path_factory):
    """A backup that was taken while spans were arriving, and what the server answered then."""
    file = tmp_path_factory.mktemp("backup") / "backup.zip"
    with running_server() as server, ThreadPoolExecutor(1) as pool:
        diagnosis_id = fill(server)
        saving = pool.submit(server.run, "backup", file)
        for n in range(500):
            spans = [{"trace_id": f"noise{n}", "span_id": name, "output": "noise " * 2000} for name in "ab"]
            assert server.http.post("/v1/ingest/batch", json={"spans": spans}).status_code == 202
            if saving.done():
                break
        assert saving.result().returncode == 0, saving.result().stderr
        return file, diagnosis_id, contents(server, diagnosis_id)


def check_restores(backup, server):
    file, diagnosis_id, expected = backup
    interrupt_restore(file, server)
    restored = server.run("restore", file)
    assert "Restored and checked" in restored.stdout, restored.stderr
    assert "already holds a project" in server.run("restore", file).stderr
    try:
        server.start()
        assert contents(server, diagnosis_id) == expected
        stats = server.http.get("/v1/stats").json()
        assert stats["spans"] == 7 + 2 * (stats["traces"] - 2)
        assert server.http.post("/v1/ingest/batch", content=msgspec.json.encode(rag("new"))).status_code == 202
        assert server.diagnose("new")["health"] == "healthy"
    finally:
        server.kill()


@pytest.mark.slow
def test_an_interrupted_restore_to_sqlite_serves_nothing_and_can_be_repeated(backup, tmp_path):
    check_restores(backup, Server(tmp_path / "data"))


@pytest.mark.slow
@pytest.mark.once
def test_a_restore_refuses_a_bucket_that_another_copy_uses(backup, tmp_path):
    with ExitStack() as stack:
        env = {"TRACELENS_S3_BUCKET": "payloads", "TRACELENS_S3_ENDPOINT": start_s3(stack)[0]}
        first, second = (Server(tmp_path / name, env=env).run("restore", backup[0]) for name in ("first", "second"))
    assert (first.returncode, second.returncode) == (0, 1)
    assert "restore into a new bucket" in second.stderr


@pytest.mark.slow
def test_an_interrupted_restore_to_postgresql_serves_nothing_and_can_be_repeated(backup, tmp_path, postgres_url):
    with scratch_database(postgres_url) as url:
        check_restores(backup, Server(tmp_path / "data", env={"DATABASE_URL": url}))


KILLED_LATE = """
import os
from tracelens.cli import main
from tracelens.environment import start_django
start_django()
from ingest.query import search
search.rebuild = lambda: os._exit(9)
main()
"""


def interrupt_restore(file, server):
    assert subprocess.run([sys.executable, "-c", KILLED_LATE, "restore", file], env=server.env).returncode == 9
    assert "has not finished" in server.run("serve", "--port", server.port, timeout=120).stderr


@pytest.mark.once
def test_a_damaged_backup_is_refused_and_so_is_one_without_its_payloads_unless_that_is_asked_for(backup, tmp_path):
    server, damaged, lacking = Server(tmp_path / "data"), tmp_path / "damaged.zip", tmp_path / "lacking.zip"
    content = bytearray(backup[0].read_bytes())
    with zipfile.ZipFile(backup[0]) as whole, zipfile.ZipFile(lacking, "w") as part:
        content[whole.getinfo("tables/ingest_span.jsonl").header_offset + 200] ^= 0xFF
        for name in whole.namelist():
            if not name.startswith("payloads/"):
                part.writestr(name, whole.read(name))
    damaged.write_bytes(content)
    assert "is damaged" in server.run("restore", damaged).stderr
    assert "nothing was restored: the backup lacks" in server.run("restore", lacking).stderr
    assert "MISSING" in server.run("restore", lacking, "--allow-missing-payloads").stdout
    assert "no backup was written" in server.run("backup", tmp_path / "again.zip").stderr
    assert not list(tmp_path.glob("again*"))


@pytest.mark.parametrize("release", sorted(Path(__file__).with_name("releases").glob("*.zip")), ids=lambda p: p.stem)
def test_a_data_folder_of_each_release_opens_whole(release, tmp_path):
    """`python -m tests.server.keep_release` adds a release's folder. Never write one again after its release."""
    with zipfile.ZipFile(release) as archive:
        archive.extractall(tmp_path)
    diagnosis_id, expected = msgspec.json.decode((tmp_path / "answers.json").read_bytes())
    server = Server(tmp_path / "data")
    try:
        assert_holds(contents(server.start(), diagnosis_id), expected)
        assert server.http.delete("/v1/traces/good").status_code == 204
        assert [row["trace_id"] for row in server.http.get("/v1/traces?q=kettle").json()["results"]] == ["bad"]
    finally:
        server.kill()
    assert Server(tmp_path / "restored").run("restore", tmp_path / "backup.zip").returncode == 0


def assert_holds(now, then):
    """A later release may add fields to an answer, and must keep the others."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then
