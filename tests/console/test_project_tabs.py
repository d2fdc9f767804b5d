import pytest

from accounts.models import AuditEntry
from tests.console.samples import HTMX, Html, span
from tests.stories import rag

CHECKS, MASKING, WEBHOOK = (f"/p/shop/settings/{tab}" for tab in ("checks", "masking", "webhook"))


def checks_form(page):
    """What a browser would send for the form as it is shown."""
    names = [box["value"] for box in page.all("input") if box.get("name") == "enabled"]
    return {"enabled": names} | {f"{name}.{field}": "" for name in names for field in ("severity", "min_score")}


def test_a_check_that_is_switched_off_raises_no_more_signals(signed_in, send, api):
    send(**rag("before", found=False))
    fired = api.get("/v1/traces/before").json()["signals"][0]["check"]
    client = signed_in()
    form = checks_form(Html(client.get(CHECKS)))
    form["enabled"].remove(fired)
    assert client.post(CHECKS, form).status_code == 302
    send(**rag("after", found=False))
    assert fired not in [signal["check"] for signal in api.get("/v1/traces/after").json()["signals"]]
    assert AuditEntry.objects.get(action="checks.set").detail == {"checks": {fired: {"enabled": False}}}


def test_the_api_tunes_a_check_and_the_page_shows_it(signed_in, api):
    assert api.put("/v1/settings/checks", {"ungrounded_answer": {"min_score": 0.9}}).status_code == 200
    assert {"min_score": 0.9} in [row["setting"] for row in api.get("/v1/settings/checks").json()]
    fields = {field.get("name"): field.get("value") for field in Html(signed_in().get(CHECKS)).all("input")}
    assert fields["ungrounded_answer.min_score"] == "0.9"


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("checks", {"no_such": {}}, "no_such"),
        ("checks", {"ungrounded_answer": {"min_score": 2}}, "from 0 to 1"),
        ("masking", {"personal_data": ["shoes"]}, "shoes"),
        ("masking", {"rules": {"order": "("}}, "order"),
        ("masking", {"rule": {}}, "rule"),
        ("webhook", {"url": "ftp://127.0.0.1"}, "url"),
    ],
)
def test_bad_settings_are_refused_by_name(api, path, body, named):
    before = api.get(f"/v1/settings/{path}").json()
    response = api.put(f"/v1/settings/{path}", body)
    assert (response.status_code, named in response.json()["error"]) == (400, True)
    assert api.get(f"/v1/settings/{path}").json() == before


def test_masking_rules_apply_to_what_arrives_next(signed_in, api, work):
    form = {"personal_data": "email", "name": ["customer", ""], "pattern": [r"CUST-\d+", ""]}
    client, text = signed_in(), "CUST-42 is ann@example.com"
    preview = Html(client.post(f"{MASKING}/preview", form | {"sample": text}, headers=HTMX)).text.strip()
    client.post(MASKING, form)
    api.post("/v1/ingest/batch", {"spans": [span("a", input=text)]})
    assert api.get("/v1/traces/t").json()["spans"][0]["input"] == preview == "[REDACTED:customer] is [REDACTED:email]"
    assert "CUST" not in str(AuditEntry.objects.get(action="masking.set").detail)


@pytest.mark.parametrize(("names", "patterns"), [(["a"], ["(oops"]), (["a", "a"], ["x", "y"]), (["a"], [""])])
def test_a_masking_form_with_a_mistake_comes_back_as_typed(signed_in, api, names, patterns):
    page = Html(signed_in().post(MASKING, {"name": names, "pattern": patterns}))
    assert page.all("p", "error")
    assert [field["value"] for field in page.all("input") if field.get("name") == "pattern"] == [*patterns, ""]
    assert api.get("/v1/settings/masking").json()["rules"] == {}


def test_the_webhook_shows_its_secret_and_its_deliveries(signed_in, api, send):
    client = signed_in()
    client.post(WEBHOOK, {"url": " http://127.0.0.1:9/hook "})
    send(**rag("bad", found=False))
    stored, page = api.get("/v1/settings/webhook").json(), Html(client.get(WEBHOOK))
    assert stored["url"] == "http://127.0.0.1:9/hook"
    assert page.texts("pre") == [stored["secret"]]
    assert stored["deliveries"][0]["verdict"] in page.text
    assert "could not be reached" in page.text
