"""Span fields too large for a row, kept in Django's default storage: one file for one message, never shared."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

INLINE_BYTES = 8 * 1024
HOUR_FORMAT = "%Y%m%d%H"


class StorageUnavailable(Exception):
    """The payload store did not do what was asked. Trying again later may work."""


def save(folder: str, packed: bytes) -> str:
    """Durable on return. The name tells a file's hour, so the orphan sweep can go an hour at a time."""
    return save_as(f"{folder}/{timezone.now():{HOUR_FORMAT}}/{secrets.token_hex(16)}.json.zst", packed)


def save_as(name: str, packed: bytes) -> str:
    with _reaching_storage():
        return default_storage.save(name, ContentFile(packed))


def read(name: str) -> bytes | None:
    """None if the file has been removed."""
    try:
        with _reaching_storage(), default_storage.open(name) as file:
            return bytes(file.read())
    except FileNotFoundError:
        return None


def listing(folder: str) -> list[str]:
    """The full names of what a folder holds."""
    try:
        with _reaching_storage():
            folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return []
    return sorted(f"{folder}/{name}" for name in (*folders, *files))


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
