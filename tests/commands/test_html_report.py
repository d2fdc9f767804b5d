import msgspec
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from tests.console.browser import browser, check_accessibility  # noqa: F401
from tests.stories import rag
from tracelens.cli import main
from tracelens.commands import html_report as pages

pytestmark = pytest.mark.once
MARKUP = '</pre></style><script>alert(1)</script><img src="x.png"> {{ 7*7 }}'


def failing(trace_id, words):
    span = {"span_id": "s", "name": words, "type": "tool", "input": words, "error": {"message": words}}
    flag = {"trace_id": trace_id, "reason": words}
    return {"spans": [span | {"trace_id": trace_id}], "flags": [flag]}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(batches, *words):
        (tmp_path / "runs.jsonl").write_bytes(b"\n".join(map(msgspec.json.encode, batches)))
        return CliRunner().invoke(main, ["diagnose", *words])

    return run


def test_the_page_needs_nothing_else_leads_to_the_evidence_and_keeps_text_as_text(write, browser, tmp_path):  # noqa: F811
    result = write([rag("good"), failing("bad", MARKUP), failing("worse", "timed out")], "runs.jsonl", "--html")
    assert (result.exit_code, result.stderr) == (0, "3 traces: 2 failed, 1 healthy. Wrote tracelens-report.html\n")
    page, requests, address = browser.new_page(), [], (tmp_path / "tracelens-report.html").as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    expect(page.locator(".trace > summary .badge")).to_have_text(["Failed", "Failed", "Healthy"])
    assert (page.locator("script, img").count(), requests) == (0, [address])
    page.get_by_role("row").filter(has_text=MARKUP).get_by_role("link").click()
    expect(page.locator("#t1 .step.root_cause pre").last).to_be_visible()
    expect(page.locator("#t1 .step.root_cause pre").last).to_have_text(MARKUP)
    page.get_by_role("row").filter(has_text="timed out").get_by_role("link").click()
    expect(page.locator("#t2 mark").first).to_be_visible()
    check_accessibility(page)


def test_a_page_of_many_long_traces_lists_the_worst_and_says_what_it_left_out(write, monkeypatch):
    monkeypatch.setattr(pages, "MOST_TRACES", 2)
    monkeypatch.setattr(pages, "MOST_STEPS", 4)
    long = failing("bad", "timed out")
    long["spans"][:0] = [{"trace_id": "bad", "span_id": str(n), "output": "word " * 1000} for n in range(9)]
    html = write([rag("a"), rag("b"), rag("c"), long, "not a trace"], "runs.jsonl", "--html", "-").stdout
    for said in ("The other 2 are counted", "6 steps not shown", "2,000 characters not shown", "timed out", "line 5"):
        assert said in html


def test_the_page_is_never_written_over_a_trace_file(write, tmp_path):
    assert write([rag("good")], "--html", "runs.jsonl").stderr == "1 trace: 1 healthy. Wrote tracelens-report.html\n"
    assert (tmp_path / "runs.jsonl").read_bytes().startswith(b"{")
