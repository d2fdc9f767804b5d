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


def test_a_dataset_is_imported_edited_and_run_in_the_browser(server, open_console):  # noqa: F811
    server.http.post("/v1/ingest/batch", content=json.dumps(stories.rag("evals-page", found=False), default=str))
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
    for content, said in ((b"a,b", "no header row"), (json.dumps(AWKWARD).encode(), "1 added")):
        page.get_by_label("A CSV or JSON Lines file").set_input_files({"name": "f", "mimeType": "", "buffer": content})
        page.get_by_role("button", name="Import cases").click()
        expect(page.get_by_text(said)).to_be_visible()
    check_accessibility(page)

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
