import gzip
import json

import pytest
from click.testing import CliRunner

from accounts.models import Project
from ingest import transfer
from ingest.models import Trace
from ingest.query import selectors
from ingest.writing import rows
from tests.ingest.adapters.bodies import otlp_request, otlp_span
from tests.ingest.adapters.files import samples
from tracelens.cli import main
from tracelens.commands import transfer as commands

CHAT = {
    "trace_id": "chat",
    "messages": [{"role": "user", "content": str(n)} for n in range(12)],
    "flag": {"reason": "r"},
}
LARGE = {"trace_id": "big", "span_id": "s", "input": "many words " * 2000, "output": [2**64 + 1, float("nan"), "退款"]}
VALUES = [
    {"spans": [LARGE | {"start_time": "9999-01-01T00:00:00", "error": "password=hunter2hunter2 refused"}]},
    otlp_request(otlp_span({"input.value": "{}"}), resource={"service.name": "shop"}),
    {"id": "child", "parent_run_id": "run", "name": "b", "run_type": "llm"},
    {"id": "run", "name": "a", "run_type": "chain", "tags": ["x"]},
    CHAT,
]


@pytest.fixture
def run(project, monkeypatch, tmp_path):
    monkeypatch.setattr(commands, "open_database", lambda data: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(value) + "\n" for value in VALUES))
    return lambda *words, to="shop", **options: CliRunner().invoke(main, [*words, "--project", to], **options)


def records(project):
    return list(selectors.load_records(list(selectors.visible(project).order_by("trace_id"))))


@pytest.mark.parametrize("bytes_at_once", [100, 2**20])
def test_an_export_imports_back_identically(run, project, monkeypatch, bytes_at_once):
    monkeypatch.setattr(transfer, "BYTES_AT_ONCE", bytes_at_once)
    other = Project.objects.create(slug="other", name="Other")
    assert run("import", "in.jsonl").output == "Imported 16 spans into shop\n"
    assert run("export", "out.jsonl").output == "Exported 4 traces to out.jsonl\n"
    before = records(project)
    for slug in ("other", "shop"):
        assert run("import", "out.jsonl", to=slug).exit_code == 0
    assert records(other) == records(project) == before
    assert not Trace.objects.filter(closed=False).exists()


def test_importing_a_folder_of_sessions_that_have_grown_adds_only_what_is_new(run, project, tmp_path):
    (tmp_path / "logs").mkdir()
    whole = [*samples.CLAUDE_CODE, samples.claude_line("user", "u3", 4, "And order 8?")]
    for written in (whole[:3], whole):
        (tmp_path / "logs" / "s1.jsonl.gz").write_bytes(gzip.compress(samples.lines(written)))
        assert run("import", "logs").exit_code == 0
    assert records(project) == samples.records(samples.lines(whole))


def test_a_bad_line_is_named_and_the_rest_is_stored(run, project):
    result = run("import", "-", input=f"{{oops\n{json.dumps(CHAT)}\n[")
    assert (result.exit_code, selectors.stats(project).spans) == (1, 12)
    assert "line 1: not valid JSON" in result.stderr
    assert "line 3: the file ends" in result.stderr
    assert "the file is empty" in run("import", "-", input="").stderr


def test_a_trace_past_the_limit_costs_no_other(run, project, monkeypatch):
    monkeypatch.setattr(rows, "MAX_SPANS_PER_TRACE", 10)
    result = run("import", "-", input=json.dumps([CHAT, {"spans": [LARGE]}]))
    assert "trace chat would have 12 spans" in result.stderr
    assert [record.trace.trace_id for record in records(project)] == ["big"]


def test_an_export_takes_filters(run):
    run("import", "in.jsonl")
    for words, trace_id in ((["--flagged"], "chat"), (["--trace", "big"], "big")):
        assert json.loads(run("export", *words).stdout)["complete"] == [trace_id]
    assert "shop has no trace gone" in run("export", "--trace", "gone").stderr


def test_a_running_server_analyses_what_is_imported(server):
    done = server.run("import", "-", input=json.dumps(CHAT | {"trace_id": "imported-chat"}))
    assert done.returncode == 0, done.stderr
    assert server.analysed("imported-chat", spans=12)
