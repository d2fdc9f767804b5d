"""Turns a span message into what is stored: masked by its project's rules, packed, its large fields set apart."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from accounts.models import Project
from ingest.storage import payloads
from ingest.storage.packing import compress, pack
from ingest.writing.masking import mask_span
from tracelens_client.redact import Redactor
from tracelens_client.wire import Span

LARGE_FIELDS = ("input", "output", "attributes", "error")
_encode = msgspec.json.Encoder().encode


class CleanSpan(NamedTuple):
    span: Span
    digest: int
    body: bytes
    large: bytes | None  # The fields that belong in the payload store, packed.


def redactor_of(project: Project) -> Redactor:
    return _redactor(tuple(project.personal_data), tuple(project.masking_rules.items()))


@lru_cache(maxsize=64)
def _redactor(personal: tuple[str, ...], custom: tuple[tuple[str, str], ...]) -> Redactor:
    return Redactor(personal, dict(custom))


def clean_span(span: Span, redactor: Redactor) -> CleanSpan:
    span, encoded = mask_span(span, redactor)
    if len(encoded) > payloads.INLINE_BYTES:
        fields = {name: _encode(getattr(span, name)) for name in LARGE_FIELDS}
        large = {name: msgspec.Raw(value) for name, value in fields.items() if len(value) > payloads.INLINE_BYTES}
        if large:
            return CleanSpan(span, digest(encoded), pack(replace(span, **dict.fromkeys(large))), pack(large))
    return CleanSpan(span, digest(encoded), compress(encoded), None)


def digest(encoded: bytes) -> int:
    return int.from_bytes(hashlib.sha256(encoded).digest()[:8], signed=True)
