"""What tracing costs an app, beside OpenTelemetry, LangSmith and Langfuse: `python -m benchmarks.sdk_overhead`.

Each SDK runs in a fresh process with its default batching exporter, traces the same functions, and sends to a local
sink that counts the spans. A run in which one goes missing is an error.
"""

import argparse
import gzip
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from functools import wraps
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

SPANS_PER_TRACE = 10
BURST = 500  # Spans between flushes, which is within every SDK's default queue.
SECRET = "sk-proj-Zx81kQm4Tn7Lb2Vc9Rd5Hs3Jw6Yf"
IMPORTS = {
    "TraceLens": "import tracelens_client",
    "OpenTelemetry": "import opentelemetry.sdk.trace, opentelemetry.exporter.otlp.proto.http.trace_exporter",
    "LangSmith": "from langsmith import Client, traceable",
    "Langfuse": "from langfuse import Langfuse, observe",
}
MORE_IMPORTS = {
    "TraceLens, with all that its first span loads": "import tracelens_client as tl; tl.configure(tracing=True)",
}

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
Mask = Callable[[Any], Any]


class Sdk(NamedTuple):
    traced: Decorator
    flush: Callable[[], Any]


def tracelens(url: str, mask: bool) -> Sdk:
    import tracelens_client as tl

    tl.configure(endpoint=url, api_key="key", tracing=True)
    return Sdk(tl.traced, lambda: tl.flush(120))


def opentelemetry(url: str, mask: bool) -> Sdk:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint=f"{url}/v1/traces", timeout=120)))
    tracer, clean = provider.get_tracer("benchmark"), _masker() if mask else lambda text: text

    def traced(function: Callable[..., Any]) -> Callable[..., Any]:
        # It has no decorator that records values. The text is set as it is, with no serialising to pay for.
        @wraps(function)
        def call(text: str) -> Any:
            with tracer.start_as_current_span(function.__name__, attributes={"input.value": clean(text)}) as span:
                result = function(text)
                span.set_attribute("output.value", clean(result))
                return result

        return call

    return Sdk(traced, lambda: provider.force_flush(120_000))


def langsmith(url: str, mask: bool) -> Sdk:
    os.environ["LANGSMITH_TRACING"] = "true"
    from langsmith import Client, traceable

    clean = _masker() if mask else None
    client = Client(api_url=url, api_key="key", hide_inputs=clean, hide_outputs=clean)
    return Sdk(traceable(client=client), client.flush)


def langfuse(url: str, mask: bool) -> Sdk:
    from langfuse import Langfuse, observe

    clean = _masker()
    options = {"mask": lambda data, **_: clean(data)} if mask else {}
    client = Langfuse(public_key="public", secret_key="secret", base_url=url, timeout=120, **options)
    return Sdk(observe(), client.flush)


SDKS = {"TraceLens": tracelens, "OpenTelemetry": opentelemetry, "LangSmith": langsmith, "Langfuse": langfuse}


def _masker() -> Mask:
    """TraceLens's own rules and engine, for the other SDKs' masking hooks."""
    from tracelens_client.redact import Redactor

    text = Redactor().text

    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: mask(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [mask(item) for item in value]
        return text(value) if isinstance(value, str) else value

    return mask


def texts(size: int, count: int, seed: int, mentions: bool) -> list[str]:
    """Prose with line breaks and quotes. One text in a hundred holds a key.

    Some of its words, such as "pw", happen to name a secret, which calls for a closer look. They stay for `mentions`.
    """
    from tracelens_client.redact.hints import SURE

    chance = random.Random(seed)
    words = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(3000)]
    words = [word for word in words if mentions or not re.search(SURE, word)]
    words += [".\n", '"so"', "2031,"] * 40
    pool = " ".join(chance.choices(words, k=size + 20_000))
    starts = [chance.randrange(len(pool) - size) for _ in range(count)]
    return [f"{SECRET} " * (number % 100 == 50) + pool[start : start + size] for number, start in enumerate(starts)]


def measure(name: str, url: str, size: int, spans: int, mask: bool, mentions: bool) -> dict[str, float]:
    """In the child process. Times are microseconds a span."""
    sdk = SDKS[name](url, mask)
    burst = max(SPANS_PER_TRACE, min(BURST, 10_000_000 // size))
    inputs, outputs = (iter(texts(size, spans + burst, seed, mentions)) for seed in (1, 2))

    @sdk.traced
    def step(text: str) -> str:
        return next(outputs)

    @sdk.traced
    def run(text: str) -> str:
        for _ in range(SPANS_PER_TRACE - 1):
            step(next(inputs))
        return next(outputs)

    def one_burst() -> float:
        started = time.thread_time()
        for _ in range(burst // SPANS_PER_TRACE):
            run(next(inputs))
        spent = time.thread_time() - started
        sdk.flush()
        return spent

    one_burst()  # Warms up.
    started = time.process_time()
    caller = sum(one_burst() for _ in range(spans // burst))
    process, timed = time.process_time() - started, spans // burst * burst
    return {"caller": caller / timed * 1e6, "process": process / timed * 1e6, "sent": timed + burst}


class Sink(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[tuple[str, str, bytes]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take(self) -> tuple[int, bool]:
        """How many distinct spans arrived, and whether the key did. Decoding waits until now, to disturb nothing."""
        import zstandard
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

        ids: set[Any] = set()
        leaked = False
        while self.requests:
            path, encoding, body = self.requests.pop()
            if encoding == "gzip":
                body = gzip.decompress(body)
            elif encoding == "zstd":
                body = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress(body)
            leaked |= SECRET.encode() in body
            if path.endswith("/batch"):
                ids |= {span["span_id"] for span in json.loads(body)["spans"] if "end_time" in span}
            elif path.endswith("/multipart"):
                ids |= set(re.findall(rb'name="(?:post|patch)\.([0-9a-f-]+)\.outputs"', body))
            else:
                resources = ExportTraceServiceRequest.FromString(body).resource_spans
                ids |= {span.span_id for r in resources for scope in r.scope_spans for span in scope.spans}
        return len(ids), leaked


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Sink

    def do_GET(self) -> None:
        """LangSmith's /info, with the settings that let it use its fastest path."""
        batching = {
            "use_multipart_endpoint": True,
            "size_limit": 100,
            "size_limit_bytes": 20 * 2**20,
            "scale_up_nthreads_limit": 16,
            "scale_up_qsize_trigger": 1000,
            "scale_down_nempty_trigger": 4,
        }
        flags = {"zstd_compression_enabled": True}
        self._reply(
            json.dumps({"version": "0.18.0", "instance_flags": flags, "batch_ingest_config": batching}).encode()
        )

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers.get("Content-Encoding", ""), body))
        self._reply(b"" if self.path.endswith("/traces") else b"{}")

    def _reply(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None: ...


def python(sink: Sink, bytecode: str, *arguments: str) -> str:
    """Runs with every SDK pointed at the sink, and with bytecode cached as it is in production."""
    theirs = ("TRACELENS_", "LANGSMITH_", "LANGCHAIN_", "LANGFUSE_", "OTEL_", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    addresses = ("TRACELENS_ENDPOINT", "LANGSMITH_ENDPOINT", "LANGFUSE_BASE_URL", "OTEL_EXPORTER_OTLP_ENDPOINT")
    env |= dict.fromkeys(addresses, sink.url) | {"PYTHONPYCACHEPREFIX": bytecode, "TRACELENS_TRACING": "false"}
    root = Path(__file__).parent.parent
    return subprocess.run(
        [sys.executable, *arguments], env=env, cwd=root, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def compare(sink: Sink, bytecode: str, size: int, spans: int, mask: bool, repeats: int, mentions: bool) -> None:
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in SDKS}
    for _ in range(repeats):
        for name in SDKS:
            job = json.dumps([name, sink.url, size, spans, mask, mentions])
            result = json.loads(python(sink, bytecode, "-m", "benchmarks.sdk_overhead", "--child", job))
            arrived, leaked = sink.take()
            if arrived != result["sent"] or (leaked and (mask or name == "TraceLens")):
                sys.exit(f"{name}: {arrived} of {result['sent']} spans arrived; the key leaked: {leaked}")
            runs[name].append(result)
    for name, results in runs.items():
        caller, process = (statistics.median(result[key] for result in results) for key in ("caller", "process"))
        masks = "yes" if mask or name == "TraceLens" else "no"
        load = f"{size // 1000} KB{', with words for secrets' * mentions}"
        print(f"| {load} | {name} | {masks} | {caller:.1f} | {process:.1f} |", flush=True)


def time_when_off() -> float:
    import tracelens_client as tl

    def step(text: str) -> str:
        return text

    def nanoseconds(function: Callable[[str], str]) -> float:
        return min(timeit.repeat(lambda: function("text"), timer=time.process_time, number=200_000)) / 200_000 * 1e9

    return nanoseconds(tl.traced(step)) - nanoseconds(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=5000, help="timed at 1 KB; a tenth as many at 100 KB")
    parser.add_argument("--repeats", type=int, default=3, help="the median is reported")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(time_when_off() if options.child == "off" else json.dumps(measure(*json.loads(options.child))))
        return
    with Sink() as sink, tempfile.TemporaryDirectory() as bytecode:
        print("| In and out, each | SDK | Masks secrets | Caller's CPU, µs a span | Process CPU, µs a span |")
        print("|---|---|---|---:|---:|")
        for mentions in (False, True):
            compare(sink, bytecode, 1000, max(options.spans, BURST), False, options.repeats, mentions=mentions)
            compare(sink, bytecode, 100_000, max(options.spans // 10, 100), True, options.repeats, mentions=mentions)
        print("\n| Import | CPU, ms |\n|---|---:|")
        for name, statement in (IMPORTS | MORE_IMPORTS).items():
            code = f"import time; start = time.process_time(); {statement}; print(time.process_time() - start)"
            seconds = [float(python(sink, bytecode, "-c", code)) for _ in range(options.repeats + 1)]
            print(f"| {name} | {statistics.median(seconds[1:]) * 1000:.0f} |")
        off = float(python(sink, bytecode, "-m", "benchmarks.sdk_overhead", "--child", "off"))
        print(f"\nWith tracing off, `traced` adds {off:.0f} ns to a call.")


if __name__ == "__main__":
    main()
