from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_identities"),
        ("ingest", "0008_page_indexes"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="trace",
            name="trace_duration_ms",
        ),
        migrations.RemoveIndex(
            model_name="trace",
            name="trace_tokens",
        ),
        migrations.RemoveIndex(
            model_name="trace",
            name="trace_cost",
        ),
        migrations.RemoveIndex(
            model_name="trace",
            name="trace_suspicion",
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("duration_ms__isnull", False)),
                fields=[
                    "project",
                    "duration_ms",
                    "id",
                    "span_count",
                    "app",
                    "environment",
                    "pipeline_version",
                    "status",
                ],
                name="trace_duration_ms",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("tokens__isnull", False)),
                fields=["project", "tokens", "id", "span_count", "app", "environment", "pipeline_version", "status"],
                name="trace_tokens",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("cost__isnull", False)),
                fields=["project", "cost", "id", "span_count", "app", "environment", "pipeline_version", "status"],
                name="trace_cost",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("suspicion__isnull", False)),
                fields=["project", "suspicion", "id", "span_count", "app", "environment", "pipeline_version", "status"],
                name="trace_suspicion",
            ),
        ),
    ]
