"""Loads a backup into an empty database and payload store, and compares what they then hold with the file."""

import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from django.apps import apps
from django.contrib.auth.models import User
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import JSONField, Model

from accounts.models import Project
from ingest.delivery import BadInput
from ingest.models import Span
from ingest.query import search
from ingest.storage import payloads, reclaim
from ingest.storage.database import insert
from tracelens.lifecycle.backup import tables
from tracelens.server import schema


def restore(source: Path, *, allow_missing: bool = False) -> tables.Manifest:
    """Until this returns, the database is marked as unfinished: nothing opens it, and a restore starts it afresh."""
    try:
        with zipfile.ZipFile(source) as archive, reclaim.keeping_payloads():  # Also keeps a second restore waiting.
            manifest = _check(archive, allow_missing)
            _begin(archive, manifest)
            _restore_payloads(archive)
            _restore_tables(archive, tables.models_at(manifest.migrations))
            schema.migrate()
            search.rebuild()
            with connection.cursor() as cursor:
                cursor.execute(f"DROP TABLE {schema.RESTORING}")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError) as error:
        raise BadInput(f"{source} is damaged, or is not a TraceLens backup: {error}") from error
    return manifest


def _check(archive: zipfile.ZipFile, allow_missing: bool) -> tables.Manifest:
    """All that can be known before anything is written."""
    # An entry's checksum comes at its end, long after a damaged row would have been read.
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"{damaged} fails its checksum")
    manifest = msgspec.json.decode(archive.read(tables.MANIFEST), type=tables.Manifest)
    if manifest.format != tables.FORMAT or not set(manifest.migrations) <= set(MigrationLoader(None).graph.nodes):
        raise BadInput("this backup was made by a newer TraceLens; upgrade, then restore it")
    models = {model._meta.db_table: model for model in tables.models_at(manifest.migrations)}
    for table, model in models.items():
        with archive.open(tables.entry_of(model)) as entry:
            if sum(1 for _ in entry) != manifest.rows[table]:
                raise zipfile.BadZipFile(f"{table} does not have the {manifest.rows[table]:,} rows that were saved")
    held, named = set(archive.namelist()), _column(archive, manifest, Span, "payload")
    missing = [name for name in named if name and tables.PAYLOADS + name not in held]
    if missing and not allow_missing:
        raise tables.MissingPayloads("nothing was restored: the backup", missing)
    manifest.missing_payloads = len(missing)
    return manifest


def _begin(archive: zipfile.ZipFile, manifest: tables.Manifest) -> None:
    """Marks the database, and gives it the backup's schema, with no rows."""
    schema.prepare()
    present = set(connection.introspection.table_names())
    if schema.RESTORING not in present:
        if any(model._meta.db_table in present and model._default_manager.exists() for model in (Project, User)):
            raise BadInput(
                "this database already holds a project or a user; restore into a new data folder or an empty database"
            )
        if not isinstance(default_storage, FileSystemStorage):
            _refuse_shared_bucket(archive, manifest)
        with connection.cursor() as cursor:
            cursor.execute(f"CREATE TABLE {schema.RESTORING} (unused integer)")
    models = [*apps.get_models(include_auto_created=True), *tables.models_at(manifest.migrations)]
    ours = {"django_migrations", "ingest_search", *(model._meta.db_table for model in models)}
    with connection.schema_editor() as editor:
        for table in ours & present:
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
    MigrationExecutor(connection).migrate(manifest.migrations)


def _refuse_shared_bucket(archive: zipfile.ZipFile, manifest: tables.Manifest) -> None:
    """Two servers with the same folders would each take the other's new payloads for orphans, and remove them."""
    for folder in _column(archive, manifest, Project, "payload_folder"):
        if any(map(payloads.listing, payloads.listing(folder))):
            raise BadInput(f"the bucket already holds this backup's folder {folder}/; restore into a new bucket")


def _column(archive: zipfile.ZipFile, manifest: tables.Manifest, model: type[Model], field: str) -> Iterator[Any]:
    [saved] = (one for one in tables.models_at(manifest.migrations) if one._meta.db_table == model._meta.db_table)
    column = [one.attname for one in tables.fields_of(saved)].index(field)
    with archive.open(tables.entry_of(saved)) as entry:
        yield from (msgspec.json.decode(line)[column] for line in entry)


def _restore_payloads(archive: zipfile.ZipFile) -> None:
    for entry in archive.namelist():
        if not entry.startswith(tables.PAYLOADS):
            continue
        name, content = entry.removeprefix(tables.PAYLOADS), archive.read(entry)
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise BadInput(f"the backup names a payload outside the store: {name}")
        default_storage.save(name, ContentFile(content))
        if payloads.read(name) != content:
            raise BadInput(f"the payload store does not give back {name} as it was written")


@transaction.atomic
def _restore_tables(archive: zipfile.ZipFile, models: list[type[Model]]) -> None:
    with connection.cursor() as cursor:
        for model in models:
            cursor.execute(f"DELETE FROM {model._meta.db_table}")  # Migrating may have filled in permissions.
        for model in models:
            fields, rows = tables.fields_of(model), _rows_in(archive, model)
            while part := list(islice(rows, tables.ROWS_AT_ONCE)):
                ready = [[f.get_db_prep_save(v, connection) for f, v in zip(fields, row, strict=True)] for row in part]
                insert(model, [field.column or "" for field in fields], ready)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    for model in models:
        for number, (saved, stored) in enumerate(zip_longest(_rows_in(archive, model), tables.rows_of(model)), 1):
            if saved != stored:
                raise BadInput(f"row {number} of {model._meta.db_table} does not read back as it is in the backup")


def _rows_in(archive: zipfile.ZipFile, model: type[Model]) -> Iterator[tuple[Any, ...]]:
    fields = tables.fields_of(model)
    with archive.open(tables.entry_of(model)) as entry:
        for line in entry:
            yield tuple(_value(f, value) for f, value in zip(fields, msgspec.json.decode(line), strict=True))


def _value(field: Any, written: Any) -> Any:
    if not isinstance(written, str) or isinstance(field, JSONField):
        return written
    value = field.to_python(written)
    return bytes(value) if isinstance(value, memoryview) else value
