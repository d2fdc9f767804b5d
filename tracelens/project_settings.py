"""Changes which checks a project runs and what it masks, for the settings pages and the API."""

import msgspec
from django.db import transaction
from msgspec import Struct

from accounts import audit
from accounts.models import Project
from detection.checks import CHECKS
from detection.results import CheckSetting
from ingest.delivery import BadInput
from ingest.writing.masking import mask_span
from tracelens_client.redact import Redactor
from tracelens_client.values import clean_text
from tracelens_client.wire import Span

MOST_RULES, LONGEST_PATTERN = 50, 1000


class Masking(Struct, forbid_unknown_fields=True):
    """What is masked on top of secrets: kinds of personal data, and rule names with their RE2 patterns."""

    personal_data: list[str] = []
    rules: dict[str, str] = {}


def set_checks(project: Project, settings: dict[str, CheckSetting], *, actor: str) -> None:
    """Replaces all the settings. A check that is left out runs as it does by default."""
    for name, setting in settings.items():
        if name not in CHECKS and name not in project.check_settings:  # One of an earlier release may still be stored.
            raise BadInput(f"{name[:100]}: there is no such check")
        if setting.min_score is not None and not 0 <= setting.min_score <= 1:
            raise BadInput(f"{name}: the lowest score must be from 0 to 1")
    project.check_settings = msgspec.to_builtins({name: s for name, s in settings.items() if s != CheckSetting()})
    with transaction.atomic():
        project.save(update_fields=["check_settings"])
        audit.record(project, actor=actor, action="checks.set", target=project.slug, checks=project.check_settings)


def masking_of(project: Project) -> Masking:
    return Masking(project.personal_data, project.masking_rules)


def redactor_for(masking: Masking) -> Redactor:
    if len(masking.rules) > MOST_RULES or any(len(pattern) > LONGEST_PATTERN for pattern in masking.rules.values()):
        raise BadInput(f"rules: at most {MOST_RULES} patterns of {LONGEST_PATTERN:,} characters each")
    try:
        return Redactor(masking.personal_data, masking.rules)
    except ValueError as error:
        raise BadInput(str(error)) from error


def preview(masking: Masking, sample: str) -> str:
    """What ingest would store for this input of a span. JSON is masked alike as a value and as the text of one."""
    span, _ = mask_span(Span(trace_id="sample", span_id="sample", input=clean_text(sample)), redactor_for(masking))
    return str(span.input)


def set_masking(project: Project, masking: Masking, *, actor: str) -> None:
    redactor_for(masking)
    project.personal_data, project.masking_rules = list(dict.fromkeys(masking.personal_data)), masking.rules
    # Only the rules' names: a pattern may spell out the very thing that it hides.
    named = {"personal_data": project.personal_data, "rules": list(masking.rules)}
    with transaction.atomic():
        project.save(update_fields=["personal_data", "masking_rules"])
        audit.record(project, actor=actor, action="masking.set", target=project.slug, **named)
