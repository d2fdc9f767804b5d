import base64
import gzip
import json
import zlib

import pytest
import zstandard
from django.db import IntegrityError, OperationalError
from django.test import Client
from google.rpc.status_pb2 import Status

from accounts.keys import create_key
from accounts.models import Project, Scope
from ingest.storage.folder import SyncedFolder
from ingest.writing import store
from tests.stories import rag
from tracelens.api import bodies

BATCH = json.dumps({"spans": [{"trace_id": "t", "span_id": "s", "input": "x" * 9000}]}).encode()
ENCODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress}


def test_a_key_works_in_each_of_its_three_places(project):
    _, secret = create_key(project, name="k", scope=Scope.FULL, actor="test")
    basic = base64.b64encode(f"public:{secret}".encode()).decode()
    for headers in ({"Authorization": f"Bearer {secret}"}, {"x-api-key": secret}, {"Authorization": f"Basic {basic}"}):
        assert Client(headers=headers).get("/v1/stats").status_code == 200
    for headers in ({}, {"Authorization": "Bearer nö"}, {"Authorization": "Basic a"}):
        assert Client(headers=headers).get("/v1/stats").status_code == 401


def test_an_ingest_only_key_sends_completes_and_flags_but_reads_nothing(project):
    sender = Client(headers={"x-api-key": create_key(project, name="k", scope=Scope.INGEST, actor="test")[1]})
    assert sender.post("/v1/ingest/batch", BATCH, "application/json").status_code == 202
    assert sender.post("/v1/traces/t/complete").status_code == 202
    assert sender.post("/v1/traces/t/flags", {"reason": "no"}, "application/json").status_code == 201
    assert [sender.get(path).status_code for path in ("/v1/traces", "/v1/traces/t")] == [403, 403]
    assert sender.post("/v1/traces/t/analyses").status_code == 403


def test_another_projects_trace_does_not_exist(api, send):
    send(Project.objects.create(slug="other"), **rag("theirs"))
    assert api.get("/v1/traces/theirs").json() == {"error": "this project has no such trace"}
    assert api.post("/v1/traces/theirs/analyses").status_code == 404


def test_one_malformed_span_is_rejected_by_index_and_the_rest_are_stored(api):
    spans = [{"trace_id": "t", "span_id": "a"}, {"trace_id": "t", "span_id": "b", "start_time": "noon"}]
    response = api.post("/v1/ingest/batch", {"spans": spans})
    assert (response.status_code, response.json()["accepted"]) == (202, 1)
    [rejection] = response.json()["rejected"]
    assert rejection["index"] == 1 and "start_time" in rejection["reason"]
    assert api.get("/v1/traces/t").json()["health"] == "pending"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_compressed_bodies_are_read_within_the_limit(api, encoding):
    def post(body):
        return api.post("/v1/ingest/batch", body, headers={"Content-Encoding": encoding})

    assert post(ENCODINGS[encoding](BATCH)).status_code == 202
    assert post(ENCODINGS[encoding](BATCH)[:-12]).status_code == 400
    assert f"not valid {encoding}" in post(BATCH).json()["error"]
    bomb = post(ENCODINGS[encoding](bytes(bodies.MOST_BYTES + 1)))
    assert (bomb.status_code, "64 MiB after decompression" in bomb.json()["error"]) == (413, True)


def test_otlp_errors_come_in_the_requests_encoding(api):
    response = api.post("/v1/traces", b"\xff\xff", "application/x-protobuf")
    assert (response.status_code, response["Content-Type"]) == (400, "application/x-protobuf")
    assert Status.FromString(response.content).message
    assert api.post("/v1/traces", b"x", "text/plain").status_code == 415


def test_a_flood_of_empty_protobuf_messages_is_refused_before_it_is_parsed(api):
    response = api.post("/v1/traces", b"\n\x00" * 4_000_000, "application/x-protobuf")
    assert (response.status_code, "millions of fields" in Status.FromString(response.content).message) == (413, True)


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (store, "write", IntegrityError()),
        (store, "write", OperationalError("database is locked")),
        (SyncedFolder, "save", OSError(28, "No space left")),
    ],
)
def test_failing_storage_asks_the_sender_to_come_back(api, monkeypatch, owner, name, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(owner, name, fail)
    response = api.post("/v1/ingest/batch", BATCH)
    assert (response.status_code, response["Retry-After"]) == (503, "1")
    assert api.get("/v1/stats").json()["spans"] == 0


def test_a_bad_flag_names_its_field(api):
    assert "reason" in api.post("/v1/traces/t/flags", {"expected": "30"}).json()["error"]
    assert "span_id" in api.post("/v1/traces/t/flags", {"reason": "no", "span_id": "a b"}).json()["error"]


@pytest.mark.parametrize("expected", ["2 years", 2.5, True, ["red", "blue"], {"years": 2}])
def test_a_flag_takes_any_json_as_its_expected_answer(api, send, expected):
    send(**rag("t"))
    assert api.post("/v1/traces/t/flags", {"reason": "wrong", "expected": expected}).status_code == 201
    [flag] = api.get("/v1/traces/t").json()["flags"]
    assert (flag["expected"] if isinstance(expected, str) else json.loads(flag["expected"])) == expected


@pytest.mark.parametrize("path", ["/v1/traces/a%20b/flags", "/v1/ingest/batch/", "/runs/a%20b", "/api/v1/nothing"])
def test_a_mistyped_path_is_told_the_rules_in_json(api, path):
    response = api.post(path, {})
    assert (response.status_code, "no trailing slash" in response.json()["error"]) == (404, True)
