import signal
import threading

import pytest

import tracelens_client as tl
from tests.live import eventually, free_port
from tests.sdk.sink import Sink
from tracelens_client.exporters import background
from tracelens_client.exporters.background import BackgroundExporter
from tracelens_client.exporters.server import TraceLens


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(background, "FIRST_BACKOFF", 0.01)


def send_to(url, interval=60, **options):
    tl.configure(exporter=BackgroundExporter(TraceLens(url, "key"), interval=interval, **options))


def record(count=1, size=1, name="step"):
    for _ in range(count):
        tl.span(name, input="x" * size).end()


def test_a_full_batch_goes_at_once_with_the_key(sink):
    send_to(sink.url + "/prefix")
    record(250)
    eventually(lambda: len(sink.accepted) == 2)
    assert tl.flush()
    assert [len(request.json["spans"]) for request in sink.requests] == [100, 100, 50]
    assert (sink.requests[0].path, sink.requests[0].headers["authorization"]) == (
        "/prefix/v1/ingest/batch",
        "Bearer key",
    )
    assert len(sink.received("complete")) == 250


def test_a_long_backlog_goes_in_larger_batches(sink):
    release = threading.Event()
    sink.answer = lambda request: release.wait(60) and None
    send_to(sink.url)
    record(2300)
    release.set()
    assert tl.flush()
    assert len(sink.ended()) == 2300 and len(sink.requests) < 15


def test_a_long_span_is_visible_while_it_runs(sink):
    send_to(sink.url, interval=0.02)
    with tl.span("slow", input="question"):
        running = eventually(sink.received)[0]
        assert (running["input"], "end_time" in running, sink.received("complete")) == ("question", False, [])
    eventually(sink.ended)
    assert len(sink.received()) == 2


def test_the_sync_exporter_has_delivered_when_the_span_ends(sink):
    tl.configure(endpoint=sink.url, exporter="sync")
    record()
    assert sink.ended() == ["step"]


def test_a_slow_server_blocks_neither_the_app_nor_a_flush(sink):
    release = threading.Event()
    sink.answer = lambda request: release.wait(60) and None
    send_to(sink.url)
    record(300)
    assert tl.flush(0.05) == tl.Flushed(pending=300, dropped=0)
    release.set()
    assert tl.flush()


def test_retry_after_is_honoured_even_by_a_flush(sink):
    answers = [(503, {"Retry-After": "0.3"}, b""), (429, {}, b""), (500, {}, b""), None]
    sink.answer = lambda request: answers.pop(0)
    send_to(sink.url)
    record()
    eventually(lambda: tl.flush(0.02))
    assert sink.ended() == ["step"]
    assert sink.requests[1].time - sink.requests[0].time >= 0.3


def test_an_outage_caps_memory(sink):
    """In a process of its own, since tracemalloc sees every thread. The peak includes the requests that fail."""
    done = sink.run("""
        import tracemalloc, tracelens_client as tl
        from tracelens_client.exporters.background import BackgroundExporter
        from tracelens_client.exporters.server import TraceLens
        tl.configure(exporter=BackgroundExporter(TraceLens("http://127.0.0.1:9", "key"), max_bytes=10 * 2**20))
        tracemalloc.start()
        for _ in range(10_000):
            tl.span("step", input="x" * 10_000).end()
        tl.flush(0.1)
        print(tracemalloc.get_traced_memory()[1])
    """)
    assert 8 * 2**20 < int(done.stdout) < 20 * 2**20


def test_an_outage_counts_drops_and_loses_nothing_else(caplog):
    port = free_port()
    send_to(f"http://127.0.0.1:{port}", max_bytes=2**20)
    record(2000, size=10_000)
    left = tl.flush(0.1)
    eventually(lambda: "cannot deliver" in caplog.text)
    assert not left and left.pending + left.dropped == 2000
    assert sum("cannot deliver" in line and "Check TRACELENS_ENDPOINT" in line for line in caplog.messages) == 1
    assert sum(int(line.split()[2]) for line in caplog.messages if "queue" in line) == left.dropped
    with Sink(port) as sink:
        assert tl.flush()
        assert len(sink.ended()) == left.pending


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ((401, {}, b"{}"), "Check TRACELENS_API_KEY"),
        ((404, {}, b""), "Check TRACELENS_ENDPOINT"),
        ((200, {"Content-Type": "text/html"}, b"<html>"), "Check TRACELENS_ENDPOINT"),
        ((308, {"Location": "/elsewhere"}, b""), "It points to /elsewhere"),
    ],
)
def test_a_wrong_key_or_endpoint_is_reported_once_and_not_retried(sink, caplog, answer, advice):
    sink.answer = lambda request: answer
    send_to(sink.url)
    for _ in range(3):
        record()
        assert tl.flush() == tl.Flushed(pending=0, dropped=1)
    assert [advice in line for line in caplog.messages] == [True]
    assert len(sink.requests) == 3


def test_rejected_spans_are_counted_with_the_reason(sink, caplog):
    sink.answer = lambda request: (202, {}, b'{"accepted": 1, "rejected": [{"index": 0, "reason": "odd"}]}')
    send_to(sink.url)
    record(2)
    assert tl.flush().dropped == 1
    assert "odd" in caplog.text


def test_a_batch_that_always_fails_does_not_block_the_rest(sink, monkeypatch):
    monkeypatch.setattr(background, "MAX_BACKOFF", 0.001)
    sink.answer = lambda request: (500, {}, b"") if b"poison" in request.body else None
    send_to(sink.url)
    record(5)
    record(name="poison")
    record(5)
    assert tl.flush().dropped == 1
    taken = [request.json["spans"] for request in sink.requests if b"poison" not in request.body]
    assert sum(map(len, taken)) == 10
    record()
    assert tl.flush()


def test_large_spans_are_batched_by_bytes(sink):
    send_to(sink.url)
    record(4, size=3 * 2**20)
    assert tl.flush()
    assert [len(request.json["spans"]) for request in sink.requests] == [1] * 4


def test_a_413_splits_the_batch_and_a_span_too_large_alone_loses_only_its_large_field(sink):
    sink.answer = lambda request: (413, {}, b"") if len(request.body) > 100_000 else None
    send_to(sink.url)
    record(20, size=30_000)
    tl.span("huge", input="x" * 200_000).end("small output")
    assert tl.flush()
    *whole, huge = sink.received()
    assert [len(span["input"]) for span in whole] == [30_000] * 20
    assert (huge.get("input"), huge["output"], huge["attributes"]) == (None, "small output", {"content_dropped": True})


def test_a_remote_server_is_reached_through_the_proxy_and_compressed(sink, monkeypatch):
    monkeypatch.setenv("http_proxy", sink.url)
    monkeypatch.setenv("no_proxy", "")
    send_to("http://127.0.0.2:9")
    record(size=10_000)
    assert tl.flush()
    assert (sink.requests[0].path, sink.ended()) == ("http://127.0.0.2:9/v1/ingest/batch", ["step"])
    assert len(sink.requests[0].body) < 1000


def test_spans_are_sent_at_exit_even_from_an_exit_handler(sink):
    sink.run("""
        import atexit, tracelens_client as tl
        atexit.register(lambda: tl.span("handler").end())
        tl.span("last").end()
    """)
    assert sink.ended() == ["last", "handler"]


def test_exit_with_the_server_down_says_what_was_lost(sink):
    done = sink.run("import tracelens_client as tl; tl.span('a').end()", TRACELENS_ENDPOINT="http://127.0.0.1:9")
    assert "dropped 1 span" in done.stderr


SLOW_EXPORTER = """
        import os, signal, threading, time, tracelens_client as tl
        from tracelens_client.exporters import background
        from tracelens_client.exporters.server import TraceLens
        def configure(url=os.environ["TRACELENS_ENDPOINT"]):
            tl.configure(exporter=background.BackgroundExporter(TraceLens(url, "key"), interval=6000))
        def terminate():
            os.kill(os.getpid(), signal.SIGTERM)
"""


def test_sigterm_sends_what_is_queued_and_what_is_running_and_then_ends_the_process(sink):
    code = """
        configure()
        tl.span("done").end()
        with tl.span("running"):
            terminate()
            print("went on")
    """
    assert sink.run(SLOW_EXPORTER + code, status=-signal.SIGTERM).stdout == ""
    assert (sink.ended(), [span["name"] for span in sink.received()]) == (["done"], ["done", "running"])


def test_sigterm_ends_the_process_even_if_the_flush_is_stuck(sink):
    code = """
        background._before_sigterm._timeout = 0.05
        configure()
        (exporter,), held = background._exporters, threading.Event()
        threading.Thread(target=lambda: (exporter._lock.acquire(), held.set(), time.sleep(600))).start()
        held.wait()
        terminate()
    """
    sink.run(SLOW_EXPORTER + code, status=-signal.SIGTERM)


def test_an_apps_own_sigterm_handler_stays_in_charge(sink):
    code = """
        for own in (signal.SIG_IGN, lambda *_: None):
            signal.signal(signal.SIGTERM, own)
            configure()
            tl.span("before").end()
            assert signal.getsignal(signal.SIGTERM) is own
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        configure()
        if os.fork() == 0:
            os._exit(signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL)
        assert os.wait()[1] == 0
        previous = signal.signal(signal.SIGTERM, lambda *details: previous(*details))
        terminate()
        tl.span("after").end()
    """
    sink.run(SLOW_EXPORTER + code)
    assert sorted(sink.ended()) == ["after", "before", "before"]


def test_a_finished_trace_does_not_wait_for_the_interval(sink, monkeypatch):
    monkeypatch.setattr(background, "SENDS_PER_INTERVAL", 10**6)
    send_to(sink.url, interval=6000)
    for count in (1, 2):
        with tl.span("root"):
            record()
        eventually(lambda count=count: sink.ended() == ["step", "root"] * count)
    assert len(sink.requests) == 2


def test_forked_children_send_their_own_spans_once(sink):
    sink.run("""
        import multiprocessing, os, sys, tracelens_client as tl
        def work(name):
            tl.span(name).end()
        work("sent before")
        tl.flush()
        work("queued before")
        with tl.span("inherited"):
            if os.fork() == 0:
                work("fork")
                sys.exit()
            os.wait()
            work("parent")
        forking = multiprocessing.get_context("fork")
        process = forking.Process(target=work, args=["process"])
        process.start()
        process.join()
        with forking.Pool(2) as pool:
            pool.map(work, ["pool 1", "pool 2"])
    """)
    names = ["fork", "inherited", "parent", "pool 1", "pool 2", "process", "queued before", "sent before"]
    eventually(lambda: len(sink.ended()) >= len(names))
    assert sorted(sink.ended()) == names
    assert len({span["span_id"] for span in sink.received()}) == len(names)


def test_the_real_server_stores_what_was_recorded(server):
    tl.configure(endpoint=server.url, api_key=server.key, pipeline_version="7")
    with tl.span("root", input={"text": "nul\0", "big": 2**64 + 1, "score": float("nan")}) as root:
        assert tl.flush()
        root.set_usage(input_tokens=3)
        root.set_output("answer")
    tl.flag(root, "wrong", expected="right")
    assert tl.flush()
    stored = eventually(lambda: (span := server.analysed(root.trace_id)["spans"][0]).get("output") and span)
    assert stored["input"] == {"text": "nul\ufffd", "big": 2**64 + 1, "score": "NaN"}
    assert server.http.get(tl.trace_url(root)).status_code == 302
