import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Label",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("component", "Component"),
                            ("model", "Model"),
                            ("tag", "Tag"),
                            ("version", "Version"),
                            ("app", "App"),
                            ("environment", "Environment"),
                            ("cause", "Cause"),
                            ("family", "Family"),
                        ],
                        max_length=20,
                    ),
                ),
                ("value", models.CharField(max_length=200)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Parked",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("span_id", models.CharField(db_index=True, max_length=128)),
                ("parent_span_id", models.CharField(db_index=True, max_length=128, null=True)),
                ("body", models.BinaryField()),
                ("received_at", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("trace_id", models.CharField(max_length=128)),
                ("details", models.BinaryField()),
                ("name", models.CharField(default="", max_length=200)),
                ("app", models.CharField(default="", max_length=200)),
                ("pipeline_version", models.CharField(default="", max_length=200)),
                ("environment", models.CharField(default="", max_length=200)),
                ("session_id", models.CharField(max_length=200, null=True)),
                ("user_id", models.CharField(max_length=200, null=True)),
                ("received_at", models.DateTimeField()),
                ("started_at", models.DateTimeField()),
                ("span_count", models.PositiveIntegerField(default=0)),
                ("stored_bytes", models.PositiveBigIntegerField(default=0)),
                ("flagged", models.BooleanField(default=False)),
                ("closed", models.BooleanField(default=False)),
                ("revision", models.PositiveIntegerField(default=1)),
                ("due_at", models.DateTimeField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                ("attempts", models.PositiveSmallIntegerField(db_default=0)),
                ("analysed_revision", models.PositiveIntegerField(db_default=0)),
                ("analysis_error", models.TextField(db_default="")),
                ("indexed_through", models.BigIntegerField(db_default=0)),
                ("health", models.CharField(default="pending", max_length=10)),
                ("question", models.CharField(db_default="", max_length=200)),
                ("answer", models.CharField(db_default="", max_length=200)),
                ("duration_ms", models.FloatField(null=True)),
                ("tokens", models.BigIntegerField(null=True)),
                ("cost", models.FloatField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="traces",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Span",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("span_id", models.CharField(max_length=128)),
                ("digest", models.BigIntegerField()),
                ("name", models.CharField(max_length=200)),
                ("global_id", models.BooleanField()),
                ("payload", models.CharField(max_length=100, null=True)),
                ("body", models.BinaryField()),
                (
                    "trace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="spans",
                        to="ingest.trace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.BigIntegerField()),
                ("reason", models.TextField()),
                ("expected", models.TextField(null=True)),
                ("span_id", models.CharField(max_length=128, null=True)),
                ("actor", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "trace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="flags",
                        to="ingest.trace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TraceLabel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "label",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uses",
                        to="ingest.label",
                    ),
                ),
                (
                    "trace",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ingest.trace"),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="label",
            constraint=models.UniqueConstraint(fields=("project", "kind", "value"), name="label_once"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["project", "id", "span_count"], name="trace_arrival"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["project", "started_at", "id"], name="trace_start"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["project", "health", "id"], name="trace_health"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(condition=models.Q(("flagged", True)), fields=["project", "id"], name="trace_flagged"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("session_id__isnull", False)),
                fields=["project", "id", "session_id"],
                name="trace_in_session",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="trace_due"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("session_id__isnull", False)),
                fields=["project", "session_id", "id"],
                name="trace_session_id",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("user_id__isnull", False)),
                fields=["project", "user_id", "id"],
                name="trace_user_id",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("duration_ms__isnull", False)),
                fields=["project", "duration_ms", "id"],
                name="trace_duration_ms",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("tokens__isnull", False)), fields=["project", "tokens", "id"], name="trace_tokens"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("cost__isnull", False)), fields=["project", "cost", "id"], name="trace_cost"
            ),
        ),
        migrations.AddConstraint(
            model_name="trace",
            constraint=models.UniqueConstraint(fields=("project", "trace_id"), name="trace_once"),
        ),
        migrations.AddIndex(
            model_name="span",
            index=models.Index(condition=models.Q(("global_id", True)), fields=["span_id"], name="span_global_id"),
        ),
        migrations.AddIndex(
            model_name="span",
            index=models.Index(condition=models.Q(("payload__isnull", False)), fields=["payload"], name="span_payload"),
        ),
        migrations.AddConstraint(
            model_name="span",
            constraint=models.UniqueConstraint(fields=("trace", "span_id", "digest"), name="span_message_once"),
        ),
        migrations.AddConstraint(
            model_name="flag",
            constraint=models.UniqueConstraint(fields=("trace", "digest"), name="flag_once"),
        ),
        migrations.AddConstraint(
            model_name="tracelabel",
            constraint=models.UniqueConstraint(fields=("label", "trace"), name="trace_label_once"),
        ),
    ]
