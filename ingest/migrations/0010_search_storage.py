"""Tunes PostgreSQL's search index. Its entries are unchanged."""

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

STATEMENTS = [
    # Digests do not compress, and trying took a sixth of the time of an insert.
    "ALTER TABLE ingest_search ALTER COLUMN words SET STORAGE EXTERNAL",
    # In kB. Every search reads the whole list, and its pages stay on disk. A shorter one slows inserts markedly.
    "ALTER INDEX ingest_search_words SET (gin_pending_list_limit = 2048)",
]


def tune(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in STATEMENTS if editor.connection.vendor == "postgresql" else ():
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("ingest", "0009_sorted_indexes")]
    operations = [migrations.RunPython(tune, migrations.RunPython.noop)]
