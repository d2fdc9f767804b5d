import json

import msgspec
import pytest

from tracelens import project_settings
from tracelens_client.exporters.memory import InMemoryExporter
from tracelens_client.settings import Settings
from tracelens_client.tracer import Scope, Tracer

MASKING = project_settings.Masking(["card"], {"customer": "José", "member": r"\b77\d{6}\b"})
SAMPLE = '{"card": 4111111111111111, "name": "Jos\\u00e9", "members": [77123456], "url": "/?q=Jos%C3%A9"}'


@pytest.mark.parametrize("as_text", [False, True])
def test_json_is_stored_as_the_preview_shows_it(project, api, as_text):
    project_settings.set_masking(project, MASKING, actor="test")
    span = {"trace_id": "t", "span_id": "a", "input": SAMPLE if as_text else json.loads(SAMPLE)}
    api.post("/v1/ingest/batch", {"spans": [span | {"usage": {"input_tokens": 77123456}}]})

    preview = project_settings.preview(MASKING, SAMPLE)
    assert json.loads(preview) == {
        "card": "[REDACTED:card]",
        "name": "[REDACTED:customer]",
        "members": ["[REDACTED:member]"],
        "url": "/?q=[REDACTED:customer]",
    }
    [stored] = api.get("/v1/traces/t").json()["spans"]
    assert stored["input"] == (preview if as_text else json.loads(preview))
    assert stored["usage"]["input_tokens"] == 77123456


def test_users_that_the_sdk_hides_stay_apart_and_are_found_by_their_real_id(api, work):
    users = ["ann@example.org", "bo@example.org"]
    exporter = InMemoryExporter()
    scope = Scope(Tracer(Settings(redact=("email",)), exporter))
    for number, user in enumerate(users):
        scope.nested({"user_id": user}, f"t{number}").child("step").end()
    sent = msgspec.to_builtins(exporter.batch)
    api.post("/v1/ingest/batch", sent)

    assert "example.org" not in str(sent)
    found = [api.get(f"/v1/traces?user={user}").json()["results"] for user in users]
    assert [[trace["trace_id"] for trace in traces] for traces in found] == [["t0"], ["t1"]]
    assert found[0][0]["user_id"] != sent["traces"][0]["user_id"]


def test_a_bare_marker_joins_nobodys_sessions(project, api):
    traces = [{"trace_id": name, "session_id": "[REDACTED:email]"} for name in "ab"]
    api.post("/v1/ingest/batch", {"traces": traces, "spans": [{"trace_id": name, "span_id": "s"} for name in "ab"]})
    assert list(project.traces.values_list("session_id", flat=True)) == [None, None]
