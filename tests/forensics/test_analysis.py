from datetime import UTC, datetime, timedelta

from django.core.files.storage import default_storage
from django.db import DataError, connection

from forensics.jobs import analysis, storing
from forensics.models import Diagnosis, Rollup
from ingest.delivery import Delivery
from ingest.models import Span, Trace, TraceLabel
from ingest.writing.store import ingest
from tests.stories import rag
from tracelens_client import wire


def found_by(api, words):
    return {trace["trace_id"] for trace in api.get("/v1/traces", {"q": words}).json()["results"]}


def index_is_empty():
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("CREATE VIRTUAL TABLE temp.left_over USING fts5vocab(main, ingest_search, row)")
        cursor.execute(f"SELECT * FROM {'temp.left_over' if connection.vendor == 'sqlite' else 'ingest_search'}")
        return cursor.fetchall() == []


def test_a_flagged_trace_gets_a_diagnosis_through_a_job(api, send, work):
    send(**rag("t", found=False))
    assert api.post("/v1/traces/t/flags", {"reason": "wrong", "expected": "30 days"}).status_code == 201
    job_id = api.post("/v1/traces/t/analyses").json()["job_id"]
    assert api.get(f"/v1/jobs/{job_id}").json() == {"status": "queued", "diagnosis_id": None, "error": None}
    work()
    job = api.get(f"/v1/jobs/{job_id}").json()
    diagnosis = api.get(f"/v1/diagnoses/{job['diagnosis_id']}").json()
    assert (job["status"], diagnosis["root_cause"]["span_id"], diagnosis["current"]) == ("done", "search", True)
    trace = api.get("/v1/traces/t").json()
    assert (trace["health"], trace["diagnosis_id"]) == ("failed", job["diagnosis_id"])
    assert (trace["usage"]["input_tokens"], trace["signals"]) == (100, diagnosis["signals"])


def test_analysing_twice_counts_once(api, send):
    send(**rag("t", found=False))
    trace = Trace.objects.get()
    before = api.get("/v1/dashboard").json()["overall"]["total"]
    analysis.analyse_due([trace.pk])
    analysis.analyse_now(trace)
    send(complete=["t"])
    assert api.get("/v1/dashboard").json()["overall"]["total"] == before
    assert (before["count"], before["failed"], Diagnosis.objects.count()) == (1, 1, 1)


def test_a_span_that_arrives_during_analysis_keeps_the_trace_due(api, project, work, monkeypatch):
    def interrupted(detection, similar, by_rules=analysis.by_rules):
        ingest(project, Delivery(spans=[wire.Span(trace_id="t", span_id="late", output="straggler")]))
        return by_rules(detection, similar)

    api.post("/v1/ingest/batch", rag("t"))
    with monkeypatch.context() as patch:
        patch.setattr(analysis, "by_rules", interrupted)
        work()
    assert (api.get("/v1/traces/t").json()["health"], api.get("/v1/stats").json()["pending_traces"]) == ("pending", 1)
    work()
    assert len(api.get("/v1/traces", {"q": "straggler kettle"}).json()["results"]) == 1


def test_a_trace_that_cannot_be_analysed_says_so_and_holds_up_no_other(api, send, monkeypatch):
    def fragile(detection, similar, by_rules=analysis.by_rules):
        assert detection.record.trace.trace_id != "odd"
        return by_rules(detection, similar)

    monkeypatch.setattr(analysis, "by_rules", fragile)
    send(spans=rag("odd")["spans"] + rag("fine")["spans"])
    assert "AssertionError" in api.get("/v1/traces/odd").json()["analysis_error"]
    assert (api.get("/v1/traces/fine").json()["health"], api.get("/v1/stats").json()["pending_traces"]) == (
        "healthy",
        0,
    )


def test_a_trace_that_cannot_be_analysed_is_found_by_a_search_until_it_is_deleted(api, send, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(analysis, "by_rules", lambda *_: 1 / 0)
        send(**rag("odd"))
        send(spans=[{"trace_id": "odd", "span_id": "late", "output": "straggler"}])
    assert found_by(api, "kettle straggler") == {"odd"}
    analysis.analyse_now(Trace.objects.get())
    assert found_by(api, "kettle straggler") == {"odd"}
    api.delete("/v1/traces/odd")
    assert index_is_empty()


def test_a_result_that_the_database_refuses_holds_up_no_other(api, send, monkeypatch):
    def fragile(project, found, write=storing.write):
        write(project, found)
        if any(outcome.trace.trace_id == "odd" for outcome in found):
            raise DataError

    monkeypatch.setattr(storing, "write", fragile)
    send(spans=rag("odd")["spans"] + rag("fine")["spans"])
    assert "DataError" in api.get("/v1/traces/odd").json()["analysis_error"]
    assert found_by(api, "kettle") == {"fine", "odd"}
    assert api.get("/v1/stats").json()["pending_traces"] == 0


def test_an_impossible_cost_is_kept_as_sent_and_counted_as_unknown(api, send):
    costs = {"a": 1.7e308, "b": 1.7e308, "c": -5, "d": 0.25}
    send(spans=[{"trace_id": "t", "span_id": n, "usage": {"input_tokens": 1, "cost": c}} for n, c in costs.items()])
    trace = api.get("/v1/traces/t").json()
    assert [span["usage"]["cost"] for span in trace["spans"]] == list(costs.values())
    assert (trace["usage"]["cost"], trace["usage"]["unpriced_calls"]) == (0.25, 3)
    assert api.delete("/v1/traces/t").status_code == 204


def test_odd_times_are_kept_and_do_not_bend_the_list(api, send):
    spans = [
        {
            "trace_id": "future",
            "span_id": "s",
            "start_time": "9999-01-01T00:00:00Z",
            "end_time": "9999-01-01T00:00:01Z",
        },
        {
            "trace_id": "backwards",
            "span_id": "s",
            "start_time": "2026-01-01T00:00:09",
            "end_time": "2026-01-01T00:00:01",
        },
        {
            "trace_id": "ancient",
            "span_id": "s",
            "start_time": "0001-01-01T00:00:00Z",
            "end_time": "2026-01-01T00:00:01",
        },
    ]
    send(spans=spans)
    future, backwards = (api.get(f"/v1/traces/{name}").json() for name in ("future", "backwards"))
    assert (future["spans"][0]["start_time"], future["started_at"]) == ("9999-01-01T00:00:00Z", future["received_at"])
    assert (backwards["spans"][0]["start_time"], backwards["duration_ms"]) == ("2026-01-01T00:00:09Z", None)
    assert api.get("/v1/traces/ancient").json()["health"] != "pending"


def test_the_dashboard_splits_by_version_component_and_model(api, send):
    send(**rag("a", pipeline_version="v1", at=datetime.now(UTC) - timedelta(hours=3)))
    send(**rag("b", pipeline_version="v2", found=False))

    def totals(by):
        return {row["key"]: row["total"] for row in api.get("/v1/dashboard", {"by": by}).json()["rows"]}

    assert {key: row["failure_rate"] for key, row in totals("version").items()} == {"v1": 0, "v2": 1}
    assert {key: row["failed"] for key, row in totals("component").items()} == {"root": 0, "search": 1, "answer": 0}
    model = totals("model")["gpt-4o-mini"]
    assert (model["input_tokens"], model["cost"] > 0, 475 < model["p95_ms"] < 525) == (200, True, True)
    assert api.get("/v1/dashboard", {"window": "1h"}).json()["overall"]["total"]["count"] == 1


def test_deleting_a_trace_removes_its_payloads_words_and_counts(api, send):
    send(**rag("t", found=False))
    send(spans=[{"trace_id": "t", "span_id": "big", "output": "zeppelin " * 2000}])
    api.post("/v1/ingest/batch", {"spans": [{"trace_id": "t", "span_id": "unindexed", "output": "kettle"}]})
    payload = Span.objects.get(span_id="big").payload
    assert api.delete("/v1/traces/t").status_code == 204
    assert not default_storage.exists(payload)
    assert [model.objects.count() for model in (Trace, Span, Diagnosis, Rollup, TraceLabel)] == [0] * 5
    assert index_is_empty()
