import pytest

import tracelens_client as tl
from tracelens_client.exporters import sampling
from tracelens_client.exporters.memory import InMemoryExporter


def sampled(rate):
    exporter = InMemoryExporter()
    tl.configure(exporter=exporter, sample_rate=rate)
    return exporter


def run(error=None, size=1):
    with tl.span("root") as root:
        tl.span("before", input="x" * size).end()
        tl.span("middle").end(error=error)
    return root.trace_id


def test_traces_are_kept_or_left_out_whole():
    memory = sampled(0.25)
    for number in range(400):
        with tl.new_trace(trace_id=f"request-{number}"):
            run()
    assert 70 < len(memory.batch.complete) < 130
    assert len(memory.spans) == 3 * len(memory.batch.complete)


@pytest.mark.parametrize("why", ["failed", "flagged"])
def test_a_bad_trace_is_sent_after_all(why):
    memory = sampled(0)
    run()
    bad = run("boom" if why == "failed" else None)
    run()
    if why == "flagged":
        tl.flag(bad, "wrong")
    assert [(span.trace_id, span.name) for span in memory.spans] == [(bad, n) for n in ("before", "middle", "root")]
    assert memory.batch.complete == [bad]


def test_the_oldest_held_traces_are_forgotten(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_HELD_BYTES", 100_000)
    memory = sampled(0)
    ids = [run(size=10_000) for _ in range(50)]
    tl.flag(ids[0])
    tl.flag(ids[-1])
    assert {span.trace_id for span in memory.spans} == {ids[-1]}


def test_a_callers_decision_to_keep_is_followed():
    memory = sampled(0)
    with tl.span("left out"):
        assert tl.trace_headers()["traceparent"].endswith("-00")
    with tl.continue_trace(f"00-{'1' * 32}-{'2' * 16}-01"):
        run()
    assert len(memory.spans) == 3
