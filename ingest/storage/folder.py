"""The payload folder of a single machine."""

import os
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage


class SyncedFolder(FileSystemStorage):
    """Django's file storage does not sync, so a power cut could leave a committed span without its payload."""

    def save(self, name: str | None, content: Any, max_length: int | None = None) -> str:
        assert name is not None
        path = Path(self.location, name)
        self._make_folder(path.parent)
        with path.open("wb") as file:
            file.writelines(File(content).chunks())
            file.flush()
            os.fsync(file.fileno())
        sync_folder(path.parent)
        return name

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)
            sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
