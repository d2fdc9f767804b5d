"""Says an audit entry in words. The API keeps the stored names, which programs rely on."""

from typing import Any, NamedTuple

from accounts.models import AuditEntry
from forensics.groups.services import title_of
from tracelens.console.formats import words

VERBS = {
    "create": "Made",
    "edit": "Edited",
    "set": "Saved",
    "delete": "Deleted",
    "remove": "Removed",
    "revoke": "Revoked",
    "start": "Started",
    "cancel": "Cancelled",
    "replay": "Replayed",
    "resolved": "Resolved",
    "ignored": "Ignored",
    "open": "Reopened",
}
# For the actions that "<Verb> the <thing> <target>" does not say well.
SENTENCES = {
    "project.create": "Made this project",
    "checks.set": "Changed the checks",
    "masking.set": "Changed the masking",
    "models.set": "Changed the use of models",
    "retention.set": "Changed the retention limits",
    "webhook.set": "Set the webhook to {}",
    "alert.set": "Saved the alert rule “{}”",
    "alert.delete": "Deleted the alert rule “{}”",
    "member.set": "Gave {} a role",
    "member.sign_on": "Began to use single sign-on",
    "password.reset": "Reset the login of {}",
    "user.erase": "Deleted a user's data ({})",
    "diagnosis.confirm": "Confirmed the diagnosis of {}",
    "diagnosis.correct": "Corrected the diagnosis of {}",
    "diagnosis.dismiss": "Dismissed the diagnosis of {}",
    "diagnosis.submit": "Submitted a diagnosis of {}",
    "dataset.add_traces": "Added traces to the dataset {}",
    "dataset.import": "Imported cases into the dataset {}",
    "flag.remove": "Removed a flag from {}",
    "group.summarise": "Had a model summarise the group {}",
    "score_rule.set": "Set when the score {} flags a trace",
    "span.rerun": "Ran a step of {} again",
}


class Line(NamedTuple):
    entry: AuditEntry
    sentence: str
    detail: str


def line(entry: AuditEntry) -> Line:
    thing, _, verb = entry.action.partition(".")
    pattern = SENTENCES.get(entry.action) or f"{VERBS.get(verb) or words(verb)} the {words(thing).lower()} {{}}"
    # The verdict is in the sentence already.
    detail = {name: value for name, value in entry.detail.items() if name != "verdict"}
    if detail.get("family"):
        detail["family"] = title_of(detail["family"])
    return Line(entry, pattern.format(entry.target), _in_words(detail))


def _in_words(value: Any) -> str:
    match value:
        case dict():
            said = {name: _in_words(item) for name, item in value.items()}
            return "; ".join(
                f"{words(name)} ({text})" if isinstance(value[name], dict) else f"{words(name)}: {text}"
                for name, text in said.items()
                if text
            )
        case list():
            return ", ".join(map(_in_words, value))
        case bool():
            return "yes" if value else "no"
    return "" if value is None else str(value)
