from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0005_scores_and_status"),
    ]

    operations = [
        migrations.AddField(
            model_name="span",
            name="parts",
            field=models.BinaryField(null=True),
        ),
        migrations.AddIndex(
            model_name="span",
            index=models.Index(condition=models.Q(("parts__isnull", False)), fields=["trace", "id"], name="span_parts"),
        ),
    ]
