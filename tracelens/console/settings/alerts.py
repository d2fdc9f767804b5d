"""The settings tab for alert rules and channels. A form with a mistake comes back as it was filled in."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path
from msgspec.structs import asdict

from accounts.models import Role
from ingest.delivery import BadInput
from ingest.query import labels
from tracelens.api.alerts import NewChannel, NewRule, alerts_of, rule_row
from tracelens.api.base import read_query
from tracelens.console.access import ProjectRequest, go_to, project_view
from tracelens.console.idempotency import unchanged
from tracelens.reporting.alerts import channels, rules
from tracelens.reporting.alerts.measures import MEASURES, MOST_MINUTES, Limit
from tracelens.reporting.models import Rule

TEST_SENT = "A test is on its way. Its result is under Latest deliveries."


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def page(request: ProjectRequest) -> HttpResponseBase:
    if request.method == "POST":
        try:
            given = read_query({name: request.POST.get(name) for name in NewChannel.__struct_fields__}, NewChannel)
            channels.add(request.project, **asdict(given), actor=request.actor)
        except BadInput as error:
            messages.error(request, str(error))
        else:
            messages.success(request, "The channel is added. Press Test to check its address.")
            return go_to(request, "alerts")
    state = alerts_of(request.project)
    names = {channel.id: channel.name for channel in state.channels}
    webhook = ["Webhook"] if request.project.webhook_url else []
    rows = [
        (rule, None if rule.value is None else rule.shown(rule.value), [names[pk] for pk in rule.channels] + webhook)
        for rule in state.rules
    ]
    waiting = any(not rule.checked_at for rule in state.rules) or any(
        delivery.status == "running" or (delivery.status == "queued" and not delivery.error)
        for delivery in state.deliveries
    )
    return render(request, "console/settings/alerts.html", {"state": state, "rows": rows, "waiting": waiting})


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def rule_form(request: ProjectRequest, rule_id: int | None = None) -> HttpResponseBase:
    project = request.project
    rule = Rule(project=project) if rule_id is None else project.alert_rules.get(pk=rule_id)

    def stored() -> dict[str, Any]:
        if rule_id is None:
            return asdict(NewRule(measure="failure_rate"))
        row = rule_row(project.alert_rules.get(pk=rule_id))
        return {name: getattr(row, name) for name in NewRule.__struct_fields__}

    shown = stored()
    if request.method == "POST":
        shown = {name: request.POST.get(name, "") for name in Limit.__struct_fields__}
        chosen = [int(pk) for pk in request.POST.getlist("channels") if pk.isdecimal() and len(pk) < 20]
        try:
            with unchanged(request, stored):
                rules.save(rule, read_query(shown, Limit), chosen, actor=request.actor)
        except BadInput as error:
            messages.error(request, str(error))
            shown["channels"] = chosen
        else:
            messages.success(request, "The rule is saved.")
            return go_to(request, "alerts")
    context = {
        "rule": shown,
        "is_new": rule_id is None,
        "stored": stored(),
        "resent": True,
        "measures": MEASURES.items(),
        "most_minutes": MOST_MINUTES,
        "channels": project.alert_channels.order_by("name"),
        "choices": labels.choices(project),
    }
    return render(request, "console/settings/alert_rule.html", context)


@project_view(post=Role.ADMIN)
def rule_test(request: ProjectRequest, rule_id: int) -> HttpResponseBase:
    rules.test(request.project.alert_rules.get(pk=rule_id))
    messages.success(request, TEST_SENT)
    return go_to(request, "alerts")


@project_view(post=Role.ADMIN)
def rule_deletion(request: ProjectRequest, rule_id: int) -> HttpResponseBase:
    rules.delete(request.project.alert_rules.get(pk=rule_id), actor=request.actor)
    return go_to(request, "alerts")


@project_view(post=Role.ADMIN)
def channel_test(request: ProjectRequest, channel_id: int) -> HttpResponseBase:
    channels.test(request.project.alert_channels.get(pk=channel_id))
    messages.success(request, TEST_SENT)
    return go_to(request, "alerts")


@project_view(post=Role.ADMIN)
def channel_deletion(request: ProjectRequest, channel_id: int) -> HttpResponseBase:
    channels.delete(request.project.alert_channels.get(pk=channel_id), actor=request.actor)
    return go_to(request, "alerts")


urlpatterns = [
    path("alerts", page, name="alerts"),
    path("alerts/rules/new", rule_form, name="new-alert-rule"),
    path("alerts/rules/<int:rule_id>", rule_form, name="alert-rule"),
    path("alerts/rules/<int:rule_id>/test", rule_test, name="alert-rule-test"),
    path("alerts/rules/<int:rule_id>/delete", rule_deletion, name="alert-rule-deletion"),
    path("alerts/channels/<int:channel_id>/test", channel_test, name="channel-test"),
    path("alerts/channels/<int:channel_id>/delete", channel_deletion, name="channel-deletion"),
]
