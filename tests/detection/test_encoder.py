"""The encoder is optional, and costs nothing until it is needed."""

import os
import subprocess
import sys

import pytest

from detection.detect import detect
from detection.readers import encoder
from forensics.diagnose import diagnose
from tests.detection.story import Story

pytestmark = pytest.mark.once

QUESTION = "How long is the warranty on the Aurora kettle?"
PASSAGE = "The warranty on the Aurora kettle lasts 24 months from the day of purchase."
INVENTED = "Unfortunately it is unclear. Couriers probably collect broken appliances from lockers and supermarkets."


def run(answer, **flag):
    s = Story(QUESTION)
    s.step("search", "retriever", QUESTION, [{"id": "w", "content": PASSAGE}])
    return s.end(s.step("write", "llm", f"Context: {PASSAGE}\n{QUESTION}", answer)).record(**flag)


@pytest.fixture
def unreadable(tmp_path, monkeypatch):
    """A folder whose files are there, and are no model."""
    monkeypatch.setenv("TRACELENS_ENCODER", str(tmp_path))
    for name in encoder.SOURCES:
        (tmp_path / name).write_text("not a model")


def python(*arguments, **env):
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | env, capture_output=True, text=True, check=False
    )


def test_a_cause_is_found_without_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACELENS_ENCODER", str(tmp_path))
    assert encoder.load() is None
    assert diagnose(detect(run(INVENTED, flag=True))).root_cause.span_id == "write"


def test_a_damaged_one_is_done_without_and_logged_once(unreadable, caplog):
    for _ in range(2):
        assert diagnose(detect(run(INVENTED, flag=True))).root_cause.span_id == "write"
    assert caplog.text.count("install-encoder") == 1


def test_a_sound_run_does_not_even_import_its_libraries(unreadable):
    code = (
        "import sys; from tests.detection.test_encoder import *; print(diagnose(detect(run(PASSAGE))).health, "
        "{'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert python("-c", code).stdout == "healthy set()\n"


@pytest.mark.parametrize(("options", "status"), [(["--optional"], 0), ([], 1)])
def test_installing_says_so_when_the_hub_cannot_be_reached(tmp_path, options, status):
    places = {"TRACELENS_ENCODER": str(tmp_path / "encoder"), "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    done = python("-m", "tracelens", "install-encoder", *options, HF_ENDPOINT="http://127.0.0.1:9", **places)
    assert done.returncode == status
    assert "The encoder was not installed" in done.stderr
    assert "Traceback" not in done.stderr
    assert list(tmp_path.glob("encoder/*")) == []
