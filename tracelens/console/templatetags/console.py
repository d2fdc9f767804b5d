"""Tags and filters for every page: `{% load console %}`."""

import re
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import Context
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from evals.runs.diff import Row, TraceDiff
from forensics.groups.services import title_of
from forensics.results import Cause, Evidence
from ingest.content.scores import Value, shown
from ingest.models import Basis, Status, Trace
from tracelens.console import formats, idempotency, navigation
from tracelens.console.access import project_url
from tracelens.console.traces import markdown
from tracelens.lifecycle import retention

register = template.Library()
for formatter in (formats.duration, formats.count, formats.money, formats.percent, formats.words, formats.exact):
    register.filter(formatter.__name__, formatter)
register.filter("preview", markdown.without_bold)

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
    "reviewed": ("plain", "check"),
    "dismissed": ("plain", "x"),
    "passed": ("good", "circle-check"),
    "done": ("good", "circle-check"),
}
# Twice as long as a burst of ingest may delay analysis.
BEHIND = timedelta(minutes=1)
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
def version(context: Context, stored: Any) -> SafeString:
    """For a form that replaces `stored`. With `resent` in the context, it keeps the version that it was sent with."""
    seen = context["request"].POST.get(idempotency.VERSION_FIELD) if context.get("resent") else None
    field = '<input type="hidden" name="{}" value="{}">'
    return format_html(field, idempotency.VERSION_FIELD, seen or idempotency.version_of(stored))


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


@register.filter
def tone(state: str) -> str:
    return STATES.get(state, STATES["pending"])[0]


@register.simple_tag
@lru_cache(maxsize=256)
def badge(state: str, label: str = "") -> SafeString:
    colour, shape = STATES.get(state, STATES["pending"])
    return format_html('<span class="badge {}">{}{}</span>', colour, icon(shape), label or formats.words(state))


@register.simple_tag
@lru_cache(maxsize=256)
def symbol(state: str) -> SafeString:
    """A badge without its word, where there is no room for one."""
    colour, shape = STATES.get(state, STATES["pending"])
    html = '<span class="symbol toned {0}" role="img" aria-label="{1}" title="{1}">{2}</span>'
    return format_html(html, colour, formats.words(state), icon(shape))


@register.simple_tag
def status(trace: Any, short: bool = False) -> SafeString:
    """A trace's status badge, and beside it "reviewed", "dismissed" or "flagged" where that applies."""
    if trace.basis == Basis.REVIEW:
        beside = "reviewed" if trace.status == Status.FAILED else "dismissed"
    else:
        beside = "flagged" if trace.flagged else ""
    return format_html("{}{}", badge(trace.status), beside and (symbol if short else badge)(beside))


@register.filter
def score(value: Value) -> str:
    return f"{value:,.4g}" if isinstance(value, float) and abs(value) < 1000 else shown(value)


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return formats.UNKNOWN
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), formats.exact(moment), formats.ago(moment)
    )


@register.filter
def naming(sentence: str, name: str | None) -> str:
    """Sets off a span's name where it is the subject: "read wrote 27" is hard to parse."""
    found = name and re.match(rf"(?:[\w ]+: )?({re.escape(name)}) ", sentence)
    if not found:
        return sentence
    return format_html('{}<b class="subject">{}</b>{}', sentence[: found.start(1)], name, sentence[found.end(1) :])


@register.filter
def ticks(text: str) -> SafeString:
    """Sets `quoted` words of a docstring as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def family(name: str | None) -> str:
    return title_of(name) if name else formats.words(name)


@register.simple_tag
def backlog() -> str:
    """How far the workers, which all projects share, have fallen behind; empty while they keep up."""
    now = timezone.now()
    oldest = Trace.objects.filter(due_at__lt=now - BEHIND).order_by("due_at").values_list("due_at", flat=True).first()
    return formats.duration((now - oldest).total_seconds() * 1000) if oldest else ""


@register.simple_tag(takes_context=True)
def size_limit_exceeded(context: Context) -> bool:
    request = context["request"]
    return request.can_admin and retention.crowded(request.project, request.project.retention_megabytes)


@register.filter
def megabytes(size: int) -> str:
    return f"{size / retention.MEGABYTE:,.1f} MB"


@register.simple_tag
def sparkline(counts: list[int]) -> SafeString:
    """Bars scaled to their own highest. An empty period is a hairline, so that the axis shows."""
    top, step = max(counts, default=0) or 1, 96 / len(counts)
    width = step - min(step / 4, 3)

    def bars(filled: bool) -> str:
        heights = ((i, max(24 * n / top, 2) if n else 1) for i, n in enumerate(counts) if bool(n) == filled)
        return "".join(f"M{i * step:.1f} 24v-{height:.1f}h{width:.1f}V24z" for i, height in heights)

    return format_html(
        '<svg class="sparkline" viewBox="0 0 96 24" role="img" aria-label="{} in all, {} in the latest period">'
        '<path d="{}"/><path class="idle" d="{}"/></svg>',
        *(sum(counts), counts[-1], bars(True), bars(False)),
    )


@register.filter
def span_name(reading: Any, span_id: str) -> str:
    return str(reading.names.get(span_id, span_id))


@register.simple_tag(takes_context=True)
def span_link(context: Context, place: Cause | Evidence, evidence: str = "") -> SafeString:
    """The attributes of a link to a cause's or a quote's span, which may be in an earlier turn."""
    if place.trace_id in (None, context["trace"].trace_id):
        return format_html(
            'href="?{}" data-span', urlencode({"span": place.span_id} | ({"evidence": evidence} if evidence else {}))
        )
    return format_html(
        'href="{}"', project_url(context["request"], "trace", place.trace_id, query={"span": place.span_id})
    )


@register.filter
def around(diff: TraceDiff, step: str | None) -> list[Row]:
    return diff.rows(int(step) if step and step.isascii() and step.isdigit() and len(step) < 10 else None)
