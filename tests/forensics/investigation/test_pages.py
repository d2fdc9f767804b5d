import msgspec
from playwright.sync_api import expect

from tests.console.browser import browser, check_accessibility, open_console  # noqa: F401
from tests.stories import rag


def test_a_person_tests_the_connection_and_runs_a_call_again(running_server, llm, open_console):  # noqa: F811
    llm.answers, llm.prose = {"follows": "no"}, "The context does not say."
    with running_server(env=llm.as_llm | {"TRACELENS_MODEL_TIMEOUT": "100"}) as server:
        server.http.post("/v1/ingest/batch", content=msgspec.json.encode(rag("t", found=False) | {"complete": ["t"]}))
        page = open_console(server)
        page.goto("/p/default/settings/models")
        page.get_by_role("button", name="Test the connection").click()
        expect(page.get_by_text("answered correctly")).to_be_visible()
        check_accessibility(page)

        server.analysed("t")
        page.goto("/p/default/traces/t?span=answer")
        page.get_by_text("Run this call again").click()
        page.locator("[name=turn-0]").fill("Say so if the context\ndoes not say.")
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.locator("#rerun-results")).to_contain_text("The context does not say.")
        expect(page.locator("#rerun-results")).to_contain_text("You have 90 days to return it.")
        assert llm.asked[-1].text == "Say so if the context\ndoes not say."
        check_accessibility(page)
