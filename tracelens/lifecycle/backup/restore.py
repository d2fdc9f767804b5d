"""Loads a backup into an empty database and payload store, and compares what they then hold with the file."""

import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import JSONField, Model

from accounts.models import Project
from ingest.delivery import BadInput
from ingest.query import search
from ingest.storage import payloads
from ingest.storage.database import insert
from tracelens.lifecycle.backup import tables
from tracelens.server import schema


def restore(source: Path) -> tables.Manifest:
    """If this raises, the database holds no rows of the backup, and restoring again is safe."""
    try:
        with zipfile.ZipFile(source) as archive:
            # An entry's checksum comes at its end, long after a damaged row would have been read.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            manifest = msgspec.json.decode(archive.read(tables.MANIFEST), type=tables.Manifest)
            _build_schema(manifest)
            _restore_payloads(archive)
            _restore_tables(archive, tables.models_at(manifest.migrations))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError) as error:
        raise BadInput(f"{source} is damaged, or is not a TraceLens backup: {error}") from error
    schema.migrate()
    search.rebuild()
    return manifest


def _build_schema(manifest: tables.Manifest) -> None:
    schema.prepare()
    executor = MigrationExecutor(connection)
    if manifest.format != tables.FORMAT or not set(manifest.migrations) <= set(executor.loader.graph.nodes):
        raise BadInput("this backup was made by a newer TraceLens; upgrade, then restore it")
    if Project._meta.db_table in connection.introspection.table_names() and Project.objects.exists():
        raise BadInput("this database already holds a project; restore into a new data folder or an empty database")
    executor.migrate(manifest.migrations)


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
