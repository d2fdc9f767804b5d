"""Awkward input through each protocol, into the database and out of the API."""

import base64
import gzip
import json
import random

import pytest

from ingest.models import Span
from tests.ingest.adapters.bodies import MULTIPART, TRACE, encode, multipart, otlp_request, otlp_span, protobuf

ROOT = "01" * 8


def as_native(steps):
    return "/v1/ingest/batch", "application/json", encode({"spans": [{"trace_id": TRACE} | step for step in steps]})


def as_otlp_request(steps):
    def span(step):
        values = {"openinference.span.kind": step.get("type", "chain"), "llm.model_name": step.get("model")}
        values |= {f"{side}.value": json.dumps(step[side]) for side in ("input", "output") if side in step}
        if usage := step.get("usage"):
            values["llm.token_count.prompt"] = usage["input_tokens"]
            values["llm.token_count.prompt_details.cache_read"] = usage["cache_read_tokens"]
        status = {"code": 2, "message": step["error"]} if "error" in step else {}
        ids = {"spanId": step["span_id"], "parentSpanId": step.get("parent_span_id", "")}
        return otlp_span(values, name=step.get("name", ""), status=status, **ids)

    return otlp_request(*map(span, steps))


def as_runs(steps):
    names = {"span_id": "id", "parent_span_id": "parent_run_id", "type": "run_type", "input": "inputs"}
    for step in steps:
        run = {(names | {"output": "outputs"}).get(key, key): value for key, value in step.items()}
        metadata = {"ls_model_name": run.pop("model", None), "usage_metadata": run.pop("usage", None)}
        yield {"trace_id": TRACE, "extra": {"metadata": metadata}} | run


def as_multipart(steps):
    parts = []
    for run in as_runs(steps):
        apart = [(f"post.{run['id']}.{key}", run.pop(key)) for key in ("inputs", "outputs", "error") if key in run]
        parts += [(f"post.{run['id']}", run), *apart]
    return "/runs/multipart", MULTIPART, multipart(*parts)


PROTOCOLS = {
    "native": as_native,
    "OTLP protobuf": lambda steps: ("/v1/traces", "application/x-protobuf", protobuf(as_otlp_request(steps))),
    "OTLP JSON": lambda steps: ("/v1/traces", "application/json; charset=utf-8", encode(as_otlp_request(steps))),
    "LangSmith batch": lambda steps: ("/runs/batch", "application/json", encode({"post": list(as_runs(steps))})),
    "LangSmith multipart": as_multipart,
}


@pytest.fixture(params=PROTOCOLS)
def through(request, api, work):
    def send(*steps):
        path, media_type, body = PROTOCOLS[request.param]([{"span_id": ROOT} | step for step in steps])
        reply = api.generic("POST", path, gzip.compress(body, 1), media_type, headers={"Content-Encoding": "gzip"})
        assert reply.status_code in (200, 202), reply.content
        work()
        return api.get(f"/v1/traces/{TRACE}").json()

    return send


def test_awkward_values_read_back(through, api):
    sent = {"a\0": ["\ud83d", float("nan"), float("inf"), 107505301260286111, 2**64 + 1, "退款政策是三十天"]}
    [span] = through({"name": "a\0b", "input": sent})["spans"]
    assert span["name"] == "a\ufffdb"
    assert span["input"] == {
        "a\ufffd": ["\ufffd", "NaN", "Infinity", 107505301260286111, 2**64 + 1, "退款政策是三十天"]
    }
    assert api.get("/v1/traces", {"q": "政策"}).json()["results"]


def test_one_malformed_span_costs_no_other(through):
    assert [span["span_id"] for span in through({"span_id": ""}, {})["spans"]] == [ROOT]


def test_a_pause_is_no_failure(through):
    pause = "GraphInterrupt((Interrupt(value='ok?'),))Traceback (most recent call last):\n File"
    trace = through({"input": "Refund order 7.", "error": pause})
    assert (trace["health"], trace["spans"][0]["status"], trace["signals"]) == ("healthy", "ok", [])


def test_content_that_was_not_captured_is_neither_empty_nor_healthy(through, api):
    trace = through({"type": "llm"}, {"span_id": "02" * 8, "parent_span_id": ROOT, "type": "retriever"})
    assert (trace["health"], [signal["check"] for signal in trace["signals"]]) == ("degraded", ["no_content"])
    assert api.get("/v1/traces", {"status": "healthy"}).json()["results"] == []
    assert api.get("/v1/failures").json()["results"] == []


def test_arguments_that_are_not_json_are_kept_raw_and_raised(through):
    output = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find", "arguments": "{n: 7"}}]}
    trace = through({"type": "llm", "output": output})
    assert trace["spans"][0]["output"] == output
    assert [signal["span_id"] for signal in trace["signals"]] == [ROOT]


def test_tokens_are_counted_once_and_an_unknown_price_is_unknown(through):
    usage = {"input_tokens": 100, "cache_read_tokens": 90}
    child = {"span_id": "02" * 8, "parent_span_id": ROOT, "type": "llm", "model": "our-own", "usage": usage}
    totals = through(child, {"usage": usage})["usage"]
    assert (totals["input_tokens"], totals["fresh_input_tokens"], totals["cost"]) == (100, 10, None)


def test_a_gap_a_cycle_and_a_parent_that_is_the_trace_make_one_trace(through):
    parents = {"02" * 8: "03" * 8, "03" * 8: "02" * 8, "04" * 8: "ff" * 8, "05" * 8: TRACE}
    trace = through(*({"span_id": child, "parent_span_id": parent} for child, parent in parents.items()))
    assert {span["span_id"]: span["parent_span_id"] for span in trace["spans"]} == parents


def test_an_image_is_stored_by_reference_and_not_indexed(through, api):
    image = base64.b64encode(random.Random(1).randbytes(300_000)).decode()
    output = {"caption": "a parcel", "image": f"data:image/png;base64,{image}"}
    assert through({"type": "tool", "output": output})["spans"][0]["output"] == output
    assert len(Span.objects.get().body) < 1000
    word = max(image[:500].replace("+", "/").split("/")[1:-1], key=len)
    assert [bool(api.get("/v1/traces", {"q": q}).json()["results"]) for q in ("parcel", word)] == [True, False]


def test_secrets_are_masked_and_words_are_not(through):
    key = "sk-proj-" + "Ab3dEf6hIj9k" * 4
    sent = {"max_tokens": 5, "prompt": "Reset my password", "body": json.dumps({"url": f"https://a.test/?k={key}"})}
    trace = through({"input": sent, "error": f"Denied: {key}"})
    assert key not in json.dumps(trace)
    assert trace["spans"][0]["input"] | {"body": sent["body"]} == sent
