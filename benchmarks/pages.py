"""The 95th percentile of each console page's time on a running server, as a Markdown table.

A time is one request over a kept-alive connection, until the last byte, so it is a little more than the server's own.
With --grow-to, the project is first filled to that many spans and the workers are waited for; give it twice to compare.
"""

import html
import json
import random
import re
import statistics
import time
from collections.abc import Callable
from itertools import islice

import click
import httpx

from benchmarks import load

QUICK, SLOW = 50, 200  # Targets in milliseconds.
WARM_UP = 3
TURNS_A_SESSION, USERS, VERSIONS, FLAGGED_ONE_IN, DAYS = 4, 500, 8, 50, 30
APPS, SCORED_ONE_IN = 2, 5
Page = tuple[str, int, Callable[[], str]]


def log_in(url: str, username: str, password: str) -> httpx.Client:
    client = httpx.Client(base_url=url, timeout=120)
    client.get("/login").raise_for_status()
    form = {"username": username, "password": password, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
    if not client.post("/login", data=form).is_redirect:
        raise click.ClickException("the server refused this login")
    return client


def body(steps: list[load.Step], rng: random.Random, first_trace: int) -> bytes:
    """The usual load, spread over a month, with the sessions, versions, flags and so on that pages filter by."""
    back = rng.randrange(DAYS * 86400) * 10**9
    batch = json.loads(load.as_native([s._replace(start_ns=s.start_ns - back, end_ns=s.end_ns - back) for s in steps]))
    for number, trace in enumerate(batch["traces"], first_trace):
        session = number // TURNS_A_SESSION
        trace |= {"session_id": f"chat-{session}", "user_id": f"user-{session % USERS}"}
        trace |= {"pipeline_version": f"v{number % VERSIONS}", "app": f"app-{session % APPS}"}
        trace |= {"metadata": {"plan": "free" if session % 10 else "paid", "request": f"r{number}"}}
        if number % SCORED_ONE_IN == 0:
            score = {"trace_id": trace["trace_id"], "name": "stars", "value": rng.randint(1, 5)}
            batch.setdefault("scores", []).append(score)
        if number % FLAGGED_ONE_IN == 0:
            batch.setdefault("flags", []).append({"trace_id": trace["trace_id"], "reason": "wrong"})
    return json.dumps(batch).encode()


def grow(url: str, key: str, spans: int) -> None:
    headers = {"Authorization": f"Bearer {key}"}

    def stats() -> dict:
        return httpx.get(f"{url}/v1/stats", headers=headers, timeout=120).raise_for_status().json()

    have = stats()
    rng, per_batch = random.Random(have["spans"]), load.BATCH // len(load.STEPS)
    batches = enumerate(load.batches(max(spans - have["spans"], 0), seed=have["spans"]))
    while part := [body(steps, rng, have["traces"] + n * per_batch) for n, steps in islice(batches, 200)]:
        load.post(url, "native", headers, part)
    while stats()["pending_traces"]:
        time.sleep(2)


def pages(client: httpx.Client, base: str, rng: random.Random) -> list[Page]:
    """Each page is asked for with changing arguments, taken from both ends of what is stored."""

    def links(address: str, pattern: str) -> list[str]:
        return [html.unescape(link) for link in re.findall(pattern, client.get(base + address).text)]

    ends = ("traces?limit=500", "traces?limit=500&sort=oldest")
    traces = [link for end in ends for link in links(end, rf'href="{base}(traces/[^"]+)"')]
    cursors = [link for end in ends for link in links(end, r'href="[^"]*(cursor=[^"&]+)')]
    sessions = links("sessions?limit=200", rf'href="{base}(sessions/conversation[^"]+)"')
    if not traces:
        raise click.ClickException("the project has no traces; give --grow-to and --key")
    listed: list[Page] = [
        ("List", QUICK, lambda: "traces"),
        ("List, a later page", QUICK, lambda: f"traces?{rng.choice(cursors or [''])}"),
        ("List, sorted", QUICK, lambda: f"traces?sort={rng.choice(['oldest', 'duration', 'tokens', 'cost'])}"),
        ("Filter by status or flag", QUICK, lambda: "traces?" + rng.choice(["status=failed", "flagged=true"])),
        (
            "Filter by metadata",
            QUICK,
            lambda: f"traces?metadata.{rng.choice(['plan=free', 'plan=paid', 'request=r7'])}",
        ),
        ("Filter by score", QUICK, lambda: f"traces?score=stars<{rng.randint(2, 5)}"),
        ("Filter by time", QUICK, lambda: f"traces?window={rng.choice(['1h', '24h', '7d', '30d'])}"),
        ("Filter by user", QUICK, lambda: f"traces?user=user-{rng.randrange(USERS)}"),
        ("Filter by component", QUICK, lambda: f"traces?component={rng.choice(load.STEPS)[0]}"),
        ("Filter by model and version", QUICK, lambda: f"traces?model={load.MODEL}&version=v{rng.randrange(VERSIONS)}"),
        ("Trace", QUICK, lambda: rng.choice(traces)),
        ("Failures", QUICK, lambda: f"failures?window={rng.choice(['24h', '7d', '30d'])}"),
        ("Failures, filtered", QUICK, lambda: f"failures?{rng.choice(['app=app-0', 'version=v1'])}"),
        ("Sessions", QUICK, lambda: "sessions"),
        ("Sessions, filtered", QUICK, lambda: f"sessions?{rng.choice(['app=app-0', 'status=failed', 'user=user-7'])}"),
        ("Review", QUICK, lambda: f"review?show={rng.choice(['waiting', 'suspicious'])}"),
        ("Search, a common word", SLOW, lambda: f"traces?q={rng.choice(load.WORDS[:18])}"),
        ("Search, a rare word", SLOW, lambda: f"traces?q={rng.choice([load.RARE_WORD, *load.WORDS[-5:]])}"),
        ("Search, three words", SLOW, lambda: f"traces?q={'+'.join(rng.sample(load.WORDS, 3))}"),
        ("Search, sorted by cost", SLOW, lambda: f"traces?q={rng.choice(load.WORDS[:500])}&sort=cost"),
        (
            "Dashboard",
            QUICK,
            lambda: f"dashboard?window={rng.choice(['24h', '30d'])}&by={rng.choice(['component', 'model', 'version'])}",
        ),
        ("Dashboard of an app", QUICK, lambda: f"dashboard?window={rng.choice(['24h', '30d'])}&app=app-0"),
        ("Dashboard, filtered by metadata", SLOW, lambda: "dashboard?window=7d&metadata.plan=paid"),
    ]
    return listed + ([("One session", QUICK, lambda: rng.choice(sessions))] if sessions else [])


def measure(client: httpx.Client, base: str, requests: int) -> dict[tuple[str, int], tuple[float, float]]:
    """By page and target: the 95th percentile, and the mean size of the reply, which shows a page that was empty."""
    results = {}
    for name, target, address in pages(client, base, random.Random(0)):
        replies = [client.get(base + address()).raise_for_status() for _ in range(WARM_UP + requests)][WARM_UP:]
        times = [reply.elapsed.total_seconds() * 1000 for reply in replies]
        size = statistics.mean(len(reply.content) for reply in replies)
        results[name, target] = statistics.quantiles(times, n=20, method="inclusive")[-1], size
    return results


@click.command(help=__doc__)
@click.argument("url")
@click.option("--username", default="admin", show_default=True)
@click.option("--password", required=True, envvar="TRACELENS_INIT_PASSWORD")
@click.option("--project", default="default", show_default=True)
@click.option("--requests", default=60, show_default=True, type=click.IntRange(2), help="For each page.")
@click.option("--grow-to", "sizes", multiple=True, type=int, metavar="SPANS")
@click.option("--key", envvar="TRACELENS_INIT_API_KEY", help="A full key of the project, for --grow-to.")
def main(url: str, username: str, password: str, project: str, requests: int, sizes: tuple[int], key: str) -> None:
    if sizes and not key:
        raise click.UsageError("--grow-to needs --key")
    columns = {}
    for size in sorted(sizes) or [None]:
        if size:
            grow(url, key, size)
        title = f"p95 at {size:,} spans" if size else "p95"
        columns[title] = measure(log_in(url, username, password), f"/p/{project}/", requests)
    runs = list(columns.values())
    titles = ["Page", "Target", *columns, *["Ratio"] * (len(runs) > 1), "HTML"]
    click.echo(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
    for page, (last, size) in runs[-1].items():
        ratio = [f"{last / runs[0][page][0]:.1f}"] if len(runs) > 1 else []
        times = [f"{run[page][0]:.0f} ms" for run in runs]
        click.echo(f"| {' | '.join([page[0], f'{page[1]} ms', *times, *ratio, f'{size / 1000:.0f} KB'])} |")


if __name__ == "__main__":
    main()
