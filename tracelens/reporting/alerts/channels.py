"""Sends to Slack, Teams, PagerDuty, mail and the like, through apprise. A message never quotes a trace."""

from typing import Any, Literal

from msgspec import Struct, convert, to_builtins

from accounts import audit
from accounts.models import Project
from forensics.groups import webhooks
from forensics.jobs import queue as jobs
from forensics.models import FailureGroup, Job
from ingest.delivery import BadInput
from ingest.storage.database import writing
from tracelens.reporting.models import Channel

Tone = Literal["failure", "warning", "success", "test"]
# Not all of apprise's: some act on this machine, or would use its cloud credentials.
SERVICES = {
    "https": "Webhook address",
    "slack": "Slack",
    **dict.fromkeys(("workflow", "workflows"), "Teams"),
    "pagerduty": "PagerDuty",
    **dict.fromkeys(("mailto", "mailtos"), "Mail"),
    **dict.fromkeys(("mmost", "mmosts"), "Mattermost"),
    "discord": "Discord",
    "gchat": "Google Chat",
    "tgram": "Telegram",
    **dict.fromkeys(("json", "jsons"), "JSON"),
}
MOST_CHANNELS, LONGEST_URL, TIMEOUT_SECONDS = 50, 2000, 30
CANCELLED = "the channel was deleted before this was delivered"
UNREADABLE = "the address is incomplete, or of no service that is known; add the channel again"


class Message(Struct):
    title: str
    text: str
    tone: Tone


def service_of(url: str) -> str | None:
    return SERVICES.get(url.partition("://")[0].lower())


def add(project: Project, name: str, url: str, *, new_groups: bool, actor: str) -> Channel:
    """Only the worker loads apprise, so the rest of the address is checked by the first message."""
    name, url = name.strip(), url.strip()
    if not service_of(url) or "://" not in url or len(url) > LONGEST_URL or not url.isprintable():
        raise BadInput(f"The address must be one line that starts with one of {', '.join(f'{s}://' for s in SERVICES)}")
    with writing():
        if not name or project.alert_channels.filter(name=name).exists():
            raise BadInput("Give the channel a name that no other has.")
        if project.alert_channels.count() >= MOST_CHANNELS:
            raise BadInput(f"A project may have {MOST_CHANNELS} channels at most.")
        audit.record(project, actor=actor, action="channel.create", target=name, service=service_of(url))
        return project.alert_channels.create(name=name, url=url, new_groups=new_groups)


def delete(channel: Channel, *, actor: str) -> None:
    with writing():
        jobs.cancel(channel.project.jobs.filter(kind="notify", arguments__channel=channel.pk), CANCELLED)
        audit.record(channel.project, actor=actor, action="channel.delete", target=channel.name)
        channel.delete()


def test(channel: Channel) -> None:
    message = Message(f"Test in {channel.project.name}", "Alerts from TraceLens will arrive here.", "test")
    send(channel, message, f"{channel.project.payload_folder}-test")


def send(channel: Channel, message: Message, subject: str) -> None:
    """Messages with one `subject` are about one incident."""
    arguments = {"channel": channel.pk, "subject": subject, "message": to_builtins(message)}
    jobs.enqueue(channel.project, "notify", slow=True, urgent=True, **arguments)


def announce(group: FailureGroup, event: str, **_: Any) -> None:
    for pk in group.project.alert_channels.filter(new_groups=True).values_list("pk", flat=True):
        jobs.gather(group.project, "notify", [group.pk, event], key=f"channel {pk}", channel=pk)


@jobs.handler("notify", attempts=8)
def deliver(job: Job) -> None:
    channel, message = job.project.alert_channels.filter(pk=job.arguments["channel"]).first(), _message(job)
    if channel is None or message is None or job.project.erasing:
        jobs.cancel(Job.objects.filter(pk=job.pk), CANCELLED if message else "its groups have been deleted")
        return
    try:
        _notify(channel.url, message, job.arguments.get("subject") or f"{job.project.payload_folder}-job-{job.pk}")
    except jobs.TryAgain as setback:
        if message.tone != "test" and str(setback) != UNREADABLE:
            raise
        jobs.cancel(Job.objects.filter(pk=job.pk), str(setback))


def _message(job: Job) -> Message | None:
    if "message" in job.arguments:
        return convert(job.arguments["message"], Message)
    found = webhooks.gathered(job)
    if not found:
        return None
    text = "\n".join(filter(None, (webhooks.listing(found), webhooks.link(job.project, "failures"))))
    return Message(webhooks.headline(job.project, found), text, "warning")


def _notify(url: str, message: Message, subject: str) -> None:
    import apprise

    # An address can name template and key files. None of this machine's may be read.
    asset = apprise.AppriseAsset(
        app_id="TraceLens",
        app_desc="TraceLens",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        allow_path="",
        allow_url="",
        pgp_autogen=False,
        service_timeout=TIMEOUT_SECONDS,
    )
    service: Any = apprise.Apprise.instantiate(url, asset=asset)
    if service is None:
        raise jobs.TryAgain(UNREADABLE)
    tones = ["info" if message.tone == "test" else message.tone]
    if service_of(url) == "PagerDuty":  # A recovery resolves the incident, and a test resolves its own.
        service.dedup, service.action = subject, "map"
        tones += ["success"] if message.tone == "test" else []
    sender = apprise.Apprise(service, asset=asset)
    for tone in tones:
        with sender.notify(message.text or message.title, message.title, tone, "text", log_level=30) as result:
            if not result:
                raise jobs.TryAgain(" ".join(entry.message for entry in result.logs()) or "the service refused it")
