"""What release 0.1.0 stored gains a status, groups by app, filters and scores."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from ingest.storage.packing import pack
from tests.live import Server, eventually

FEEDBACK = [
    {"feedback.helpfulness": {"score": 0.2, "comment": "Short"}},
    {"feedback.helpfulness": {"score": 0.9}},
    {"feedback.thumbs": {"value": "thumbs_down"}},
    {"feedback.form": {"url": "the app's own attribute"}},
]


@pytest.mark.once
def test_feedback_becomes_scores_and_reviews_start_to_count(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("releases") / "0.1.0.zip") as archive:
        archive.extractall(tmp_path)
    with closing(sqlite3.connect(tmp_path / "data" / "tracelens.sqlite3")) as old, old:
        for digest, attributes in enumerate(FEEDBACK):  # Each in a message of its own, as that release wrote them.
            old.execute(
                "INSERT INTO ingest_span (trace_id, span_id, digest, name, global_id, body) "
                "SELECT id, 'answer', ?, '', 1, ? FROM ingest_trace WHERE trace_id = 'good'",
                [digest, pack({"trace_id": "good", "span_id": "answer", "attributes": attributes})],
            )
        old.execute("UPDATE evals_review SET verdict = 'correct', component_key = 'router', span_id = NULL")
    server = Server(tmp_path / "data")
    try:
        get = server.start().http.get
        good = eventually(lambda: (trace := get("/v1/traces/good").json())["scores"] and trace)
        assert [(s["name"], s["value"], s["comment"], s["span_id"]) for s in good["scores"]] == [
            ("helpfulness", 0.2, "Short", "answer"),
            ("helpfulness", 0.9, None, "answer"),
            ("thumbs", "thumbs_down", None, "answer"),
        ]
        assert (good["status"], good["flagged"]) == ("healthy", False)
        [group] = get("/v1/failures?since=2020-01-01T00:00:00Z").json()["results"]
        [bad] = get(f"/v1/traces?group={group['id']}").json()["results"]
        assert (group["component_key"], group["traces"], bad["basis"]) == ("router", 1, "review")
        total = get("/v1/dashboard?since=2020-01-01T00:00:00Z").json()["overall"]["total"]
        assert (total["count"], total["failed"]) == (2, 1)
    finally:
        server.kill()
