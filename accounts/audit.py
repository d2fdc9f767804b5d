"""Who changed what. Call it inside the transaction that makes the change."""

from typing import Any

from accounts.models import AuditEntry, Project


def record(project: Project, *, actor: str, action: str, target: str, **detail: Any) -> AuditEntry:
    return AuditEntry.objects.create(project=project, actor=actor, action=action, target=target, detail=detail)
