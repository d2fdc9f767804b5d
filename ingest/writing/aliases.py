"""Stand-ins for the user and session ids that masking hides, such as an email address or a phone number.

One marker for all of them would join everybody's sessions, and erasing a user would find nothing.
"""

import hmac

from msgspec.structs import replace

from accounts.models import Project
from ingest.models import COLUMN_LENGTH
from tracelens_client.redact import Redactor
from tracelens_client.redact.markers import ALIAS, MARKER, alias_of
from tracelens_client.wire import Trace


def with_aliases(project: Project, sent: Trace, masked: Trace) -> Trace:
    ids = {name: _stored(project, getattr(sent, name), getattr(masked, name)) for name in ("user_id", "session_id")}
    return replace(masked, **ids)


def id_or_alias(project: Project, sent_id: str | None, redactor: Redactor) -> str | None:
    """What a trace would hold for this user's or session's id."""
    return _stored(project, sent_id, sent_id and redactor.text(sent_id))


def _stored(project: Project, sent_id: str | None, masked_id: str | None) -> str | None:
    if not sent_id:
        return sent_id
    if MARKER.fullmatch(sent_id):  # Masked by its sender, and the same for everybody.
        return None
    # The SDK's own alias has no key, so a guess at the id could be checked against it.
    return _alias(project, sent_id) if masked_id != sent_id or ALIAS.fullmatch(sent_id) else sent_id


def stored_as(project: Project, sent_id: str) -> list[str]:
    """What a column may hold for an id. Aliases that no trace has are left out, which keeps lists quick."""
    plain, *aliases = ever_stored_as(project, sent_id)
    has_alias = any(project.traces.filter(**{f"{name}__in": aliases}).exists() for name in ("user_id", "session_id"))
    return [plain, *aliases] if has_alias else [plain]


def ever_stored_as(project: Project, sent_id: str) -> list[str]:
    """Whatever the rules of the project and of the SDK were at the time."""
    return [sent_id[:COLUMN_LENGTH], _alias(project, sent_id), _alias(project, alias_of(sent_id))]


def _alias(project: Project, sent_id: str) -> str:
    # The folder's name is random and travels with a backup, which the server's secret key does not.
    return "masked-" + hmac.digest(project.payload_folder.encode(), sent_id.encode(), "sha256")[:8].hex()
