"""OTLP over gRPC, in a process of its own, which is the only one that loads the library.

A call is handed to the web application as the OTLP/HTTP request that means the same, so that keys, limits, masking,
metrics and durability cannot differ between the two.
"""

import io
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

from google.rpc.status_pb2 import Status

from tracelens.api.bodies import MOST_BYTES
from tracelens.api.intake import MOST_SENDERS, PROTOBUF
from tracelens.server.web import GRACE_SECONDS

if TYPE_CHECKING:
    import grpc

SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": "/v1/traces",
    "opentelemetry.proto.collector.logs.v1.LogsService": "/v1/logs",
}
KEY_HEADERS = {"authorization": "HTTP_AUTHORIZATION", "x-api-key": "HTTP_X_API_KEY"}
# Exporters send again after UNAVAILABLE, and after none of the others.
CODES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    413: "INVALID_ARGUMENT",
    503: "UNAVAILABLE",
}


def serve(application: Any, host: str, port: int) -> None:
    """Until SIGTERM."""
    import grpc

    options = [("grpc.max_receive_message_length", MOST_BYTES), ("grpc.so_reuseport", 0)]
    # A message is read only once a thread takes its call, so the threads bound the memory.
    server = grpc.server(ThreadPoolExecutor(MOST_SENDERS), options=options)
    for service, path in SERVICES.items():
        export: Any = grpc.unary_unary_rpc_method_handler(partial(_export, application, path))
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {"Export": export})])
    server.add_insecure_port(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    server.start()
    stopping.wait()
    server.stop(GRACE_SECONDS).wait()


def _export(application: Any, path: str, body: bytes, context: "grpc.ServicerContext") -> bytes:
    import grpc

    keys = {KEY_HEADERS[name]: value for name, value in context.invocation_metadata() if name in KEY_HEADERS}
    status, reply = _post(application, path, body, keys)
    if status != 200:
        reason = Status.FromString(reply).message if status in CODES else f"the server failed with status {status}"
        context.abort(grpc.StatusCode[CODES.get(status, "INTERNAL")], reason)
    return reply


def _post(application: Any, path: str, body: bytes, headers: dict[str, Any]) -> tuple[int, bytes]:
    environ = headers | {
        "REQUEST_METHOD": "POST",
        "PATH_INFO": path,
        "SCRIPT_NAME": "",
        "CONTENT_TYPE": PROTOBUF,
        "CONTENT_LENGTH": str(len(body)),
        "SERVER_NAME": "localhost",
        "SERVER_PORT": "80",
        "wsgi.url_scheme": "http",
        "wsgi.input": io.BytesIO(body),
    }
    response = application(environ, lambda *_: None)
    try:
        return response.status_code, response.content
    finally:
        response.close()
