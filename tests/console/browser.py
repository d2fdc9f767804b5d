"""A real Chromium on a live server. Import the fixtures; a test fails if its page logs an error."""

from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

AXE = Path(__file__).parent / "vendor" / "axe-core" / "axe.min.js"
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)
# What htmx logs when leaving a page cuts a poll short. Chromium reports a request that really fails by itself.
CUT_SHORT = ("htmx:afterRequest", "htmx:sendAbort", "htmx:sendError")


@pytest.fixture(scope="module")
def browser(chromium):
    """For one module only: while Playwright runs, its event loop makes Django refuse queries."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_console(browser):
    """`open_console(server, **context_options)` gives a page that is logged in as the admin."""
    contexts, errors = [], []

    def open_page(server, **options):
        contexts.append(
            browser.new_context(base_url=server.url, **{"viewport": {"width": 1440, "height": 900}} | options)
        )
        contexts[-1].set_default_timeout(PATIENCE_MS)
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto("/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(server.password)
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url("**/failures")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert [error for error in errors if error not in CUT_SHORT] == []


def check_accessibility(page):
    page.wait_for_load_state()
    if not page.evaluate("() => 'axe' in window"):
        page.evaluate(AXE.read_text())
    violations = page.evaluate("() => axe.run({resultTypes: ['violations']}).then((found) => found.violations)")
    serious = [
        (found["id"], node["html"][:200], node["failureSummary"])
        for found in violations
        if found["impact"] in ("serious", "critical")
        for node in found["nodes"][:3]
    ]
    assert not serious, (page.url, serious)
