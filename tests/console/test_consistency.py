"""Every page shows and counts the same status and cause, for the same filter and period."""

import csv
import io
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache
from urllib.parse import urlencode

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from forensics.groups import summing
from ingest.query import filters
from ingest.query.filters import TraceFilter, count
from tests.console.samples import Html, span
from tests.stories import rag

NOW = datetime.now(UTC)
AGES = [
    timedelta(minutes=2),
    timedelta(hours=5),
    timedelta(hours=23, minutes=59),
    timedelta(days=6.9),
    timedelta(days=40),
]
runs = st.fixed_dictionaries(
    {
        "found": st.booleans(),
        "at": st.sampled_from([NOW - age for age in AGES]),
        "app": st.sampled_from(["bot", "mail"]),
        "pipeline_version": st.sampled_from(["v1", " v2"]),
        "session_id": st.sampled_from(["s1", "s2"]),
        "metadata": st.sampled_from([{"plan": "free"}, {"plan": "paid"}]),
    }
)
ACTS = ["flag", "unflag", "dismiss", "correct", "confirm", "score", "late span", "delete"]
periods = st.sampled_from(
    [
        *({"window": window} for window in ("24h", "7d", "90d")),
        {"since": (NOW - timedelta(days=7)).isoformat(), "until": (NOW - timedelta(hours=5, seconds=-2)).isoformat()},
        {
            "since": (NOW - timedelta(days=6.9, seconds=2)).isoformat(),
            "until": (NOW - timedelta(minutes=1)).isoformat(),
        },
        {"until": (NOW - timedelta(hours=6)).isoformat()},
    ]
)
narrowings = st.sampled_from(
    [
        {},
        {"app": "bot"},
        {"version": "v1"},
        {"app": "bot", "version": "v2"},
        {"metadata.plan": "free"},
        {"score": "stars<3"},
        {"q": "kettle"},
    ]
)


def review(api, trace_id, verdict, **more):
    diagnosis_id = api.get(f"/v1/traces/{trace_id}").json()["diagnosis_id"]
    reply = api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", {"verdict": verdict, **more})
    assert reply.status_code in (200, 201), reply.content


def groups(api, **query):
    return {(g["app"], g["component_key"]): g["traces"] for g in api.get("/v1/failures", query).json()["results"]}


def test_the_pages_counts_agree_whatever_was_done(api, send, work, signed_in, monkeypatch):
    client = signed_in()
    monkeypatch.setattr(filters, "start_of", cache(filters.start_of))  # An hour may end between two pages.

    def act(name, what, told):
        """`told` is what people have said of the trace, kept apart from the server."""
        if what == "flag":
            api.post(f"/v1/traces/{name}/flags", {"reason": "wrong"})
            told["flagged"], told["overtaken"] = True, True
        elif what == "unflag":
            api.delete(f"/v1/traces/{name}/flags")
            told["flagged"], told["overtaken"] = False, False
        elif what == "score":
            api.post("/v1/scores", {"trace_id": name, "name": "stars", "value": 2})
            told["scored"] = True
        elif what == "late span":
            send(spans=[span("late", name, parent_span_id="root")])
        elif what == "delete":
            api.delete(f"/v1/traces/{name}")
        else:
            review(api, name, what, **{"component_key": "router"} if what == "correct" else {})
            told["review"], told["overtaken"] = what, False
        work()

    def check(query, told):
        rows = api.get("/v1/traces", query).json()["results"]
        for row in rows:
            said = told[row["trace_id"]]
            dismissed = said["review"] == "dismiss" and not said["overtaken"]
            failed = said["review"] in ("confirm", "correct") or said["flagged"]
            assert row["status"] == ("healthy" if dismissed else "failed" if failed else row["health"])
            assert said["review"] != "correct" or row["cause"]["component_key"] == "router"
        failed = [row for row in rows if row["status"] == "failed"]
        blamed = Counter(row["cause"]["component_key"] for row in failed if row["cause"])
        board = api.get("/v1/dashboard", query).json()
        assert (board["overall"]["total"]["count"], board["overall"]["total"]["failed"]) == (len(rows), len(failed))
        assert +Counter({row["key"]: row["total"]["failed"] for row in board["rows"]}) == blamed
        starred = [row for row in rows if told[row["trace_id"]].get("scored")]
        assert sum(score["count"] for score in board["scores"] if score["name"] == "stars") == len(starred)
        sessions = api.get("/v1/sessions", query).json()["results"]
        assert (sum(s["turns"] for s in sessions), sum(s["failed"] for s in sessions)) == (len(rows), len(failed))
        exported = csv.DictReader(io.StringIO(api.get("/v1/export", query | {"format": "csv"}).getvalue().decode()))
        assert [line["status"] for line in exported] == [row["status"] for row in rows]
        listed = api.get("/v1/failures", query).json()["results"]
        assert sum(group["traces"] for group in listed) == blamed.total()
        links = Html(client.get(f"/p/shop/failures?{urlencode(query)}")).all("a", "title")
        for group, link in zip(listed, links, strict=True):
            behind = Html(client.get(link["href"])).all("a", "title")
            assert len(behind) == group["traces"] if group["traces"] else behind

    @settings(max_examples=12)
    @given(
        st.lists(runs, min_size=3, max_size=5),
        st.lists(st.tuples(st.integers(0, 2), st.sampled_from(ACTS)), min_size=3, max_size=7),
        st.lists(st.tuples(periods, narrowings), min_size=2, max_size=2),
    )
    def holds(sent, acts, queries):
        with transaction.atomic():
            told = {f"t{n}": {"review": None, "flagged": False, "overtaken": False} for n in range(len(sent))}
            for name, run in zip(told, sent, strict=True):
                send(**rag(name, **run))
            for number, what in acts:
                if api.get(f"/v1/traces/t{number}").status_code == 200:
                    act(f"t{number}", what, told[f"t{number}"])
            for period, narrowing in [({"window": "90d"}, {}), *queries]:
                check(period | narrowing, told)
            transaction.set_rollback(True)

    holds()


def test_a_group_follows_its_reviews_and_belongs_to_one_app(api, send, project):
    for name, app in (("a", "bot"), ("b", "bot"), ("c", "mail")):
        send(**rag(name, found=False, app=app))
    assert groups(api) == {("bot", "search"): 2, ("mail", "search"): 1}
    review(api, "a", "correct", span_id="answer")
    review(api, "b", "dismiss")
    assert groups(api) == {("bot", "answer"): 1, ("mail", "search"): 1}
    [row] = api.get("/v1/traces?cause=answer").json()["results"]
    assert (row["verdict"], row["health"]) == ("A reviewer blamed answer.", "failed")
    assert api.get("/v1/dashboard?by=model").json()["rows"][0]["total"]["failed"] == 1
    assert count(project, TraceFilter(app="bot")).failure_rate == 0.5


def test_a_resolved_group_that_came_from_a_flag_reopens_when_the_run_is_repeated(api, send):
    send(**rag("seen"), flags=[{"trace_id": "seen", "expected": "14 days"}])
    [group] = api.get("/v1/failures").json()["results"]
    api.patch(f"/v1/failures/{group['id']}", {"status": "resolved"})
    fixed = rag("fixed", at=datetime.now(UTC))
    fixed["spans"][0]["output"] = fixed["spans"][2]["output"] = "Within 30 days, with the receipt."
    send(**fixed)
    assert groups(api) == {}
    send(**rag("again", at=datetime.now(UTC)))
    assert api.get("/v1/failures").json()["results"][0]["reopened_by"] == "again"


def test_compare_takes_no_twin_of_a_flagged_trace_for_healthy(api, send, signed_in):
    send(**rag("twin"))
    send(**rag("t"), flags=[{"trace_id": "t"}])
    assert api.get("/v1/traces/t/comparison").json()["other"] is None
    mistyped = signed_in().get("/p/shop/traces/t/compare?other=twim")
    assert (mistyped.status_code, 'value="twim"' in mistyped.text) == (404, True)


def test_nothing_is_left_out_of_the_dashboard_unsaid(api, send, signed_in, monkeypatch):
    steps = [span(f"s{n}", name=f"step {n}", parent_span_id="root") for n in range(210)]
    root, last = span("root", usage={"cost": 2}), span("z", type="llm", model="late-model", parent_span_id="root")
    send(
        spans=[root, *steps, last, *(span("a", f"v{n}") for n in range(55))],
        traces=[{"trace_id": f"v{n}", "pipeline_version": f"{n:02}"} for n in range(55)],
    )
    for by, spans in (("component", 267), ("model", 2), ("version", 56)):
        board = api.get("/v1/dashboard", {"by": by}).json()
        figures = [row["total"] for row in board["rows"]] + [board["rest"]] * bool(board["rest"])
        assert (sum(f["count"] for f in figures), sum(f["cost"] for f in figures)) == (spans, 2), by
    client = signed_in()
    assert "6 more, together" in Html(client.get("/p/shop/dashboard?by=version")).text
    assert Html(client.get("/p/shop/dashboard?by=version&key=54")).texts("dd")[0] == "1"
    assert client.get("/p/shop/dashboard?key=nothing").status_code == 400
    monkeypatch.setattr(summing, "MOST_TALLIES", 50)
    monkeypatch.setattr(summing, "SAMPLE", 28)
    board = api.get("/v1/dashboard?flagged=false").json()
    assert (board["overall"]["total"]["count"], board["overall"]["total"]["cost"]) == (56, 2)
    assert 24 <= board["sampled"] <= 32
    assert 50 <= board["rows"][0]["total"]["count"] <= 60
    assert f"estimated from {board['sampled']} traces" in Html(client.get("/p/shop/dashboard?flagged=false")).text


@pytest.mark.parametrize("page", ["traces", "failures", "sessions", "dashboard"])
def test_an_unknown_filter_is_refused(api, signed_in, page):
    assert (
        api.get(f"/v1/{page}?plan=free").status_code == signed_in().get(f"/p/shop/{page}?plan=free").status_code == 400
    )


def test_metadata_matches_as_it_reads(api, send):
    send(
        **rag("t", metadata={"seats": 3, "trial": True, "org": {"tier": "gold "}, "teams": ["a", "b"], "x": "y" * 500})
    )
    for key, value in (("seats", "3"), ("trial", "true"), ("org.tier", " gold"), ("teams", "b"), ("x", "y" * 500)):
        assert [len(api.get("/v1/traces", {f"metadata.{key}": v}).json()["results"]) for v in (value, value + "z")] == [
            1,
            0,
        ]


def test_review_offers_unflagged_traces_by_suspicion(send, signed_in, project):
    for name, suspicion in (("low", 0.1), ("high", 0.7), ("middle", 0.3)):
        send(**rag(name))
        assert project.traces.filter(trace_id=name, suspicion__gt=0).update(suspicion=suspicion)
    send(**rag("failed", found=False))
    links = Html(signed_in().get("/p/shop/review?show=suspicious")).all("a", "title")
    assert [link["href"] for link in links] == [f"/p/shop/traces/{name}?queue=1" for name in ("high", "middle", "low")]
