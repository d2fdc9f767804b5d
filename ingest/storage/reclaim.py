"""Removes the payload files and labels that no trace needs any more."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from django.db.models import Exists, OuterRef

from accounts.models import Project
from ingest.models import DeletedPayload, Label, Span, TraceLabel
from ingest.storage import free_space, payloads
from ingest.storage.database import chunks, writing
from ingest.storage.locks import POLL_SECONDS, locked

SETTLE_SECONDS = 5
FILES_PER_STEP = 100
FOLDERS_PER_SWEEP = 3


class PayloadsKept(payloads.StorageUnavailable):
    def __init__(self) -> None:
        super().__init__("a backup is running, and needs the payloads until it ends")


def keeping_payloads() -> AbstractContextManager[bool]:
    """Meanwhile no machine removes a file that a row names now."""
    return locked("payloads", shared=False, wait=True)


@contextmanager
def _removing_payloads() -> Iterator[None]:
    with locked("payloads", shared=True, wait=False) as got:
        if not got:
            raise PayloadsKept
        yield


def saving_payloads() -> AbstractContextManager[bool]:
    """Hold it from saving a file until its row is committed, or the file could be taken for an orphan."""
    return locked("saving", shared=True, wait=True)


def remove_deleted_payloads(seconds: float) -> bool:
    """Whether none is left. Raises `StorageUnavailable` if the store fails or a backup is running."""
    deadline = time.monotonic() + seconds
    while step := dict(DeletedPayload.objects.order_by("pk").values_list("pk", "name")[:FILES_PER_STEP]):
        if time.monotonic() > deadline:
            return False
        with _removing_payloads():
            payloads.delete(step.values())
        with writing():
            DeletedPayload.objects.filter(pk__in=step).delete()
    return True


def sweep_orphans(project: Project, turn: int) -> None:
    """Each turn looks into a few hours' folders, in rotation."""
    hours = payloads.listing(project.payload_folder)
    for step in range(min(FOLDERS_PER_SWEEP, len(hours))):
        remove_orphans([hours[(turn * FOLDERS_PER_SWEEP + step) % len(hours)]], seconds=0)


def remove_orphans(hours: Iterable[str], seconds: float) -> bool:
    """Of the files that a crash or an outage left without a row. False if deliveries never paused in this time."""
    orphans = [name for hour in hours for name in unnamed(payloads.listing(hour))]
    deadline = time.monotonic() + seconds
    while orphans and not _nobody_is_saving():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
        orphans = unnamed(orphans)
    for names in chunks(unnamed(orphans), FILES_PER_STEP):
        with _removing_payloads():
            payloads.delete(names)
    return True


def _nobody_is_saving() -> bool:
    with locked("saving", shared=False, wait=False) as got:
        return got


def unnamed(files: Sequence[str]) -> list[str]:
    """Those that no row names."""
    rows = (Span.objects.filter(payload__in=some).values_list("payload", flat=True) for some in chunks(files))
    return sorted(set(files).difference(*rows))


def remove_payloads(project: Project) -> None:
    for hour in payloads.listing(project.payload_folder):
        with _removing_payloads():
            payloads.delete([*payloads.listing(hour), hour])


def forget_unused_labels(project: Project) -> None:
    """Call inside a transaction that holds the project's lock."""
    Label.objects.filter(~Exists(TraceLabel.objects.filter(label=OuterRef("pk"))), project=project).delete()


def settle() -> None:
    """For a server that has stopped. Workers end without closing the database, so SQLite never tidies up by itself."""
    free_space.shrink(SETTLE_SECONDS)
    free_space.empty_log(seconds=0)
