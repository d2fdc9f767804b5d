"""Tells a project's webhook of alerts, and of failure groups that have opened or come back."""

import hashlib
import hmac
import html
import secrets
import time
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
from django.conf import settings
from django.db import transaction
from django.dispatch import Signal

from accounts import audit
from accounts.models import Project
from forensics.families import FAMILIES
from forensics.jobs import queue as jobs
from forensics.models import FailureGroup, Job
from ingest.delivery import BadInput

TIMEOUT_SECONDS = 10
CANCELLED = "the webhook was switched off before this was delivered"
GROUPS_NAMED = 10
Announcements = list[tuple[FailureGroup, str]]  # Each with its event: "opened" or "reopened".
announced = Signal()  # With `group` and `event`, inside the transaction that opened it.


def configure(project: Project, url: str, *, actor: str) -> None:
    """An empty address switches the webhook off, and cancels what waits. The signing secret is made once."""
    if url and not _is_http(url):
        raise BadInput("url: give an http:// or https:// address of at most 2,000 characters")
    project.webhook_url = url
    project.webhook_secret = project.webhook_secret or f"whsec_{secrets.token_hex(24)}"
    with transaction.atomic():
        project.save(update_fields=["webhook_url", "webhook_secret"])
        if not url:
            jobs.cancel(project.jobs.filter(kind="webhook"), CANCELLED)
        # Only the host: the path of a chat service's webhook is its password.
        audit.record(project, actor=actor, action="webhook.set", target=urlsplit(url).hostname or "off")


def link(project: Project, page: str, **query: str) -> str | None:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{settings.PUBLIC_URL}/p/{project.slug}/{page}?{given}".rstrip("?") if settings.PUBLIC_URL else None


def post(project: Project, text: str, url: str | None, fields: dict[str, Any], *, subject: str) -> None:
    if project.webhook_url:
        body = _body(project, text, url) | fields
        jobs.enqueue(project, "webhook", slow=True, urgent=True, body=body, title=text, subject=subject)


def announce(group: FailureGroup, event: str, *, trace_id: str, verdict: str) -> None:
    """Groups that open within seconds of each other go out as one message, which leads with the first."""
    project = group.project
    announced.send(FailureGroup, group=group, event=event)
    if not project.webhook_url:
        return
    body = _body(project, f"{headline(project, [(group, event)])}: {verdict}", link(project, f"traces/{trace_id}"))
    body |= {"event": f"group.{event}", "group": _named(group), "trace_id": trace_id, "verdict": verdict}
    # The verdict quotes the trace, so the job is deleted with it.
    trace = project.traces.filter(trace_id=trace_id).first()
    jobs.gather(project, "webhook", [group.pk, event], key="groups", trace=trace, body=body)


def gathered(job: Job) -> Announcements:
    events = dict(job.arguments.get("items", ()))
    groups = job.project.failure_groups.in_bulk(events)
    return [(groups[pk], event) for pk, event in events.items() if pk in groups]


def headline(project: Project, found: Announcements) -> str:
    kinds = " or ".join(sorted({"new" if event == "opened" else "returning" for _, event in found}))
    what = f"{len(found):,} {kinds} failures" if len(found) > 1 else f"{kinds.capitalize()} failure"
    return f"{what} in {project.name}"


def listing(found: Announcements) -> str:
    lines = [
        f"{group.component_key}: {FAMILIES[group.family].title if group.family in FAMILIES else group.family}"
        + (f" ({group.app})" if group.app else "")
        for group, _ in found[:GROUPS_NAMED]
    ]
    return "\n".join(lines + [f"and {len(found) - GROUPS_NAMED:,} more"] * (len(found) > GROUPS_NAMED))


def _named(group: FailureGroup) -> dict[str, Any]:
    return {"id": group.pk, "app": group.app, "component_key": group.component_key, "family": group.family}


def _body(project: Project, text: str, url: str | None) -> dict[str, Any]:
    # Slack shows `text` and ignores the rest. Escaped, traced text cannot mention anyone or make a link.
    text = html.escape(text, quote=False) + (f" <{url}|Open in TraceLens>" if url else "")
    return {"text": text, "mrkdwn": False, "project": project.slug, "url": url}


def _whole_body(job: Job) -> dict[str, Any]:
    body: dict[str, Any] = job.arguments["body"]
    if found := gathered(job):
        body["groups"] = [_named(group) | {"event": f"group.{event}"} for group, event in found]
    if len(found) > 1:
        text = f"{headline(job.project, found)}:\n{listing(found)}"
        body["text"] = _body(job.project, text, link(job.project, "failures"))["text"]
    return body


@jobs.handler("webhook", attempts=8)
def deliver(job: Job) -> None:
    import httpx

    project = job.project
    if not project.webhook_url:
        jobs.cancel(Job.objects.filter(pk=job.pk), CANCELLED)
        return
    body, sent_at = msgspec.json.encode(_whole_body(job)), str(int(time.time()))
    signature = hmac.new(project.webhook_secret.encode(), f"{sent_at}.".encode() + body, hashlib.sha256).hexdigest()
    headers = {
        "Content-Type": "application/json",
        "TraceLens-Delivery": str(job.pk),
        "TraceLens-Timestamp": sent_at,
        "TraceLens-Signature": f"sha256={signature}",
    }
    try:
        with httpx.stream("POST", project.webhook_url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as reply:
            if not reply.is_success:
                raise jobs.TryAgain(f"the webhook answered {reply.status_code}")
    except httpx.HTTPError as error:
        raise jobs.TryAgain(f"the webhook could not be reached: {type(error).__name__}") from error


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and len(url) <= 2000 and url.isprintable()
