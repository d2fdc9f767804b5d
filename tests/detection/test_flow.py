import pytest

from detection.detect import detect
from tests.detection.story import Story

pytestmark = pytest.mark.once

PASSAGE = "The harbour ferry leaves from pier nine every twenty minutes until midnight."


def edges(story):
    return {(edge.source, edge.target): edge.how for edge in detect(story.record()).view.edges()}


def test_edges_are_inferred_from_text_values_and_returns():
    s = Story("When does the ferry leave?")
    s.step("settings", "tool", {"scope": "ui"}, {"theme": "dark"})
    s.step("search", "retriever", "ferry times", [{"id": "a", "content": PASSAGE}])
    s.step("stop", "tool", {"name": "ferry"}, {"stop_id": "ST-4471"})
    reply = s.step("write", "llm", f"Stop ST-4471. Notes: {PASSAGE[:60]}", "It leaves every twenty minutes.")
    assert edges(s.end(reply)) == {
        ("search", "write"): "text",
        ("stop", "write"): "value",
        ("write", "app"): "returned",
    }


def test_a_step_that_passes_a_document_on_stands_in_for_its_source():
    s = Story("When does the ferry leave?")
    documents = s.step("search", "retriever", "ferry", [{"id": "a", "content": PASSAGE}])
    s.step("rerank", "reranker", {"query": "ferry", "documents": documents}, documents)
    s.step("write", "llm", f"Notes: {PASSAGE}", "Every twenty minutes.")
    found = edges(s.end("Every twenty minutes."))
    assert ("rerank", "write") in found
    assert ("search", "write") not in found


def test_parallel_searches_that_find_the_same_document_both_feed_the_next_step():
    s = Story("When does the ferry leave?")
    for name in ("dense", "sparse"):
        s.step(name, "retriever", "ferry", [{"id": "a", "content": PASSAGE}])
    s.step("write", "llm", f"Notes: {PASSAGE}", "Every twenty minutes.")
    assert {("dense", "write"), ("sparse", "write")} <= edges(s.end("Every twenty minutes.")).keys()


def test_declared_edges_and_tool_call_ids_are_kept_as_such():
    s = Story("Hello")
    call = {"id": "c1", "function": {"name": "clock", "arguments": "{}"}}
    s.step("model", "llm", "Hello", {"role": "assistant", "tool_calls": [call]})
    s.step("run", "tool", {}, "noon", tool_call_id="c1")
    s.step("last", "transform", "x", "y", sources=["run", "app"])
    found = edges(s.end("y"))
    assert (found["model", "run"], found["run", "last"], found["app", "last"]) == ("tool_call", "declared", "declared")


def test_a_route_shapes_the_next_step_without_showing_in_it():
    s = Story("Where is my parcel?")
    s.step("route", "decision", "Where is my parcel?", "tracking")
    s.step("write", "llm", "Where is my parcel?", "On its way.")
    assert edges(s.end("On its way."))["route", "write"] == "order"
