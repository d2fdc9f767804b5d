"""Seeded 10-span RAG and agent traces, about 2 KB a span and 2% over 8 KB, in each protocol, and a sender for them."""

import http.client
import json
import random
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import urlsplit

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

BATCH, RETRIES, MODEL, APP = 100, 8, "gpt-4o-mini", "support-bot"
RARE_WORD = "zeppelin"  # In the answer of every hundredth trace.
# Name, type, parent's position. Children come first, as an SDK exports them.
STEPS = [
    ("rewrite_query", "llm", 3),
    ("search", "retriever", 3),
    ("rerank", "reranker", 3),
    ("retrieve", "chain", 9),
    ("plan", "llm", 6),
    ("lookup_order", "tool", 6),
    ("act", "agent", 9),
    ("generate", "llm", 9),
    ("check", "guardrail", 9),
    ("answer_question", "chain", -1),
]
SYLLABLES = [c + v for c in "bcdfglmnprstvw" for v in ("a", "e", "i", "o", "u", "an", "er", "in")]
WORDS = "the of and to a in is for that with on order refund policy customer days account".split()  # noqa: SIM905
_vocabulary = random.Random(0)
WORDS += ["".join(_vocabulary.choices(SYLLABLES, k=_vocabulary.randint(2, 3))) for _ in range(8000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


class Step(NamedTuple):
    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    root_id: bytes
    name: str
    type: str
    start_ns: int
    end_ns: int
    input: str
    output: str
    documents: list[tuple[str, str]]


class Wire(NamedTuple):
    path: str
    content_type: str
    encode: Callable[[list[Step]], bytes]


def text(rng: random.Random, size: int) -> str:
    words = rng.choices(WORDS, cum_weights=ZIPF, k=size // 4 + 12)
    return " ".join(" ".join(words[i : i + 12]).capitalize() + "." for i in range(0, len(words), 12))[:size]


def trace(rng: random.Random, number: int, start_ns: int) -> Iterator[Step]:
    trace_id, ids = rng.randbytes(16), [rng.randbytes(8) for _ in STEPS]
    for i, (name, kind, parent) in enumerate(STEPS):
        size = rng.randint(8_500, 20_000) if rng.random() < 0.02 else rng.randint(300, 3_300)
        prompt, output = text(rng, size * 2 // 3), text(rng, size // 3)
        if name == "generate" and number % 100 == 0:
            output += f" {RARE_WORD}"
        documents = [(f"doc-{rng.randrange(5000)}", text(rng, 200)) for _ in range(3 * (kind == "retriever"))]
        first = min([i] + [j for j, step in enumerate(STEPS) if step[2] == i]) if parent >= 0 else 0
        times = (start_ns + first * 10**8, start_ns + (i + 1) * 10**8)
        parent_id = ids[parent] if parent >= 0 else b""
        yield Step(trace_id, ids[i], parent_id, ids[-1], name, kind, *times, prompt, output, documents)


def batches(spans: int, seed: int) -> Iterator[list[Step]]:
    """The seed fixes ids and text; the times end a minute ago."""
    rng, per_batch = random.Random(seed), BATCH // len(STEPS)
    start_ns = time.time_ns() - 60 * 10**9 - spans * 10**6
    for first in range(0, spans // len(STEPS), per_batch):
        yield [step for n in range(first, first + per_batch) for step in trace(rng, n, start_ns + n * 10**7)]


def as_otlp(steps: list[Step]) -> bytes:
    request = ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    resource.resource.attributes.append(attribute("service.name", APP))
    scope = resource.scope_spans.add()
    for step in steps:
        values = {"openinference.span.kind": step.type.upper(), "input.value": step.input, "output.value": step.output}
        if usage := _usage(step):
            values["llm.model_name"] = MODEL
            values["llm.token_count.prompt"], values["llm.token_count.completion"] = usage.values()
        for k, (name, content) in enumerate(step.documents):
            values[f"retrieval.documents.{k}.document.id"] = name
            values[f"retrieval.documents.{k}.document.content"] = content
        scope.spans.append(
            Span(
                trace_id=step.trace_id,
                span_id=step.span_id,
                parent_span_id=step.parent_id,
                name=step.name,
                start_time_unix_nano=step.start_ns,
                end_time_unix_nano=step.end_ns,
                status=Status(code=Status.STATUS_CODE_OK),
                attributes=[attribute(key, value) for key, value in values.items()],
            )
        )
    return request.SerializeToString()


def as_native(steps: list[Step]) -> bytes:
    spans = [
        {
            "trace_id": step.trace_id.hex(),
            "span_id": step.span_id.hex(),
            "parent_span_id": step.parent_id.hex() or None,
            "name": step.name,
            "type": step.type,
            "start_time": _time(step.start_ns),
            "end_time": _time(step.end_ns),
            "status": "ok",
            "input": step.input,
            "output": {"value": step.output, "documents": [{"id": i, "content": c} for i, c in step.documents]}
            if step.documents
            else step.output,
            **({"model": MODEL, "usage": _usage(step)} if _usage(step) else {}),
        }
        for step in steps
    ]
    traces = [{"trace_id": step.trace_id.hex(), "app": APP} for step in steps if not step.parent_id]
    return json.dumps({"traces": traces, "spans": spans}).encode()


def as_langsmith(steps: list[Step]) -> bytes:
    """Multipart, the default of LangSmith's clients: a part for each run, and one for each of its large fields."""
    body = bytearray()
    for step in steps:
        run_id = _uuid(step.span_id)
        run = {
            "id": run_id,
            "trace_id": _uuid(step.root_id),
            "parent_run_id": _uuid(step.parent_id) if step.parent_id else None,
            "name": step.name,
            "run_type": step.type if step.type in ("llm", "retriever", "tool") else "chain",
            "start_time": _time(step.start_ns),
            "end_time": _time(step.end_ns),
            "session_name": APP,
        }
        documents = {"documents": [{"page_content": c, "metadata": {"id": i}} for i, c in step.documents]}
        metadata = {"ls_model_name": MODEL, "usage_metadata": _usage(step)} if _usage(step) else {}
        parts = {
            "": run,
            ".inputs": {"input": step.input},
            ".outputs": {"output": step.output} | (documents if step.documents else {}),
            ".extra": {"metadata": metadata},
        }
        for suffix, value in parts.items():
            content = json.dumps(value).encode()
            head = f'--boundary\r\nContent-Disposition: form-data; name="post.{run_id}{suffix}"\r\n'
            body += f"{head}Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n".encode()
            body += content + b"\r\n"
    return bytes(body + b"--boundary--\r\n")


WIRES = {
    "OTLP": Wire("/v1/traces", "application/x-protobuf", as_otlp),
    "native": Wire("/v1/ingest/batch", "application/json", as_native),
    "LangSmith": Wire("/runs/multipart", "multipart/form-data; boundary=boundary", as_langsmith),
}


def build(spans: int, seed: int, wire: str = "OTLP") -> list[bytes]:
    return [WIRES[wire].encode(steps) for steps in batches(spans, seed)]


def post(url: str, wire: str, headers: dict[str, str], bodies: list[bytes], connections: int = 4) -> Counter[int]:
    """Send every body, retrying as clients do; returns how often each status came."""
    headers = headers | {"Content-Type": WIRES[wire].content_type}
    with ThreadPoolExecutor(connections) as pool:
        lanes = [pool.submit(_lane, url, WIRES[wire].path, headers, bodies[i::connections]) for i in range(connections)]
        return sum((lane.result() for lane in lanes), Counter())


def _lane(url: str, path: str, headers: dict[str, str], bodies: list[bytes]) -> Counter[int]:
    connection, statuses = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60), Counter()
    for body in bodies:
        for retry in range(RETRIES + 1):
            connection.request("POST", path, body, headers)
            response = connection.getresponse()
            reply = response.read()
            statuses[response.status] += 1
            if 200 <= response.status < 300:
                break
            if response.status not in (429, 503) or retry == RETRIES:
                raise RuntimeError(f"{url}{path} answered {response.status}: {reply[:300]!r}")
            connection.close()
            time.sleep(float(response.getheader("Retry-After") or 0.25 * 2**retry))
    connection.close()
    return statuses


def attribute(key: str, value: str | int) -> KeyValue:
    return KeyValue(
        key=key, value=AnyValue(string_value=value) if isinstance(value, str) else AnyValue(int_value=value)
    )


def _usage(step: Step) -> dict[str, int]:
    return {"input_tokens": len(step.input) // 4, "output_tokens": len(step.output) // 4} if step.type == "llm" else {}


def _time(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat()


def _uuid(span_id: bytes) -> str:
    return str(uuid.UUID(bytes=span_id * 2))
