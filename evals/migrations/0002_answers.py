import msgspec
import zstandard
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def copy_expected_answers(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    cases = apps.get_model("evals", "Case").objects.using(schema_editor.connection.alias)
    for pk in list(cases.values_list("pk", flat=True)):
        body = cases.values_list("body", flat=True).get(pk=pk)
        if expected := msgspec.json.decode(zstandard.decompress(body))["expected"]:
            cases.filter(pk=pk).update(expected=expected)


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="case",
            name="expected",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="dataset",
            name="answer_path",
            field=models.CharField(db_default="", default="", max_length=200),
        ),
        migrations.AddField(
            model_name="result",
            name="unproven",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="answer_path",
            field=models.CharField(db_default="", default="", max_length=200),
        ),
        migrations.AlterField(
            model_name="result",
            name="status",
            field=models.CharField(
                choices=[
                    ("waiting", "Waiting"),
                    ("answered", "Answered"),
                    ("passed", "Passed"),
                    ("failed", "Failed"),
                    ("error", "Error"),
                    ("skipped", "Skipped"),
                ],
                default="waiting",
                max_length=10,
            ),
        ),
        migrations.RunPython(copy_expected_answers, migrations.RunPython.noop),
    ]
