"""Reviews now decide a trace's status and cause."""

from typing import Any

from django.db import migrations


def rule(apps: Any, editor: object) -> None:
    ruling = apps.get_model("forensics", "Ruling")
    reviews = apps.get_model("evals", "Review").objects.exclude(trace=None)
    rows = reviews.values("verdict", "created_at", "trace_id", "span_id", "component_key", "family")
    ruling.objects.bulk_create(
        (ruling(failed=row.pop("verdict") != "dismiss", made_at=row.pop("created_at"), **row) for row in rows), 500
    )


class Migration(migrations.Migration):
    dependencies = [("evals", "0002_answers"), ("forensics", "0003_groups_by_app")]
    operations = [migrations.RunPython(rule)]
