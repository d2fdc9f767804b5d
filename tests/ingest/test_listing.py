import json
from datetime import UTC, datetime, timedelta

import pytest

from accounts.models import Project
from ingest.query import filters, listing
from tests.stories import rag


def ids(api, **query):
    response = api.get("/v1/traces", query)
    assert response.status_code == 200, response.content
    return [row["trace_id"] for row in response.json()["results"]]


def say(trace_id, text, span_id="s"):
    return {"trace_id": trace_id, "span_id": span_id, "output": text}


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The Zeppelin landed.", "zeppelin LANDED"),
        ("我们的退款政策是三十天。", "退款政策"),
        ("我们的退款政策是三十天。", "款"),
        (json.dumps({"answer": "退款政策\nnext"}), "退款 next"),
        ("Crème brûlée", "creme BRÛLÉE"),
        ("धनवापसी नीति", "नीति"),
        ({"order": {"id": 107505301260286111}}, "107505301260286111"),
        ("filler " * 3000 + "needle", "needle"),
        ('say "NEAR" OR not* (this) -x', '"NEAR" OR not* (this) -x \0'),
        ("é" * 500, "é" * 500),
    ],
)
def test_search_finds_words_in_any_script_and_takes_no_operators(api, send, text, query):
    send(spans=[say("wanted", text), say("other", "nothing of the kind, 政府")])
    assert ids(api, q=query) == ["wanted"]


def test_search_follows_late_spans_finds_ids_and_stays_in_the_project(api, send):
    send(spans=[say("t", "early word")])
    send(spans=[say("t", "late arrival", "s2")])
    send(Project.objects.create(slug="other"), spans=[say("theirs", "early arrival")])
    assert ids(api, q="early arrival") == ids(api, q="t") == ["t"]
    assert ids(api, q="theirs") == ids(api, q="%") == []


def test_every_filter_narrows_the_list(api, send):
    old = datetime(2026, 1, 1, tzinfo=UTC)
    send(**rag("good", pipeline_version="v1", session_id="s1", user_id="u1", tags=["eu"], environment="prod"))
    send(**rag("bad", found=False, at=old, pipeline_version="v2", app="shop"), flags=[{"trace_id": "bad"}])
    send(spans=[say("bare", "hello")])
    for query in ({"version": "v1"}, {"session": "s1"}, {"user": "u1"}, {"tag": "eu"}, {"environment": "prod"}):
        assert ids(api, **query) == ["good"], query
    for query in ({"health": "failed"}, {"flagged": "true"}, {"cause": "search"}, {"app": "shop"}):
        assert ids(api, **query) == ["bad"], query
    assert ids(api, model="gpt-4o-mini") == ids(api, component="search") == ["good", "bad"]
    assert ids(api, until=(old + timedelta(days=1)).isoformat()) == ["bad"]
    assert ids(api, since="2026-06-01T00:00:00", component="answer", q="kettle") == ["good"]
    assert ids(api, tag="unheard-of") == []


@pytest.mark.parametrize("sort", ["newest", "oldest", "tokens"])
@pytest.mark.parametrize(
    "query",
    [
        {},
        {"q": "common"},
        {"component": "s"},
        {"score": "given"},
        {"since": "2020-01-01T00:00:00Z"},
        {"q": "common", "session": "1"},
        {"q": "common", "tag": "1"},
    ],
)
def test_paging_gives_every_trace_once(api, send, monkeypatch, sort, query):
    monkeypatch.setattr(filters, "FEW", 8)
    monkeypatch.setattr(listing, "LOOKS", (0, 2))
    spans = [
        say(f"t{n}", "common") | {"usage": {"input_tokens": n % 4}, "start_time": f"2026-01-0{n * 3 % 7 + 1}T00:00:00Z"}
        for n in range(24)
    ]
    traces = [{"trace_id": f"t{n}", "session_id": str(n % 3), "tags": [str(n % 3)]} for n in range(24)]
    send(spans=spans, traces=traces, scores=[{"trace_id": f"t{n}", "name": "given", "value": 1} for n in range(24)])
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get("/v1/traces", query | {"sort": sort, "limit": 3, "cursor": cursor}).json()
        seen, cursor = seen + page["results"], page["next"]
    assert [row["trace_id"] for row in seen] == ids(api, **query, sort=sort, limit=100)
    assert len(seen) == (24 if len(query) < 2 else 8)
    if sort == "tokens":
        assert [row["tokens"] or 0 for row in seen] == sorted((row["tokens"] or 0 for row in seen), reverse=True)
    else:
        assert [row["started_at"] for row in seen] == sorted((r["started_at"] for r in seen), reverse=sort == "newest")


@pytest.mark.parametrize(
    "query",
    [
        *({"limit": "0"}, {"health": "sick"}, {"cursor": "x"}, {"since": "yesterday"}, {"colour": "red"}),
        *(
            {"metadata": "x"},
            {"app.name": "x"},
            {"tag": ["a", "b"]},
            {"score": "a<b"},
            {"score": "a=="},
            {"score": "<1"},
        ),
    ],
)
def test_a_bad_parameter_is_named(api, query):
    response = api.get("/v1/traces", query)
    assert response.status_code == 400
    assert next(iter(query)) in response.json()["error"]
