"""Loads the application before the fork, so that every process shares one copy and the first request is not slow."""

import importlib
import sys
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

# Django REST framework imports these if they are installed, for serializers and pages that are not used: 15 MB in all.
OPTIONAL = ("psycopg", "requests", "pygments", "markdown")


def application() -> Any:
    hidden = [name for name in OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # Importing such a name raises ImportError.
    try:
        importlib.import_module("rest_framework.compat")
    finally:
        for name in hidden:
            del sys.modules[name]
    loaded, _ = get_wsgi_application(), get_resolver().url_patterns
    return loaded
