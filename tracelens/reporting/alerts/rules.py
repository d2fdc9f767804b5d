"""Alert rules. Each is checked once a minute, fires once, and says when it has recovered."""

import math
from datetime import datetime, timedelta

from django.utils import timezone
from msgspec import convert
from msgspec.structs import asdict, replace

from accounts import audit
from accounts.models import Project
from forensics.groups import webhooks
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.delivery import BadInput
from ingest.storage.database import writing
from tracelens.reporting.alerts import channels
from tracelens.reporting.alerts.measures import Limit
from tracelens.reporting.models import Rule

MOST_RULES = 100
# A value that hovers at its limit would otherwise fire every other minute.
CALM = timedelta(minutes=5)
OVERTAKEN = "the alert changed before this was delivered"
HEADLINES = {"fired": "Alert", "recovered": "Recovered", "deleted": "Rule deleted", "test": "Test"}


def limit_of(rule: Rule) -> Limit:
    return convert(rule, Limit, from_attributes=True)


def save(rule: Rule, limit: Limit, channel_ids: list[int], *, actor: str) -> Rule:
    """Makes or changes a rule. One that is firing goes on until a check finds it within its new limit."""
    project, limit = rule.project, _checked(limit)
    with writing():
        chosen = list(project.alert_channels.filter(pk__in=[pk for pk in channel_ids if 0 < pk < 2**63]))
        if len(chosen) < len(set(channel_ids)):
            raise BadInput("One of these channels no longer exists.")
        if not chosen and not project.webhook_url:
            raise BadInput("Nobody would hear of this alert. Choose a channel, or set the webhook.")
        if rule.pk is None and project.alert_rules.count() >= MOST_RULES:
            raise BadInput(f"A project may have {MOST_RULES} rules at most.")
        fields = {name: getattr(limit, name) for name in Limit.__struct_fields__} | {"checked_at": None, "value": None}
        rule, _ = project.alert_rules.update_or_create(pk=rule.pk, defaults=fields)
        rule.channels.set(chosen)
        audit.record(project, actor=actor, action="alert.set", target=limit.sentence)
        jobs.enqueue(project, "alerts", slow=False)
    return rule


def _checked(limit: Limit) -> Limit:
    score = limit.score.strip() if limit.measure.startswith("score") else ""
    threshold = None if limit.measure == "silence" else limit.threshold
    if limit.measure.startswith("score") and not score:
        raise BadInput("Give the name of the score.")
    if limit.measure != "silence" and (threshold is None or not math.isfinite(threshold)):
        raise BadInput("Give a number as the threshold.")
    if threshold and not score and (threshold < 0 or (limit.measure == "failure_rate" and threshold >= 100)):
        raise BadInput("The threshold must not be negative, and a failure rate must be under 100.")
    return replace(
        limit, score=score, threshold=threshold, app=limit.app.strip(), environment=limit.environment.strip()
    )


def delete(rule: Rule, *, actor: str) -> None:
    with writing():
        if rule.firing_since:
            _tell(rule, "deleted")  # Or its incident would stay open.
        audit.record(rule.project, actor=actor, action="alert.delete", target=limit_of(rule).sentence)
        rule.delete()


def test(rule: Rule) -> None:
    with writing():
        if not rule.channels.exists() and not rule.project.webhook_url:
            raise BadInput("This rule has no channel, and there is no webhook.")
        _tell(rule, "test")


def schedule() -> None:
    with writing():
        checks = Job.objects.filter(kind="alerts")
        checks.filter(due_at=None).delete()
        watched = Project.objects.filter(erasing=False, pk__in=Rule.objects.values("project"))
        for project in watched.exclude(pk__in=checks.values("project")):
            jobs.enqueue(project, "alerts", slow=False)  # Not behind eval runs, which can take hours.


@jobs.handler("alerts", attempts=1)
def _check_all(job: Job) -> None:
    for rule in job.project.alert_rules.order_by("pk"):
        check(rule, timezone.now())


def check(rule: Rule, now: datetime) -> None:
    limit = limit_of(rule)
    value = limit.read(rule.project, now)
    with writing():
        # Locked and read again, so that two machines do not both fire it.
        fresh = Rule.objects.select_for_update().filter(pk=rule.pk).first()
        if fresh and limit_of(fresh) == limit:
            fresh.checked_at, fresh.value = now, value
            if value is not None and (event := _advance(fresh, limit.is_passed_by(value), now)):
                _tell(fresh, event)
            fresh.save()


def _advance(rule: Rule, passed: bool, now: datetime) -> str | None:
    if passed:
        event = None if rule.firing_since else "fired"
        rule.firing_since, rule.calm_since = rule.firing_since or now, None
        return event
    if rule.firing_since:
        rule.calm_since = rule.calm_since or now
        if rule.measure == "silence" or now - rule.calm_since >= min(CALM, timedelta(minutes=rule.minutes)):
            rule.firing_since = rule.calm_since = None
            return "recovered"
    return None


def _tell(rule: Rule, event: str) -> None:
    project, limit = rule.project, limit_of(rule)
    headline = f"{HEADLINES[event]} in {project.name}: {limit.sentence}"
    found = "" if rule.value is None else f"Now: {limit.shown(rule.value)}."
    since = limit.traces(timezone.now()).since
    assert since
    shown = {"app": limit.app, "environment": limit.environment, "since": f"{since:%Y-%m-%dT%H:%M:%SZ}"}
    link = webhooks.link(project, "dashboard", **shown)
    subject = f"{project.payload_folder}-{'test' if event == 'test' else 'rule'}-{rule.pk}"
    if event != "test":  # A "fired" that is still being retried must not arrive after its "recovered".
        jobs.cancel(project.jobs.filter(kind__in=("webhook", "notify"), arguments__subject=subject), OVERTAKEN)
    fields = {"event": f"alert.{event}", "rule": {"id": rule.pk, **asdict(limit)}, "value": rule.value}
    webhooks.post(project, f"{headline}. {found}".strip(), link, fields, subject=subject)
    tone: channels.Tone = "failure" if event == "fired" else "test" if event == "test" else "success"
    for channel in rule.channels.all():
        channels.send(channel, channels.Message(headline, "\n".join(filter(None, (found, link))), tone), subject)
