"""Re-running a call and testing the connection, through the API and the pages."""

import pytest

from accounts.models import Role
from detection.llm.services import policy_of
from detection.models import Experiment
from tests.model_servers import MODEL, Status
from tests.stories import rag

RERUNS, PANEL = "/v1/traces/t/spans/answer/reruns", "/p/shop/traces/t/spans/answer/reruns"
SETTINGS, HTMX = "/p/shop/settings/models", {"HX-Request": "true"}


@pytest.fixture
def rerun(api, work):
    def rerun(**body):
        reply = api.post(RERUNS, body)
        assert (reply.status_code, reply.json().get("status")) == (202, "queued"), reply.json()
        work()
        return api.get(f"/v1/reruns/{reply.json()['id']}").json()

    return rerun


def test_a_call_runs_again_with_an_edited_prompt_and_another_model(llm, api, send, rerun, monkeypatch):
    monkeypatch.setenv("TRACELENS_RERUN_MODELS", "small, large")
    send(**rag("t"))
    llm.prose, messages = "Thirty days.", [{"role": "user", "content": "Be brief."}]
    done = rerun(model="large", messages=messages)
    assert (llm.asked[0].body["model"], llm.asked[0].body["messages"]) == ("large", messages)
    assert (done["status"], done["edited"], done["answer"]["text"]) == ("done", True, "Thirty days.")
    assert (done["recorded_answer"], done["answer"]["cost"]) == (rag("t")["spans"][2]["output"], None)
    api.delete("/v1/traces/t")
    assert not Experiment.objects.exists()


def test_an_agents_call_keeps_its_tools_but_nothing_that_would_be_fetched(llm, send, rerun):
    call = {"id": "c1", "type": "function", "function": {"name": "orders", "arguments": '{"id":7}'}}
    picture = {"type": "image_url", "image_url": {"url": f"{llm.url}/cat.png"}}
    tool = {"type": "function", "function": {"name": "orders", "description": "", "parameters": {"type": "object"}}}
    chat = [
        {"role": "user", "content": [{"type": "text", "text": "Where is it?"}, picture]},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "Shipped", "tool_call_id": "c1"},
    ]
    batch = rag("t")
    tools = [tool, {"type": "mcp", "name": "far", "server_url": llm.url}]
    batch["spans"][2]["input"] = {
        "messages": chat,
        "tools": tools,
        "temperature": 0.5,
        "api_base": "http://127.0.0.1:9",
    }
    send(**batch)
    assert not rerun()["edited"]
    sent = llm.asked[0].body
    assert (sent["messages"][1:], sent["tools"], sent["temperature"]) == (chat[1:], [tool], 0.5)
    assert sent["messages"][0]["content"].startswith("Where is it?")


@pytest.mark.parametrize(
    ("path", "body", "status", "word"),
    [
        (RERUNS, {"model": "ollama/other"}, 400, "TRACELENS_RERUN_MODELS"),
        (RERUNS, {"api_base": "http://127.0.0.1:9"}, 400, "api_base"),
        (RERUNS, {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "content"),
        (RERUNS, {"messages": []}, 400, "empty"),
        (RERUNS, {"messages": [{"role": "user", "content": "x" * 500_000}]}, 413, "400,000"),
        (RERUNS.replace("answer", "search"), {}, 400, "retriever"),
        (RERUNS.replace("answer", "absent"), {}, 404, "span"),
    ],
    ids=range(7),
)
def test_what_cannot_be_run_is_refused_with_the_reason(llm, api, send, path, body, status, word):
    send(**rag("t"))
    reply = api.post(path, body)
    assert (reply.status_code, word in reply.json()["error"]) == (status, True)


def test_a_failed_rerun_says_why(llm, send, rerun):
    send(**rag("t"))
    llm.fault = Status(429, {"Retry-After": "60"})
    done = rerun()
    assert (done["status"], done["error"]) == ("failed", "The model is rate-limited (429).")


def test_the_panel_shows_both_answers_as_text_and_viewers_cannot_spend(llm, send, work, signed_in):
    batch = rag("t")
    send(**batch)
    viewer, reviewer, llm.prose = signed_in(Role.VIEWER), signed_in(Role.REVIEWER), "<script>1</script>\0"
    assert viewer.post(PANEL, {"model": MODEL}).status_code == 403
    typed = {"model": MODEL, "turn-0": batch["spans"][2]["input"].replace("\n", "\r\n")}
    assert "Waiting for the model" in reviewer.post(PANEL, typed, headers=HTMX).text
    work()
    page = viewer.get(PANEL).text
    assert all(text in page for text in ("Same prompt", "&lt;script&gt;1", "within 30 days of delivery"))


@pytest.mark.parametrize(
    ("answers", "fault", "ok", "words"),
    [
        ({"follows": "no"}, None, True, "answered correctly"),
        ({"follows": "yes"}, None, False, "stronger model"),
        ({}, "Hello!", False, "The connection works"),
        ({}, Status(401, message="Wrong key hunter2-hunter2"), False, "refused the API key"),
    ],
)
def test_the_connection_test_tries_each_service(llm, jev, api, work, monkeypatch, answers, fault, ok, words):
    monkeypatch.setenv("TRACELENS_MODEL_API_KEY", "hunter2-hunter2")
    jev.answers, llm.answers, llm.fault = {"follows": "no"}, answers, fault
    assert api.post("/v1/models/tests").status_code == 202
    work()
    reply = api.get("/v1/models")
    first, second = reply.json()["last_test"]["probes"]
    assert (first["service"], first["ok"], second["ok"], words in second["message"]) == ("jev", True, ok, True)
    assert llm.asked[0].headers["authorization"] == "Bearer hunter2-hunter2"
    assert "hunter2" not in reply.text


def test_admins_set_the_policy_on_the_page(project, signed_in):
    admin = signed_in(Role.ADMIN)
    assert "nothing leaves this machine" in admin.get(SETTINGS).text
    form = {"judge": "suspicious", "sample_percent": "2.5", "daily_dollars": "1", "daily_calls": "50"}
    form["min_suspicion"] = "0.7"
    assert signed_in(Role.REVIEWER).post(SETTINGS, form).status_code == 403
    refused = admin.post(SETTINGS, form | {"criteria": "Is polite\r\n" * 11})
    assert (refused.status_code, refused.text.count("Is polite")) == (400, 11)
    assert admin.post(SETTINGS, form | {"criteria": " Is polite\r\n\r\nCites a source"}).status_code == 302
    policy = policy_of(project)
    assert policy.min_suspicion == 0.7
    assert (policy.judge, policy.sample_percent, policy.criteria) == (
        "suspicious",
        2.5,
        ["Is polite", "Cites a source"],
    )
