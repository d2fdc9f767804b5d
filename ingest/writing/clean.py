"""A project's masking rules, compiled once."""

from functools import lru_cache

from accounts.models import Project
from tracelens_client.redact import Redactor


def redactor_of(project: Project) -> Redactor:
    return _redactor(tuple(project.personal_data), tuple(project.masking_rules.items()))


@lru_cache(maxsize=64)
def _redactor(personal: tuple[str, ...], custom: tuple[tuple[str, str], ...]) -> Redactor:
    return Redactor(personal, dict(custom))
