"""A diagnosis that was made outside: its gate, its author, and how long it stands."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from accounts.models import AuditEntry
from forensics.jobs import analysis
from forensics.models import Diagnosis
from forensics.offline import by_rules
from ingest.models import Trace
from tests.mcp.conftest import DIAGNOSIS
from tests.stories import rag

MADE_UP = {"text": 'answer wrote "no refunds".', "quotes": [{"span_id": "answer", "quote": "no refunds"}]}


@pytest.fixture
def submitted(api, send):
    send(**rag("t", user_id="ann"), flags=[{"trace_id": "t", "reason": "It is 14 days now"}])
    response = api.post("/v1/traces/t/diagnoses", DIAGNOSIS)
    assert response.status_code == 201, response.text
    return response.json()["diagnosis_id"]


def current(api, trace_id="t"):
    return api.get(f"/v1/diagnoses/{api.get(f'/v1/traces/{trace_id}').json()['diagnosis_id']}").json()


def test_it_becomes_the_current_diagnosis_and_shows_who_made_it(api, call, signed_in, submitted):
    found = current(api)
    assert (found["id"], found["author"], found["root_cause"]["family"]) == (submitted, "key tests", "reasoning_error")
    assert [group["family"] for group in api.get("/v1/failures").json()["results"]] == ["reasoning_error"]
    assert call("get_trace", trace_id="t").data["diagnosis"]["by"] == "key tests"
    assert "submitted by key tests" in signed_in().get("/p/shop/traces/t").text
    entry = AuditEntry.objects.get(action="diagnosis.submit")
    assert (entry.actor, entry.target, entry.detail["diagnosis"]) == ("key tests", "t", submitted)


def test_a_reviewers_correction_outranks_it(api, call, signed_in, submitted):
    api.post(f"/v1/diagnoses/{submitted}/feedback", {"verdict": "correct", "span_id": "search"})
    assert "go by the review" in call("submit_diagnosis", trace_id="t", **DIAGNOSIS).words
    assert call("get_trace", trace_id="t").data["blamed_step"] == "search"
    assert "that key tests submitted was" in signed_in().get("/p/shop/traces/t").text


def test_a_made_up_quote_is_dropped_and_alone_it_is_refused(api, call, send):
    send(**rag("t"))
    refused = api.post("/v1/traces/t/diagnoses", DIAGNOSIS | {"claims": [MADE_UP]})
    assert refused.status_code == 400 and "does not hold the quote" in refused.json()["error"]
    assert Diagnosis.objects.count() == 1 and not AuditEntry.objects.filter(action="diagnosis.submit").exists()

    reply = call("submit_diagnosis", trace_id="t", **DIAGNOSIS | {"claims": [*DIAGNOSIS["claims"], MADE_UP]})
    assert (reply.data["claims_kept"], reply.data["dropped"][0]["text"]) == (1, MADE_UP["text"])
    assert "does not count as failed" in reply.words and api.get("/v1/traces/t").json()["health"] == "healthy"


def test_the_agents_own_words_are_masked(api, send):
    send(**rag("t"))
    secret = "sk-proj-" + "a1B2c3D4" * 6
    claims = [*DIAGNOSIS["claims"], {"text": f"It used {secret}.", "quotes": []}]
    words = {"claims": claims, "summary": f"It used {secret}.", "fix": f"Rotate {secret}."}
    assert api.post("/v1/traces/t/diagnoses", DIAGNOSIS | words).status_code == 201
    assert current(api)["dropped_claims"] and secret not in str(current(api))


def test_it_outlasts_an_analysis_a_flag_and_a_late_span(api, send, work, submitted):
    before = current(api)
    api.post("/v1/traces/t/analyses")
    work()
    assert current(api) == before

    api.post("/v1/traces/t/flags", {"reason": "Still wrong", "expected": "14 days"})
    send(spans=[{"trace_id": "t", "span_id": "log", "parent_span_id": "root", "name": "log"}])
    after, kept = current(api), ("author", "root_cause", "claims", "evidence", "verdict")
    assert [after[name] for name in kept] == [before[name] for name in kept] and "log" in after["roles"]


def test_it_outlasts_an_analysis_that_began_before_it(api, send):
    send(**rag("t"))
    trace = Trace.objects.get()

    def slow(detection, similar):
        if not current(api)["author"]:
            api.post("/v1/traces/t/diagnoses", DIAGNOSIS)
        return by_rules(detection, similar)

    assert analysis.analyse_now(trace, slow).result.author == "key tests"


def test_another_submission_replaces_it(api, submitted):
    claims = [
        {"text": 'search returned "within 30 days".', "quotes": [{"span_id": "search", "quote": "within 30 days"}]}
    ]
    assert (
        api.post("/v1/traces/t/diagnoses", {"span_id": "search", "family": "bad_source", "claims": claims}).status_code
        == 201
    )
    assert current(api)["root_cause"]["span_id"] == "search"


def test_it_lapses_when_the_quoted_step_changes(api, send, submitted):
    later = datetime.now(UTC)
    send(spans=[{"trace_id": "t", "span_id": "answer", "end_time": later, "input": "Q", "output": "Two weeks."}])
    found = current(api)
    assert not found["author"] and "key tests submitted no longer holds" in found["notes"][-1]


def test_it_goes_with_its_user(api, work, submitted):
    assert api.post("/v1/erasures/user", {"user_id": "ann"}).status_code == 202
    work()
    assert not Diagnosis.objects.exists()


def test_it_may_blame_an_earlier_turn_and_goes_with_that_turn(api, send, work):
    send(**rag("first", session_id="s", at=datetime.now(UTC) - timedelta(minutes=1)))
    send(**rag("t", session_id="s"))
    claims = [DIAGNOSIS["claims"][0] | {"quotes": [{"span_id": "first/answer", "quote": "within 30 days"}]}]
    assert (
        api.post("/v1/traces/t/diagnoses", DIAGNOSIS | {"span_id": "first/answer", "claims": claims}).status_code == 201
    )
    api.post("/v1/traces/t/analyses")
    work()
    assert (current(api)["author"], current(api)["root_cause"]["trace_id"]) == ("key tests", "first")

    api.delete("/v1/traces/first")
    work()
    assert not any(stored.result.claims or stored.result.author for stored in Diagnosis.objects.all())


def test_only_a_model_that_was_asked_for_and_named_a_cause_replaces_it(submitted):
    trace = Trace.objects.get()

    def model(detection, similar):
        return replace(by_rules(detection, similar), author="a model", explained_by="llm")

    assert analysis.analyse_now(trace, model).pk == submitted
    assert analysis.analyse_now(trace, by_rules, replacing=True).pk == submitted
    assert analysis.analyse_now(trace, model, replacing=True).result.author == "a model"


def test_it_may_quote_an_empty_output_and_still_outlast_an_analysis(api, send, work):
    send(**rag("t", found=False))
    claims = [{"text": "search returned nothing.", "quotes": [{"span_id": "search", "quote": "(empty)"}]}]
    body = {"span_id": "search", "family": "bad_query", "claims": claims}
    submitted = api.post("/v1/traces/t/diagnoses", body).json()["diagnosis_id"]
    api.post("/v1/traces/t/analyses")
    work()
    assert current(api)["id"] == submitted
