import os

import pytest

import tracelens_client as tl
from tracelens_client.settings import read_settings


def test_importing_loads_nothing_heavy_and_reads_nothing(sink):
    sink.run("""
        import os, sys, threading
        import tracelens_client as tl
        assert not {"msgspec", "re2", "dotenv", "http.client", "logging", "asyncio"} & set(sys.modules)
        step = tl.traced(lambda: 1)
        os.environ["TRACELENS_TRACING"] = "false"
        assert step() == 1 and threading.active_count() == 1
    """)
    assert not sink.requests


def test_with_no_settings_everything_passes_through():
    chunks = (letter for letter in "ab")
    assert tl.traced(lambda: chunks)() is chunks
    with tl.new_trace(user_id="u"), tl.continue_trace("x"), tl.span("step", input=1) as span:
        span.child("inner").end()
        assert span.stream(chunks) is chunks
        tl.flag(span, "bad")
        assert (span.trace_id, tl.trace_url(), tl.trace_headers()) == ("", None, {})
    assert tl.flush()


def test_arguments_beat_the_environment_which_beats_a_windows_env_file(tmp_path, monkeypatch):
    lines = ["TRACELENS_API_KEY = 'file key' # ours", "export TRACELENS_APP=file", "TRACELENS_ENVIRONMENT=file", ""]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    monkeypatch.setenv("TRACELENS_APP", " variable ")
    monkeypatch.setenv("TRACELENS_REDACT", "Email, card")
    settings = read_settings({"environment": "argument"})
    assert (settings.api_key, settings.app, settings.environment) == ("file key", "variable", "argument")
    assert (settings.tracing, settings.redact) == (True, ("email", "card"))
    assert "TRACELENS_API_KEY" not in os.environ


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("endpoint", "localhost:8000", "must be an address"),
        ("endpoint", "http://127.0.0.1:port", "must be an address"),
        ("api_key", "“curly”", "Copy it again"),
        ("tracing", "maybe", "true or false"),
        ("sample_rate", "10%", "from 0 to 1"),
        ("exporter", "kafka", "background, sync or langsmith"),
        ("redact", "names", "Choose from"),
    ],
)
def test_a_bad_setting_raises_from_configure_but_only_logs_from_the_environment(
    name, value, message, monkeypatch, caplog
):
    monkeypatch.setenv("TRACELENS_ENDPOINT", "http://127.0.0.1:9")
    with pytest.raises(ValueError, match=message):
        tl.configure(**{name: value})
    monkeypatch.setenv(f"TRACELENS_{name.upper()}", value)
    assert [tl.span("step").trace_id for _ in range(3)] == [""] * 3
    assert [message in line for line in caplog.messages] == [True]
