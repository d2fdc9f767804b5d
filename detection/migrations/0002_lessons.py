"""Adds what reviews teach, and empties the baselines: those of 0.1.0 held traced text, and new ones are learned."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0004_read_scope"),
        ("detection", "0001_initial"),
        ("ingest", "0004_deleted_payloads"),
    ]

    operations = [
        migrations.RunSQL("DELETE FROM detection_baseline", migrations.RunSQL.noop),
        migrations.CreateModel(
            name="ProjectLessons",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("body", models.BinaryField()),
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ReviewedExample",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("body", models.BinaryField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
                (
                    "trace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ingest.trace"
                    ),
                ),
            ],
        ),
    ]
