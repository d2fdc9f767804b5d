"""The search index holds digests of words in place of the words. A new table also leaves deleted words behind."""

import hashlib

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

STATEMENTS = {
    "sqlite": [
        "ALTER TABLE ingest_search RENAME TO ingest_search_old",
        "CREATE VIRTUAL TABLE ingest_search USING fts5(words, content='', detail=none, columnsize=0, tokenize=ascii)",
        "INSERT INTO ingest_search (ingest_search, rank) VALUES ('usermerge', 2)",
        "CREATE VIRTUAL TABLE temp.old_words USING fts5vocab(main, ingest_search_old, instance)",
        "INSERT INTO ingest_search (rowid, words) SELECT doc, group_concat(word_digest(term), ' ') FROM temp.old_words GROUP BY doc ORDER BY doc",
        "DROP TABLE temp.old_words",
        "DROP TABLE ingest_search_old",
    ],
    "postgresql": [
        "DROP INDEX ingest_search_words",
        "CREATE FUNCTION pg_temp.word_digests(text[]) RETURNS bigint[] LANGUAGE sql AS $$ SELECT ARRAY(SELECT ('x' || left(md5(word), 12))::bit(48)::bigint FROM unnest($1) AS word) $$",
        "ALTER TABLE ingest_search ALTER COLUMN words TYPE bigint[] USING pg_temp.word_digests(words)",
        "DROP FUNCTION pg_temp.word_digests",
        "CREATE INDEX ingest_search_words ON ingest_search USING gin (words)",
    ],
}


def digest_words(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        editor.connection.connection.create_function(
            "word_digest", 1, lambda word: hashlib.md5(word.encode(), usedforsecurity=False).hexdigest()[:12]
        )
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("ingest", "0002_search_index")]
    operations = [migrations.RunPython(digest_words)]
