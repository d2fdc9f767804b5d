"""OTLP's two encodings."""

from ingest.adapters import jsontext
from ingest.adapters.otlp import otlp_json, otlp_protobuf
from ingest.delivery import Delivery


def read_protobuf(body: bytes) -> Delivery:
    return otlp_protobuf.read(body)


def read_json(body: bytes) -> Delivery:
    return otlp_json.translate(jsontext.parse(body))


def read_protobuf_logs(body: bytes) -> Delivery:
    return otlp_protobuf.read_logs(body)


def read_json_logs(body: bytes) -> Delivery:
    return otlp_json.translate_logs(jsontext.parse(body))
