"""Ingest rate and page times as one SQLite server grows to a million spans. Prints Markdown; takes about 15 minutes."""

import click

from benchmarks import pages, servers
from benchmarks.throughput import median_rate
from tests.live import KEY, PASSWORD

SPANS, ROUNDS = 10_000, 3


@click.command(help=__doc__)
@click.option("--grow-to", "sizes", multiple=True, type=int, default=[100_000, 1_000_000], show_default=True)
def main(sizes: tuple[int, ...]) -> None:
    with servers.tracelens() as server:
        empty = median_rate(server, SPANS, 1, ROUNDS)
        pages.main.callback(server.url, "admin", PASSWORD, "default", 60, sizes, KEY)
        full = median_rate(server, SPANS, 1 + ROUNDS, ROUNDS)
        disk = server.disk_bytes() / server.stored_spans()
    click.echo(f"\nStored spans a second: {empty:,.0f} when empty, {full:,.0f} when full ({full / empty:.0%}).")
    click.echo(f"Disk: {disk:,.0f} bytes a span.")


if __name__ == "__main__":
    main()
