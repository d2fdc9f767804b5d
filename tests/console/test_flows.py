"""The console in Chromium, as a person uses it."""

import os
import re
import subprocess
import sys
from itertools import pairwise

import msgspec
import pytest
from playwright.sync_api import expect

from tests.console.browser import browser, check_accessibility, open_console  # noqa: F401
from tests.console.samples import span
from tests.stories import QUESTION, RETURNS, rag

TRACES = "/p/default/traces"


@pytest.fixture(scope="module")
def site(running_server):
    with running_server() as server:
        yield server


@pytest.fixture
def page(open_console, site):  # noqa: F811
    return open_console(site, timezone_id="Asia/Tokyo")


def store(site, batch):
    trace_id = batch["spans"][0]["trace_id"]
    site.http.post("/v1/ingest/batch", content=msgspec.json.encode(batch | {"complete": [trace_id]}))
    site.analysed(trace_id)


def test_an_empty_project_changes_when_its_own_example_is_run(page, site):
    page.get_by_title("Switch project").click()
    page.get_by_role("link", name="New project").click()
    page.get_by_role("textbox").fill("second")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Send your first trace")).to_be_visible()
    check_accessibility(page)
    shell, code = page.locator("details[open] pre").all_text_contents()

    keys = page.context.new_page()
    keys.goto(page.get_by_role("link", name="make a key").get_attribute("href"))
    keys.get_by_label("What it is for").fill("app")
    keys.get_by_role("button", name="Make key").click()
    settings = dict(re.findall(r"export (\w+)=(.*)", shell.replace("YOUR_KEY", keys.locator("pre").inner_text())))
    keys.close()
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)
    expect(page.get_by_role("link", name="When can a kettle be returned?")).to_be_visible()


def test_a_flagged_answer_is_diagnosed_in_place_then_confirmed(page, site):
    batch = rag("silent")
    batch["spans"][0]["output"] = batch["spans"][2]["output"] = "You can return a kettle with the receipt."
    store(site, batch)
    page.get_by_role("link", name="Traces", exact=True).click()
    page.locator("a[href$='/silent']").click()
    page.wait_for_url("**/silent")
    page.evaluate("() => { window.sameDocument = true }")

    page.get_by_role("button", name="Flag answer").click()
    page.get_by_label("What is wrong with it?").fill("It does not say how long")
    page.get_by_label("The right answer, if you know it").fill("30 days")
    check_accessibility(page)
    page.get_by_role("button", name="Flag and find the cause").click()
    expect(page.locator(".drawn .node[data-role=root_cause]")).to_have_text(re.compile("answer.*Root cause"))
    expect(page.get_by_text("Analysing this trace")).to_be_hidden()
    diagnosis = site.http.get(f"/v1/diagnoses/{site.analysed('silent')['diagnosis_id']}").json()
    expect(page.locator("#verdict h2")).to_have_text(diagnosis["verdict"])

    evidence = next(e for e in diagnosis["evidence"] if e["id"] in diagnosis["claims"][0]["evidence_ids"])
    page.locator("a.cite", has_text=evidence["id"]).first.click()
    expect(page.locator("#span mark.focus").first).to_be_in_viewport()
    assert "".join(page.locator("#span mark.focus").all_text_contents()) == evidence["quote"]
    assert f"evidence={evidence['id']}" in page.url
    check_accessibility(page)

    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("Confirmed by admin")).to_be_visible()
    assert page.evaluate("() => window.sameDocument")
    page.get_by_role("link", name="a case in regressions").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(QUESTION)


def test_a_correction_takes_the_span_that_was_clicked(page, site):
    store(site, rag("miss", found=False))
    page.goto("/traces/miss")
    page.get_by_role("button", name="Correct").click()
    page.locator(".node[data-span=answer]").click()
    expect(page.locator("[data-chosen-span]")).to_have_text("answer")
    page.get_by_label("Family").select_option("hallucination")
    page.get_by_role("button", name="Save correction").click()
    expect(page.locator("#review")).to_contain_text("the cause is answer (Unsupported answer)")
    expect(page.locator(".node[aria-current]")).to_have_attribute("data-span", "answer")

    page.locator(".node[data-span=search]").click()
    expect(page.locator(".node[aria-current]")).to_have_attribute("data-span", "search")
    page.get_by_label("More actions").click()
    page.get_by_role("button", name="Analyse again").click()
    expect(page.locator(".node[aria-current]")).to_have_attribute("data-span", "answer")
    expect(page.get_by_text("Analysing this trace")).to_be_hidden()

    page.on("dialog", lambda question: question.accept())
    page.get_by_label("More actions").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Trace miss was deleted.")).to_be_visible()


def test_the_list_is_searched_filtered_watched_exported_and_added_to_a_dataset(page, site):
    store(site, rag("listed", pipeline_version="v-list"))
    page.goto(TRACES)
    page.get_by_label("Search", exact=True).fill("kettle")
    page.get_by_role("button", name="More filters").click()
    page.get_by_label("Version").fill("v-list")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**?q=kettle&version=v-list")
    page.get_by_label("Status").select_option("failed")
    page.wait_for_url("**status=failed*")
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody time")).to_have_attribute("title", re.compile("JST"))

    store(site, rag("arrived", pipeline_version="v-list"))
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.path().read_text().count(QUESTION) == 2

    page.get_by_label("Select all").check()
    check_accessibility(page)
    page.get_by_role("button", name="Add to dataset").click()
    expect(page.get_by_text("Added 2 of 2 selected")).to_be_visible()


def test_the_keyboard_reaches_a_trace_and_walks_its_spans(page, site):
    store(site, rag("keys"))
    page.keyboard.type("gt")
    page.wait_for_url(f"**{TRACES}")
    page.keyboard.type("j\n")
    page.wait_for_url("**/keys")
    page.keyboard.type("2")
    expect(page.locator(".step")).to_have_count(3)
    page.keyboard.type("jjk")
    expect(page.locator("#span h2")).to_have_text("search")
    expect(page.locator("#span .document")).to_contain_text(RETURNS)
    page.reload()
    expect(page.locator(".step[aria-current]")).to_have_attribute("data-span", "search")
    page.keyboard.type("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()


def test_a_graph_of_200_spans_is_readable(page, site):
    spans, results = [], []
    for turn in range(40):
        plan = "constructor" if turn == 7 else f"plan{turn}"
        spans.append(span(plan, "wide", inputs_from=results, input=turn, output=turn))
        results = [f"tool{turn}.{n}" for n in range(4)]
        spans += [span(tool, "wide", inputs_from=[plan], input=turn, output=turn) for tool in results]
    store(site, {"spans": spans})
    page.goto(f"{TRACES}/wide?span=plan30")
    page.get_by_label("Enlarge or restore").click()
    expect(page.locator(".drawn .node[aria-current]")).to_be_in_viewport()
    boxes = page.locator(".node").evaluate_all("(nodes) => nodes.map((n) => n.getBoundingClientRect().toJSON())")
    assert len(boxes) == 200
    assert all(box["height"] >= 25 and box["left"] >= 0 and box["right"] <= 1440 for box in boxes)
    boxes.sort(key=lambda box: (box["top"], box["left"]))
    assert all(a["bottom"] <= b["top"] or a["right"] <= b["left"] for a, b in pairwise(boxes))


def test_the_other_pages_work_dark_and_narrow(page, site):
    store(site, rag("fine", session_id="chat"))
    store(site, rag("broken", found=False, session_id="chat"))
    page.locator(".account summary").click()
    page.get_by_role("button", name="Light or dark").click()
    page.set_viewport_size({"width": 380, "height": 800})

    def visit(address):
        page.goto(address if address.startswith("/") else f"/p/default/{address}")
        check_accessibility(page)
        assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), address

    for address in ("traces/broken", "traces/broken/compare", "sessions", "sessions/conversation?id=chat"):
        visit(address)
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    visit("dashboard")
    expect(page.locator("canvas")).to_have_count(5)
    visit("settings/checks")
    visit("settings/webhook")
    visit("settings/masking")
    page.get_by_label("Email addresses").check()
    page.get_by_label("Sample text").fill("Write to ann@example.com")
    expect(page.locator("#preview")).to_have_text("Write to [REDACTED:email]")
    visit("/v1/docs")
    visit("failures")
    page.get_by_role("button", name="Resolve").first.click()
    expect(page.get_by_text("is resolved")).to_be_visible()

    page.locator(".account summary").click()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")
    check_accessibility(page)


def test_a_link_to_a_span_turns_to_its_page_and_a_score_goes_on_that_span(page, site):
    scored = {"trace_id": "long", "span_id": "s229", "name": "speed", "value": 1}
    store(
        site,
        {
            "spans": [
                {"trace_id": "long", "span_id": f"s{n}", "start_time": f"2026-01-01T00:00:00.{n:03}Z"}
                for n in range(230)
            ],
            "scores": [scored],
        },
    )
    page.goto(f"{TRACES}/long?view=waterfall&span=s0")
    page.locator("#scores").get_by_role("link", name="s229").click()
    expect(page.locator(".step[aria-current]")).to_have_attribute("data-span", "s229")
    page.get_by_label("Name of the score").fill("tone")
    page.get_by_label("Value", exact=True).fill("curt")
    page.get_by_label("On the open span").check()
    page.get_by_role("button", name="Add score").click()
    expect(page.locator("#scores li", has_text="curt")).to_contain_text("on s229")
