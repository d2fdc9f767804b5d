"""Lets pages filter and count from indexes. The recount that forensics schedules fills the new columns."""

from typing import Any

from django.db import migrations, models
from django.db.models.functions import Trim


def trim_sources(apps: Any, editor: object) -> None:
    """Filters now compare these columns, and ignore spaces around a value."""
    for column in ("app", "environment", "pipeline_version"):
        apps.get_model("ingest", "Trace").objects.exclude(**{column: Trim(column)}).update(**{column: Trim(column)})


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_identities"),
        ("ingest", "0007_lanes"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="score",
            name="score_time",
        ),
        migrations.RemoveIndex(
            model_name="trace",
            name="trace_arrival",
        ),
        migrations.RemoveIndex(
            model_name="trace",
            name="trace_start",
        ),
        migrations.RemoveIndex(
            model_name="trace",
            name="trace_status",
        ),
        migrations.RemoveIndex(
            model_name="trace",
            name="trace_flagged",
        ),
        migrations.AddField(
            model_name="score",
            name="app_key",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="score",
            name="day",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="score",
            name="environment_key",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="score",
            name="version_key",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="trace",
            name="failure_group",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="label",
            name="kind",
            field=models.CharField(
                choices=[
                    ("component", "Component"),
                    ("model", "Model"),
                    ("tag", "Tag"),
                    ("version", "Version"),
                    ("app", "App"),
                    ("environment", "Environment"),
                    ("metadata", "Metadata"),
                    ("cause", "Cause"),
                    ("family", "Family"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddIndex(
            model_name="score",
            index=models.Index(
                fields=[
                    "project",
                    "day",
                    "name",
                    "kind",
                    "label",
                    "time",
                    "number",
                    "trace",
                    "app_key",
                    "environment_key",
                    "version_key",
                ],
                name="score_time",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["project", "id", "span_count", "stored_bytes"], name="trace_arrival"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                fields=[
                    "project",
                    "started_at",
                    "id",
                    "span_count",
                    "app",
                    "environment",
                    "pipeline_version",
                    "status",
                    "duration_ms",
                    "cost",
                ],
                name="trace_start",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                fields=[
                    "project",
                    "status",
                    "started_at",
                    "id",
                    "span_count",
                    "app",
                    "environment",
                    "pipeline_version",
                    "failure_group",
                    "flagged",
                ],
                name="trace_status",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("flagged", True)),
                fields=["project", "started_at", "id", "stored_bytes", "flagged"],
                name="trace_flagged",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                fields=[
                    *("project", "pipeline_version", "started_at", "id", "span_count", "app", "environment"),
                    *("status", "duration_ms", "cost"),
                ],
                name="trace_version",
            ),
        ),
        migrations.RunPython(trim_sources, migrations.RunPython.noop),
    ]
