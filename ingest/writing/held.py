"""While a large database is rewritten it takes no writes, so deliveries wait in the payload store, masked."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from msgspec import Struct
from msgspec.structs import replace
from zstandard import ZstdError

from accounts.models import Project
from ingest.delivery import UNKNOWN_TRACE, Delivery
from ingest.storage import payloads
from ingest.storage.locks import locked
from ingest.storage.packing import pack, unpack
from ingest.writing import scores
from ingest.writing.aliases import with_aliases
from ingest.writing.clean import redactor_of
from ingest.writing.masking import mask_flag, mask_span, mask_trace

FOLDER = "held"
NO_TRACE = "held:trace-unknown"  # An id must be a valid one to be read back.


class Held(Struct):
    delivery: Delivery
    actor: str


@contextmanager
def holding_deliveries() -> Iterator[None]:
    """On every machine."""
    with locked("holding", shared=False, wait=True):
        time.sleep(settings.LOCK_WAIT_SECONDS)  # For those that were let in just before.
        yield


def is_holding(*, wait: bool = False) -> bool:
    with locked("holding", shared=True, wait=wait) as got:
        return not got


def hold(project: Project, delivery: Delivery, actor: str) -> None:
    """Durable on return."""
    redactor = redactor_of(project)
    masked = replace(
        delivery,
        traces=[with_aliases(project, trace, mask_trace(trace, redactor)) for trace in delivery.traces],
        spans=[mask_span(span, redactor)[0] for span in delivery.spans],
        flags=[mask_flag(flag, redactor) for flag in delivery.flags],
        scores=[scores.clean(project, score, redactor, actor=actor) for score in delivery.scores],
        rejected=[],
    )
    _rename_trace(masked, UNKNOWN_TRACE, NO_TRACE)
    name = f"{FOLDER}/{project.payload_folder}/{time.time_ns()}-{secrets.token_hex(8)}.json.zst"
    with locked("held", shared=True, wait=True):
        payloads.save_as(name, pack(Held(masked, actor)))


def waiting(project: Project) -> Iterator[Held]:
    """Oldest first, once no more are held. Each is removed when the next is asked for."""
    is_holding(wait=True)
    with locked("held", shared=False, wait=True):  # So that none is half saved.
        names = payloads.listing(f"{FOLDER}/{project.payload_folder}")
    for name in names:
        if one := _read(name):
            yield one
        payloads.delete([name])


def _read(name: str) -> Held | None:
    """None if it has gone, or a crash cut it short before its sender got an answer."""
    try:
        one = unpack(payloads.read(name) or b"", Held)
    except ZstdError:
        return None
    _rename_trace(one.delivery, NO_TRACE, UNKNOWN_TRACE)
    return one


def _rename_trace(delivery: Delivery, old: str, new: str) -> None:
    delivery.spans = [replace(one, trace_id=new) if one.trace_id == old else one for one in delivery.spans]
    delivery.flags = [replace(one, trace_id=new) if one.trace_id == old else one for one in delivery.flags]
    delivery.scores = [replace(one, trace_id=new) if one.trace_id == old else one for one in delivery.scores]
