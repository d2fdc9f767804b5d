import uuid
from datetime import datetime

import langsmith
import pytest

import tracelens_client as tl

USAGE = {"input_tokens": 9, "output_tokens": 2, "total_tokens": 11, "input_token_details": {"cache_read": 4}}


@pytest.fixture
def variables(sink, monkeypatch):
    for name, value in {"ENDPOINT": sink.url, "API_KEY": "key", "PROJECT": "shop", "WORKSPACE_ID": "w1"}.items():
        monkeypatch.setenv(f"LANGSMITH_{name}", value)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")


def runs(sink):
    taken = [request for request in sink.requests if request.path.startswith("/runs")]
    sink.requests.clear()
    return taken


def test_stray_variables_send_nothing(sink, variables):
    tl.span("step").end()
    assert tl.flush()
    assert not sink.requests


def test_langsmith_tracing_false_switches_it_off(sink, variables, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    tl.configure(exporter="langsmith")
    assert tl.span("step").trace_id == ""


def test_every_field_is_what_the_real_client_sends(sink, variables):
    tl.configure(exporter="langsmith")
    with tl.new_trace(thread_id="chat-1", tags=["a"]), tl.span("root", input={"question": "q"}) as root:
        with tl.span("middle", "retriever", input="scalar") as middle:
            call = middle.child("call", "llm", {"prompt": "p"}, model="m")
            call.set_usage(input_tokens=9, output_tokens=2, cache_read_tokens=4)
            call.end("text")
            middle.set_error("boom")
        root.set_output({"answer": "a"})
    assert tl.flush()
    ours = runs(sink)

    # The same run by the real client, given only our ids and times: it works out the rest itself.
    def same(index):
        return {"start_time": datetime.fromisoformat(ours[index].json["start_time"]), "tags": ["a"]}

    def finish(run, index, **outcome):
        run.end(end_time=datetime.fromisoformat(ours[index].json["end_time"]), **outcome)
        run.patch(exclude_inputs=True)

    ids = [uuid.UUID(request.json["id"]) for request in ours[:3]]
    client = langsmith.Client(api_url=sink.url, api_key="key", workspace_id="w1", auto_batch_tracing=False)
    extra = {"metadata": {"thread_id": "chat-1"}}
    first = langsmith.RunTree(
        id=ids[0], name="root", inputs={"question": "q"}, extra=extra, ls_client=client, project_name="shop", **same(0)
    )
    first.post()
    second = first.create_child("middle", "retriever", run_id=ids[1], inputs={"input": "scalar"}, **same(1))
    second.post()
    third = second.create_child("call", "llm", run_id=ids[2], inputs={"prompt": "p"}, **same(2))
    third.add_metadata({"ls_model_name": "m"})
    third.post()
    third.set(usage_metadata=USAGE)
    finish(third, 3, outputs={"output": "text"})
    finish(second, 4, error="boom")
    finish(first, 5, outputs={"answer": "a"})

    for mine, real in zip(ours, runs(sink), strict=True):
        assert (mine.method, mine.path) == (real.method, real.path)
        for header in ("x-api-key", "x-tenant-id", "content-type"):
            assert mine.headers[header].lower() == real.headers[header].lower()
        assert said(mine.json) == said(real.json)
        assert mine.json["extra"]["metadata"].items() <= real.json["extra"]["metadata"].items()
    assert ours[3].json["extra"]["metadata"]["usage_metadata"] == USAGE


def said(run):
    """Without the fields that are empty, or that describe the client itself."""
    return {name: value for name, value in run.items() if value and name not in ("extra", "serialized")}


def test_a_retry_repeats_nothing_and_a_flag_becomes_feedback(sink, variables):
    answers = [None, (503, {"Retry-After": "0.01"}, b"")]
    sink.answer = lambda request: answers.pop(0) if answers else None
    tl.configure(exporter="langsmith")
    with tl.span("rank", "reranker", input={"api_key": "x"}) as span:
        pass
    tl.flag(span, "wrong", expected="right")
    assert tl.flush()
    post, patch, feedback = sink.accepted
    assert (post.json["run_type"], post.json["extra"]["metadata"]["span_type"]) == ("chain", "reranker")
    assert (post.json["inputs"], patch.method) == ({"api_key": "[REDACTED:secret]"}, "PATCH")
    assert (feedback.json["run_id"], feedback.json["correction"]) == (post.json["id"], {"output": "right"})


def test_scores_go_as_feedback_and_one_that_is_no_value_is_left_out(sink, variables, caplog):
    tl.configure(exporter="langsmith")
    with tl.span("rank") as span:
        tl.score("tone", "curt", span=span, comment="password=hunter2hunter2")
        tl.score("broken", float("nan"))
    assert tl.flush()
    post, feedback, _ = sorted(sink.accepted, key=lambda sent: sent.method, reverse=True)
    assert (feedback.json["run_id"], feedback.json["key"], feedback.json["value"]) == (post.json["id"], "tone", "curt")
    assert ("hunter2" in feedback.json["comment"], "A score was not sent" in caplog.text) == (False, True)
