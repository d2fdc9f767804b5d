"""Plants a marker through every way in, erases, and searches all that is stored."""

import random
import re
import sqlite3
import uuid
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from unittest import mock

import boto3
import msgspec
import psycopg
import pytest
import zstandard
from django.db import connection

from ingest.storage import free_space, payloads
from ingest.storage.database import writing
from ingest.writing import held
from tests.live import eventually
from tests.s3 import start_s3
from tests.stories import rag
from tracelens.lifecycle import deletion, housekeeping

FRAME = re.compile(re.escape(zstandard.FRAME_HEADER))
ERASED, DELETED, KEPT = "qzerasedqz", "qzdeletedqz", "qzkeptqz"


def connect(server):
    if url := server.env.get("DATABASE_URL"):
        return closing(psycopg.connect(url, autocommit=True))
    return closing(sqlite3.connect(server.data / "tracelens.sqlite3", timeout=60, isolation_level=None))


def rows(server):
    """Every value of every table, as bytes."""
    if "DATABASE_URL" in server.env:
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        samples = [
            "(SELECT most_common_vals::text, histogram_bounds::text FROM pg_stats WHERE schemaname = 'public') s"
        ]
    else:
        tables, samples = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'ingest_search'", []
    with connect(server) as database:
        for table in [name for (name,) in database.execute(tables).fetchall()] + samples:
            for row in database.execute(f"SELECT * FROM {table}").fetchall():
                yield from ((table, value if isinstance(value, bytes) else str(value).encode()) for value in row)


def files(server):
    for path in [server.log, *server.data.rglob("*")]:
        with suppress(IsADirectoryError, FileNotFoundError):
            yield path.name, path.read_bytes()
    if endpoint := server.env.get("TRACELENS_S3_ENDPOINT"):
        bucket = boto3.resource("s3", endpoint_url=endpoint, region_name="us-east-1").Bucket("payloads")
        for stored in bucket.objects.all():
            with suppress(bucket.meta.client.exceptions.NoSuchKey):  # Deleted since it was listed.
                yield stored.key, stored.get()["Body"].read()


def database_files(server):
    """PostgreSQL's tables and indexes as they are on disk, and its log if it removes old ones. For one store only."""
    if not (url := server.env.get("DATABASE_URL")) or "TRACELENS_S3_BUCKET" in server.env:
        return
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("CHECKPOINT")
        folders = "SELECT 'base/' || oid FROM pg_database WHERE datname = current_database()"
        folders += " UNION SELECT 'pg_wal' WHERE current_setting('wal_recycle') = 'off'"
        paths = f"SELECT folder || '/' || pg_ls_dir(folder) FROM ({folders}) f (folder)"
        read = f"SELECT path, pg_read_binary_file(path, 0, 1e8::int, true) FROM ({paths}) p (path)"
        read += " WHERE path ~ '/[0-9A-F]+$'"
        yield from ((path, content or b"") for path, content in database.execute(read, binary=True))


def holders(server, marker):
    """Where the marker is, plain or in any compressed frame, live or left behind."""
    found = set()
    for place, content in (*rows(server), *files(server), *database_files(server)):
        texts = [content]
        for frame in FRAME.finditer(content):
            with suppress(zstandard.ZstdError):
                texts.append(
                    zstandard.ZstdDecompressor().decompressobj().decompress(memoryview(content)[frame.start() :])
                )
        if any(marker.encode() in text.lower() for text in texts):
            found.add(place)
    return found


class Planter:
    def __init__(self, server, marker):
        self.server, self.marker, self.user = server, marker, f"{marker}@shop.test"

    def post(self, path, body=None, **options):
        options = options or {"content": msgspec.json.encode(body), "headers": {"Content-Type": "application/json"}}
        response = self.server.http.post(path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def reviewed_trace(self, trace_id, verdict):
        marker = self.marker
        batch = rag(trace_id, found=False, user_id=self.user, session_id=marker, tags=[marker], metadata={"to": marker})
        for span in batch["spans"]:
            span["input"], span["attributes"] = f"I am {marker}. {span['input']}", {"who": marker}
        batch["spans"][0]["output"] = batch["spans"][2]["output"] = f"You have 90 days, {marker.title()}."
        large = {"span_id": "large", "output": f"{marker} " * 2000, "error": {"message": marker}, "status": "error"}
        batch["spans"].append({"trace_id": trace_id, "parent_span_id": "root", **large})
        self.post("/v1/ingest/batch", batch | {"complete": [trace_id]})
        self.server.analysed(trace_id)
        for about in ({"trace_id": trace_id, "author": marker}, {"session_id": marker}):
            self.post("/v1/scores", about | {"name": f"of {marker}", "value": marker, "comment": marker})
        self.post(f"/v1/traces/{trace_id}/flags", {"reason": f"{marker} complained", "expected": f"30 days, {marker}"})
        diagnosis = self.server.diagnose(trace_id)
        self.post(f"/v1/diagnoses/{diagnosis['id']}/feedback", {"verdict": verdict, "note": f"Rang {marker}."})

    def long_chat(self):
        """Whose history is stored once, in parts."""
        history = [{"role": "user", "content": f"{self.marker} {n} " * (1000 if n == 2 else 150)} for n in range(4)]
        self.post("/v1/ingest/batch", {"traces": [{"trace_id": "chat", "user_id": self.user}]})
        for n in range(4):
            call = {"trace_id": "chat", "span_id": str(n), "type": "llm", "input": history[: n + 1], "output": "Yes."}
            self.post("/v1/ingest/batch", {"spans": [call], "complete": ["chat"]})

    def orphan(self):
        """A payload whose delivery died before its commit."""
        stored = next(self.server.data.rglob("*.json.zst"))
        stored.with_name("orphan.json.zst").write_bytes(zstandard.compress(self.marker.encode()))

    def other_protocols(self):
        attributes = {"user.id": self.user, "input.value": self.marker}
        span = {"traceId": uuid.uuid4().hex, "spanId": "ab" * 8, "name": "otlp", "endTimeUnixNano": "2"}
        span["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        self.post("/v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
        run = str(uuid.uuid4())
        self.post("/feedback", {"run_id": run, "key": "correctness", "score": 0, "comment": self.marker})  # Parked.
        said = {
            "inputs": {"q": self.marker},
            "extra": {"metadata": {"user_id": self.user}},
            "end_time": "2026-01-01T00:00:00Z",
        }
        self.post("/runs", {"id": run, "trace_id": run, "name": "run", "run_type": "chain", **said})
        self.post("/api/public/scores", [{"traceId": span["traceId"], "name": "tone", "value": self.marker}])
        self.post("/v1/scores", {"trace_id": "kept", "name": "thumbs", "value": 1, "author": self.user})
        file = self.server.data.parent / "import.json"
        file.write_bytes(msgspec.json.encode(rag("imported", user_id=self.user, name=self.marker)))
        assert self.server.run("import", file).returncode == 0

    def cases(self):
        """A run over the reviewed case, and copies of it by way of both kinds of file."""
        http = self.server.http
        run = self.post("/v1/eval-runs", {"dataset": "regressions", "pipeline_version": "v"})["eval_run_id"]
        eventually(lambda: http.get(f"/v1/eval-runs/{run}").json()["status"] == "done")
        source = self.post("/v1/datasets", {"name": "source"})["id"]
        self.post(f"/v1/datasets/{source}/traces", {"trace_ids": ["confirmed"]})
        exported = {"jsonl": http.get(f"/v1/datasets/{source}/export?format=jsonl").text}
        assert self.user in exported["jsonl"]
        http.put("/v1/settings/masking", json={"personal_data": ["email"]}).raise_for_status()
        # As if from another server: no trace here says whose it is, and the import masks the id.
        exported["jsonl"] = re.sub(r'"trace_id": ?"confirmed"', '"trace_id":"elsewhere"', exported["jsonl"])
        exported["csv"] = f"input,trace_id\n{self.marker},dismissed\n"  # Names a trace that has no copy.
        for kind, text in exported.items():
            self.post(f"/v1/datasets/{self.post('/v1/datasets', {'name': kind})['id']}/import", content=text)


def crowd(server, erased=ERASED):
    """Two users' rows, interleaved, and more of them than one transaction deletes."""
    users = random.Random(0).choices([erased, KEPT], k=150)
    batch = {
        "traces": [{"trace_id": f"c{n}", "user_id": f"{user}@shop.test"} for n, user in enumerate(users)],
        "spans": [
            {"trace_id": f"c{n}", "span_id": "s", "input": f"{u} " * 30, "output": u} for n, u in enumerate(users)
        ],
    }
    server.http.post("/v1/ingest/batch", json=batch).raise_for_status()


@pytest.mark.parametrize("store", ["folder", pytest.param("s3", marks=pytest.mark.slow)])
def test_nothing_is_left_once_a_deletion_says_that_it_is_done(running_server, store):
    with ExitStack() as stack:
        env = {"TRACELENS_LOG_LEVEL": "INFO"}
        if store == "s3":
            env |= {"TRACELENS_S3_BUCKET": "payloads", "TRACELENS_S3_ENDPOINT": start_s3(stack)[0]}
        server = stack.enter_context(running_server(env=env))
        server.http.put("/v1/settings/webhook", json={"url": "http://127.0.0.1:9/hook"}).raise_for_status()
        erased = Planter(server, ERASED)
        erased.reviewed_trace("confirmed", "confirm")
        erased.reviewed_trace("dismissed", "dismiss")
        erased.other_protocols()
        erased.long_chat()
        Planter(server, DELETED).reviewed_trace("deleted", "dismiss")
        Planter(server, KEPT).reviewed_trace("kept", "confirm")
        if store == "folder":
            crowd(server)
            erased.orphan()
        erased.cases()
        server.drain()
        planted = holders(server, ERASED)
        assert {"ingest_span", "evals_review", "evals_result", "evals_frozentrace"} <= planted
        assert any(place.endswith(".zst") for place in planted)
        assert any(place.startswith("base/") for place in planted) == ("DATABASE_URL" in server.env and store != "s3")

        job = erased.post("/v1/erasures/user", {"user_id": erased.user})["job_id"]
        eventually(lambda: server.http.get(f"/v1/jobs/{job}").json()["status"] == "done")
        assert holders(server, ERASED) == set()

        assert "ingest_span" in holders(server, DELETED)
        assert server.http.delete("/v1/traces/deleted").status_code == 204
        assert holders(server, DELETED) == set()

        assert server.http.get("/v1/traces", params={"q": f"{KEPT} kettle"}).json()["results"][0]["trace_id"] == "kept"
        erased.post("/v1/erasures/project", {"slug": "default"})
        eventually(lambda: not holders(server, KEPT), what="the project's erasure")


def in_postgresql_log(server, marker):
    content = "pg_read_binary_file('pg_wal/' || name, 0, 1e8::int, true)"
    with connect(server) as database:
        found = f"SELECT name FROM pg_ls_waldir() WHERE position(%s in {content}) > 0"
        return "DATABASE_URL" in server.env and database.execute(found, [marker.encode()]).fetchall()


@pytest.mark.slow
def test_a_large_database_is_rewritten_too_and_loses_nothing_that_arrives_meanwhile(running_server):
    marker = uuid.uuid4().hex  # Other tests write to the same PostgreSQL log.
    with running_server() as server:
        with connect(server) as database:
            ballast = random.Random(0).randbytes(deletion.SMALL_BYTES // 2 + 1).hex()
            columns = "django_session (session_key, session_data, expire_date)"
            database.execute(f"INSERT INTO {columns} VALUES ('ballast', '{ballast}', '2100-01-01 00:00:00')")
        crowd(server, marker)
        server.drain()
        assert holders(server, marker)
        assert bool(in_postgresql_log(server, marker)) == ("DATABASE_URL" in server.env)
        job = server.http.post("/v1/erasures/user", json={"user_id": f"{marker}@shop.test"}).json()["job_id"]
        sent, were_held = [], []

        def send_until_done():
            sent.append(f"meanwhile-{len(sent)}")
            Planter(server, KEPT).post("/v1/ingest/batch", rag(sent[-1]))
            were_held.extend(server.data.glob("**/held/*/*"))
            return server.http.get(f"/v1/jobs/{job}").json()["status"] == "done"

        eventually(send_until_done)
        assert were_held
        assert not holders(server, marker)
        assert not in_postgresql_log(server, marker)
        assert all(server.http.get(f"/v1/traces/{trace_id}").is_success for trace_id in sent)
        assert "job_id" in server.http.delete(f"/v1/traces/{sent[0]}").json()  # Not done before the next rewrite.


def test_cases_whose_user_was_masked_on_import_are_erased_by_that_marker(project, api, send, work):
    send(**rag("copied", user_id="ann@shop.test"))
    dataset = api.post("/v1/datasets", {"name": "imported"}).json()["id"]
    api.post(f"/v1/datasets/{dataset}/traces", {"trace_ids": ["copied"]})
    api.delete("/v1/traces/copied")
    assert project.frozen_traces.update(user_id="[REDACTED:email]") == 1
    api.post("/v1/erasures/user", {"user_id": "[REDACTED:email]"})
    work()
    assert not project.frozen_traces.exists()


def test_what_a_crash_leaves_held_is_masked_and_is_stored_later(project, api, work):
    run, secret = str(uuid.uuid4()), "sk-proj-" + "a1B2c3D4" * 5
    with mock.patch.object(held, "is_holding", return_value=True):
        api.post("/feedback", {"run_id": run, "key": "correctness", "score": 0, "comment": secret})
        api.post("/runs", {"id": run, "trace_id": run, "name": "run", "run_type": "chain", "inputs": {"q": secret}})
    folder = f"{held.FOLDER}/{project.payload_folder}"
    assert [secret.encode() in zstandard.decompress(payloads.read(n)) for n in payloads.listing(folder)] == [False] * 2
    assert not project.traces.exists()
    payloads.save_as(f"{folder}/cut-short", payloads.read(payloads.listing(folder)[0])[:20])
    housekeeping.schedule()
    work()
    assert (project.traces.get().flagged, project.scores.count(), payloads.listing(folder)) == (True, 1, [])


@pytest.mark.once
@pytest.mark.django_db(transaction=True)
def test_the_copies_that_moved_rows_leave_in_sqlites_pages_are_dropped():
    if connection.vendor != "sqlite":
        pytest.skip("about SQLite's file")
    choose = random.Random(0).choice

    def copies():
        assert free_space.empty_log(seconds=60)
        return Path(connection.settings_dict["NAME"]).read_bytes().count(ERASED.encode())

    with writing(), connection.cursor() as cursor:
        cursor.execute("CREATE TABLE moving (id integer PRIMARY KEY, who text, said text)")
        cursor.execute("CREATE INDEX moving_who ON moving (who)")
        for _ in range(100):
            cursor.executemany(
                "INSERT INTO moving (who) VALUES (%s)", [[choose([ERASED, "a", "z"])] for _ in range(50)]
            )
            cursor.execute("UPDATE moving SET said = who || hex(zeroblob(100)) WHERE said IS NULL")
        cursor.execute("DELETE FROM moving WHERE who = %s", [ERASED])
    assert copies() > 0
    assert free_space.drop_copies(60, quickly=True)
    assert copies() == 0
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE moving")
