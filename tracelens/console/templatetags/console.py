"""Tags and filters for every page: `{% load console %}`."""

from datetime import datetime
from functools import cache
from typing import Any

from django import template
from django.template import Context
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.safestring import SafeString

from tracelens.console import formats, navigation
from tracelens.console.access import project_url

register = template.Library()
for formatter in (formats.duration, formats.count, formats.money, formats.percent, formats.words, formats.exact):
    register.filter(formatter.__name__, formatter)

# Each state has a shape and a word as well as a colour.
STATES = {
    "healthy": ("good", "circle-check"),
    "degraded": ("warn", "circle-alert"),
    "failed": ("bad", "circle-x"),
    "pending": ("plain", "circle-dashed"),
    "root_cause": ("bad", "crosshair"),
    "propagated": ("carried", "corner-down-right"),
    "error": ("bad", "circle-x"),
    "warning": ("warn", "circle-alert"),
    "info": ("plain", "info"),
    "flagged": ("carried", "flag"),
    "passed": ("good", "circle-check"),
    "done": ("good", "circle-check"),
}
TYPE_ICONS = {
    "llm": "sparkles",
    "retriever": "search",
    "reranker": "arrow-down-up",
    "embedding": "binary",
    "tool": "wrench",
    "prompt": "message-square-text",
    "parser": "braces",
    "transform": "shuffle",
    "guardrail": "shield",
    "decision": "git-branch",
    "agent": "bot",
    "chain": "link",
}


@register.simple_tag(takes_context=True)
def purl(context: Context, name: str, *arguments: Any, **query: Any) -> str:
    """The address of a page of the current project. Keywords become its query string."""
    return project_url(context["request"], name, *arguments, query={k: v for k, v in query.items() if v})


@register.simple_tag(takes_context=True)
def sidebar_links(context: Context) -> list[navigation.Link]:
    return navigation.links(context["request"], navigation.SIDEBAR)


@register.simple_tag(takes_context=True)
def settings_links(context: Context) -> list[navigation.Link]:
    return navigation.links(context["request"], navigation.SETTINGS_TABS)


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    sprite = static("vendor/lucide/icons.svg")
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name)


@register.simple_tag
def type_icon(span_type: str | None) -> SafeString:
    return icon(TYPE_ICONS.get(span_type or "", "box"))


@register.simple_tag
def badge(state: str, label: str = "") -> SafeString:
    tone, shape = STATES.get(state, STATES["pending"])
    return format_html('<span class="badge {}">{}{}</span>', tone, icon(shape), label or formats.words(state))


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return formats.UNKNOWN
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), formats.exact(moment), formats.ago(moment)
    )
