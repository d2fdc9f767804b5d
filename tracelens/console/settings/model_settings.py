"""The settings page for models: the connection, the policy, and calls and spend."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import render
from msgspec.structs import asdict

from accounts.models import Role
from detection.llm import ledger, services
from detection.llm.config import configured
from detection.llm.policy import LONGEST_CRITERION, MOST_CRITERIA, MOST_DAILY_CALLS, MOST_DAILY_DOLLARS
from forensics.investigation import probes
from ingest.delivery import BadInput
from tracelens.console.access import ProjectRequest, go_to, project_view
from tracelens.console.idempotency import unchanged

CALLS_SHOWN, DAYS_SHOWN = 25, 7


class PolicyForm(forms.Form):
    judge = forms.ChoiceField(
        label="Judge without being asked",
        choices={
            "flagged": "Flagged traces",
            "suspicious": "Flagged, failed, degraded and suspect traces",
            "off": "Nothing",
        },
        help_text="An analysis that somebody asks for always uses the models.",
    )
    min_suspicion = forms.FloatField(
        label="Suspect from a suspicion of",
        min_value=0,
        max_value=1,
        help_text="From 0 to 1. Raise it to spend less.",
    )
    sample_percent = forms.FloatField(
        label="Sample of the other traces, in %",
        min_value=0,
        max_value=100,
        help_text="Finds bad answers that no rule and no user noticed.",
    )
    criteria = forms.CharField(
        label="Criteria",
        required=False,
        widget=forms.Textarea({"rows": 4, "placeholder": "The answer never promises a refund."}),
        help_text=f"What a good answer does, in plain words: one criterion a line, up to {MOST_CRITERIA}.",
    )
    daily_dollars = forms.FloatField(
        label="US dollars a day",
        min_value=0,
        max_value=MOST_DAILY_DOLLARS,
        help_text=f"Background work stops at {ledger.BACKGROUND_SHARE:.0%} of either limit.",
    )
    daily_calls = forms.IntegerField(
        label="Calls a day",
        min_value=0,
        max_value=MOST_DAILY_CALLS,
        help_text="Also limits models with no known price.",
    )

    def clean_criteria(self) -> list[str]:
        lines = [line.strip() for line in self.cleaned_data["criteria"].splitlines() if line.strip()]
        if len(lines) > MOST_CRITERIA or any(len(line) > LONGEST_CRITERION for line in lines):
            raise forms.ValidationError(f"Give at most {MOST_CRITERIA} lines of {LONGEST_CRITERION} characters each.")
        return lines


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def page(request: ProjectRequest) -> HttpResponseBase:
    project, policy = request.project, services.policy_of(request.project)
    shown = asdict(policy) | {"criteria": "\n".join(policy.criteria)}
    form = PolicyForm(request.POST if request.method == "POST" else None, initial=shown)
    if form.is_valid():
        try:
            with unchanged(request, lambda: services.policy_of(project)):
                services.change_policy(project, form.cleaned_data, actor=request.actor)
        except BadInput as error:
            messages.error(request, str(error))
        else:
            messages.success(request, "Saved.")
            return go_to(request, "model-settings")
    context = _connection(request) | {
        "form": form,
        "resent": True,
        "policy": policy,
        "today": ledger.spend_today(project),
        "days": ledger.spend_by_day(project)[:DAYS_SHOWN],
        "calls": ledger.latest_calls(project, CALLS_SHOWN),
    }
    return render(request, "console/settings/models.html", context, status=400 if form.errors else 200)


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def test(request: ProjectRequest) -> HttpResponseBase:
    if request.method == "POST":
        probes.request_test(request.project)
    if not request.htmx:
        return go_to(request, "model-settings")
    return render(request, "console/settings/connection.html", _connection(request))


def _connection(request: ProjectRequest) -> dict[str, Any]:
    return {"config": configured(), "test": probes.last_test(request.project)}
