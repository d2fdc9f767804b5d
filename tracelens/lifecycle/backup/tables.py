"""What a backup holds, and how rows are written down."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model

from ingest.delivery import BadInput

FORMAT, MANIFEST, PAYLOADS = 1, "manifest.json", "payloads/"
# Queues, logins in progress and failed logins mean nothing on another day. What is derived is built again.
LEFT_OUT = ("django_q", "sessions", "axes", "accounts.submission", "ingest.deletedpayload", "reporting.snapshot")
ROWS_AT_ONCE = 1000
Migration = tuple[str, str]
encode_row = msgspec.json.Encoder(decimal_format="string").encode


class Manifest(msgspec.Struct):
    format: int
    created_at: datetime
    migrations: list[Migration]
    rows: dict[str, int]
    payloads: int
    missing_payloads: int = 0


class MissingPayloads(BadInput):
    def __init__(self, holder: str, names: list[str]) -> None:
        super().__init__(
            f"{holder} lacks {len(names):,} of the payloads that its spans name, such as {names[0]}. "
            "To go on without their content, add --allow-missing-payloads"
        )


def models_at(migrations: list[Migration]) -> list[type[Model]]:
    models = MigrationLoader(connection).project_state(migrations).apps.get_models(include_auto_created=True)
    return [m for m in models if not {m._meta.app_label, m._meta.label_lower} & set(LEFT_OUT) and not m._meta.proxy]


def fields_of(model: type[Model]) -> "list[Field[Any, Any]]":
    return sorted(model._meta.concrete_fields, key=lambda field: field.attname)


def rows_of(model: type[Model]) -> Iterator[tuple[Any, ...]]:
    names = [field.attname for field in fields_of(model)]
    return model._base_manager.order_by("pk").values_list(*names).iterator(ROWS_AT_ONCE)


def entry_of(model: type[Model]) -> str:
    return f"tables/{model._meta.db_table}.jsonl"
