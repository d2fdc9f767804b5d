import asyncio
import contextlib
import inspect

import pytest

import tracelens_client as tl
from tracelens_client import streams


def mark(name):
    tl.span(name).end()


def parents(memory):
    names = {span.span_id: span.name for span in memory.spans}
    return {span.name: names.get(span.parent_span_id) for span in memory.spans}


@tl.traced
def words():
    try:
        with tl.span("block"):
            yield "a"
            mark("resumed")
        yield "b"
    finally:
        mark("cleanup")


@tl.traced
async def awords():
    try:
        with tl.span("block"):
            yield "a"
            await asyncio.sleep(0)
            mark("resumed")
        yield "b"
    finally:
        mark("cleanup")


def test_a_generators_context_is_its_own_on_each_resume(memory):
    @tl.traced("outer")
    def outer():
        yield from words()

    with tl.span("root"):
        for word in outer():
            mark(f"got {word}")
    assert parents(memory) == {
        "root": None,
        "outer": "root",
        "got a": "root",
        "got b": "root",
        "words": "outer",
        "block": "words",
        "resumed": "block",
        "cleanup": "words",
    }
    assert [span.output for span in memory.spans if span.name in ("words", "outer")] == ["ab", "ab"]


def test_an_async_generator_may_be_resumed_by_different_tasks(memory):
    async def main():
        with tl.span("root"):
            stream = awords()
            while word := await asyncio.ensure_future(anext(stream, None)):
                mark(f"got {word}")

    asyncio.run(main())
    assert parents(memory) == {
        "root": None,
        "awords": "root",
        "got a": "root",
        "got b": "root",
        "block": "awords",
        "resumed": "block",
        "cleanup": "awords",
    }


def test_the_parent_is_that_of_the_call_not_of_the_first_chunk(memory):
    with tl.span("handler"):
        stream = words()
    assert list(stream) == ["a", "b"]
    assert parents(memory)["words"] == "handler"


@pytest.mark.parametrize("how", ["close", "drop", "aclose", "loop shutdown", "break"])
def test_a_stream_closed_early_keeps_what_it_gave(memory, caplog, how):
    async def take_one():
        stream = awords()
        await anext(stream)
        return await stream.aclose() if how == "aclose" else stream

    async def break_off():
        async for _ in awords():
            break

    if how in ("close", "drop"):
        stream = words()
        next(stream)
        stream.close() if how == "close" else None
        del stream
    else:
        asyncio.run(break_off() if how == "break" else take_one())
    span = next(span for span in memory.spans if span.name.endswith("words"))
    assert (span.output, span.status, span.attributes["ended_by"]) == ("a", "ok", "GeneratorExit")
    assert {"block", "cleanup"} < parents(memory).keys()
    assert not caplog.messages


def test_send_throw_and_return_pass_through(memory):
    @tl.traced
    def echo():
        try:
            yield (yield 1)
        except KeyError:
            yield {"caught": True}
        return "result"

    stream = echo()
    assert [next(stream), stream.send(2), stream.throw(KeyError())] == [1, 2, {"caught": True}]
    with pytest.raises(StopIteration, match="result"):
        next(stream)
    assert memory.spans[0].output == [1, 2, {"caught": True}]


def test_a_failing_stream_records_its_error_and_its_chunks(memory):
    with pytest.raises(ZeroDivisionError):
        list(tl.traced(lambda: (1 / n for n in (1, 0)))())
    assert (memory.spans[0].output, memory.spans[0].error.type) == ([1.0], "ZeroDivisionError")


def test_a_span_given_a_stream_ends_with_it_even_if_it_is_never_read(memory):
    with tl.span("read") as read, tl.span("unread") as unread:
        stream, forgotten = read.stream(["a", "b"]), unread.stream(["c"])
    assert not memory.spans
    assert "".join(stream) == "ab"
    del forgotten
    assert [(span.name, span.output) for span in memory.spans] == [("read", "ab"), ("unread", [])]


def test_another_kind_of_iterator_is_returned_untouched(memory):
    numbers = iter([1, 2])
    assert tl.traced(lambda: numbers)() is numbers
    assert (memory.spans[0].output, memory.spans[0].attributes["content_dropped"]) == (None, True)


def test_an_endless_stream_is_recorded_up_to_a_limit(memory, monkeypatch):
    monkeypatch.setattr(streams, "MAX_BYTES", 1000)
    assert len(list(tl.span("long").stream("x" * 500))) == 500
    assert len(memory.spans[0].output) < 20
    assert memory.spans[0].attributes["content_dropped"]


def test_frameworks_still_see_generator_functions(memory):
    class Model:
        @tl.traced
        def stream(self, text):
            yield text

    assert inspect.isgeneratorfunction(Model().stream)
    assert inspect.isasyncgenfunction(awords)
    with contextlib.contextmanager(Model().stream)("text") as value:
        assert value == "text"


def test_a_block_left_open_in_an_untraced_generator_does_not_outlive_its_parent(memory):
    def leaky():
        with tl.span("leaked"):
            yield

    stream = leaky()
    with tl.span("first"):
        next(stream)
    with tl.span("second"):
        stream.close()
        mark("after")
    assert parents(memory) == {"first": None, "leaked": "first", "second": None, "after": "second"}
