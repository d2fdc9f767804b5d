"""Runs the apps of `senders.py` for real, and keeps what they send in `recordings/`.

    python -m tests.clients.record [NAME...]

uv or npm installs each app's libraries in a temporary folder. The app talks to the providers' stub and to a sink, both
on loopback. A recording's first line names the libraries; each other line is a request, with its body as JSON.
"""

import base64
import gzip
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import uv
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.clients import providers
from tests.clients.senders import HERE, SENDERS
from tracelens.console.settings import recipes

# What describes the machine that made the recording.
LOCAL = re.compile(r"(host|os|process|code|user|terminal)\.(?!id$)|service\.instance|.*stacktrace")
FOLDERS = re.compile(r"(?<![\w:/])/(?:tmp|root|home|work|usr|Users|private|var|opt)/[\w./@-]*")
BATCHING = {"use_multipart_endpoint": False, "size_limit": 100, "size_limit_bytes": 2**24}
THREADS = {"scale_up_nthreads_limit": 1, "scale_up_qsize_trigger": 1000, "scale_down_nempty_trigger": 4}


class Sink(providers.Providers):
    received = []

    def do_GET(self):
        self.reply(json.dumps({"batch_ingest_config": BATCHING | THREADS}).encode())

    def do_POST(self):
        body = self.body()
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        is_json = "json" in self.headers["Content-Type"]
        if self.path.endswith("/v1/traces"):
            self.keep("/v1/traces", body if is_json else _as_json(body))
        elif self.path.startswith("/runs"):
            self.keep(self.path, body)
        self.reply(b"{}" if is_json else b"", self.headers["Content-Type"])

    def body(self):
        if self.headers["Content-Length"]:
            return self.rfile.read(int(self.headers["Content-Length"]))
        sizes = iter(lambda: int(self.rfile.readline(), 16), 0)
        return b"".join(self.rfile.read(size + 2)[:-2] for size in sizes)

    def keep(self, path, body):
        self.received.append({"path": path, "body": json.loads(body, object_hook=_without_machine)})


def _as_json(protobuf):
    def with_hex_ids(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64decode(fields[key]).hex() for key in ids}

    request = MessageToDict(ExportTraceServiceRequest.FromString(protobuf), use_integers_for_enums=True)
    return json.dumps(json.loads(json.dumps(request), object_hook=with_hex_ids))


def _without_machine(fields):
    if isinstance(fields.get("attributes"), list):
        fields["attributes"] = [pair for pair in fields["attributes"] if not LOCAL.match(pair["key"])]
    return {key: value for key, value in fields.items() if key != "runtime"}


def install(sender):
    """Returns the interpreter, the folder in which it finds the libraries, and their versions."""
    recipe = recipes.whole(sender.recipe)
    wanted = sender.packages.split() + [name for line in recipe.install.splitlines() for name in line.split()[2:]]
    folder = Path(tempfile.gettempdir(), "tracelens-record", hashlib.sha256(repr(wanted).encode()).hexdigest()[:12])
    folder.mkdir(parents=True, exist_ok=True)

    def run(*command):
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout

    if recipe.language == "js":
        (folder / "package.json").write_text('{"type": "module"}')
        run("npm", "install", "--silent", "--ignore-scripts", "--save-exact", *wanted)
        return "node", folder, json.loads((folder / "package.json").read_text())["dependencies"]
    python = folder / ".venv" / "bin" / "python"
    run(uv.find_uv_bin(), "venv", "--quiet", "--allow-existing", "--python", sys.executable)
    run(uv.find_uv_bin(), "pip", "install", "--quiet", "--upgrade", "--python", python, *wanted)
    listed = json.loads(run(uv.find_uv_bin(), "pip", "list", "--quiet", "--format=json", "--python", python))
    names = {re.match(r"[\w-]+", name)[0] for name in wanted}
    return python, folder, {package["name"]: package["version"] for package in listed if package["name"] in names}


def record(name):
    sender = SENDERS[name]
    interpreter, libraries, versions = install(sender)
    Sink.received[:] = [{"fingerprint": sender.fingerprint(), "versions": versions}]
    with tempfile.TemporaryDirectory(dir=libraries) as folder, providers.serving(Sink) as sink:
        sender.run(interpreter, Path(folder), sink)
    lines = (json.dumps(line, separators=(",", ":")) + "\n" for line in Sink.received)
    (HERE / "recordings" / f"{name}.jsonl").write_text(FOLDERS.sub("/app", "".join(lines)))


if __name__ == "__main__":
    for name in sys.argv[1:] or SENDERS:
        record(name)
