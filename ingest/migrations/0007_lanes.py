from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0006_shared_parts"),
    ]

    operations = [
        migrations.AddField(
            model_name="trace",
            name="lane",
            field=models.PositiveSmallIntegerField(choices=[(0, "Flagged"), (1, "Small"), (2, "Large")], db_default=1),
        ),
        migrations.AddField(
            model_name="trace",
            name="leased_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="trace",
            name="running",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="trace",
            name="sent_bytes",
            field=models.PositiveBigIntegerField(db_default=0),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["lane", "due_at"], name="trace_lane"
            ),
        ),
        # The size as sent was not kept, and text compresses about fourfold.
        migrations.RunSQL(
            "UPDATE ingest_trace SET lane = 2, sent_bytes = 4 * stored_bytes WHERE stored_bytes > 32768 OR span_count > 100",
            migrations.RunSQL.noop,
        ),
    ]
