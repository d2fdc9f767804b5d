"""Start-up, idle memory and search at 20,000 spans, beside MLflow and Phoenix, on SQLite. Prints a Markdown table."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import click
import httpx

from benchmarks import load, servers
from benchmarks.servers import Running
from benchmarks.throughput import drain, stored_rate

IDLE_SECONDS, SEARCHES = 20, 30
PHOENIX_SEARCH = """query ($filter: String!) { projects { edges { node { spans(first: 50, filterCondition: $filter) {
    edges { node { name startTime trace { traceId } } } } } } } }"""


def search_tracelens(client: httpx.Client) -> int:
    return len(client.get("/v1/traces", params={"q": load.RARE_WORD}).raise_for_status().json()["results"])


def search_mlflow(client: httpx.Client) -> int:
    query = {
        "locations": [{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}],
        "filter": f"trace.text LIKE '%{load.RARE_WORD}%'",
        "max_results": 50,
    }
    return len(client.post("/api/3.0/mlflow/traces/search", json=query).raise_for_status().json()["traces"])


def search_phoenix(client: httpx.Client) -> int:
    query = {"query": PHOENIX_SEARCH, "variables": {"filter": f"'{load.RARE_WORD}' in output.value"}}
    projects = client.post("/graphql", json=query).raise_for_status().json()["data"]["projects"]["edges"]
    return sum(len(project["node"]["spans"]["edges"]) for project in projects)


def measure(server: Running, search: Callable[[httpx.Client], int], spans: int) -> list[float]:
    time.sleep(IDLE_SECONDS)
    idle = server.memory_mib()
    stored_rate(server, load.build(spans, seed=7))
    if server.name == "TraceLens":
        drain(server)
    else:
        server.sql("ANALYZE")  # Without it MLflow's search takes most of a minute.
    times = []
    with httpx.Client(base_url=server.url, headers=server.headers, timeout=120) as client:
        for _ in range(SEARCHES):
            began = time.perf_counter()
            assert search(client) == spans // 1000, f"{server.name} did not find every match"
            times.append((time.perf_counter() - began) * 1000)
    loaded = server.memory_mib()
    time.sleep(2 * IDLE_SECONDS)
    return [server.ready_seconds, idle, loaded, server.memory_mib(), statistics.median(times)]


@click.command(help=__doc__)
@click.option("--mlflow", type=Path, help="MLflow's executable, in an environment of its own.")
@click.option("--phoenix", type=Path, help="Phoenix's executable, likewise.")
@click.option("--spans", default=20_000, show_default=True)
def main(mlflow: Path | None, phoenix: Path | None, spans: int) -> None:
    columns = {}
    chosen = [(servers.tracelens(), search_tracelens)]
    chosen += [(servers.mlflow(mlflow), search_mlflow)] if mlflow else []
    chosen += [(servers.phoenix(phoenix), search_phoenix)] if phoenix else []
    for starting, search in chosen:
        with starting as server:
            columns[server.name] = measure(server, search, spans)
        click.echo(f"{server.name}: {columns[server.name]}", err=True)
    measures = (
        "First start, s",
        "Idle memory (PSS), MiB",
        "Just after the load, MiB",
        "40 s later, MiB",
        "Search over HTTP, median ms",
    )
    click.echo(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, *figures in zip(measures, *columns.values(), strict=True):
        click.echo(f"| {name} | {' | '.join(f'{figure:,.1f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
