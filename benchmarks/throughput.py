"""Ingest beside MLflow: rate, rate with analysis, the other protocols, and disk. Prints a Markdown table.

With `--data`, real agents' runs are a second load.
"""

import statistics
import time
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks import agent_runs, load, servers
from benchmarks.servers import Running

MEASURES = (
    "Spans stored a second",
    "Also analysed and searchable",
    "Server's CPU for a trace, ms",
    "Disk bytes a span",
)


def stored_rate(server: Running, bodies: list[bytes], wire: str = "OTLP", spans: int | None = None) -> float:
    """Spans a second, from the first request until the store counts them all."""
    spans = spans or len(bodies) * load.BATCH
    wanted = server.stored_spans() + spans
    began = time.monotonic()
    load.post(server.url, wire, server.headers, bodies)
    while server.stored_spans() < wanted:
        time.sleep(0.05)
    return spans / (time.monotonic() - began)


def drain(server: Running) -> None:
    while server.get("/v1/stats")["pending_traces"]:
        time.sleep(0.25)


def median_rate(server: Running, spans: int, first_seed: int, rounds: int, wire: str = "OTLP") -> float:
    rates = []
    for seed in range(first_seed, first_seed + rounds):
        rates.append(stored_rate(server, load.build(spans, seed, wire), wire))
        if server.name == "TraceLens":
            drain(server)
    click.echo(f"{server.name}, {wire}: {', '.join(f'{rate:,.0f}' for rate in rates)}", err=True)
    return statistics.median(rates)


class Costs(NamedTuple):
    stored: float  # Spans a second.
    analysed: float
    cpu_ms: float  # For a trace.
    disk_bytes: float  # For a span.


def costs(server: Running, runs: agent_runs.Runs) -> Costs:
    """On an empty server. A peer only stores."""
    server.settle()
    empty, used, began = server.disk_bytes(), server.cpu_seconds(), time.monotonic()
    stored = analysed = stored_rate(server, runs.bodies, spans=runs.spans)
    if server.name == "TraceLens":
        drain(server)
        analysed = runs.spans / (time.monotonic() - began)
    cpu_ms = 1000 * (server.cpu_seconds() - used) / runs.traces
    if server.name == "TraceLens":
        assert server.get("/v1/stats")["traces"] == runs.traces
        assert not server.get("/v1/traces", health="pending")["results"], "some traces were not analysed"
    return Costs(stored, analysed, cpu_ms, (server.disk_bytes() - empty) / runs.spans)


def compared(name: str, runs: agent_runs.Runs, own: Costs, peer: Costs) -> None:
    sent = f"{runs.traces:,} traces, {runs.spans:,} spans, {sum(map(len, runs.bodies)) / 1e6:,.0f} MB"
    click.echo(f"| **{name}**: {sent} | | | |")
    for measure, ours, theirs in zip(MEASURES, own, peer, strict=True):
        form = ",.1f" if min(ours, theirs) < 100 else ",.0f"
        click.echo(f"| {measure} | {ours:{form}} | {theirs:{form}} | {ours / theirs:.3g} |")


@click.command(help=__doc__)
@click.option(
    "--mlflow", "program", type=Path, required=True, help="MLflow's executable, in an environment of its own."
)
@click.option("--postgres", help="A PostgreSQL server's URL; without it both use SQLite.")
@click.option("--spans", default=30_000, show_default=True, help="Of the seeded load.")
@click.option("--seed", default=1, show_default=True)
@click.option("--protocols", is_flag=True, help="Also compare storing over each protocol.")
@click.option("--data", type=Path, help="The folder that holds real_runs/.")
@click.option("--every", default=1, show_default=True, help="Take every so many of the real runs.")
def main(
    program: Path, postgres: str | None, spans: int, seed: int, protocols: bool, data: Path | None, every: int
) -> None:
    click.echo(f"| {'PostgreSQL' if postgres else 'SQLite'} | TraceLens | MLflow | Ratio |\n|---|--:|--:|--:|")
    loads = {"Seeded load": agent_runs.Runs(load.build(spans, seed), spans // len(load.STEPS), spans)}
    loads |= {"Real runs": agent_runs.build(data, every=every)} if data else {}
    for name, runs in loads.items():
        with servers.mlflow(program, postgres) as peer:
            theirs = costs(peer, runs)
        with servers.tracelens(postgres) as ours:
            own = costs(ours, runs)
            if name == "Seeded load":
                found = ours.get("/v1/traces", q=load.RARE_WORD, limit=1000)["results"]
                assert len(found) == min(spans // 1000, 1000), "search misses traces"
        compared(name, runs, own, theirs)
    for wire in load.WIRES if protocols else ():
        with servers.tracelens(postgres) as ours:
            click.echo(f"| Spans stored a second, {wire} | {median_rate(ours, spans, seed, 3, wire):,.0f} | | |")


if __name__ == "__main__":
    main()
