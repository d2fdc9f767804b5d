import re
from pathlib import Path

import pytest

from tests.sdk import providers

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["docs/sdk.md", "sdk/README.md"])
def test_the_examples_run_without_a_warning(page, sink):
    sink.answer = providers.answer
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    models = {"OPENAI_BASE_URL": sink.url, "OPENAI_API_KEY": "key"}
    models |= {"ANTHROPIC_BASE_URL": sink.url, "ANTHROPIC_API_KEY": "key"}
    assert sink.run("\n".join(examples), **models).stderr == ""
    assert "answer" in sink.ended() and sink.received("flags")
