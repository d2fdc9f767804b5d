"""Revokes the full keys that `serve --demo` made in the first project. Their secrets were never shown to anybody."""

from datetime import timedelta
from typing import Any

from django.db import migrations
from django.utils import timezone


def revoke(apps: Any, editor: object) -> None:
    keys = apps.get_model("accounts", "ApiKey").objects.filter(name="demo", revoked_at=None)
    entries = apps.get_model("accounts", "AuditEntry").objects
    for made in entries.filter(actor="server", action="key.create", target="demo"):
        just_before = (made.created_at - timedelta(seconds=1), made.created_at)
        keys.filter(project=made.project_id, created_at__range=just_before).update(revoked_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_submissions")]
    operations = [migrations.RunPython(revoke, migrations.RunPython.noop)]
