"""The set-up page's recipes, as they are written, against a live server.

`test_clients.py` runs those of LangSmith and Langfuse. The Claude Agent SDK is too large to install here, so only
`record.py` runs its recipe, and `test_frameworks.py` fails when the recipe has changed since.
"""

import html
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients.providers import ANSWER, QUESTION
from tests.clients.senders import SENDERS, Sender
from tests.live import eventually
from tracelens.console.settings import recipes

pytestmark = pytest.mark.once
LIVE = {name: SENDERS[name] for name in ("pydantic_ai", "openai_agents", "litellm", "vercel")}
LIVE["llamaindex"] = Sender("llamaindex", "frameworks/llamaindex_mock.py", "")


@pytest.fixture
def new_trace(server):
    """`new_trace()` waits for an answered trace that the test has sent."""

    def listed():
        return server.http.get("/v1/traces", params={"limit": 5}).json()["results"]

    earlier = {row["trace_id"] for row in listed()}
    return lambda: eventually(lambda: [r for r in listed() if r["answer"] and r["trace_id"] not in earlier])[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", LIVE)
def test_a_frameworks_recipe_sends_the_question_and_the_answer(server, new_trace, tmp_path, request, name):
    interpreter = sys.executable
    if name == "vercel":
        interpreter = request.getfixturevalue("node")
        for needed in ("node_modules", "package.json"):
            (tmp_path / needed).symlink_to(request.getfixturevalue("js") / needed)
    LIVE[name].run(interpreter, tmp_path, server.url, server.key)
    trace = new_trace()
    assert trace["question"] == QUESTION
    assert ANSWER in trace["answer"]


@pytest.mark.parametrize(("key", "question"), [("sdk", "When can a kettle be returned?"), ("http", "Hello?")])
def test_a_recipe_that_is_a_whole_program_sends_a_trace(server, new_trace, key, question):
    recipe = recipes.whole(key, server.url)
    command = [
        sys.executable if recipe.language == "python" else "sh",
        "-c",
        recipe.code.replace("YOUR_KEY", server.key),
    ]
    script = f'{recipe.settings}\nexec "$@"'.replace("YOUR_KEY", server.key)
    subprocess.run(["sh", "-c", script, "sh", *command], env={"PATH": os.environ["PATH"]}, check=True)
    assert new_trace()["question"] == question


@pytest.mark.parametrize("key", ["opentelemetry", "langsmith", "langfuse"])
def test_the_docs_give_the_same_settings(key):
    docs, recipe = (Path(__file__).parents[2] / "docs" / "sending.md").read_text(), recipes.RECIPES[key]
    assert recipe.settings in docs


def test_the_set_up_page_has_every_recipe_with_its_own_address(signed_in):
    page = html.unescape(signed_in().get("/p/shop/settings/setup").text)
    for key in recipes.RECIPES:
        recipe = recipes.whole(key, "http://testserver")
        assert recipe.shell in page and recipe.code in page
    assert "tracelens import --project shop" in page
