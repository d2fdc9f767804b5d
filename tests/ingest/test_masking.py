import json

import pytest

from tracelens import tuning

MASKING = tuning.Masking(["card"], {"customer": "José", "member": r"\b77\d{6}\b"})
SAMPLE = '{"card": 4111111111111111, "name": "Jos\\u00e9", "members": [77123456], "url": "/?q=Jos%C3%A9"}'


@pytest.mark.parametrize("as_text", [False, True])
def test_json_is_stored_as_the_preview_shows_it(project, api, as_text):
    tuning.set_masking(project, MASKING, actor="test")
    span = {"trace_id": "t", "span_id": "a", "input": SAMPLE if as_text else json.loads(SAMPLE)}
    api.post("/v1/ingest/batch", {"spans": [span | {"usage": {"input_tokens": 77123456}}]})

    preview = tuning.preview(MASKING, SAMPLE)
    assert json.loads(preview) == {
        "card": "[REDACTED:card]",
        "name": "[REDACTED:customer]",
        "members": ["[REDACTED:member]"],
        "url": "/?q=[REDACTED:customer]",
    }
    [stored] = api.get("/v1/traces/t").json()["spans"]
    assert stored["input"] == (preview if as_text else json.loads(preview))
    assert stored["usage"]["input_tokens"] == 77123456
