"""What OTLP's encodings read alike. It is apart so that reading JSON does not load protobuf."""

import base64

from ingest.adapters import jsontext

STATUS_ERROR = 2


def bytes_as_text(raw: bytes) -> str:
    """LangSmith's OpenTelemetry mode sends its JSON as bytes. What is not text is kept as base64."""
    text = jsontext.text_of(raw)
    return text if text.encode() == raw else base64.b64encode(raw).decode()
