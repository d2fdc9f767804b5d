"""The median and 95th percentile of each console page's time, on a server that holds the traffic of `benchmarks.fill`.

A time is one request over a kept-alive connection, until the last byte, so it is a little more than the server's own.
Each page is asked for with changing arguments, taken from both ends of what is stored.
"""

import html
import random
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import click
import httpx

from benchmarks import fill

QUICK, SLOW = 50, 200  # Targets in milliseconds: for pages, and for searches and comparisons.
WARM_UP = 3
BASE = "/p/default/"
COMMON_WORDS, RARER_WORDS = ("the", "and", "you", "for", "is"), ("vaccination", "croissant", "warranty", "overdraft")
SETTINGS = (
    "setup",
    "agents",
    "checks",
    "scores",
    "masking",
    "webhook",
    "members",
    "keys",
    "models",
    "pipelines",
    "audit",
)


class Page(NamedTuple):
    name: str
    target: int
    addresses: Sequence[str]


def log_in(url: str, username: str, password: str) -> httpx.Client:
    client = httpx.Client(base_url=url, timeout=120)
    client.get("/login").raise_for_status()
    form = {"username": username, "password": password, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
    if not client.post("/login", data=form).is_redirect:
        raise click.ClickException("the server refused this login")
    return client


def pages(read: Callable[[str], str]) -> list[Page]:
    """`read` gives the HTML of one of the project's pages, for its links."""

    def links(address: str, pattern: str) -> list[str]:
        return list(dict.fromkeys(map(html.unescape, re.findall(pattern, read(address)))))

    def each(pattern: str, values: Sequence[object]) -> list[str]:
        return [pattern.format(value) for value in values]

    def traces(query: str) -> list[str]:
        ends = (f"traces?limit=200&sort={sort}&{query}" for sort in ("newest", "oldest"))
        return [link for end in ends for link in links(end, rf'href="{BASE}(traces/[^"?]+)"')]

    failed, groups = traces("status=failed"), links("failures?window=30d", r"failures/(\d+)/origin")
    apps, versions = each("app={}", [*fill.TRAFFIC]), each("version=v{}", range(len(fill.DEPLOYS) + 1))
    plans, windows = each("metadata.plan={}", ["free", "pro"]), each("window={}", ["24h", "7d", "30d"])
    users, now = each("user=user-{}", range(50)), datetime.now(UTC)
    dates = [f"since={now - timedelta(days=days, hours=5):%FT%RZ}&until={now:%FT%RZ}" for days in (1, 9, 20)]
    deploys = [f"before_version=v{n}&version=v{n + 1}" for n in range(len(fill.DEPLOYS))]
    cursors = links("traces?limit=500", r'href="[^"]*(cursor=[^"&]+)')
    listed = {
        "List": ["traces", *each("traces?{}", cursors)],
        "List, sorted": each("traces?sort={}", ["oldest", "duration", "tokens", "cost", "suspicion"]),
        "List of an app, sorted": [f"traces?sort={sort}&{app}" for sort in ("cost", "duration") for app in apps],
        "List by status, flag or period": each("traces?{}", ["status=failed", "flagged=true", *windows, *dates]),
        "List by app, version or user": each("traces?{}", [*apps, *versions, *users[:5]]),
        "List by metadata or score": each(
            "traces?{}", [*plans, "metadata.request=r7", "score=stars<2", "score=tone=curt"]
        ),
        "List of a group": each("traces?group={}", groups),
        "List's filter dialog": ["trace-list/filters"],
        "Trace": traces("") + failed,
        "Failures": each("failures?{}", windows),
        "Failures of an app or version": each("failures?window=30d&{}", apps + versions),
        "Failures by metadata or dates": each("failures?{}", [*each("window=30d&{}", plans), *dates]),
        "A group's origin": each("failures/{}/origin", groups),
        "A group's summary": each("failures/{}/summary", groups),
        "Sessions": ["sessions"],
        "Sessions, filtered": each("sessions?{}", [*apps, *versions[:2], "status=failed", *users[:2]]),
        "One session": links("sessions?limit=200", rf'href="{BASE}(sessions/conversation[^"]+)"'),
        "Review": each("review?show={}", ["waiting", "waiting&page=20", "suspicious", "reviewed"]),
        "Dashboard, with score charts": [f"dashboard?{w}&by={by}" for w in windows for by in ("component", "model")],
        "Dashboard of an app or version": each("dashboard?window=30d&{}", apps + versions),
        "Dashboard between dates": each("dashboard?{}", dates),
        "Changes": ["changes", *each("changes?{}", apps + windows)],
        "Alerts": ["settings/alerts", "settings/alerts/rules/new"],
        "Data settings": ["settings/data"],
        "Other settings, datasets and runs": [*each("settings/{}", SETTINGS), "datasets", "datasets/1", "runs"],
    }
    searches = {
        "Search, a common word": each("traces?q={}", COMMON_WORDS),
        "Search, a rarer word or three": each("traces?q={}", [*RARER_WORDS, "book+the+vaccination", "zeppelin"]),
        "Search, sorted by cost": each("traces?sort=cost&q={}", COMMON_WORDS + RARER_WORDS),
        "Failures and sessions, searched": [
            f"{page}q={word}" for page in ("failures?window=30d&", "sessions?") for word in ("the", *RARER_WORDS[:2])
        ],
        "Compare two traces": each("{}/compare", failed),
        "Compare versions": ["changes/compare", *each("changes/compare?{}", deploys)],
        "Compare an app's versions": [f"changes/compare?{app}&{pair}" for app, pair in zip(apps, deploys, strict=True)],
        "Compare periods": each("changes/compare?{}", [*windows[:2], f"{apps[0]}&window=7d"]),
        "Changes, read anew or by metadata": each("changes?{}", [*each("fresh=1&{}", windows), *plans]),
        "Dashboard, searched by metadata or score": [
            f"dashboard?{window}&{chosen}" for window in windows for chosen in (*plans, "score=stars<2")
        ],
        "Dashboard, searched by status or a rarer word": each(
            "dashboard?window=30d&{}", ["status=failed", "status=healthy", *each("q={}", RARER_WORDS)]
        ),
        "Dashboard and changes, for a word in every trace": ["dashboard?window=30d&q=the", "changes?q=the"],
    }
    return [
        Page(name, target, found)
        for target, part in ((QUICK, listed), (SLOW, searches))
        for name, found in part.items()
    ]


def in_turn(page: Page, requests: int) -> list[str]:
    """Each of its addresses as often as the others, or a sample of them."""
    shuffled = random.Random(0).sample(page.addresses, len(page.addresses))
    return [shuffled[number % len(shuffled)] for number in range(requests)]


def table(client: httpx.Client, requests: int) -> Iterator[str]:
    """The size of the reply shows a page that was empty."""
    yield "| Page | Target | Median | p95 | HTML |\n|---|--:|--:|--:|--:|"
    found = pages(lambda address: client.get(BASE + address).raise_for_status().text)
    for page in found:  # Untimed, so that the first rows do not measure a server that is still starting.
        client.get(BASE + page.addresses[0]).raise_for_status()
    for page in found:
        replies = [client.get(BASE + one).raise_for_status() for one in in_turn(page, WARM_UP + requests)][WARM_UP:]
        times = [reply.elapsed.total_seconds() * 1000 for reply in replies]
        median, high = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
        size, mark = statistics.mean(len(reply.content) for reply in replies), "**" * (high > page.target)
        yield f"| {page.name} | {page.target} ms | {median:.0f} ms | {mark}{high:.0f} ms{mark} | {size / 1000:.0f} KB |"
