import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from django.db.models import F
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from accounts.models import Project, Role
from detection.results import Judgement
from forensics.jobs.analysis import analyse_now
from forensics.offline import by_rules
from ingest.adapters import native
from ingest.content.scores import OPERATORS, read_condition
from ingest.models import Score, Trace
from ingest.query.filters import meeting
from ingest.writing.store import ingest
from tests.console.samples import Html
from tests.stories import rag


def give(api, name, value, trace_id="t", **more):
    reply = api.post("/v1/scores", {"trace_id": trace_id, "name": name, "value": value, **more})
    assert reply.status_code == 201, reply.content
    return reply.json()["score_id"]


def ids(api, **query):
    return {row["trace_id"] for row in api.get("/v1/traces", query).json()["results"]}


def test_every_score_is_kept_with_its_type_and_none_starts_an_analysis(api, send):
    give(api, "early", 1)
    send(**rag("t"))
    give(api, "helpfulness", 0.5, comment="So-so", author="ann")
    give(api, "helpfulness", 0.5, comment="So-so", author="ann")
    give(api, "cited", True, span_id="answer")
    give(api, "tone", "polite")
    found = [(s["name"], repr(s["value"]), s["span_id"], s["author"]) for s in api.get("/v1/traces/t").json()["scores"]]
    assert found == [
        ("early", "1.0", None, "key tests"),
        *[("helpfulness", "0.5", None, "ann")] * 2,
        ("cited", "True", "answer", "key tests"),
        ("tone", "'polite'", None, "key tests"),
    ]
    assert Trace.objects.filter(due_at=None, revision=F("analysed_revision")).exists()


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"name": "a", "value": 1}, "trace_id"),
        ({"session_id": "s", "span_id": "x", "name": "a", "value": 1}, "trace_id"),
        ({"trace_id": "t", "name": " ", "value": 1}, "name"),
        ({"trace_id": "t", "name": "a", "value": None}, "value"),
        ({"trace_id": "t", "name": "a", "value": [1]}, "value"),
        ({"trace_id": "t", "name": "a", "value": 1e200}, "value"),
        ({"trace_id": "t", "name": "a", "value": 1, "coment": "x"}, "coment"),
    ],
)
def test_a_bad_score_is_refused_by_name(api, body, named):
    reply = api.post("/v1/scores", body)
    assert (reply.status_code, named in reply.json()["error"], Score.objects.count()) == (400, True, 0)


def test_traces_are_filtered_by_their_own_scores_their_spans_and_their_sessions(api, send):
    for name in "abc":
        send(**rag(name, session_id=f"s{name}"))
    give(api, "helpfulness", 0.2, "a")
    give(api, "helpfulness", 0.9, "b", span_id="answer")
    give(api, "tone", "rude", "b")
    give(api, "solved", False, None, session_id="sc")
    assert ids(api, score="helpfulness<0.5") == {"a"}
    assert ids(api, score="helpfulness") == {"a", "b"}
    assert ids(api, score=[" helpfulness >= 0.2 ", "tone=rude"]) == {"b"}
    assert ids(api, score="solved=false") == {"c"}
    assert api.get("/v1/sessions/sc").json()["session"]["scores"][0]["value"] is False


def test_the_filter_and_the_rules_read_a_condition_alike(api, project):
    values = [0, 0.5, 1, -2, True, False, "1", "true", "rude"]
    for value in values:
        give(api, "n", value)

    @given(st.sampled_from(list(OPERATORS)), st.sampled_from(["0", "0.5", "1", "true", "false", "rude"]))
    def check(operator, text):
        condition = read_condition(f"n{operator if text != 'rude' else '!=' if '<' in operator else '='}{text}")
        found = [score.value for score in project.scores.filter(meeting(condition)).order_by("pk")]
        assert found == [value for value in values if condition.holds(value)]

    check()


def test_a_project_says_which_scores_flag_and_a_changed_score_takes_its_flag_back(api, send, work):
    for name in "abc":
        send(**rag(name))
    assert api.put("/v1/score-rules", {"name": "stars", "flags_when": "< 3"}).status_code == 200
    api.put("/v1/score-rules", {"name": "thumbs", "flags_when": ""})
    assert api.put("/v1/score-rules", {"name": "stars", "flags_when": "low"}).status_code == 400
    give(api, "stars", 2, "a", score_id="mine")
    give(api, "thumbs", 0, "b")
    doomed = give(api, "user_feedback", False, "c", comment="Wrong city")
    work()
    assert ids(api, status="failed") == {"a", "c"}
    assert api.get("/v1/traces/c").json()["flags"][0]["reason"] == "Wrong city"
    give(api, "stars", 5, "a", score_id="mine")
    assert api.delete(f"/v1/scores/{doomed}").status_code == 204
    work()
    assert (ids(api, status="failed"), ids(api, flagged="true"), ids(api, score="stars")) == (set(), set(), {"a"})


def test_scores_are_masked_and_a_masked_session_keeps_its_own(api, send, project):
    api.put("/v1/settings/masking", {"personal_data": ["email", "card"]})
    project.refresh_from_db()
    send(**rag("t", session_id="ann@shop.test"))
    give(api, "card", 4111111111111111, comment="mail ann@shop.test", author="ann@shop.test")
    give(api, "contact", "ann@shop.test", None, session_id="ann@shop.test")
    said = json.dumps(api.get("/v1/traces/t").json()["scores"])
    assert (said.count("score_id"), "ann@" in said, "41111" in said) == (2, False, False)


def test_an_export_holds_the_scores_and_imports_the_same_twice(api, send, work):
    for name in "tu":
        send(**rag(name, session_id="s"))
    give(api, "thumbs", 0)
    give(api, "tone", "=rude", None, session_id="s")
    api.delete("/v1/traces/t/flags")
    work()
    other = Project.objects.create(slug="other")
    for line in [*api.get("/v1/export").getvalue().splitlines()] * 2:
        ingest(other, native.read(line))
    fields = ("score_id", "name", "number", "label", "author", "created_at", "session_id", "trace__trace_id")
    assert {*other.scores.values_list(*fields)} == {*Score.objects.exclude(project=other).values_list(*fields)}
    assert (other.scores.count(), other.traces.filter(flagged=True).count()) == (2, 0)
    rows = csv.DictReader(io.StringIO(api.get("/v1/export?format=csv").getvalue().decode("utf-8-sig")))
    assert [(row["score.thumbs"], row["score.tone"]) for row in rows] == [("", "'=rude"), ("0.0", "'=rude")]


def test_scores_are_charted_when_their_traces_started(api, send):
    give(api, "helpfulness", 0.2, "old")
    send(**rag("old", at=datetime.now(UTC) - timedelta(days=3), app="bot"))
    send(**rag("t"))
    for name, value in (("helpfulness", 0.6), ("helpfulness", 1), ("tone", "rude")):
        give(api, name, value)
    helpfulness, tone = api.get("/v1/dashboard?window=7d").json()["scores"]
    assert ([mean for mean in helpfulness["means"] if mean], tone["labels"]) == ([0.2, 0.8], {"rude": 1})
    assert [(s["name"], s["mean"]) for s in api.get("/v1/dashboard?window=7d&app=bot").json()["scores"]] == [
        ("helpfulness", 0.2)
    ]


def test_older_langfuse_clients_hear_which_events_were_not_taken(api):
    score = {"id": "e1", "type": "score-create", "body": {"traceId": "t", "name": "a", "value": 1}}
    reply = api.post("/api/public/ingestion", {"batch": [score, {"id": "e2", "type": "trace-create", "body": {}}]})
    assert (reply.status_code, *([event["id"] for event in part] for part in reply.json().values())) == (
        207,
        ["e1"],
        ["e2"],
    )
    assert Score.objects.get().name == "a"


def test_a_reviewer_scores_on_the_page_and_an_admin_says_what_it_means(send, signed_in, work, api):
    send(**rag("t"))
    reviewer, rule = signed_in(Role.REVIEWER), {"name": "tone", "when": "=", "value": "<b>"}
    assert reviewer.post("/p/shop/settings/scores", rule).status_code == 403
    assert signed_in().post("/p/shop/settings/scores", rule | {"value": "rude <b>"}).status_code == 302
    for value in (" 0.5", "TRUE", "rude <b>"):
        assert reviewer.post("/p/shop/scores", {"trace_id": "t", "name": "tone", "value": value}).status_code == 302
    work()
    trace = api.get("/v1/traces/t").json()
    assert ([score["value"] for score in trace["scores"]], trace["status"]) == ([0.5, True, "rude <b>"], "failed")
    assert "rude <b>" in Html(reviewer.get("/p/shop/traces/t")).texts("ul", "scores")[0]


def test_the_judges_answers_are_scores_that_its_next_answers_replace(api, send):
    send(**rag("t"))
    for chance in (0.2, 0.9):
        said = Judgement(
            span_id="answer", check="tone", question="Kind?", verdict="pass", score=chance, decided_by="llm"
        )
        analyse_now(Trace.objects.get(), lambda *given, said=said: replace(by_rules(*given), judgements=[said]))
    [score] = api.get("/v1/traces/t").json()["scores"]
    assert (score["name"], score["value"], score["span_id"], score["author"]) == ("judge.tone", 0.9, "answer", "judge")
