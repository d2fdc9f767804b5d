"""Ingest beside MLflow: rate, rate with analysis, the other protocols, and disk. Prints a Markdown table.

With `--data`, real agents' runs are a second load.
"""

import statistics
import time
from pathlib import Path

import click

from benchmarks import agent_runs, load, servers
from benchmarks.servers import Running

SETTLE_SECONDS = 10  # MLflow starts its job runners after it first answers.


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


def on_real_runs(program: Path, postgres: str | None, runs: agent_runs.Runs) -> list[tuple[str, float, float]]:
    with servers.mlflow(program, postgres) as peer:
        time.sleep(SETTLE_SECONDS)
        empty = peer.disk_bytes()
        peer_rate = stored_rate(peer, runs.bodies, spans=runs.spans)
        peer_disk = (peer.disk_bytes() - empty) / runs.spans
    with servers.tracelens(postgres) as ours:
        empty, began = ours.disk_bytes(), time.monotonic()
        rate = stored_rate(ours, runs.bodies, spans=runs.spans)
        drain(ours)
        analysed_rate = runs.spans / (time.monotonic() - began)
        assert ours.get("/v1/stats")["traces"] == runs.traces
        assert not ours.get("/v1/traces", health="pending")["results"], "some traces were not analysed"
        disk = (ours.disk_bytes() - empty) / runs.spans
    sent = f"{runs.traces:,} real runs, {runs.spans:,} spans, {sum(map(len, runs.bodies)) / 1e6:,.0f} MB"
    return [
        (f"Stored spans a second, over {sent}", rate, peer_rate),
        ("Stored, analysed and searchable, real runs", analysed_rate, peer_rate),
        ("Disk bytes a span, real runs", disk, peer_disk),
    ]


@click.command(help=__doc__)
@click.option(
    "--mlflow", "program", type=Path, required=True, help="MLflow's executable, in an environment of its own."
)
@click.option("--postgres", help="A PostgreSQL server's URL; without it both use SQLite.")
@click.option("--spans", default=10_000, show_default=True, help="In each round.")
@click.option("--rounds", default=3, show_default=True)
@click.option("--backlog", default=100_000, show_default=True, help="Spans to store, analyse and index.")
@click.option("--seed", default=1, show_default=True)
@click.option("--data", type=Path, help="The folder that holds real_runs/.")
@click.option("--every", default=1, show_default=True, help="Take every so many of the real runs.")
def main(
    program: Path, postgres: str | None, spans: int, rounds: int, backlog: int, seed: int, data: Path | None, every: int
) -> None:
    with servers.mlflow(program, postgres) as peer:
        time.sleep(SETTLE_SECONDS)
        empty = peer.disk_bytes()
        peer_rate = median_rate(peer, spans, seed, rounds)
        peer_disk = (peer.disk_bytes() - empty) / peer.stored_spans()
    rates = {}
    for wire in load.WIRES:
        with servers.tracelens(postgres) as ours:
            rates[wire] = median_rate(ours, spans, seed, rounds, wire)
    bodies = load.build(backlog, seed + rounds)
    with servers.tracelens(postgres) as ours:
        empty, began = ours.disk_bytes(), time.monotonic()
        long_rate = stored_rate(ours, bodies)
        drain(ours)
        analysed_rate = backlog / (time.monotonic() - began)
        found = ours.get("/v1/traces", q=load.RARE_WORD, limit=1000)["results"]
        assert len(found) == min(backlog // 1000, 1000), "search misses traces"
        assert not ours.get("/v1/traces", health="pending")["results"], "some traces were not analysed"
        disk = (ours.disk_bytes() - empty) / backlog
    rows = [
        ("Stored spans a second, OTLP", rates["OTLP"], peer_rate),
        (f"The same over {backlog:,} spans", long_rate, peer_rate),
        (f"Stored, analysed and searchable, over {backlog:,} spans", analysed_rate, peer_rate),
        ("Disk bytes a span", disk, peer_disk),
        *(on_real_runs(program, postgres, agent_runs.build(data, every=every)) if data else ()),
    ]
    click.echo(f"| {'PostgreSQL' if postgres else 'SQLite'} | TraceLens | MLflow | Ratio |\n|---|---|---|---|")
    for measure, own, other in rows:
        click.echo(f"| {measure} | {own:,.0f} | {other:,.0f} | {own / other:.3g} |")
    for wire in ("native", "LangSmith"):
        click.echo(
            f"| Stored spans a second, {wire} | {rates[wire]:,.0f} | | {rates[wire] / rates['OTLP']:.0%} of OTLP |"
        )


if __name__ == "__main__":
    main()
