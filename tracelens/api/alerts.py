"""A project's alert rules, and the channels that they are sent to."""

from datetime import datetime
from typing import Annotated

from django.urls import path
from msgspec import Meta, Struct
from msgspec.structs import asdict

from accounts.models import Project
from tracelens.api.base import Endpoint, operation
from tracelens.reporting.alerts import channels, rules
from tracelens.reporting.alerts.measures import Limit
from tracelens.reporting.models import Channel, Rule

DELIVERIES_SHOWN = 10


class NewChannel(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=100)]
    url: str
    new_groups: Annotated[bool, Meta(description="Also send failure groups that open or come back.")] = False


class ChannelRow(Struct):
    id: int
    name: str
    service: str | None
    new_groups: bool


class NewRule(Limit, kw_only=True, forbid_unknown_fields=True):
    channels: list[int] = []


class RuleRow(NewRule, kw_only=True):
    id: int
    checked_at: datetime | None
    value: float | None
    firing_since: datetime | None


class AlertDelivery(Struct):
    status: str
    to: str
    title: str
    attempts: int
    error: str
    created_at: datetime


class AlertState(Struct):
    rules: list[RuleRow]
    channels: list[ChannelRow]
    deliveries: list[AlertDelivery]  # The latest ten.


def rule_row(rule: Rule) -> RuleRow:
    state = {name: getattr(rule, name) for name in ("id", "checked_at", "value", "firing_since")}
    return RuleRow(**asdict(rules.limit_of(rule)), **state, channels=sorted(c.pk for c in rule.channels.all()))


def channel_row(channel: Channel) -> ChannelRow:
    return ChannelRow(channel.pk, channel.name, channels.service_of(channel.url), channel.new_groups)


def alerts_of(project: Project) -> AlertState:
    listed = [channel_row(channel) for channel in project.alert_channels.order_by("name")]
    names, deliveries = {channel.id: channel.name for channel in listed}, []
    for job in project.jobs.filter(kind__in=("notify", "webhook")).order_by("-pk")[:DELIVERIES_SHOWN]:
        sent = job.arguments
        to = names.get(sent["channel"], "A deleted channel") if "channel" in sent else "Webhook"
        title = sent["message"]["title"] if "message" in sent else sent.get("title", "New failures")
        deliveries.append(AlertDelivery(job.status, to, title, job.attempts, job.error, job.created_at))
    found = project.alert_rules.prefetch_related("channels").order_by("pk")
    return AlertState([rule_row(rule) for rule in found], listed, deliveries)


class Alerts(Endpoint):
    @operation("List alert rules, channels and the latest deliveries", reply=AlertState)
    def get(self) -> AlertState:
        return alerts_of(self.project)


class Rules(Endpoint):
    @operation("Add an alert rule", body=NewRule, reply=RuleRow, status=201)
    def post(self, body: NewRule) -> RuleRow:
        return rule_row(rules.save(Rule(project=self.project), body, body.channels, actor=self.actor))


class OneRule(Endpoint):
    @operation("Change an alert rule", body=NewRule, reply=RuleRow)
    def put(self, rule_id: int, body: NewRule) -> RuleRow:
        return rule_row(rules.save(self.project.alert_rules.get(pk=rule_id), body, body.channels, actor=self.actor))

    @operation("Delete an alert rule", status=204)
    def delete(self, rule_id: int) -> None:
        rules.delete(self.project.alert_rules.get(pk=rule_id), actor=self.actor)


class RuleTest(Endpoint):
    @operation("Send a test of a rule to its channels and the webhook", status=204)
    def post(self, rule_id: int) -> None:
        rules.test(self.project.alert_rules.get(pk=rule_id))


class Channels(Endpoint):
    @operation("Add a channel. Its address is never shown again", body=NewChannel, reply=ChannelRow, status=201)
    def post(self, body: NewChannel) -> ChannelRow:
        return channel_row(channels.add(self.project, **asdict(body), actor=self.actor))


class OneChannel(Endpoint):
    @operation("Delete a channel", status=204)
    def delete(self, channel_id: int) -> None:
        channels.delete(self.project.alert_channels.get(pk=channel_id), actor=self.actor)


class ChannelTest(Endpoint):
    @operation("Send a test to a channel", status=204)
    def post(self, channel_id: int) -> None:
        channels.test(self.project.alert_channels.get(pk=channel_id))


urlpatterns = [
    path("v1/alerts", Alerts.as_view()),
    path("v1/alerts/rules", Rules.as_view()),
    path("v1/alerts/rules/<int:rule_id>", OneRule.as_view()),
    path("v1/alerts/rules/<int:rule_id>/test", RuleTest.as_view()),
    path("v1/alerts/channels", Channels.as_view()),
    path("v1/alerts/channels/<int:channel_id>", OneChannel.as_view()),
    path("v1/alerts/channels/<int:channel_id>/test", ChannelTest.as_view()),
]
