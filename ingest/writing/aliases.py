"""Stand-ins for the user and session ids that masking hides, such as an email address or a phone number.

One marker for all of them would join everybody's sessions, and erasing a user would find nothing.
"""

import hmac

from msgspec.structs import replace

from accounts.models import Project
from ingest.models import COLUMN_LENGTH
from ingest.writing.clean import redactor_of
from tracelens_client.wire import Trace


def with_aliases(project: Project, sent: Trace, masked: Trace) -> Trace:
    hidden = [name for name in ("user_id", "session_id") if getattr(sent, name) != getattr(masked, name)]
    return replace(masked, **{name: _alias(project, getattr(sent, name)) for name in hidden}) if hidden else masked


def stored_as(project: Project, sent_id: str) -> list[str]:
    """What a column may hold for an id. The alias is left out where no rule hides the id, which keeps lists quick."""
    return ever_stored_as(project, sent_id)[: 1 if redactor_of(project).text(sent_id) == sent_id else 2]


def ever_stored_as(project: Project, sent_id: str) -> list[str]:
    """Whatever the project's rules were at the time."""
    return [sent_id[:COLUMN_LENGTH], _alias(project, sent_id)]


def _alias(project: Project, sent_id: str) -> str:
    # The folder's name is random and travels with a backup, which the server's secret key does not.
    return "masked-" + hmac.digest(project.payload_folder.encode(), sent_id.encode(), "sha256")[:8].hex()
