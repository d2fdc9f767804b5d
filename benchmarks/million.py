"""Page times at a million spans, as a Markdown table. On SQLite, or on the empty database that DATABASE_URL names.

An empty FOLDER is first filled by `benchmarks.fill`, whose help says how. A filled one is timed as it is.
"""

import os
from pathlib import Path

import click

from benchmarks import fill, pages, servers
from benchmarks.throughput import median_rate
from tests.live import PASSWORD, Server

SPANS, ROUNDS = 10_000, 3


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--spans", default=1_000_000, show_default=True, help="To fill it with.")
@click.option("--requests", default=30, show_default=True, type=click.IntRange(2), help="For each page.")
@click.option("--ingest", is_flag=True, help="Then compare ingest with an empty server's. SQLite only; it adds traces.")
def main(folder: Path, spans: int, requests: int, ingest: bool) -> None:
    database_url = os.environ.get("DATABASE_URL", "")
    if ingest and database_url:
        raise click.UsageError("--ingest is for SQLite")
    if not any(folder.glob("*")):
        fill.fill(folder, spans)
    server = Server(folder, env={"DATABASE_URL": database_url}).start()
    try:
        click.echo("{spans:,} spans in {traces:,} traces.\n".format(**server.http.get("/v1/stats").json()))
        for line in pages.table(pages.log_in(server.url, "admin", PASSWORD), requests):
            click.echo(line)
    finally:
        server.stop()
    if ingest:
        empty, full = _ingest_rate(None), _ingest_rate(folder)
        click.echo(f"\nStored spans a second: {empty:,.0f} when empty, {full:,.0f} when full ({full / empty:.0%}).")


def _ingest_rate(folder: Path | None) -> float:
    with servers.tracelens(folder=folder) as server:
        return median_rate(server, SPANS, server.stored_spans(), ROUNDS)


if __name__ == "__main__":
    main()
