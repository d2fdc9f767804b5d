"""The files of a generated benchmark: for each pipeline, a trace file and a file of labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ingest.record import Record
from tracelens_client.wire import Batch, Flag

EVERY = (
    *("rag", "longform", "documents", "passages", "support_chat", "multihop", "chain", "research"),
    *("agent", "assistant", "supervisor", "router", "dispatch", "analyst", "claims", "map_reduce"),
)


class Label(Struct, kw_only=True, omit_defaults=True):
    """The truth about one trace. It never reaches the product, but for `expected`, which goes in the flag."""

    trace_id: str
    outcome: Literal["healthy", "injected", "natural"]
    expected: str
    answer: str
    question: int  # The position among the pipeline's cases.
    cause: str | None = None  # A span id.
    fault: str | None = None
    decoy: str | None = None


def write(folder: Path, pipeline: str, runs: list[tuple[Batch, Label]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    encode = msgspec.json.Encoder().encode_lines
    (folder / f"{pipeline}.traces.jsonl").write_bytes(encode([batch for batch, _ in runs]))
    (folder / f"{pipeline}.labels.jsonl").write_bytes(encode([label for _, label in runs]))


def read_traces(folder: Path, pipeline: str) -> list[Batch]:
    return msgspec.json.Decoder(Batch).decode_lines((folder / f"{pipeline}.traces.jsonl").read_bytes())


def read_labels(folder: Path, pipeline: str) -> list[Label]:
    return msgspec.json.Decoder(Label).decode_lines((folder / f"{pipeline}.labels.jsonl").read_bytes())


def flagged(records: list[Record], labels: Sequence[Label]) -> list[Record]:
    """With the failures flagged and their expected answers given, and the edges left to be inferred."""
    for record, label in zip(records, labels, strict=True):
        record.flags = [Flag(trace_id=label.trace_id, reason="Wrong", expected=label.expected)] if label.cause else []
        for span in record.spans:
            span.inputs_from = None
    return records


def pipelines_in(folder: Path) -> list[str]:
    return [name for name in EVERY if (folder / f"{name}.labels.jsonl").exists()]
