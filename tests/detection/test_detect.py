import json
import sys

import pytest

from detection.checks import CHECKS, Finding, check
from detection.checks.registry import unregister
from detection.detect import Knowledge, detect
from detection.plugins import ValidatorError, load_validators
from detection.results import CheckSetting
from detection.run.tree import NOT_RECORDED
from forensics.diagnose import diagnose
from forensics.families import FAMILIES
from tests.clients.recorded import records
from tests.clients.senders import HERE
from tests.detection.story import Story

pytestmark = pytest.mark.once

QUESTION = "How long is the warranty on the Aurora kettle?"
PASSAGE = "The warranty on the Aurora kettle lasts 24 months from the day of purchase."
TIMEOUT = ("TimeoutError", "no reply in 5 s")


def answered(story, passage=PASSAGE):
    story.step("search", "retriever", QUESTION, [{"id": "w", "content": passage}])
    return story.end(story.step("write", "llm", f"Context: {passage}\n{QUESTION}", passage)).record()


def test_a_retry_or_a_fallback_that_succeeded_only_degrades():
    for name in ("search", "primary_index"):
        s = Story(QUESTION)
        s.step(name, "retriever", QUESTION, error=TIMEOUT)
        diagnosis = diagnose(detect(answered(s)))
        assert (diagnosis.health, diagnosis.root_cause, diagnosis.roles[name]) == ("degraded", None, "degraded")


def test_an_error_beside_the_answer_only_degrades():
    s = Story(QUESTION)
    s.step("metrics", "tool", {"event": "start"}, error=("PermissionError", "token expired"))
    assert detect(answered(s)).health == "degraded"


@pytest.mark.parametrize("trouble", [{"error": TIMEOUT}, {"output": {"message": "quota exceeded"}}])
def test_a_made_up_value_after_a_lookup_that_did_not_work_fails_the_lookup(trouble):
    s = Story(QUESTION)
    result = s.step("cover", "tool", {"product": "Aurora kettle"}, **trouble)
    chat = [{"role": "user", "content": QUESTION}, {"role": "tool", "content": json.dumps(result)}]
    diagnosis = diagnose(detect(s.end(s.step("write", "llm", chat, "It is covered for 18 months.")).record()))
    assert (diagnosis.health, diagnosis.root_cause.span_id) == ("failed", "cover")


def test_an_error_raised_through_its_parents_is_blamed_where_it_began():
    s = Story(QUESTION)
    s.step("write", "llm", QUESTION, error=("APIError", "overloaded"))
    diagnosis = diagnose(detect(s.end(None, error=("APIError", "overloaded")).record()))
    assert diagnosis.roles == {"write": "root_cause", "app": "propagated"}


def test_a_pause_is_control_flow():
    s = Story(QUESTION)
    s.step("ask_a_person", "chain", QUESTION, error=("GraphInterrupt", "GraphInterrupt((Interrupt(value='ok?'),))"))
    assert detect(s.end(None).record()).health == "healthy"


@pytest.mark.parametrize(("output", "attributes"), [(None, {}), ("", {"content_dropped": True})])
def test_not_recorded_is_not_empty_and_not_checked(output, attributes):
    s = Story(None)
    for kind in ("retriever", "tool", "llm", "parser"):
        s.step(kind, kind, None, output, **attributes)
    detection = detect(s.end(None).record())
    [signal] = detection.signals
    assert (detection.health, signal.check, detection.findings) == ("degraded", "no_content", [])
    assert "docs/sending.md#switching-content-on" in signal.message


def test_a_step_with_no_content_among_others_is_noted():
    s = Story(QUESTION)
    s.step("classify", "llm", None, None)
    detection = detect(answered(s))
    assert (detection.is_blind, detection.notes) == (False, [NOT_RECORDED])


@pytest.mark.parametrize("name", sorted(path.stem for path in (HERE / "recordings").iterdir()))
def test_the_recorded_runs_of_real_clients_are_healthy(name):
    for detection in map(detect, records(name)):
        is_blind = name in ("claude_code", "google_adk_defaults")  # They record no content by default.
        found = (detection.health, [signal.check for signal in detection.signals])
        assert found == (("degraded", ["no_content"]) if is_blind else ("healthy", []))


def cut_off():
    s = Story(QUESTION)
    return s.end(s.step("write", "llm", QUESTION, "It lasts twen", finish_reason="length")).record()


@pytest.mark.parametrize(
    ("setting", "health"),
    [
        (CheckSetting(), "failed"),
        (CheckSetting(severity="warning"), "degraded"),
        (CheckSetting(min_score=1), "healthy"),
        (CheckSetting(enabled=False), "healthy"),
    ],
)
def test_a_project_can_tune_a_check(setting, health):
    assert detect(cut_off(), Knowledge(settings={"truncated_output": setting})).health == health


def test_every_check_is_described_and_has_a_family():
    assert all(each.description.endswith(".") and each.family in FAMILIES for each in CHECKS.values())


def test_a_validator_from_a_module_of_the_user_s_takes_part(tmp_path, monkeypatch):
    (tmp_path / "house_rules.py").write_text(
        "from detection.checks import Finding, check\n"
        "@check('no_months', 'Answers give days.', types=['llm'], family='malformed_output')\n"
        "def no_months(step, view):\n"
        "    if 'months' in step.output.main.raw:\n"
        "        yield Finding(0.9, 'answered in months', [(step.output, 'months')])\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    load_validators(["house_rules", " "])
    try:
        diagnosis = diagnose(detect(answered(Story(QUESTION))))
    finally:
        unregister("no_months")
        del sys.modules["house_rules"]
    assert (diagnosis.health, diagnosis.root_cause.summary) == ("failed", "write answered in months.")
    assert diagnosis.evidence[0].quote == "months"
    with pytest.raises(ValidatorError, match="no_such_rules"):
        load_validators(["no_such_rules"])


def test_a_check_that_raises_loses_only_itself():
    @check("broken", "Raises.")
    def broken(step, view):
        yield Finding(1 / 0, "")

    try:
        detection = detect(cut_off())
    finally:
        unregister("broken")
    assert [signal.check for signal in detection.signals] == ["truncated_output"]
    assert detection.notes == ["The check broken raised an error, so its result is missing."]
