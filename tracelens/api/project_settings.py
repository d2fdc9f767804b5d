"""A project's checks, masking rules and webhook."""

from datetime import datetime

from django.urls import path
from msgspec import Struct

from accounts.models import Project
from detection.checks import CHECKS
from detection.results import CheckSetting
from detection.services import check_settings
from forensics.groups import webhooks
from tracelens import project_settings
from tracelens.api.base import Endpoint, operation


class CheckRow(Struct):
    name: str
    description: str
    span_types: list[str]  # Empty for a check of every span.
    setting: CheckSetting


class WebhookAddress(Struct, forbid_unknown_fields=True):
    url: str


class WebhookDelivery(Struct):
    status: str
    verdict: str
    attempts: int
    error: str
    created_at: datetime


class WebhookState(Struct):
    url: str
    secret: str
    deliveries: list[WebhookDelivery]  # The latest ten.


def check_rows(settings: dict[str, CheckSetting]) -> list[CheckRow]:
    return [
        CheckRow(name, check.description, sorted(check.types), settings.get(name, CheckSetting()))
        for name, check in sorted(CHECKS.items())
    ]


def webhook_of(project: Project) -> WebhookState:
    deliveries = [
        WebhookDelivery(
            "cancelled" if job.error == webhooks.CANCELLED else job.status,
            job.arguments.get("title") or job.arguments["body"]["verdict"],
            job.attempts,
            job.error,
            job.created_at,
        )
        for job in project.jobs.filter(kind="webhook").order_by("-pk")[:10]
    ]
    return WebhookState(project.webhook_url, project.webhook_secret, deliveries)


class Checks(Endpoint):
    @operation("List the checks and how they are tuned", reply=list[CheckRow])
    def get(self) -> list[CheckRow]:
        return check_rows(check_settings(self.project))

    @operation("Tune or switch off checks", body=dict[str, CheckSetting], reply=list[CheckRow])
    def put(self, body: dict[str, CheckSetting]) -> list[CheckRow]:
        """By check name. A check that is left out goes back to its default."""
        project_settings.set_checks(self.project, body, actor=self.actor)
        return check_rows(body)


class MaskingRules(Endpoint):
    @operation("Get what is masked on top of secrets", reply=project_settings.Masking)
    def get(self) -> project_settings.Masking:
        return project_settings.masking_of(self.project)

    @operation(
        "Set what is masked in traces that arrive from now on",
        body=project_settings.Masking,
        reply=project_settings.Masking,
    )
    def put(self, body: project_settings.Masking) -> project_settings.Masking:
        project_settings.set_masking(self.project, body, actor=self.actor)
        return project_settings.masking_of(self.project)


class Webhook(Endpoint):
    @operation("Get the webhook and its signing secret", reply=WebhookState)
    def get(self) -> WebhookState:
        return webhook_of(self.project)

    @operation("Set the webhook; an empty address switches it off", body=WebhookAddress, reply=WebhookState)
    def put(self, body: WebhookAddress) -> WebhookState:
        webhooks.configure(self.project, body.url, actor=self.actor)
        return webhook_of(self.project)


urlpatterns = [
    path("v1/settings/checks", Checks.as_view()),
    path("v1/settings/masking", MaskingRules.as_view()),
    path("v1/settings/webhook", Webhook.as_view()),
]
