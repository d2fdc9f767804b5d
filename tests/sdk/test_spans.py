import asyncio
import functools
import inspect
import pickle
import random
import threading
import uuid
import weakref
from typing import Literal

import pytest

import tracelens_client as tl
from tracelens_client import wire
from tracelens_client.exporters.base import Exporter
from tracelens_client.exporters.memory import InMemoryExporter


@tl.traced(type="retriever", component_key="kb.search")
def search(query, *more, limit=2):
    return [{"id": "d1", "content": f"about {query}"}, {"id": "d2", "content": "other"}]


@tl.traced
def use(value):
    return "used"


def by_name(memory):
    return {span.name: span for span in memory.spans}


def test_a_trace_is_recorded_and_completed_when_its_root_ends(memory):
    with tl.span("root", input="question") as root:
        search("bikes", "extra", limit=3)
        assert not memory.batch.complete
        root.set_output("answer")
    child, parent = memory.spans
    assert (child.type, child.component_key, child.parent_span_id) == ("retriever", "kb.search", parent.span_id)
    assert child.input == {"query": "bikes", "more": ["extra"], "limit": 3}
    assert (parent.input, parent.output, parent.status) == ("question", "answer", "ok")
    assert parent.start_time <= child.start_time <= child.end_time <= parent.end_time
    assert memory.batch.complete == [root.trace_id]
    assert memory.batch.traces == [wire.Trace(trace_id=root.trace_id, name="root")]


def test_an_error_is_recorded_masked_and_raised_unchanged(memory):
    error = ValueError("bad url https://u:hunter2@host/")
    with pytest.raises(ValueError) as raised, tl.span("step"):
        raise error
    recorded = memory.spans[0]
    assert raised.value is error
    assert (recorded.status, recorded.error.type) == ("error", "ValueError")
    assert "test_spans.py" in recorded.error.stack
    assert "hunter2" not in recorded.error.stack + recorded.error.message


def test_a_langgraph_pause_is_no_failure(memory):
    from langgraph.errors import GraphInterrupt

    with pytest.raises(GraphInterrupt), tl.span("node"):
        raise GraphInterrupt
    assert (memory.spans[0].status, memory.spans[0].attributes) == ("ok", {"ended_by": "GraphInterrupt"})


def test_values_are_recorded_as_they_were_at_the_call(memory):
    @tl.traced
    def grow(items, odd):
        items.append(items)
        return items

    grow([1], threading.Lock).clear()
    assert memory.spans[0].input["items"] == [1]
    assert memory.spans[0].output == [1, "<cycle>"]


def test_a_result_passed_on_fills_in_inputs_from(memory):
    with tl.span("root"):
        found = search("bikes")
        for passed in (found, found[1:], found[0], {"context": found}):
            use(passed)
        use([dict(document) for document in found])
    source, *users, stranger, _ = memory.spans
    assert [span.inputs_from for span in users] == [[source.span_id]] * 4
    assert stranger.inputs_from is None


def test_shared_constants_and_other_traces_link_nothing(memory):
    constant = tl.traced(lambda value: value)
    found = search("elsewhere")
    with tl.span("root"):
        for value in (None, True, 7, "", "no", ()):
            use(constant(value))
        use(found)
    assert not any(span.inputs_from for span in memory.spans)


def test_inputs_from_takes_spans_ids_and_results(memory):
    with tl.span("root"):
        found = search("bikes")
        with tl.span("first") as first, tl.span("second", inputs_from=[first, "s9", found, "not an id"]):
            pass
    assert by_name(memory)["second"].inputs_from == [first.span_id, "s9", memory.spans[0].span_id]


def test_tracing_keeps_no_object_alive(memory):
    class Heavy:
        pass

    with tl.span("root"):
        result = weakref.ref(tl.traced(lambda: Heavy())())
        assert result() is None


def test_methods_partials_and_callables(memory):
    class Store:
        @tl.traced
        def get(self, key):
            return key

        @tl.traced
        @classmethod
        def build(cls, size):
            return size

        async def __call__(self, key):
            return key

    Store().get("a")
    Store.build(2)
    tl.traced(functools.partial(max, 1))(5)
    asyncio.run(tl.traced(Store())("b"))
    assert [(span.name, span.input, span.output) for span in memory.spans] == [
        ("Store.get", {"key": "a"}, "a"),
        ("Store.build", {"size": 2}, 2),
        ("max", {"args": [5]}, 5),
        ("Store", {"key": "b"}, "b"),
    ]


def test_a_traced_function_looks_like_the_original():
    assert str(inspect.signature(search)) == "(query, *more, limit=2)"
    assert pickle.loads(pickle.dumps(search)) is search


def test_a_tool_carries_the_schema_of_its_signature(memory):
    @tl.traced(type="tool")
    def refund(order: str, speed: Literal["fast"] = "fast", note: "Missing" = None):  # noqa: F821
        pass

    refund("A-1")
    assert memory.spans[0].attributes["tool_schema"] == {
        "type": "object",
        "properties": {"order": {"type": "string"}, "speed": {"enum": ["fast"]}, "note": {}},
        "required": ["order"],
    }


def test_content_can_be_left_out(memory):
    tl.traced(capture_input=False, capture_output=False)(lambda text: text)("private")
    span = memory.spans[0]
    assert (span.input, span.output, span.attributes) == (None, None, {"content_dropped": True})


def test_explicit_start_child_and_end(memory):
    root = tl.start_span("root", type="my_own_type")
    call = root.child("call", "llm", [tl.system_message("Be brief."), tl.human_message("Hi")], model="m")
    assert tl.current_span().span_id == ""
    call.set_usage(input_tokens=100, cache_read_tokens=90)
    call.set_usage(output_tokens=5, cost=0.25)
    call.end(tl.ai_message(tool_calls=[tl.tool_call("c1", "find", {"q": 1})]))
    call.end("a second end changes nothing")
    root.end(error="gave up")
    first, second = memory.spans
    assert first.usage == wire.Usage(input_tokens=100, output_tokens=5, cache_read_tokens=90, cost=0.25)
    assert first.output["tool_calls"][0]["function"] == {"name": "find", "arguments": '{"q":1}'}
    assert (second.type, second.status, second.error.message) == ("my_own_type", "error", "gave up")


def test_trace_fields_come_from_settings_scope_and_updates():
    memory = InMemoryExporter()
    tl.configure(exporter=memory, app="shop", pipeline_version="1", endpoint="http://127.0.0.1:9/lens/")
    user = uuid.uuid4()
    with tl.new_trace(trace_id="request-1", thread_id=7, tags=["a"], pipeline_version="2"), tl.span("root"):
        tl.update_trace(user_id=user, tags=["b", "a"], metadata={"api_key": "x"})
        assert tl.trace_url() == "http://127.0.0.1:9/lens/traces/request-1"
        tl.flag(reason="wrong", expected=42)
    trace = memory.batch.traces[0]
    assert (trace.app, trace.pipeline_version, trace.session_id, trace.user_id) == ("shop", "2", "7", str(user))
    assert (trace.tags, trace.metadata) == (["a", "b"], {"api_key": "[REDACTED:secret]"})
    assert memory.batch.flags == [wire.Flag(trace_id="request-1", reason="wrong", expected="42")]


def test_the_apps_random_numbers_and_our_ids_are_independent(memory):
    numbers = []
    for _ in range(2):
        random.seed(1)
        use(1)
        numbers.append(random.random())
    assert numbers == [random.Random(1).random()] * 2
    assert len({span.trace_id for span in memory.spans}) == 2


def test_a_graph_run(memory):
    graph = tl.GraphTrace.start_root({"question": "q"}, thread_id="chat-1")
    node = graph.start_node_iteration("agent", {"turn": 1})
    node.trace_llm_call("think", ["q"], "call it", model="m", usage={"input_tokens": 3})
    node.trace_tool_call("find", {"q": 1}, "found", tool_call_id="c1")
    node.trace_decision("route", "found", "again")
    node.end_ok({"turn": 2})
    graph.start_node_iteration("agent").end_error(TimeoutError("slow"))
    graph.end_root("done")
    *inside, first, second, root = memory.spans
    assert [(span.type, span.parent_span_id) for span in inside] == [
        (kind, first.span_id) for kind in ("llm", "tool", "decision")
    ]
    assert (inside[0].model, inside[0].usage.input_tokens, inside[1].attributes["tool_call_id"]) == ("m", 3, "c1")
    assert (second.status, second.attributes, second.parent_span_id) == ("error", {"iteration": 2}, root.span_id)
    assert (root.name, root.output, memory.batch.traces[0].session_id) == ("Graph", "done", "chat-1")


class Diary(tl.Observer):
    def __init__(self):
        self.lines = []

    def on_start(self, span):
        self.lines.append(("start", span.name, span.input))

    def on_end(self, span):
        self.lines.append(("end", span.output))

    def on_error(self, span, error):
        self.lines.append(("error", type(error)))


def test_an_observable_node_tells_its_observers_with_tracing_off():
    diary = Diary()
    node = tl.observable(lambda x: 1 / x, diary, name="invert")
    assert node(2) == 0.5
    with pytest.raises(ZeroDivisionError):
        node(0)
    assert diary.lines == [
        ("start", "invert", {"x": 2}),
        ("end", 0.5),
        ("start", "invert", {"x": 0}),
        ("error", ZeroDivisionError),
    ]


def test_an_observer_sees_every_span_until_removed(memory):
    diary = Diary()
    remove = tl.add_observer(diary)
    use(1)
    remove()
    use(2)
    assert diary.lines == [("start", "use", {"value": 1}), ("end", "used")]


def test_nothing_that_is_broken_around_tracing_reaches_the_app(caplog):
    def fail(*details):
        raise RuntimeError("broken")

    broken = type("Broken", (Exporter,), {"export": fail, "on_start": fail})()
    tl.configure(exporter=broken, serializer=fail)
    tl.add_observer(broken)
    for _ in range(3):
        with tl.span(None, inputs_from=5, attributes=3) as span:
            span.set_usage(input_tokens=-1)
            tl.update_trace(unknown=1)
            assert use(1) == "used"
        tl.flag(reason="outside any trace")
    assert len(caplog.messages) == len(set(caplog.messages)) == 8


def test_a_serializer_replaces_values():
    memory = InMemoryExporter()
    tl.configure(exporter=memory, serializer=lambda value: {"length": len(value)})
    use(1)
    assert memory.spans[0].output == {"length": 4}


def test_capture_takes_a_blocks_spans_for_itself(memory):
    with tl.span("outer"), tl.capture(pipeline_version="ci") as batch:
        use(1)
    assert [(span.name, span.parent_span_id) for span in batch.spans] == [("use", None)]
    assert batch.traces[0].pipeline_version == "ci"
    assert [span.name for span in memory.spans] == ["outer"]
