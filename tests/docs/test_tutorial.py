"""Follows the tutorial on a live server, with the page's own code, commands and output. The API presses the buttons."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live import eventually

pytestmark = pytest.mark.once
PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def test_the_tutorial_leads_from_a_bad_answer_to_a_gate(server, tmp_path):
    app, fix = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    commands = re.findall(r"^\$ python (.+)\n(.+)", PAGE, re.MULTILINE)
    project = server.run("create-project", "Tutorial").stdout.strip()
    key = server.run("create-key", "--project", project).stdout.strip()
    as_reader = {"headers": {"Authorization": f"Bearer {key}"}}

    def next_command(trace_id=""):
        command, promised = commands.pop(0)
        done = subprocess.run(
            [sys.executable, "-B", *shlex.split(command.replace("TRACE_ID", trace_id))],
            cwd=tmp_path,
            env={"TRACELENS_ENDPOINT": server.url, "TRACELENS_API_KEY": key},
            capture_output=True,
            text=True,
        )
        assert promised in done.stdout, done.stdout + done.stderr
        return done.returncode

    def get(path):
        return server.http.get(f"/v1/{path}", **as_reader).json()

    def post(path, **body):
        return server.http.post(f"/v1/{path}", json=body, **as_reader).raise_for_status().json()

    (tmp_path / "shop.py").write_text(app)
    assert next_command() == 0
    trace_id = get("traces")["results"][0]["trace_id"]

    post(f"traces/{trace_id}/flags", reason="It is about delivery.", expected="12 years")
    job_id = post(f"traces/{trace_id}/analyses")["job_id"]
    diagnosis_id = eventually(lambda: get(f"jobs/{job_id}")["diagnosis_id"])
    assert next_command(trace_id) == 0

    post(f"diagnoses/{diagnosis_id}/feedback", verdict="confirm")
    assert next_command() == 1

    (tmp_path / "shop.py").write_text(re.sub(r"    return sorted.*\n", fix, app))
    assert (next_command(trace_id), next_command()) == (0, 0)
    assert (tmp_path / "evals.xml").exists() and commands == []
