"""A local HTTP server that remembers its requests and answers as a test tells it to."""

import json
import os
import subprocess
import sys
import textwrap
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SETTINGS = ("TRACELENS_", "LANGSMITH_", "LANGCHAIN_")


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    time: float

    @property
    def json(self):
        return json.loads(zlib.decompress(self.body) if self.headers.get("content-encoding") else self.body)


class Sink(ThreadingHTTPServer):
    """`answer(request)` gives (status, headers, body), or None to accept the request."""

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.requests, self.accepted = [], []
        self.answer = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients hang up on purpose here."""

    def received(self, kind="spans"):
        return [message for request in list(self.accepted) for message in request.json.get(kind, [])]

    def ended(self):
        return [span["name"] for span in self.received() if "end_time" in span]

    def run(self, code, cwd=None, status=0, **env):
        """Runs Python in a new process that is set up to send here."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
        settings = {"TRACELENS_ENDPOINT": self.url, "TRACELENS_API_KEY": "key", "LANGSMITH_ENDPOINT": self.url}
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(command, env=inherited | settings | env, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, body, time.monotonic())
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if answer is None:
            self.server.accepted.append(request)
        status, headers, reply = answer or (202, {}, b"{}")
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(reply), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply)

    do_PATCH = do_GET = do_POST

    def log_message(self, *details):
        pass
