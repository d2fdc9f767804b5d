import json

import pytest
from playwright.sync_api import expect

from tests import stories
from tests.console.browser import browser, check_accessibility, open_console  # noqa: F401 (fixtures)

pytestmark = pytest.mark.once

AWKWARD = {
    "key": "awkward",
    "input": '\n{"looks": "like JSON"}\r\n',
    "checks": [{"kind": "exact", "value": 7}, {"kind": "schema", "value": {"type": "integer"}}],
    "metadata": {"from": "a file"},
}


def flagged(server, trace_id):
    flags = [{"trace_id": trace_id, "reason": "Wrong", "expected": "30 days"}]
    batch = stories.rag(trace_id, found=False) | {"flags": flags}
    server.http.post("/v1/ingest/batch", content=json.dumps(batch, default=str))


def test_a_review_is_opened_again_as_it_was_saved(server, open_console):  # noqa: F811
    flagged(server, "reviewed-twice")
    server.diagnose("reviewed-twice")
    page = open_console(server)
    page.goto("/traces/reviewed-twice")
    form = page.locator("#correction")

    def correct(said, **fields):
        page.get_by_role("button", name="Correct", exact=True).click()
        for label, text in fields.items():
            form.get_by_label(label).fill(text)
        check_accessibility(page)
        page.get_by_role("button", name="Save correction").press("Enter")
        expect(page.locator("#review [role=status]")).to_contain_text(said)
        return server.http.get("/v1/traces/reviewed-twice/review").json()

    first = correct("the cause is guard", outside="guard", Dataset="Reviewed twice")
    case = f"/v1/cases/{first['eval_case_id']}"
    edited = server.http.patch(case, json={"expected": "one month"}).json()
    page.reload()
    second = correct("Seen again", Note="Seen again")
    assert (second["component_key"], server.http.patch(case, json={}).json()) == ("guard", edited)

    page.once("dialog", lambda asked: asked.dismiss())
    page.get_by_role("button", name="Dismiss").press("Enter")
    assert server.http.get(case).status_code == 200
    page.once("dialog", lambda asked: asked.accept())
    page.get_by_role("button", name="Dismiss").press("Enter")
    expect(page.get_by_text("Dismissed by admin")).to_be_visible()
    assert server.http.get(case).status_code == 404


def test_a_dataset_is_imported_edited_and_run_in_the_browser(server, open_console):  # noqa: F811
    flagged(server, "evals-page")
    feedback = {"verdict": "confirm", "dataset": "In the browser", "expected": "30 days"}
    server.http.post(f"/v1/diagnoses/{server.diagnose('evals-page')['id']}/feedback", json=feedback)
    page = open_console(server)
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.get_by_text("Reviewers agreed on the step")).to_be_visible()
    check_accessibility(page)

    page.get_by_role("link", name="Datasets").click()
    page.get_by_role("link", name="In the browser").click()
    page.wait_for_url("**/datasets/*")
    page.get_by_role("button", name="Import", exact=True).click()
    file = page.get_by_label("An Excel, CSV or JSON Lines file")
    sheet = "Frage;Antwort;Reference\r\nWhat’s the fee?;€5;faq.html".encode("cp1252")
    file.set_input_files({"name": "f.csv", "mimeType": "", "buffer": sheet})
    expect(page.get_by_text("no header row names")).to_be_visible()
    page.get_by_label("What Frage becomes").select_option("Input")
    expect(page.get_by_text("Nothing is stored yet")).to_be_visible()
    page.get_by_label("What Antwort becomes").select_option("Expected answer")
    expect(page.get_by_text("could each be")).to_be_visible()
    page.get_by_label("What Reference becomes").select_option("Keep as metadata")
    expect(page.get_by_text("Nothing is stored yet")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Import cases").click()
    expect(page.get_by_role("row", name="What’s the fee?")).to_contain_text("€5")

    page.get_by_role("button", name="Import", exact=True).click()
    file.set_input_files({"name": "f", "mimeType": "", "buffer": json.dumps(AWKWARD).encode()})
    page.get_by_role("button", name="Import cases").press("Enter")

    page.get_by_role("link", name="looks").click()
    page.get_by_label("Expected answer").fill("7")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("The case is saved.")).to_be_visible()
    check_accessibility(page)
    case = server.http.get(f"/v1/cases/{page.url.rpartition('/')[2]}").json()
    assert case == case | AWKWARD | {"expected": "7"}

    page.get_by_role("link", name="In the browser").click()
    page.wait_for_url("**/datasets/*")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_text("names the right component in 1 of 1 case")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name=stories.QUESTION).click()
    expect(page.get_by_text("The diagnosis blames search.").first).to_be_visible()
    check_accessibility(page)
