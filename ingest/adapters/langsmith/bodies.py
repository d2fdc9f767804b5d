"""The bodies of LangSmith's API: one run, a batch, a multipart batch, and feedback."""

import base64
import re
from email.message import Message
from typing import Any

from msgspec import Struct

from ingest.adapters import jsontext
from ingest.adapters.fields import check_count, convert, each
from ingest.adapters.langsmith.feedback import add_feedback
from ingest.adapters.langsmith.runs import Runs
from ingest.delivery import BadInput, Delivery

# Python's sender thread dies on a partial `batch_ingest_config`, and without a compression flag JavaScript streams.
INFO = {
    "version": "0.18.0",
    "instance_flags": {"zstd_compression_enabled": True, "gzip_body_enabled": True},
    "batch_ingest_config": {
        "use_multipart_endpoint": True,
        "size_limit": 100,
        "size_limit_bytes": 20 * 2**20,
        "scale_up_nthreads_limit": 16,
        "scale_up_qsize_trigger": 1000,
        "scale_down_nempty_trigger": 4,
    },
}
# In a part's headers, its name: operation, id and field.
_NAME = re.compile(rb'name="([^."]*+)\.?([^."]*+)\.?([^"]*+)')
_MEDIA_TYPE = re.compile(rb"(?i)\ncontent-type: *([\w.+-]+/[\w.+-]+)")


class Lists(Struct):
    post: list[Any] | None = None
    patch: list[Any] | None = None


class Operation(Struct, gc=False):
    """The parts of a multipart body that make up one run or feedback."""

    verb: bytes
    fields: dict[str, Any]
    has_main: bool = False
    problem: str | None = None


def read_run(body: bytes, run_id: str | None = None) -> Delivery:
    """`POST /runs`, or with `run_id`, `PATCH /runs/{id}`."""
    run, runs = jsontext.loads(body), Runs()
    if run_id is not None and isinstance(run, dict):
        run["id"] = run_id
    runs.add(run, created=run_id is None)
    return runs.delivery


def read_batch(body: bytes) -> Delivery:
    return translate_batch(jsontext.parse(body))


def translate_batch(batch: Any) -> Delivery:
    if not isinstance(batch, dict) or (batch and "post" not in batch and "patch" not in batch):
        raise BadInput('a batch of runs must be an object with a list under "post" or "patch"')
    sent, runs = convert(batch, Lists), Runs()
    each(sent.post or (), runs.post, runs.delivery, "post")
    each(sent.patch or (), runs.patch, runs.delivery, "patch")
    return runs.delivery


def read_feedback(body: bytes) -> Delivery:
    delivery = Delivery(global_span_ids=True)
    add_feedback(jsontext.loads(body), delivery)
    return delivery


def read_multipart(body: bytes, content_type: str) -> Delivery:
    runs = Runs()

    def add(operation: Operation) -> None:
        if operation.problem:
            raise BadInput(operation.problem)
        if operation.verb == b"feedback":
            add_feedback(operation.fields, runs.delivery)
        else:
            runs.add(operation.fields, created=operation.verb == b"post" and operation.has_main)

    each(_operations(_parts(body, content_type)), add, runs.delivery, "runs")
    return runs.delivery


def _parts(body: bytes, content_type: str) -> list[bytes]:
    """A run has four to seven parts, and a general multipart parser takes longer over them than all else together."""
    headers = Message()
    headers["Content-Type"] = content_type
    boundary = headers.get_boundary()
    if not boundary:
        raise BadInput("Content-Type must be multipart/form-data with a boundary")
    delimiter = b"\r\n--" + boundary.encode(errors="replace")
    parts = (b"\r\n" + body).split(delimiter, 1_000_000)
    if len(parts) < 2 or not parts[-1].startswith(b"--"):
        raise BadInput("the multipart body does not end with its boundary, or has over a million parts")
    return parts[1:-1]


def _operations(parts: list[bytes]) -> list[Operation]:
    operations: list[Operation] = []
    latest: dict[tuple[bytes, bytes], Operation] = {}
    for number, part in enumerate(parts):
        head, _, content = part.partition(b"\r\n\r\n")
        name = _NAME.search(head)
        if name is None:
            raise BadInput(f'part {number} of the multipart body has no name="..."')
        verb, item_id, field = name.groups()
        operation = latest.get((verb, item_id))
        if verb == b"attachment":
            operation = latest.get((b"patch", item_id)) or latest.get((b"post", item_id))
        # A second main part for one run is a second message.
        if operation is None or (not field and operation.has_main):
            operation = latest[verb, item_id] = Operation(verb, {"id": item_id.decode(errors="replace")})
            operations.append(operation)
        try:
            _read_part(operation, verb, field, head, content)
        except BadInput as error:
            operation.problem = f"{jsontext.text_of(b'.'.join(filter(None, name.groups()))[:200])}: {error}"
    check_count(len(operations))
    return operations


def _read_part(operation: Operation, verb: bytes, field: bytes, head: bytes, content: bytes) -> None:
    if verb == b"attachment":
        declared = _MEDIA_TYPE.search(head)
        media_type = declared[1] if declared else b"application/octet-stream"
        url = b"data:" + media_type + b";base64," + base64.b64encode(content)
        operation.fields[f"attachment.{jsontext.text_of(field)}"] = url.decode()
    elif verb not in (b"post", b"patch", b"feedback"):
        raise BadInput("a part's name must begin with post, patch, feedback or attachment")
    elif field:
        operation.fields[_FIELD_NAMES.get(field) or jsontext.text_of(field)] = jsontext.parse(content)
    elif isinstance(main := jsontext.parse(content), dict):
        operation.fields, operation.has_main = main | operation.fields, True
    else:
        raise BadInput("must be a JSON object")


_FIELD_NAMES = {name.encode(): name for name in ("inputs", "outputs", "events", "extra", "error", "serialized")}
