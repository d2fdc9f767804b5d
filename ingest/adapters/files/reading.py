"""Trace files: JSON or JSON Lines that hold batches, OTLP JSON, LangSmith runs or chat logs."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from ingest.adapters import jsontext, native
from ingest.adapters.fields import each
from ingest.adapters.files import chat
from ingest.adapters.files.jsonstream import Piece, pieces
from ingest.adapters.langsmith import bodies as langsmith
from ingest.adapters.langsmith.runs import Runs
from ingest.delivery import BadInput, Delivery, Rejection

UNKNOWN_FORM = (
    'expected a batch ("spans"), OTLP JSON ("resourceSpans"), a LangSmith run ("run_type") or a chat log ("messages")'
)


def read(stream: BinaryIO) -> Iterator[Delivery]:
    """One delivery for each value in the file. What cannot be read is a rejection that names its line."""
    for number, piece in enumerate(pieces(stream)):
        try:
            delivery = _translate(_parse(piece))
        except BadInput as error:
            delivery = Delivery(rejected=[Rejection(number, str(error))])
        for rejection in delivery.rejected:
            rejection.reason = f"line {piece.line}: {rejection.reason}"
        yield delivery


def _parse(piece: Piece) -> Any:
    if piece.problem:
        raise BadInput(piece.problem)
    try:
        return jsontext.parse(piece.text.encode())
    except UnicodeEncodeError:
        raise BadInput("the text is not UTF-8; save the file as UTF-8") from None


def _translate(value: Any) -> Delivery:
    if not isinstance(value, dict):
        raise BadInput(UNKNOWN_FORM)
    if "resourceSpans" in value or "resource_spans" in value:
        from ingest.adapters.otlp import (
            otlp_json,  # It loads protobuf, a tenth of the time that a command takes to start.
        )

        return otlp_json.translate(value)
    if "span_id" in value:
        return native.translate({"spans": [value]})
    if "run_type" in value or "dotted_order" in value or "parent_run_id" in value:
        return _read_runs([value])
    if "messages" in value:
        return chat.translate(value)
    if "post" in value or "patch" in value:
        return langsmith.translate_batch(value)
    if isinstance(value.get("runs"), list):
        return _read_runs(value["runs"])
    if value.keys().isdisjoint(native.Lists.__struct_fields__):
        raise BadInput(UNKNOWN_FORM)
    return native.translate(value)


def _read_runs(items: list[Any]) -> Delivery:
    """An exported run may hold its children."""
    for item in items:
        if isinstance(item, dict) and isinstance(item.get("child_runs"), list):
            inherited = {"parent_run_id": item.get("id"), "trace_id": item.get("trace_id")}
            items += [inherited | child if isinstance(child, dict) else child for child in item.pop("child_runs")]
    runs = Runs()
    each(items, runs.post, runs.delivery, "runs")
    return runs.delivery
