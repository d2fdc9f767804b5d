"""Which traces are analysed when: the lanes of the queue, and the pace of a trace that keeps growing."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.utils import timezone
from django_q.models import OrmQ

from detection.models import Baseline
from forensics.jobs import analysis
from forensics.jobs import queue as jobs
from ingest.delivery import Delivery
from ingest.models import Lane, Trace
from ingest.writing.store import ingest
from tracelens.server import handoff, tasks
from tracelens.server.dispatcher import Dispatcher
from tracelens_client.wire import Error, Flag, Span

LARGE = "row, " * 30_000


@pytest.fixture(autouse=True)
def two_cores(settings):
    settings.ANALYSIS_PROCESSES, settings.SLOW_JOB_PROCESSES = 2, 2
    settings.Q_CLUSTER = settings.Q_CLUSTER | {"workers": 5}


@pytest.fixture(autouse=True)
def no_bursts(monkeypatch):
    """Bursts are told by spans' keys, and on PostgreSQL the first key follows those of earlier tests."""
    monkeypatch.setattr("tracelens.server.dispatcher.BURST_SPANS_A_SECOND", float("inf"))


@pytest.fixture
def wait(monkeypatch):
    """`wait(seconds)` moves the clock, which otherwise stands still."""
    now = [timezone.now()]
    monkeypatch.setattr(timezone, "now", lambda: now[0])
    return lambda seconds: now.append(now.pop() + timedelta(seconds=seconds))


def complete(project, names, text="hello", spans=1):
    sent = [Span(trace_id=name, span_id=f"s{n}", output=text) for name in names for n in range(spans)]
    ingest(project, Delivery(spans=sent, complete=list(names)))


def leased():
    return set(Trace.objects.filter(leased_until__isnull=False).values_list("trace_id", flat=True))


@pytest.mark.parametrize("size", [{"text": LARGE}, {"spans": 101}])
@pytest.mark.parametrize("slow_jobs", [0, 2])
def test_a_small_trace_goes_out_while_large_ones_hold_all_that_they_may(project, size, slow_jobs):
    dispatcher = Dispatcher()
    for _ in range(slow_jobs):
        jobs.enqueue(project, "purge", slow=True)
    for number in range(4):
        complete(project, [f"large{number}"], **size)
        dispatcher.tick()
    complete(project, ["small"])
    dispatcher.tick()
    assert leased() == {"large0", "large1", "small"}
    assert len(dispatcher.batches) == 3


def test_a_flagged_trace_goes_before_a_backlog_and_a_large_one_gets_its_turn(project, monkeypatch):
    monkeypatch.setattr("tracelens.server.dispatcher.TRACES_PER_TASK", 2)
    dispatcher = Dispatcher()
    complete(project, ["large"], LARGE)
    complete(project, [f"t{number:02}" for number in range(20)])
    dispatcher.tick()
    before = leased()
    ingest(project, Delivery(flags=[Flag(trace_id="t19", reason="wrong")]))
    dispatcher.tick()
    assert ("large" in before, len(before), leased() - before) == (True, 3, {"t19"})


def test_a_burst_is_shared_between_the_cores(project):
    dispatcher = Dispatcher()
    complete(project, [f"t{number}" for number in range(90)])
    dispatcher.tick()
    assert (len(dispatcher.batches), len(leased())) == (2, 30 + 20)


def test_analysis_waits_for_a_burst_until_its_first_pause(project, monkeypatch):
    monkeypatch.setattr("tracelens.server.dispatcher.BURST_SAMPLE_SECONDS", 0)
    monkeypatch.setattr("tracelens.server.dispatcher.BURST_SPANS_A_SECOND", 0)
    dispatcher = Dispatcher()
    dispatcher.tick()
    complete(project, ["t"])
    dispatcher.tick()
    assert not leased()
    dispatcher.tick()
    assert leased() == {"t"}


def test_small_and_large_traces_take_a_core_each(project):
    dispatcher = Dispatcher()
    complete(project, [f"t{number}" for number in range(90)])
    complete(project, ["large"], LARGE)
    dispatcher.tick()
    assert sorted(dispatcher.batches.values()) == [Lane.SMALL, Lane.LARGE]


def asking(pool, dispatcher):
    """A worker that has finished its batch."""
    answer = pool.submit(handoff.next_batch)
    dispatcher.waiting.listen(5)
    return answer


def test_a_worker_that_asks_gets_the_next_batch_before_django_q2_does(project):
    with ThreadPoolExecutor() as pool, closing(Dispatcher()) as dispatcher:
        answer = asking(pool, dispatcher)
        dispatcher.tick()
        complete(project, ["t"])
        dispatcher.tick()
        assert (answer.result(5), OrmQ.objects.count()) == ([Trace.objects.get().pk], 0)


def test_a_batch_is_queued_if_the_worker_that_asked_has_gone(project, monkeypatch):
    monkeypatch.setattr(handoff, "MOST_WAIT_SECONDS", 0.01)
    with ThreadPoolExecutor() as pool, closing(Dispatcher()) as dispatcher:
        assert asking(pool, dispatcher).result(5) == []
        complete(project, ["t"])
        dispatcher.tick()
        assert (leased(), OrmQ.objects.count()) == ({"t"}, 1)


def test_a_waiting_worker_is_sent_back_when_a_job_needs_it(project):
    with ThreadPoolExecutor() as pool, closing(Dispatcher()) as dispatcher:
        answer = asking(pool, dispatcher)
        for _ in range(5):
            jobs.enqueue(project, "analysis", slow=False)
        dispatcher.tick()
        assert answer.result(2) == []


@pytest.mark.parametrize("taken", [0, 1, 2])
def test_a_waiting_worker_is_sent_back_when_no_other_takes_a_queued_task(project, monkeypatch, taken):
    """The others may seem free and not be, as when the trace that one works on has been deleted."""
    monkeypatch.setattr(jobs, "run", lambda _: None)
    with ThreadPoolExecutor() as pool, closing(Dispatcher()) as dispatcher:
        answer = asking(pool, dispatcher)
        for _ in range(2):
            jobs.enqueue(project, "analysis", slow=False)
        dispatcher.tick()
        for queued in OrmQ.objects.order_by("pk")[:taken]:
            tasks.run_job(*queued.task["args"])
        time.sleep(0.6)
        complete(project, ["t"])
        dispatcher.tick()
        assert answer.result(2) == ([Trace.objects.get().pk] if taken == 2 else [])


def analyses_while_growing(project, wait, *, every, seconds):
    """When each began, in seconds."""
    began, dispatcher = [], Dispatcher()
    for second in range(1, seconds + 1):
        wait(1)
        if not second % every:
            ingest(project, Delivery(spans=[Span(trace_id="t", span_id=f"late{second}", parent_span_id="s0")]))
        dispatcher.tick()
        if leased():
            began.append(second)
            analysis.analyse_due([Trace.objects.get().pk])
    return began


def test_a_trace_that_is_never_quiet_is_analysed_as_it_goes(project, wait):
    ingest(project, Delivery(spans=[Span(trace_id="t", span_id="s0", output="done")]))
    assert analyses_while_growing(project, wait, every=1, seconds=25) == [10, 20]


def test_a_long_trace_rests_between_analyses(project, wait):
    complete(project, ["t"], text=None, spans=740)
    assert analyses_while_growing(project, wait, every=5, seconds=32) == [1, 17, 32]


def test_a_run_that_goes_on_is_searchable_and_fails_only_once_it_has_stopped(project, wait, api, work):
    def step(name, **fields):
        span = Span(trace_id="t", span_id=name, parent_span_id="root", type="llm", input="Where is Oslo?", **fields)
        ingest(project, Delivery(spans=[span]))

    step("first", output="Looking for a zeppelin.")
    wait(30)
    step("second", error=Error(type="TimeoutError", message="timed out"), status="error")
    assert Trace.objects.get().due_at == timezone.now()
    work()
    [found] = api.get("/v1/traces", {"q": "zeppelin"}).json()["results"]
    assert (found["health"], Baseline.objects.count()) == ("degraded", 0)
    assert Trace.objects.get().due_at == timezone.now() + timedelta(minutes=5)
    work()
    trace = Trace.objects.get()
    assert (trace.health, trace.due_at, Baseline.objects.exists()) == ("failed", None, True)
