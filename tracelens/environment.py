"""Prepares the data folder and starts Django on it."""

import os
import secrets
from pathlib import Path

SECRET_KEY_FILE = "secret_key"
DATABASE_FILE = "tracelens.sqlite3"


def data_folder() -> Path:
    return Path(os.environ.get("TRACELENS_DATA") or "data").resolve()


def start_django(data: Path | None = None) -> None:
    import django

    if data:
        os.environ["TRACELENS_DATA"] = str(data)
    folder = data_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = folder / SECRET_KEY_FILE
    if not key.exists():
        key.touch(mode=0o600)
        key.write_text(secrets.token_urlsafe(50))
    os.environ["DJANGO_SETTINGS_MODULE"] = "tracelens.settings"
    django.setup()
