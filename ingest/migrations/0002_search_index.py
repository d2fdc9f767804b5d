"""The search index, the one table that differs by database."""

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

CREATE = {
    # Only which trace has which word: no copy of the text, no positions and no sizes.
    "sqlite": [
        "CREATE VIRTUAL TABLE ingest_search USING fts5(words, content='', detail=none, columnsize=0, tokenize=ascii)"
    ],
    "postgresql": [
        'CREATE TABLE ingest_search (rowid bigint PRIMARY KEY, words text[] COLLATE "C" NOT NULL)',
        "CREATE INDEX ingest_search_words ON ingest_search USING gin (words)",
    ],
}


def create(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in CREATE[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("ingest", "0001_initial")]
    operations = [migrations.RunPython(create, lambda _, editor: editor.execute("DROP TABLE ingest_search"))]
