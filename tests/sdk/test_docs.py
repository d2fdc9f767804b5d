import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["docs/sdk.md", "sdk/README.md"])
def test_the_examples_run_without_a_warning(page, sink):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert sink.run("\n".join(examples)).stderr == ""
    assert "answer" in sink.ended() and sink.received("flags")
