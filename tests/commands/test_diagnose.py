import gzip
import json
import subprocess
import sys
import weakref
from contextlib import closing

import msgspec
import pytest
import zstandard
from click.testing import CliRunner

from forensics import offline
from ingest.adapters import native
from ingest.adapters.files.spool import Spool
from tests.ingest.adapters.files import samples
from tests.stories import rag
from tracelens.cli import main


@pytest.mark.parametrize("as_json", [True, False])
def test_diagnose_needs_no_server_and_writes_no_file(tmp_path, as_json):
    lines = [
        rag("good"),
        rag("bad", found=False) | {"flags": [{"trace_id": "bad", "reason": "\x1b[2J", "expected": "30"}]},
    ]
    (tmp_path / "runs.jsonl").write_bytes(b"\n".join(map(msgspec.json.encode, lines)))
    command = [sys.executable, "-m", "tracelens", "diagnose", "runs.jsonl", *["--json"] * as_json]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    if as_json:
        good, bad = map(json.loads, printed.splitlines())
        assert (good["health"], good["root_cause"], bad["root_cause"]["span_id"]) == ("healthy", None, "search")
    else:
        assert "FAILED bad" in printed and "2 traces: 1 failed, 1 healthy" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["runs.jsonl"]


def test_a_broken_file_is_named_and_the_others_are_still_diagnosed(tmp_path):
    (tmp_path / "good.json").write_bytes(msgspec.json.encode(rag("good")))
    (tmp_path / "broken.json").write_text('{"spans": [')
    result = CliRunner().invoke(
        main, ["diagnose", "--json", str(tmp_path / "broken.json"), str(tmp_path / "good.json")]
    )
    assert (result.exit_code, json.loads(result.stdout)["trace_id"]) == (1, "good")
    assert "broken.json" in result.stderr


def test_a_flag_that_matches_no_trace_is_pointed_out():
    batch = rag("good") | {"flags": [{"trace_id": "god", "reason": "wrong"}]}
    result = CliRunner().invoke(main, ["diagnose", "--json", "-"], msgspec.json.encode(batch))
    assert (result.exit_code, "trace god is flagged" in result.stderr) == (0, True)


def test_evidence_never_quotes_a_secret(tmp_path):
    secret = "sk-proj-" + "Ab3dEf6hIj9kLm2nOp5q" * 2
    span = {"trace_id": "t", "span_id": "s", "type": "tool", "error": {"message": f"bad key {secret}"}}
    result = CliRunner().invoke(main, ["diagnose", "--json", "-"], input=json.dumps({"spans": [span]}))
    assert "bad key [REDACTED" in result.stdout and secret not in result.stdout


def test_a_trace_whose_diagnosis_raises_keeps_its_signals_and_ends_nothing(monkeypatch):
    def fragile(detection, similar, diagnose=offline.diagnose):
        return 1 / 0 if detection.record.trace.trace_id == "odd" else diagnose(detection, similar=similar)

    monkeypatch.setattr(offline, "diagnose", fragile)
    lines = b"\n".join(msgspec.json.encode(rag(name, found=False)) for name in ("odd", "next"))
    odd, following = map(json.loads, CliRunner().invoke(main, ["diagnose", "--json", "-"], lines).stdout.splitlines())
    assert (odd["health"], odd["root_cause"], "ZeroDivisionError" in odd["verdict"]) == ("failed", None, True)
    assert odd["signals"] == following["signals"] and following["root_cause"]["span_id"] == "search"


def diagnosed(*words, **options):
    result = CliRunner().invoke(main, ["diagnose", "--json", *map(str, words)], **options)
    return result, [json.loads(line)["trace_id"] for line in result.stdout.splitlines()]


def test_a_folder_is_read_with_its_compressed_files_and_without_its_other_ones(tmp_path):
    batch, child = rag("split"), {"id": "child", "parent_run_id": "run", "name": "b", "run_type": "llm"}
    files = {
        "a.json": samples.lines([child]) + msgspec.json.encode(batch | {"spans": batch["spans"][:1]}),
        "b/session.jsonl.gz": gzip.compress(samples.SESSIONS["Codex"]),
        "b/spans.jsonl.zst": zstandard.compress(msgspec.json.encode({"spans": batch["spans"][1:]})),
        "c.json": samples.lines([{"id": "run", "name": "a", "run_type": "chain"}]),
        "index.json": b'{"version": 1}',
        "notes.txt": b"Not JSON",
        ".hidden/d.json": b"Not JSON",
    }
    for name, body in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(body)
    result, ids = diagnosed(tmp_path)
    assert (result.exit_code, ids) == (0, ["run", "split", "s1"])
    assert result.stderr == f"Skipped, as they hold no traces: {tmp_path / 'index.json'}\n"
    assert diagnosed(tmp_path / "index.json")[0].exit_code == 1


def test_gzip_is_read_from_a_pipe_and_one_that_is_cut_is_named():
    packed = gzip.compress(samples.SESSIONS["Claude Code"])
    assert diagnosed("-", input=packed)[1] == ["s1"]
    result, _ = diagnosed("-", input=packed[:-20])
    assert (result.exit_code, "Compressed file ended" in result.stderr) == (1, True)


def test_a_trace_is_in_memory_only_while_somebody_holds_it():
    with closing(Spool()) as records:
        records.add(native.read(msgspec.json.encode(rag("good"))), 0)
        records.settle()
        held = weakref.ref(record := records[0])
        assert records[0] is record
        del record
        assert held() is None
