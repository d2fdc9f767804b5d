"""Finds the trace files in folders, and reads them, compressed or not."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import zstandard

from ingest.adapters.files import reading
from ingest.delivery import BadInput, Delivery

STANDARD_INPUT = "-"
SUFFIXES = tuple(f".{kind}{packing}" for kind in ("json", "jsonl", "ndjson", "traj") for packing in ("", ".gz", ".zst"))
GZIP, ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


class Source(NamedTuple):
    name: str
    is_named: bool  # By the user, who then expects traces in it. A folder holds other JSON too.


def find(names: Iterable[str], report: Callable[[str], None]) -> Iterator[Source]:
    """A folder's files come in the order of their paths, without hidden ones."""
    for name in names:
        if name == STANDARD_INPUT or not Path(name).is_dir():
            yield Source(name, True)
            continue
        for folder, folders, files in os.walk(
            name, onerror=lambda error: report(f"{error.filename}: {error.strerror}")
        ):
            folders[:] = sorted(inner for inner in folders if not inner.startswith(".") and inner != "node_modules")
            paths = (Path(folder, file) for file in sorted(files) if file.lower().endswith(SUFFIXES))
            yield from (Source(str(path), False) for path in paths if not path.name.startswith(".") and path.is_file())


class Metered:
    """Counts the bytes that are read."""

    def __init__(self, stream: BinaryIO, count: Callable[[int], None]) -> None:
        self.stream, self.count = stream, count

    def read(self, size: int) -> bytes:
        chunk = self.stream.read(size)
        self.count(len(chunk))
        return chunk


class Files:
    """What cannot be read is reported, and costs nothing else."""

    def __init__(self, report: Callable[[str], None], advance: Callable[[int], None] = lambda _: None) -> None:
        self.report, self.advance = report, advance
        self.skipped: list[str] = []  # Those of a folder's files that hold no traces.
        self.bytes_read = 0  # After decompression.

    def read(self, source: Source) -> Iterator[Delivery]:
        is_empty = True
        try:
            with (
                nullcontext(sys.stdin.buffer) if source.name == STANDARD_INPUT else Path(source.name).open("rb") as raw
            ):
                for delivery in reading.read(self._opened(raw)):
                    is_empty = False
                    for rejection in delivery.rejected:
                        self.report(f"{source.name}: {rejection.reason} (left out)")
                    yield delivery
            if is_empty:
                raise reading.NoTraces("the file is empty, or holds no messages")
        except (BadInput, OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
            if isinstance(error, reading.NoTraces) and not source.is_named:
                self.skipped.append(source.name)
            else:
                self.report(f"{source.name}: {getattr(error, 'strerror', None) or error}")

    def _opened(self, raw: BinaryIO) -> BinaryIO:
        buffered = raw if isinstance(raw, io.BufferedReader) else io.BufferedReader(cast(io.RawIOBase, raw))
        head, stream = buffered.peek(4), cast(BinaryIO, Metered(buffered, self.advance))
        if head.startswith(GZIP):
            stream = cast(BinaryIO, gzip.GzipFile(fileobj=stream, mode="rb"))
        elif head.startswith(ZSTANDARD):
            stream = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        return cast(BinaryIO, Metered(stream, self._count))

    def _count(self, size: int) -> None:
        self.bytes_read += size

    def note(self) -> str | None:
        if not self.skipped:
            return None
        more = f" and {len(self.skipped) - 3:,} more" if len(self.skipped) > 3 else ""
        return f"Skipped, as they hold no traces: {', '.join(self.skipped[:3])}{more}"
