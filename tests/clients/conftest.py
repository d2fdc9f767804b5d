import fcntl
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.live import eventually
from tracelens.console.settings import recipes

HERE = Path(__file__).parent


@pytest.fixture
def run_app(server):
    """Runs an app in a process of its own, pointed at the server by its environment alone. Returns what it prints."""

    def run(*command, cwd=HERE / "apps", **env):
        settings = {
            name: value.replace("YOUR_KEY", server.key)
            for key in ("langsmith", "langfuse", "opentelemetry")
            for name, value in re.findall(r"export (\w+)=(\S+)", recipes.whole(key, server.url).settings)
        } | {
            "LANGSMITH_PROJECT": "shop-bot",
            "OTEL_SERVICE_NAME": "shop-bot",
        }
        command = [sys.executable, *command] if command[0].endswith(".py") else command
        done = subprocess.run(command, cwd=cwd, env=os.environ | settings | env, capture_output=True, text=True)
        # These clients never raise for a refused batch; they only log it.
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    return run


@pytest.fixture
def stored(server):
    """`stored(trace_id, count)` gives the analysed trace, and its spans by name."""

    def read(trace_id, count):
        eventually(lambda: server.http.post(f"/v1/traces/{trace_id}/complete").is_success, what=trace_id)
        assert len(server.http.get(f"/v1/traces/{trace_id}").json()["spans"]) == count
        trace = server.analysed(trace_id)
        return trace, {span["name"]: span for span in trace["spans"]}

    return read


class OpenAIStub(BaseHTTPRequestHandler):
    """Asks for a tool when it is offered one, and otherwise answers."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message, reason = {"role": "assistant", "content": "Order 7 has shipped."}, "stop"
        if request.get("tools"):
            call = {"id": "call_1", "type": "function", "function": {"name": "lookup", "arguments": '{"order": 7}'}}
            message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        usage = {"prompt_tokens": 100, "completion_tokens": 8, "total_tokens": 108}
        reply = {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": "gpt-4o-mini",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": 90}},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def openai_env():
    with ThreadingHTTPServer(("127.0.0.1", 0), OpenAIStub) as stub:
        threading.Thread(target=stub.serve_forever, daemon=True).start()
        yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{stub.server_port}/v1", "OPENAI_API_KEY": "none"}
        stub.shutdown()


@pytest.fixture(scope="session")
def js(node):
    folder = HERE / "js"
    installed = folder / "node_modules" / ".package-lock.json"
    with (folder / "package.json").open() as wanted:
        fcntl.flock(wanted, fcntl.LOCK_EX)  # Test runs side by side share the folder.
        if not installed.exists() or installed.stat().st_mtime < (folder / "package.json").stat().st_mtime:
            subprocess.run(
                ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"],
                cwd=folder,
                check=True,
            )
    return folder
