import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.trace import get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

import tracelens_client as tl


@tl.traced
def work(number):
    return number


def test_concurrent_tasks_keep_their_own_traces(memory):
    @tl.traced
    async def request(number):
        await asyncio.sleep(0)
        return await asyncio.to_thread(work, number)

    async def main():
        await asyncio.gather(*map(request, range(20)))

    asyncio.run(main())
    spans = {span.span_id: span for span in memory.spans}
    pairs = [(span.input, spans[span.parent_span_id].input) for span in spans.values() if span.name == "work"]
    assert len(pairs) == 20
    assert all(child == parent for child, parent in pairs)


def test_calls_in_a_thread_pool_stay_in_the_trace(memory):
    with tl.span("root") as root, tl.thread_pool(4) as ours, ThreadPoolExecutor(1) as plain:
        assert list(ours.map(work, range(20))) == list(plain.map(tl.bind(work), range(20)))
        plain.submit(work, "the thread has let go of the span").result()
    assert [span.parent_span_id for span in memory.spans] == [root.span_id] * 40 + [None, None]


def test_another_service_joins_the_trace_and_leaves_completing_it_to_the_caller(memory):
    with tl.span("caller") as caller:
        headers = tl.trace_headers()
    read = get_current_span(TraceContextTextMapPropagator().extract(headers)).get_span_context()
    assert (read.trace_id, read.span_id) == (int(caller.trace_id, 16), int(caller.span_id, 16))
    with tl.continue_trace({"Traceparent": headers["traceparent"]}):
        work(1)
    assert (memory.spans[1].trace_id, memory.spans[1].parent_span_id) == (caller.trace_id, caller.span_id)
    assert memory.batch.complete == [caller.trace_id]
    assert [trace.name for trace in memory.batch.traces] == ["caller", None]


@pytest.mark.parametrize("header", [None, {}, "junk", f"00-{'0' * 32}-{'1' * 16}-01", f"ff-{'1' * 32}-{'1' * 16}-01"])
def test_a_bad_traceparent_starts_a_new_trace(memory, header):
    with tl.continue_trace(header):
        work(1)
    assert memory.spans[0].parent_span_id is None


def test_a_trace_id_of_the_apps_own_reaches_the_other_service(memory):
    with tl.new_trace(trace_id="order:7"), tl.span("caller") as caller:
        headers = tl.trace_headers()
    relayed = {}
    TraceContextTextMapPropagator().inject(relayed, TraceContextTextMapPropagator().extract(headers))
    with tl.continue_trace(relayed):
        work(1)
    assert (memory.spans[1].trace_id, memory.spans[1].parent_span_id) == ("order:7", caller.span_id)
