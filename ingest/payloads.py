"""Span fields too large for a row, kept in Django's default storage: one file for one message, never shared."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from ingest.packing import unpack

INLINE_BYTES = 8 * 1024


class StorageUnavailable(Exception):
    """The payload store did not do what was asked. Trying again later may work."""


def save(project_id: int, packed: bytes) -> str:
    """Durable on return. The folder tells a file's hour, so the orphan sweep can leave young files alone."""
    name = f"{project_id}/{timezone.now():%Y%m%d%H}/{secrets.token_hex(16)}.json.zst"
    with _reaching_storage():
        return default_storage.save(name, ContentFile(packed))


def load(name: str) -> dict[str, Any] | None:
    """The fields in a file, or None if somebody has removed it."""
    try:
        with _reaching_storage(), default_storage.open(name) as file:
            packed = file.read()
    except FileNotFoundError:
        return None
    return unpack(packed, dict[str, Any])


def delete(names: Iterable[str]) -> None:
    with _reaching_storage():
        for name in names:
            default_storage.delete(name)


@contextmanager
def _reaching_storage() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:  # Each storage backend has its own family of errors.
        raise StorageUnavailable(f"the payload store failed: {error}") from error
