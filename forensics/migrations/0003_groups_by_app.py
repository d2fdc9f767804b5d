"""Gives traces their status, and each app its own copy of a failure group. A job then counts everything again."""

from typing import Any

from django.db import migrations
from django.db.models import F, Max
from django.utils import timezone


def upgrade(apps: Any, editor: object) -> None:
    traces, groups = apps.get_model("ingest", "Trace").objects, apps.get_model("forensics", "FailureGroup").objects
    analysed = traces.exclude(health="pending")
    analysed.filter(flagged=False).update(status=F("health"))
    analysed.filter(flagged=True).update(status="failed", basis="flag")
    for group in list(groups.all()):
        names = sorted(set(group.diagnoses.filter(current=True).values_list("trace__app", flat=True)))
        for name in names:  # The first keeps the id.
            group.app = name
            group.save()
            group.pk = None
    for project, last in traces.values_list("project").annotate(Max("pk")):
        job = {"kind": "recount", "slow": True, "urgent": False, "arguments": {"before": last + 1}}
        apps.get_model("forensics", "Job").objects.create(project_id=project, due_at=timezone.now(), **job)


class Migration(migrations.Migration):
    dependencies = [("forensics", "0002_standing"), ("ingest", "0005_scores_and_status")]
    operations = [migrations.RunPython(upgrade)]
