"""How cost grows with a trace: disk, analysis, waiting and memory. Prints a Markdown table."""

import gc
import json
import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import click
import httpx
import msgspec

from benchmarks import agent_runs, analysis_speed, load, servers
from benchmarks.accuracy import sources
from benchmarks.pages import log_in
from benchmarks.servers import Running
from benchmarks.throughput import drain
from detection.baselines.baseline import Baseline
from detection.baselines.learning import learn
from detection.detect import Knowledge, detect
from forensics.diagnose import diagnose
from ingest.merge import build_record
from ingest.record import Record
from tests.live import PASSWORD, eventually
from tracelens_client.wire import Batch, Span, Trace

Row = tuple[str, str]
IDLE_SECONDS = 15
CALLS, DISTINCT_BYTES = 400, 400_000
FEW_ROWS, MANY_ROWS, LARGE_TRACES = 2000, 20_000, 12
FLAGS, PAGE_POLL_SECONDS = 9, 0.4  # As often as the page asks.


def table_run(rows: int, seed: int) -> Record:
    """A SQL result that is passed on in a prompt."""
    rng, question = random.Random(seed), "Which customer spent the most?"
    result = [
        {"order": f"A-{rng.randrange(10**7)}", "customer": load.text(rng, 20), "total": rng.randrange(10**6) / 100}
        for _ in range(rows)
    ]
    answer = "{customer} spent the most, {total}.".format(**max(result, key=lambda row: row["total"]))
    prompt = [{"role": "user", "content": f"{question}\n\nRows:\n{json.dumps(result)}"}]
    ids = {"trace_id": f"table-{rows}-{seed}", "parent_span_id": "root"}
    spans = [
        Span(trace_id=ids["trace_id"], span_id="root", input=question, output=answer),
        Span(**ids, span_id="sql", type="tool", input={"sql": "SELECT * FROM orders"}, output=result),
        Span(**ids, span_id="answer", type="llm", input=prompt, output=answer),
    ]
    return build_record(Trace(trace_id=ids["trace_id"]), spans)


def cpu_seconds(record: Record, baselines: dict[str, Baseline]) -> float:
    """As a worker does it: compared with the runs before, which it then joins."""
    began = time.process_time()
    diagnose(detection := detect(record, Knowledge(baselines=baselines)))
    learn(baselines, detection)
    detection.view.release()
    return time.process_time() - began


def analysis(data: Path | None) -> Iterator[Row]:
    gc.freeze()
    gc.set_threshold(20_000, 100)  # As in a worker.
    if data:
        cases = sources.read_cases(data / "real_runs" / "swe_gemini.jsonl.xz", "real", as_spans=True).cases
        baselines: dict[str, Baseline] = {}
        mean = statistics.fmean(cpu_seconds(case.record, baselines) for case in cases)
        yield f"Analysis of a coding agent's run as spans, mean CPU of {len(cases)}", f"{1000 * mean:.0f} ms"
    few, many = (
        statistics.median(cpu_seconds(table_run(rows, seed), {}) for seed in range(3)) for rows in (FEW_ROWS, MANY_ROWS)
    )
    yield f"CPU for a table of {MANY_ROWS:,} rows, against {FEW_ROWS:,}", f"{many:.2f} s, {many / few:.1f}x"


def send(client: httpx.Client, record: Record) -> None:
    batch = Batch(traces=[record.trace], spans=record.spans, complete=[record.trace.trace_id])
    client.post("/v1/ingest/batch", content=msgspec.json.encode(batch)).raise_for_status()


def long_run_disk(server: Running) -> Row:
    empty, run = server.disk_bytes(), agent_runs.as_otlp([agent_runs.long_run(CALLS, DISTINCT_BYTES)], batch=10)
    load.post(server.url, "OTLP", server.headers, run.bodies)
    drain(server)
    assert server.stored_spans() == run.spans
    sent = f"{DISTINCT_BYTES / 1e6} MB of distinct text, {sum(map(len, run.bodies)) / 1e6:.0f} MB as sent"
    return f"Disk for an agent's {CALLS} calls ({sent})", f"{(server.disk_bytes() - empty) / 1e6:.1f} MB"


def wait_behind_large(server: Running, client: httpx.Client) -> Row:
    for record in [table_run(MANY_ROWS, seed) for seed in range(LARGE_TRACES)]:
        send(client, record)
    waits: list[float] = []
    while server.get("/v1/stats")["pending_traces"]:
        trace = Trace(trace_id=f"small-{len(waits)}")
        send(client, build_record(trace, [Span(trace_id=trace.trace_id, span_id="s", input="Hi", output="Hello")]))
        began = time.monotonic()
        eventually(lambda name=trace.trace_id: server.get(f"/v1/traces/{name}")["health"] != "pending", seconds=120)
        waits.append(time.monotonic() - began)
    return f"Wait of a small trace behind {LARGE_TRACES} such tables, worst of {len(waits)}", f"{max(waits):.2f} s"


def flag_to_verdict(server: Running, client: httpx.Client) -> Row:
    """Each worker loads the encoder for its first flag, and the worst time includes that."""
    rng, times = random.Random(0), []
    browser = log_in(server.url, "admin", PASSWORD)
    for number in range(FLAGS):
        record, name = analysis_speed.flagged_trace(20, rng), f"flagged-{number}"
        for part in (record.trace, *record.spans):
            part.trace_id = name
        send(client, record)
        drain(server)
        began = time.monotonic()
        flag = {"reason": "Wrong", "expected": record.flags[0].expected}
        client.post(f"/v1/traces/{name}/flags", json=flag).raise_for_status()
        while "Analysing this trace" in (page := browser.get(f"/p/default/traces/{name}").raise_for_status().text):
            time.sleep(PAGE_POLL_SECONDS)
        times.append(time.monotonic() - began)
        assert any(opening in page for opening in ("Root cause", "Likely cause", "Best guess"))
    measure = f"A flag to its verdict on the page, 20 spans, median and worst of {FLAGS}"
    return measure, f"{statistics.median(times):.2f} s, {max(times):.2f} s"


def served(postgres: str | None) -> Iterator[Row]:
    with servers.tracelens(postgres) as server, httpx.Client(base_url=server.url, headers=server.headers) as client:
        client.timeout = httpx.Timeout(120)
        time.sleep(IDLE_SECONDS)
        yield "Idle memory (PSS) after a first start", f"{server.memory_mib():.0f} MiB"
        yield long_run_disk(server)
        yield flag_to_verdict(server, client)
        yield wait_behind_large(server, client)


@click.command(help=__doc__)
@click.option("--data", type=Path, help="The folder that holds real_runs/.")
@click.option("--postgres", help="A PostgreSQL server's URL; without it, SQLite.")
def main(data: Path | None, postgres: str | None) -> None:
    click.echo("| Measure | Figure |\n|---|--:|")
    for rows in (served(postgres), analysis(data)):
        for measure, figure in rows:
            click.echo(f"| {measure} | {figure} |")


if __name__ == "__main__":
    main()
