import json

import pytest
from django.core.files.storage import default_storage

from accounts.models import AuditEntry, Role
from evals.models import Case
from forensics.models import Diagnosis
from ingest.adapters import native
from ingest.models import Span, Trace
from ingest.writing.store import ingest
from tests.console.samples import HTMX, Html, chain, span
from tests.stories import RETURNS, rag

BAD, GOOD = "/p/shop/traces/bad", "/p/shop/traces/good"


@pytest.fixture
def admin(signed_in, send):
    send(**rag("good"))
    send(**rag("bad", found=False))
    return signed_in()


def diagnosis_of(trace_id):
    return Diagnosis.objects.get(trace__trace_id=trace_id, current=True)


def test_the_page_opens_with_the_verdict_and_the_root_cause(admin):
    page = Html(admin.get(BAD))
    assert page.texts("h2")[0] == diagnosis_of("bad").verdict
    assert page.all("header", "span-head")[0]["data-open-span"] == "search"
    nodes = {node["data-span"]: node for node in page.all("a", "node")}
    assert (nodes["search"]["data-role"], nodes["answer"]["data-role"]) == ("root_cause", "propagated")
    assert "Root cause" in nodes["search"]["text"]
    assert ["search", "answer", False] in json.loads(page.all("div", "graph")[0]["data-edges"])


def test_every_citation_opens_its_span_with_the_quote_marked(admin):
    quotes = {evidence.id: evidence.quote for evidence in diagnosis_of("bad").result.evidence}
    citations = Html(admin.get(BAD)).all("a", "cite")
    assert citations
    for link in citations:
        marks = Html(admin.get(f"{BAD}/span{link['href']}")).all("mark", "focus")
        assert "".join(mark["text"] for mark in marks) == quotes[link["text"]]


def test_unsupported_words_are_marked_in_the_answer_and_in_its_span(signed_in, send):
    batch = rag("made-up")
    for one in (batch["spans"][0], batch["spans"][2]):
        one["output"] = "You can return a kettle within 45 days of delivery."
    send(**batch)
    marked = Html(signed_in().get("/p/shop/traces/made-up")).texts("mark", "unsupported")
    assert len(marked) >= 2
    assert all("45" in words for words in marked)


def test_a_flag_is_answered_by_polling_until_the_analysis_is_done(admin, work):
    waiting = Html(admin.post(f"{GOOD}/flag", {"reason": "Too short", "expected": "60 days"}, headers=HTMX))
    [poll] = [element["hx-get"] for element in waiting.all("p") if "hx-get" in element]
    assert admin.get(poll, headers=HTMX).status_code == 204
    work()
    done = Html(admin.get(poll, headers=HTMX))
    assert not done.all("html")
    assert done.texts("h2")[0] == diagnosis_of("good").verdict
    assert "60 days" in done.text
    assert "Analysing" not in done.text


def test_a_trace_can_be_read_before_it_is_analysed(project, signed_in):
    ingest(project, native.read(json.dumps({"spans": [span("a", input="Hello")]}).encode()))
    page = Html(signed_in().get("/p/shop/traces/t"))
    assert "This run has not ended" in page.text
    assert page.texts("details", "value") == ["InputHello", "OutputNot recorded"]


def test_a_failed_analysis_is_said_on_the_page_and_in_the_list(admin):
    Trace.objects.filter(trace_id="good").update(analysis_error="ValueError during analysis")
    assert "The last analysis failed: ValueError" in Html(admin.get(GOOD)).text
    assert "Not analysed" in Html(admin.get("/p/shop/traces")).text


def test_confirming_makes_a_case_and_an_audit_entry(admin):
    page = Html(admin.post(f"{BAD}/review/{diagnosis_of('bad').pk}", {"verdict": "confirm"}, headers=HTMX))
    assert "Confirmed by admin" in page.text
    assert Case.objects.get().component_key == "search"
    assert AuditEntry.objects.filter(action="diagnosis.confirm", actor="admin", target="bad").exists()


def test_a_correction_carries_the_span_the_family_and_the_answer(admin):
    form = {"verdict": "correct", "span_id": "answer", "family": "hallucination", "expected": "30 days", "note": ""}
    assert admin.post(f"{BAD}/review/{diagnosis_of('bad').pk}", form).url == BAD
    spec = Case.objects.get().spec
    assert (spec.component_key, spec.family, spec.expected) == ("answer", "hallucination", "30 days")


def test_a_review_cannot_name_the_diagnosis_of_another_trace(admin):
    assert admin.post(f"{BAD}/review/{diagnosis_of('good').pk}", {"verdict": "confirm"}).status_code == 404


def test_a_review_from_the_queue_leads_to_the_next_and_then_back(admin, send):
    send(**rag("worse", found=False))

    def dismiss(trace_id):
        address = f"/p/shop/traces/{trace_id}"
        headers = HTMX | {"HX-Current-URL": f"http://testserver{address}?queue=1"}
        reply = admin.post(f"{address}/review/{diagnosis_of(trace_id).pk}", {"verdict": "dismiss"}, headers=headers)
        return reply["HX-Redirect"]

    assert [dismiss("worse"), dismiss("bad")] == [f"{BAD}?queue=1", "/p/shop/review"]


def test_a_viewer_is_offered_nothing_that_changes_a_trace(admin, signed_in):
    page = Html(signed_in(Role.VIEWER).get(BAD))
    assert [form["action"] for form in page.all("form") if form["method"] == "post"] == ["/logout"]
    assert not [element for element in page.elements if "hx-post" in element]


def test_deleting_is_audited(admin):
    assert admin.post(f"{BAD}/delete").url == "/p/shop/traces"
    assert admin.get(BAD).status_code == 404
    assert AuditEntry.objects.filter(action="trace.delete", target="bad").exists()


def test_the_comparison_picks_the_healthy_run_with_the_same_question(admin, api, send):
    other = rag("other")
    other["spans"][0]["input"] = "Which toasters can be returned?"
    send(**other)
    send(**rag("unrelated", name="another pipeline"))
    found = api.get("/v1/traces/bad/comparison").json()
    assert (found["other"], found["first_difference"]["span_id"]) == ("good", "search")
    assert api.get("/v1/traces/unrelated/comparison").json()["other"] is None
    assert api.get("/v1/traces/unrelated/comparison?other=good").json()["first_difference"] is None
    assert "They first differ at search" in Html(admin.get(f"{BAD}/compare")).text
    assert "No healthy run" in Html(admin.get("/p/shop/traces/unrelated/compare")).text


def test_the_download_can_be_sent_again(admin):
    delivery = native.read(admin.get(f"{GOOD}/download").getvalue())
    assert delivery.spans[1].output["documents"][0]["content"] == RETURNS


def test_a_chain_5000_deep_shows_a_page_of_rows_around_the_open_span(signed_in, send):
    send(spans=chain(5000))
    client = signed_in()
    page = Html(client.get("/p/shop/traces/deep?span=s4999"))
    assert "4,801 to 5,000 of 5,000 spans" in page.text
    assert len(page.all("a", "step")) == 200
    assert "250 of 5,000 spans" in Html(client.get("/p/shop/traces/deep/structure?view=flow")).text


def test_a_large_trace_opens_only_the_payload_of_the_open_span(signed_in, send, monkeypatch):
    send(spans=[span(f"s{i}", input=f"Part {i}. " * 2000, output="Done") for i in range(5)])
    Trace.objects.update(stored_bytes=2**30)
    opened, real = [], default_storage.open
    monkeypatch.setattr(default_storage, "open", lambda name: opened.append(name) or real(name))
    page = Html(signed_in().get("/p/shop/traces/t?span=s3"))
    assert opened == [Span.objects.get(span_id="s3").payload]
    assert "Part 3." in page.texts("details", "value")[0]
    assert page.texts("dl", "exchange")[0].startswith("QuestionPart 0.")


def test_an_agent_log_reads_as_a_conversation(signed_in, send):
    turns = [("Planner", "Find the opening hours."), ("Browser", "The page says 9 to 5."), ("Planner", "9 to 5.")]
    spans = [span(str(i), name=name, type="agent", output=said) for i, (name, said) in enumerate(turns)]
    send(traces=[{"trace_id": "t", "metadata": {"format": "chat", "question": "When?"}}], spans=spans)
    assert Html(signed_in().get("/p/shop/traces/t")).texts("div", "said") == [said for _, said in turns]


def test_an_unknown_span_is_not_found_alone_and_ignored_in_a_link(admin):
    assert admin.get(f"{BAD}/span?span=nope").status_code == 404
    assert Html(admin.get(f"{BAD}?span=nope")).all("header", "span-head")[0]["data-open-span"] == "search"
