"""API keys. Only a digest is stored; a key is long and random, so a slow hash would add nothing."""

import hashlib
import secrets
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.models import ApiKey, Project, Scope

FIND = (
    "SELECT p.*, k.id AS key_id, k.name AS key_name, k.scope AS key_scope FROM accounts_apikey k "
    "JOIN accounts_project p ON p.id = k.project_id WHERE k.digest = %s AND k.revoked_at IS NULL"
)


def create_key(project: Project, *, name: str, scope: Scope, actor: str, secret: str = "") -> tuple[ApiKey, str]:
    secret = secret or f"tl_{secrets.token_hex(24)}"
    hint = secret[-4:] if len(secret) >= 20 else ""
    with transaction.atomic():
        key = ApiKey.objects.create(project=project, name=name, scope=scope, digest=_digest(secret), hint=hint)
        audit.record(project, actor=actor, action="key.create", target=name, scope=scope)
    return key, secret


@transaction.atomic
def revoke_key(key: ApiKey, *, actor: str) -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit.record(key.project, actor=actor, action="key.revoke", target=key.name)


def find_key(secret: str) -> ApiKey | None:
    """Written as SQL because building this query took a tenth of the time of a whole delivery."""
    project: Any  # The raw query adds the key's columns to the project's.
    for project in Project.objects.raw(FIND, [_digest(secret)]):
        return ApiKey(pk=project.key_id, project=project, name=project.key_name, scope=project.key_scope)
    return None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
