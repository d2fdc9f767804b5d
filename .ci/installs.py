"""Installs both distributions outside the checkout, from built wheels and from a git URL, and runs their main job."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(CHECKOUT))

from tests.live import Server, eventually  # noqa: E402

APP = """
import importlib.util, sys
import tracelens_client as tl

assert importlib.util.find_spec("django") is None

@tl.traced(type="retriever")
def search(query):
    return {"documents": []}

with tl.span("answer", input="How long is the warranty?") as span:
    search("warranty")
    span.set_output("It lasts 9 years.")
tl.flush()
print(span.trace_id)
"""


def run(*command, **options):
    return subprocess.run(
        [str(part) for part in command], check=True, text=True, stdout=subprocess.PIPE, **options
    ).stdout


def install(environment, requirement):
    """The pins only choose versions: whatever the distribution fails to ask for is missing here."""
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    python, pins = environment / "bin" / "python", CHECKOUT / "requirements-dev.txt"
    run(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python, "-c", pins, requirement)
    return environment / "bin"


def check(folder, server_requirement, client_requirement):
    folder.mkdir()
    server_bin, client_bin = (
        install(folder / "server", server_requirement),
        install(folder / "client", client_requirement),
    )
    server = Server(folder / "data", "--demo", command=[server_bin / "tracelens"])
    try:
        server.start()
        eventually(lambda: "demo traces" in server.log.read_text(), what="the demo")
        demo = {"Authorization": f"Bearer {server.run('create-key', '--project', 'demo').stdout.strip()}"}
        eventually(lambda: server.http.get("/v1/failures", headers=demo).json()["results"], what="the demo's diagnoses")
        sending = {"TRACELENS_ENDPOINT": server.url, "TRACELENS_API_KEY": server.key}
        trace_id = run(client_bin / "python", "-c", APP, env=sending, cwd=folder).strip()
        server.analysed(trace_id, spans=2)
        server.http.post(f"/v1/traces/{trace_id}/flags", json={"reason": "wrong"}).raise_for_status()
        diagnosis = server.diagnose(trace_id)
        assert diagnosis["root_cause"]["component_key"] == "search", diagnosis
        server.http.post(f"/v1/diagnoses/{diagnosis['id']}/feedback", json={"verdict": "confirm"}).raise_for_status()
        check_pages(server, trace_id)
        assert "eval" in run(client_bin / "python", "-m", "tracelens_client", "--help", cwd=folder)
        assert server.stop() == 0
    finally:
        server.kill()
    print(f"installed and ran {server_requirement} and {client_requirement}")


def check_pages(server, trace_id):
    with httpx.Client(base_url=server.url, follow_redirects=True) as browser:
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.get("/login").text)[1]
        browser.post("/login", data={"username": "admin", "password": server.password, "csrfmiddlewaretoken": token})
        for path in (f"/traces/{trace_id}", "/admin/ingest/trace/"):
            page = browser.get(path).raise_for_status().text
            assets = set(re.findall(r'(?:href|src)="(/static/[^"#]+)', page))
            assert trace_id in page and any(".css" in asset for asset in assets)
            for asset in assets:
                browser.get(asset).raise_for_status()


with tempfile.TemporaryDirectory() as scratch:
    wheels = Path(scratch, "wheels")
    for source in (CHECKOUT, CHECKOUT / "sdk"):
        run(sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "--out-dir", wheels, source)
    check(
        Path(scratch, "from-wheels"), *(next(wheels.glob(f"tracelens_{name}-*.whl")) for name in ("server", "client"))
    )
    url = f"git+{CHECKOUT.as_uri()}@{run('git', '-C', CHECKOUT, 'rev-parse', 'HEAD').strip()}"
    check(Path(scratch, "from-git"), url, f"{url}#subdirectory=sdk")
