"""Real, unmodified clients against a live server."""

import uuid

import pytest

from ingest.content import shapes as content
from tests.live import eventually


def test_langsmith_in_python(run_app, stored, server, openai_env):
    for way, trace_id in run_app("langsmith_app.py", **openai_env).items():
        trace, spans = stored(trace_id, 4)
        assert (spans["answer"]["input"], spans["answer"]["output"]) == (
            {"question": "Where is order 7?"},
            {"output": "Order 7 has shipped."},
        )
        [document] = spans["search"]["output"]["documents"]
        assert (document["id"], document["content"], document["score"]) == ("d7", "Order 7 has shipped.", 0.9)
        assert spans["scan"]["error"]["type"] == "TimeoutError"
        assert spans["scan"]["error"]["message"] == "the scanner is asleep"
        if way == "multipart":
            assert spans["scan"]["attributes"]["attachment.label"] == "data:image/png;base64,iVBORw0K"
        assert spans["ChatOpenAI"]["model"] == "gpt-4o-mini"
        assert spans["ChatOpenAI"]["attributes"]["finish_reason"] == "stop"
        assert_usage(trace, calls=1)
        assert [flag["expected"] for flag in trace["flags"]] == ["Order 7 was delivered."]
        assert listed(server, trace_id, app="shop-bot", session="chat-1", user="u1", tag="beta")


def test_a_langgraph_app_is_diagnosed(run_app, stored, server):
    ids = run_app("langgraph_app.py")
    sound, _ = stored(ids["sound"], 7)
    assert (sound["health"], sound["usage"]["input_tokens"]) == ("healthy", 40)

    paused, spans = stored(ids["paused"], 4)
    assert paused["health"] == "healthy"
    assert (spans["generate"]["status"], spans["generate"]["attributes"]["control_flow"]["type"]) == (
        "ok",
        "GraphInterrupt",
    )

    for fault, culprit in (("wrong_page", "Handbook"), ("invented", "Reader")):
        stored(ids[fault], 7)
        server.http.post("/feedback", json={"run_id": ids[fault], "key": "thumbs", "score": 0}).raise_for_status()
        assert server.diagnose(ids[fault])["root_cause"]["component_key"] == culprit


def test_openinference_under_opentelemetry(run_app, stored, server, openai_env):
    ids = run_app("otel_app.py", **openai_env)
    for compression in ("none", "deflate"):
        trace, spans = stored(ids[compression], 5)
        asked, answered = (span for span in trace["spans"] if span["type"] == "llm")
        [call] = content.messages(asked["output"])[0].tool_calls
        assert (call.id, call.name, call.arguments) == ("call_1", "lookup", {"order": 7})
        assert [message.role for message in content.messages(answered["input"])] == ["user", "assistant", "tool"]
        assert content.main_text(answered["output"]) == "Order 7 has shipped."
        assert "Order 7" not in str(answered["attributes"])
        assert spans["first try"]["error"]["type"] == "ConnectionError"
        assert spans["second try"]["inputs_from"] == [spans["first try"]["span_id"]]
        assert (spans["second try"]["component_key"], spans["second try"]["input"]) == ("lookup", {"order": 7})
        assert_usage(trace, calls=2)
        assert listed(server, ids[compression], app="shop-bot", session="chat-3", user="u3")

    hidden, spans = stored(ids["hidden"], 5)
    assert spans["ChatCompletion"].get("output") is None
    signals = {(signal["check"], signal["span_id"]) for signal in hidden["signals"]}
    assert signals == {("span_error", spans["first try"]["span_id"]), ("no_content", spans["answer"]["span_id"])}


def test_langfuse(run_app, stored, server, openai_env):
    trace_id = run_app("langfuse_app.py", **openai_env)
    trace, spans = stored(trace_id, 4)
    assert content.main_text(spans["answer"]["input"]) == "Where is order 7?"
    assert spans["search"]["output"] == {"documents": [{"id": "d7", "content": "Order 7 has shipped."}]}
    assert (spans["track"]["status"], spans["track"]["error"]) == ("error", {"message": "the carrier did not answer"})
    assert content.main_text(spans["OpenAI-generation"]["output"]) == "Order 7 has shipped."
    assert_usage(trace, calls=1)
    assert listed(server, trace_id, session="chat-4", user="u4", tag="beta", version="v2")


def test_langsmith_in_javascript(run_app, stored, node, js):
    _, spans = stored(run_app(node, "langsmith_app.js", cwd=js), 3)
    assert content.main_text(spans["answer"]["input"]) == "Where is order 7?"
    assert content.main_text(spans["answer"]["output"]) == "订单 7 已发货"
    assert spans["search"]["output"]["documents"][0]["content"] == "订单 7 已发货"
    assert (spans["track"]["error"]["type"], spans["track"]["error"]["message"]) == ("TypeError", "no carrier")
    assert spans["answer"]["end_time"][:4] == spans["answer"]["start_time"][:4]


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_opentelemetry_in_javascript(run_app, stored, node, js, compression):
    trace, spans = stored(run_app(node, "otel_app.js", cwd=js, OTEL_EXPORTER_OTLP_COMPRESSION=compression), 1)
    assert (spans["chat"]["input"], spans["chat"]["output"]) == ("cut \ufffd and \ufffd", "订单 7 已发货")
    assert trace["usage"]["input_tokens"] == 12


def test_the_rust_crates_dialect(server, stored):
    """Requests of the shape that langsmith-rust makes; the crate itself is not run."""
    root, model, node = (str(uuid.uuid4()) for _ in range(3))
    began, ended = "2026-12-01T10:00:00.123456789Z", "2026-12-01T10:00:01.000000001Z"
    child = {"parent_run_id": root, "trace_id": root, "start_time": began}
    requests = [
        ("PATCH", f"/runs/{node}", {"error": "Other error: no route", "end_time": None}),
        ("POST", "/runs", {"id": root, "name": "Graph", "run_type": "runnable", "thread_id": "t9", "inputs": {}}),
        ("POST", "/runs", {"id": node, "name": "route", "run_type": {"custom": "router"}} | child),
        ("POST", "/runs", {"id": model, "name": "ask", "run_type": "llm", "inputs": {"model": "gpt-4o"}} | child),
        ("PATCH", f"/runs/{model}", {"end_time": ended, "prompt_tokens": 7, "completion_tokens": 2}),
        ("PATCH", f"/runs/{root}", {"end_time": ended, "outputs": {"output": "done"}}),
    ]
    for method, path, body in requests:
        server.http.request(method, path, json=body).raise_for_status()
    trace, spans = stored(root, 3)
    assert (spans["route"]["type"], spans["route"]["status"], spans["Graph"]["type"]) == ("router", "error", "chain")
    assert (spans["ask"]["model"], trace["usage"]["input_tokens"]) == ("gpt-4o", 7)
    assert listed(server, root, session="t9")


def assert_usage(trace, calls):
    usage = trace["usage"]
    assert (usage["input_tokens"], usage["cache_read_tokens"]) == (100 * calls, 90 * calls)
    assert usage["cost"] == pytest.approx(calls * (10 * 0.15 + 90 * 0.075 + 8 * 0.6) / 1e6)


def listed(server, trace_id, **filters):
    return trace_id in [trace["trace_id"] for trace in server.http.get("/v1/traces", params=filters).json()["results"]]


def scores_of(server, trace_id, count):
    def read():
        found = server.http.get(f"/v1/traces/{trace_id}").json().get("scores", ())
        return len(found) == count and [(s["name"], s["value"], s["span_id"], s["comment"]) for s in found]

    return eventually(read)


def test_scores_from_langsmith_langfuse_and_the_sdk(run_app, server):
    ids = run_app("scores_app.py", TRACELENS_ENDPOINT=server.url, TRACELENS_API_KEY=server.key)
    for client in ("langsmith", "langfuse", "tracelens"):
        trace_id, span_id = ids[client]
        found = scores_of(server, trace_id, 5)
        assert sorted(found, key=repr) == [
            ("escalated_to_human", False, None, None),
            ("helpfulness", 0.25, None, "Too short"),
            ("helpfulness", 0.75, None, None),
            ("relevance", 1, span_id, None),
            ("tone", "polite", None, None),
        ], client
        assert [type(value) for name, value, *_ in found if name == "escalated_to_human"] == [bool]
        assert not server.analysed(trace_id)["flagged"]
