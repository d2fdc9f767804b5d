"""The sidebar and the settings tabs. An item is current when the address starts with its own."""

from typing import NamedTuple

from django.urls import reverse

from accounts.models import Role
from tracelens.console.access import ProjectRequest


class Item(NamedTuple):
    label: str
    route: str
    icon: str = ""
    key: str = ""  # Pressed after "g".
    role: Role = Role.VIEWER


class Link(NamedTuple):
    item: Item
    url: str
    current: bool


SIDEBAR = [
    Item("Failures", "failures", "triangle-alert", "f"),
    Item("Traces", "traces", "list-tree", "t"),
    Item("Sessions", "sessions", "messages-square", "s"),
    Item("Dashboard", "dashboard", "chart-line", "d"),
    Item("Changes", "changes", "git-compare", "c"),
    Item("Review", "review_queue", "inbox", "r"),
    Item("Datasets", "datasets", "database", "a"),
    Item("Runs", "eval_runs", "play", "u"),
    Item("Settings", "settings", "settings", ","),
]
SETTINGS_TABS = [
    Item("Set-up", "setup"),
    Item("Agents", "agents"),
    Item("Checks", "checks"),
    Item("Scores", "score-settings"),
    Item("Masking", "masking", role=Role.ADMIN),
    Item("Alerts", "alerts", role=Role.ADMIN),
    Item("Webhook", "webhook", role=Role.ADMIN),
    Item("Members", "members", role=Role.ADMIN),
    Item("Keys", "keys", role=Role.ADMIN),
    Item("Data", "data", role=Role.ADMIN),
    Item("Models", "model-settings", role=Role.ADMIN),
    Item("Pipelines", "pipelines", role=Role.ADMIN),
    Item("Audit log", "audit", role=Role.ADMIN),
]


def links(request: ProjectRequest, items: list[Item]) -> list[Link]:
    urls = [(item, reverse(item.route, args=[request.project.slug])) for item in items if request.role >= item.role]
    return [Link(item, url, request.path.startswith(url)) for item, url in urls]
