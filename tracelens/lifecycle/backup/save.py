"""Writes a backup of one moment, while the server runs."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from accounts.models import Project
from ingest.models import Span
from ingest.storage import payloads, reclaim
from ingest.storage.folder import sync_folder
from ingest.writing.store import release_held
from tracelens.lifecycle.backup import tables


def save(target: Path, *, allow_missing: bool = False) -> tables.Manifest:
    """The file appears whole or not at all, and only its owner can read it."""
    for project in Project.objects.all():
        release_held(project)
    descriptor, name = tempfile.mkstemp(".partial", f"{target.name}.", target.parent)
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file, reclaim.keeping_payloads():
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, _snapshot():
                manifest = _write(archive, allow_missing)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
        sync_folder(target.parent)
    finally:
        partial.unlink(missing_ok=True)
    return manifest


def _write(archive: zipfile.ZipFile, allow_missing: bool) -> tables.Manifest:
    migrations = MigrationLoader(connection).graph.leaf_nodes()
    manifest = tables.Manifest(tables.FORMAT, timezone.now(), migrations, {}, 0)
    for model in tables.models_at(migrations):
        count = 0
        with archive.open(tables.entry_of(model), "w", force_zip64=True) as entry:
            for row in tables.rows_of(model):
                entry.write(tables.encode_row(row) + b"\n")
                count += 1
        manifest.rows[model._meta.db_table] = count
    missing = []
    for name in Span.objects.filter(payload__isnull=False).values_list("payload", flat=True).iterator():
        assert name
        if (content := payloads.read(name)) is None:
            missing.append(name)
        else:
            archive.writestr(tables.PAYLOADS + name, content, zipfile.ZIP_STORED)
            manifest.payloads += 1
    if missing and not allow_missing:
        raise tables.MissingPayloads("no backup was written: the payload store", missing)
    manifest.missing_payloads = len(missing)
    archive.writestr(tables.MANIFEST, msgspec.json.encode(manifest))
    return manifest


@contextmanager
def _snapshot() -> Iterator[None]:
    """Every read sees the same moment, and no writer waits."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("BEGIN DEFERRED")  # Django's own transactions take the write lock.
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
        else:
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield
