import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from docs import tables

pytestmark = pytest.mark.once
ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "sdk/README.md", *sorted(ROOT.glob("docs/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in inline)
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    parsed = tokens(page)
    headings = (parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_dead(link, source):
    path, _, anchor = link.partition("#")
    target = source.parent / path if path else source
    return not target.exists() or bool(anchor and anchor not in anchors(target))


def test_no_link_or_anchor_in_the_manual_is_dead():
    assert [(page.name, link) for page in PAGES for link in links(page) if is_dead(link, page)] == []


def test_the_code_points_only_to_pages_that_exist():
    folders = (*tables.SERVER_PACKAGES, "sdk", "benchmarks", "templates")
    sources = [
        p for folder in folders for p in (ROOT / folder).rglob("*") if p.suffix in (".py", ".html", ".toml", ".md")
    ]
    mentions = {m for path in sources for m in re.findall(r"(?<![\w/])docs/\w+\.md(?:#[\w-]+)?", path.read_text())}
    assert mentions
    assert [mention for mention in mentions if is_dead(mention, ROOT / "README.md")] == []


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))


def test_the_generated_tables_are_up_to_date():
    pages = tables.pages()
    assert {page.name for page in pages} == {"checks.md", "diagnosis.md", "settings.md"}
    assert [page.name for page, text in pages.items() if page.read_text() != text] == [], "run: python -m docs.tables"


def test_a_setting_with_no_meaning_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "server_variables", lambda: {"TRACELENS_NEW": None})
    with pytest.raises(ValueError, match="TRACELENS_NEW"):
        tables.settings()


def test_the_examples_of_checks_run_and_the_written_check_fails_a_trace(tmp_path):
    examples = [token.content for token in tokens(ROOT / "docs/checks.md") if token.info == "python"]
    (tmp_path / "house_rules.py").write_text("\n".join(examples))
    chat = '[{"role": "user", "content": "It broke."}, {"role": "assistant", "content": "A guaranteed refund."}]'
    done = subprocess.run(
        [sys.executable, "-m", "tracelens", "diagnose", "-"],
        input=chat,
        cwd=tmp_path,
        env={"TRACELENS_VALIDATORS": "house_rules", "TRACELENS_ENCODER": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "promised a refund" in done.stdout, done.stderr
