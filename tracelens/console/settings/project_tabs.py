"""The settings tabs for checks, masking and the webhook. A form with a mistake comes back as it was filled in."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.urls import path

from accounts.models import Role
from detection.checks import CHECKS
from detection.results import CheckSetting
from detection.services import check_settings
from forensics.groups import webhooks
from ingest.delivery import BadInput
from tracelens import project_settings
from tracelens.api.base import read_query
from tracelens.api.project_settings import check_rows, webhook_of
from tracelens.console.access import ProjectRequest, project_view
from tracelens.console.idempotency import repeatable, unchanged
from tracelens_client.redact import PERSONAL

PERSONAL_TITLES = {
    "email": "Email addresses",
    "card": "Payment card numbers",
    "iban": "Bank accounts (IBAN)",
    "ssn": "US social security numbers",
    "phone": "Phone numbers",
    "ip": "IP addresses",
}


@project_view(get=Role.VIEWER, post=Role.ADMIN)
def checks(request: ProjectRequest) -> HttpResponseBase:
    settings = _read_checks(request.POST) if request.method == "POST" else check_settings(request.project)
    return _form(
        request,
        "checks",
        {"checks": check_rows(settings), "severities": ("error", "warning", "info")},
        lambda: request.project.check_settings,
        lambda: project_settings.set_checks(request.project, settings, actor=request.actor),
    )


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def masking(request: ProjectRequest) -> HttpResponseBase:
    stored, posted = project_settings.masking_of(request.project), request.method == "POST"
    chosen = request.POST.getlist("personal_data") if posted else stored.personal_data
    context = {
        "kinds": [(name, PERSONAL_TITLES.get(name, name), name in chosen) for name in PERSONAL],
        "rules": [*(_rule_rows(request.POST) if posted else stored.rules.items()), ("", "")],
    }
    return _form(
        request,
        "masking",
        context,
        lambda: project_settings.masking_of(request.project),
        lambda: project_settings.set_masking(request.project, _read_masking(request.POST), actor=request.actor),
    )


@repeatable
@project_view(post=Role.ADMIN)
def masking_preview(request: ProjectRequest) -> HttpResponse:
    try:
        context = {"masked": project_settings.preview(_read_masking(request.POST), request.POST.get("sample", ""))}
    except BadInput as error:
        context = {"error": str(error)}
    return render(request, "console/settings/masking_preview.html", context)


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def webhook(request: ProjectRequest) -> HttpResponseBase:
    url = request.POST.get("url", request.project.webhook_url).strip()
    context = {"url": url, "deliveries": webhook_of(request.project).deliveries}
    return _form(
        request,
        "webhook",
        context,
        lambda: request.project.webhook_url,
        lambda: webhooks.configure(request.project, url, actor=request.actor),
    )


def _form(
    request: ProjectRequest, tab: str, context: dict[str, Any], stored: Callable[[], Any], save: Callable[[], None]
) -> HttpResponseBase:
    if request.method == "POST":
        try:
            with unchanged(request, stored):
                save()
        except BadInput as error:
            messages.error(request, str(error))
        else:
            messages.success(request, "Saved.")
            return redirect(request.path)
    return render(request, f"console/settings/{tab}.html", context | {"stored": stored(), "resent": True})


def _read_checks(form: QueryDict) -> dict[str, CheckSetting]:
    def fields(name: str) -> dict[str, Any]:
        enabled = str(name in form.getlist("enabled")).lower()
        return {"enabled": enabled} | {field: form.get(f"{name}.{field}") for field in ("severity", "min_score")}

    # Only the checks that the form showed: one that was installed since is not switched off by its missing box.
    return {name: read_query(fields(name), CheckSetting) for name in CHECKS if f"{name}.severity" in form}


def _rule_rows(form: QueryDict) -> list[tuple[str, str]]:
    rows = zip(form.getlist("name"), form.getlist("pattern"), strict=False)
    return [(name.strip(), pattern) for name, pattern in rows if name.strip() or pattern]


def _read_masking(form: QueryDict) -> project_settings.Masking:
    rows = _rule_rows(form)
    if len(dict(rows)) < len(rows):
        raise BadInput("Two rules have the same name.")
    return project_settings.Masking(form.getlist("personal_data"), dict(rows))


urlpatterns = [
    path("checks", checks, name="checks"),
    path("masking", masking, name="masking"),
    path("masking/preview", masking_preview, name="masking-preview"),
    path("webhook", webhook, name="webhook"),
]
