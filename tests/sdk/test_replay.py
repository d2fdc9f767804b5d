import asyncio
import contextlib
import dataclasses
import threading
from collections import Counter

import pydantic
import pytest

import tracelens_client as tl
from tracelens_client.replay import RECORDED, RERUN, ReplayRefused, replay


class Shop:
    """A pipeline whose `price` step is wrong until `fixed`."""

    def __init__(self):
        self.fixed, self.calls = False, Counter()

    @tl.traced("lookup", type="tool")
    def lookup(self, item):
        self.calls["lookup"] += 1
        return {"item": item, "cents": 500}

    @tl.traced("price")
    def price(self, row):
        self.calls["price"] += 1
        return row["cents"] // (100 if self.fixed else 10)

    @tl.traced("greet", type="llm")
    def greet(self, item):
        self.calls["greet"] += 1
        return "Hello."

    @tl.traced("write", type="llm")
    def write(self, greeting, euros):
        self.calls["write"] += 1
        return f"{greeting} {euros} euros"

    @tl.traced("answer")
    def answer(self, item):
        euros = self.price(self.lookup(item))
        return self.write(self.greet(item), euros)


def record(app, *args):
    with tl.capture() as batch:
        result = app(*args)
        asyncio.run(result) if asyncio.iscoroutine(result) else None
    return batch.spans, {span.name.rpartition(".")[2]: span.span_id for span in batch.spans}


@pytest.fixture
def shop():
    shop = Shop()
    shop.spans, shop.ids = record(shop.answer, "bell")
    shop.calls.clear()
    return shop


def is_right(answer):
    return answer == "Hello. 5 euros"


def test_an_unpatched_replay_runs_no_step_and_sends_nothing(shop, memory):
    assert replay(shop.answer, shop.spans).answer == "Hello. 50 euros"
    assert not shop.calls and not memory.spans


def test_only_what_a_correction_affects_is_run(shop):
    result = replay(shop.answer, shop.spans, {shop.ids["price"]: 5})
    assert is_right(result.answer)
    assert shop.calls == {"write": 1}
    assert [step.how for step in result.steps] == ["live", "served", "patched", "served", "live"]


def test_the_control_serves_the_suspect_and_runs_all_that_follows(shop):
    shop.fixed = True
    assert replay(shop.answer, shop.spans, {shop.ids["price"]: RECORDED}).answer == "Hello. 50 euros"
    assert shop.calls == {"greet": 1, "write": 1}


@pytest.mark.parametrize("style", ["function", "block", "thread", "swallowed", "capture"])
def test_a_tool_with_new_arguments_runs_only_if_allowed(style):
    charged = []
    charge = tl.traced("charge", type="tool")(lambda amount: charged.append(amount))
    total = tl.traced("total")(lambda: 10)

    def quietly(amount):
        with contextlib.suppress(BaseException):
            charge(amount)

    @tl.traced
    def app():
        amount = total()
        if style == "block":
            with tl.span("charge", type="tool"):
                charged.append(amount)
        elif style == "thread":
            thread = threading.Thread(target=quietly, args=[amount])
            thread.start()
            thread.join()
        else:
            with tl.capture() if style == "capture" else contextlib.nullcontext():
                (quietly if style == "swallowed" else charge)(amount)

    spans, ids = record(app)
    with pytest.raises(ReplayRefused, match="The tool charge would have to run"):
        replay(app, spans, {ids["total"]: 20})
    assert charged == [10]
    replay(app, spans, {ids["total"]: 20}, allow_tools=["charge"])
    assert charged == [10, 20]


def test_a_tool_recorded_after_it_ran_is_refused_before_anything_runs():
    runs = []

    def app():
        runs.append(1)
        with tl.GraphTrace.start_root() as graph:
            graph.trace_tool_call("charge", {}, "done")

    with pytest.raises(ReplayRefused, match="only after it has run"):
        replay(app, record(app)[0])
    assert runs == [1]


def test_a_patch_that_cannot_apply_is_refused(shop):
    @tl.traced
    def app():
        tl.span("block").end("text")

    spans, ids = record(app)
    with pytest.raises(ReplayRefused, match="`with span` block"):
        replay(app, spans, {ids["block"]: "other"})
    with pytest.raises(ReplayRefused, match="never reached block"):
        replay(lambda: None, spans, {ids["block"]: RERUN})
    with pytest.raises(ValueError, match="no span nope"):
        replay(app, spans, {"nope": 1})


@dataclasses.dataclass
class Row:
    name: str


class Order(pydantic.BaseModel):
    rows: list[str]


Namesake = type("Busy", (Exception,), {"__module__": "another.library"})


class Busy(Exception):
    def __init__(self, *, code):
        super().__init__(f"busy {code}")


def test_types_streams_errors_and_concurrent_calls_come_back_as_they_were():
    ran = []

    @tl.traced(type="tool")
    async def rows(name) -> list[Row]:
        ran.append(name)
        return [Row(name)]

    @tl.traced(type="tool")
    def order(attempt) -> Order:
        ran.append(attempt)
        if attempt == 1:
            raise Busy(code=7)
        return Order(rows=["r"])

    @tl.traced(type="tool")
    async def words():
        ran.append("words")
        yield "w"

    names = ["a", "b"]

    @tl.traced
    async def app():
        found = dict(zip(names, await asyncio.gather(*map(rows, names)), strict=True))
        with contextlib.suppress(Busy):
            order(1)
        return found["a"][0].name, order(2).rows, [word async for word in words()]

    spans, ids = record(app)
    ran.clear()
    names.reverse()
    assert replay(app, spans).answer == ("a", ["r"], ["w"])
    assert replay(app, spans, {ids["order"]: {"rows": ["json"]}}).answer[1] == ["json"]
    assert replay(app, spans, {ids["order"]: Order(rows=["object"])}).answer[1] == ["object"]
    with pytest.raises(ReplayRefused, match="does not fit"):
        replay(app, spans, {ids["order"]: {"rows": 1}})
    assert not ran


def test_a_result_that_cannot_be_rebuilt_is_run_again_unless_it_is_a_tools():
    for kind in ("chain", "tool"):
        step = tl.traced("step", type=kind)(lambda: Row("r"))
        app = tl.traced(lambda step=step: step().name)
        with pytest.raises(ReplayRefused, match="annotation") if kind == "tool" else contextlib.nullcontext():
            assert replay(app, record(app)[0]).answer == "r"


def test_a_step_that_changes_its_argument_is_run_again():
    @tl.traced
    def fill(state):
        state["answer"] = "filled"
        return state

    @tl.traced
    def say(history):
        history.append("said")
        return "reply"

    @tl.traced
    def app():
        state, history = {"answer": None}, []
        fill(state)
        say(history=history)
        return state["answer"], history

    assert replay(app, record(app)[0]).answer == ("filled", ["said"])


def test_a_step_that_reads_shared_state_follows_a_correction():
    state = {}
    load = tl.traced("load")(lambda: "old value")

    @tl.traced
    def app():
        state["value"] = load()
        return tl.traced("show")(lambda: state["value"])()

    spans, ids = record(app)
    assert replay(app, spans, {ids["load"]: "new value"}).answer == "new value"


def test_a_crash_is_a_result(shop):
    result = replay(shop.answer, shop.spans, {shop.ids["lookup"]: {}})
    assert (result.answer, type(result.error)) == (None, KeyError)
