"""Reads back what `record.py` kept."""

import json

from ingest import merge
from ingest.adapters.langsmith import bodies as langsmith
from ingest.adapters.otlp import encodings as otlp
from tests.clients.senders import HERE

READERS = {"/v1/traces": otlp.read_json, "/runs/batch": langsmith.read_batch}


def recording(name):
    """What it was made with, and its requests."""
    about, *requests = map(json.loads, (HERE / "recordings" / f"{name}.jsonl").read_text().splitlines())
    return about, requests


def records(name):
    """Its traces, in the order in which they began."""
    deliveries = [READERS[request["path"]](json.dumps(request["body"]).encode()) for request in recording(name)[1]]
    assert not any(delivery.rejected for delivery in deliveries)
    return sorted(merge.assemble(deliveries), key=lambda record: record.spans[0].start_time)
