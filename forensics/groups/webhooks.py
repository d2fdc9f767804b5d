"""Tells a project's webhook that a failure group has opened or come back."""

import hashlib
import hmac
import html
import secrets
import time
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from django.db import transaction

from accounts import audit
from accounts.models import Project
from forensics.jobs import queue as jobs
from forensics.models import FailureGroup, Job
from ingest.delivery import BadInput

TIMEOUT_SECONDS = 10
CANCELLED = "the webhook was switched off before this was delivered"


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


def announce(group: FailureGroup, event: str, *, trace_id: str, verdict: str) -> None:
    project = group.project
    if not project.webhook_url:
        return
    link = f"{settings.PUBLIC_URL}/p/{project.slug}/traces/{trace_id}" if settings.PUBLIC_URL else None
    headline = f"{'New' if event == 'opened' else 'Returning'} failure in {project.name}: {verdict}"
    body = {
        # Slack shows `text` and ignores the rest. Escaped, traced text cannot mention anyone or make a link.
        "text": html.escape(headline, quote=False) + (f" <{link}|Open the trace>" if link else ""),
        "mrkdwn": False,
        "event": f"group.{event}",
        "project": project.slug,
        "group": {"id": group.pk, "component_key": group.component_key, "family": group.family},
        "trace_id": trace_id,
        "verdict": verdict,
        "url": link,
    }
    # The verdict quotes the trace, so the job is deleted with it.
    jobs.enqueue(project, "webhook", slow=True, trace=project.traces.filter(trace_id=trace_id).first(), body=body)


@jobs.handler("webhook", attempts=8)
def deliver(job: Job) -> None:
    import httpx

    project = job.project
    if not project.webhook_url:
        jobs.cancel(Job.objects.filter(pk=job.pk), CANCELLED)
        return
    body, sent_at = msgspec.json.encode(job.arguments["body"]), str(int(time.time()))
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
