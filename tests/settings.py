"""The product's settings, on a scratch folder. With DATABASE_URL set, the tests run on that PostgreSQL server."""

import atexit
import os
import shutil
import tempfile

os.environ["TRACELENS_DATA"] = tempfile.mkdtemp(prefix="tracelens-tests-")
atexit.register(shutil.rmtree, os.environ["TRACELENS_DATA"], ignore_errors=True)

from tracelens.settings import *  # noqa: E402, F403
from tracelens.settings import DATA_DIR, DATABASES  # noqa: E402

_on_sqlite = "sqlite" in DATABASES["default"]["ENGINE"]
DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3") if _on_sqlite else f"test_{os.getpid()}"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
