import sys
from pathlib import Path

import msgspec
import pytest

from detection.baselines import Baseline, learn
from detection.checks import CHECKS, Finding, check
from detection.checks.registry import unregister
from detection.detect import detect
from detection.plugins import ValidatorError, load_validators
from detection.results import CheckSetting
from forensics.diagnose import diagnose
from forensics.families import FAMILIES
from tests.detection.story import Story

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


def test_a_swallowed_error_that_starved_the_model_fails():
    s = Story(QUESTION)
    s.step("search", "retriever", QUESTION, error=TIMEOUT)
    diagnosis = diagnose(detect(s.end(s.step("write", "llm", QUESTION, "About a year.")).record()))
    assert (diagnosis.health, diagnosis.root_cause.span_id, diagnosis.root_cause.family) == (
        "failed",
        "search",
        "timeout",
    )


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
def test_not_recorded_is_not_empty(output, attributes):
    s = Story(None)
    for kind in ("retriever", "tool", "llm", "parser"):
        s.step(kind, kind, None, output, **attributes)
    detection = detect(s.end(None).record())
    assert detection.signals == []
    assert "not recorded" in detection.notes[0]


def empty_search():
    s = Story(QUESTION)
    return s.end(s.step("search", "retriever", QUESTION, [])).record()


@pytest.mark.parametrize(
    ("setting", "health"),
    [
        (CheckSetting(), "failed"),
        (CheckSetting(severity="warning"), "degraded"),
        (CheckSetting(min_score=0.99), "healthy"),
        (CheckSetting(enabled=False), "healthy"),
    ],
)
def test_a_project_can_tune_a_check(setting, health):
    assert detect(empty_search(), settings={"empty_results": setting}).health == health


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
    assert diagnosis.verdict == "Root cause: write answered in months."
    assert diagnosis.evidence[0].quote == "months"
    with pytest.raises(ValidatorError, match="no_such_rules"):
        load_validators(["no_such_rules"])


def test_a_check_that_raises_loses_only_itself():
    @check("broken", "Raises.")
    def broken(step, view):
        yield Finding(1 / 0, "")

    try:
        detection = detect(empty_search())
    finally:
        unregister("broken")
    assert [signal.check for signal in detection.signals] == ["empty_results"]
    assert detection.notes == ["The check broken raised an error, so its result is missing."]


def learned(records):
    baselines = {}
    for record in records:
        learn(baselines, detect(record, baselines=baselines))
    return msgspec.json.decode(msgspec.json.encode(baselines), type=dict[str, Baseline])


def quote(number, *, seconds=0.2, **changes):
    s = Story(f"Price of item {number}?")
    reply = {"item": number, "price": 20 + number % 30, "currency": "EUR"} | changes
    return s.end(s.step("price", "tool", {"item": number}, reply, seconds=seconds)).record()


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({}, set()),
        ({"seconds": 30}, {"unusual_cost"}),
        ({"price": 3100}, {"unusual_output"}),
        ({"currency": "JPY"}, {"unusual_behaviour"}),
        ({"price": None}, {"unusual_behaviour"}),
    ],
)
def test_a_step_is_compared_with_its_own_healthy_runs(changes, found):
    baselines = learned(quote(number) for number in range(100, 160))
    assert {signal.check for signal in detect(quote(999, **changes), baselines=baselines).signals} == found


def test_a_changed_document_is_seen_until_it_has_become_the_usual_one():
    edited = PASSAGE.replace("24", "12")
    history = [answered(Story(QUESTION)) for _ in range(12)]
    assert "changed_document" in {
        s.check for s in detect(answered(Story(QUESTION), edited), baselines=learned(history)).signals
    }
    history += [answered(Story(QUESTION), edited) for _ in range(3)]
    assert detect(answered(Story(QUESTION), edited), baselines=learned(history)).signals == []


def searched(number, result):
    s = Story(question := f"Find part {number} for the blue kettle")
    return s.end(s.step("search", "retriever", question, result)).record()


def test_habit_quietens_a_soft_check_and_never_an_outage():
    by_meaning = ["Spare lids, filters and bases are listed in the catalogue of household appliances."]
    assert detect(searched(1, by_meaning)).health == "failed"
    habit = learned(searched(number, by_meaning) for number in range(100, 140))
    assert detect(searched(1, by_meaning), baselines=habit).health == "healthy"
    outage = learned(searched(number, []) for number in range(100, 140))
    assert detect(searched(1, []), baselines=outage).health == "failed"


def test_a_component_that_used_to_pass_is_never_excused():
    good = [searched(n, [f"Part {n} for the blue kettle is a lid that you can find in stock."]) for n in range(60)]
    bad = [searched(n, ["Parcels are delivered on weekdays by our own drivers."]) for n in range(1000, 1400)]
    assert detect(bad[0], baselines=learned([*good, *bad])).health == "failed"


def test_a_baseline_stops_growing():
    def size(count):
        s = (searched(n, [{"id": f"d{n}", "content": f"Part {n} for the blue kettle: find it."}]) for n in range(count))
        return len(msgspec.json.encode(learned(s)))

    assert size(1400) < 1.05 * size(700) < 50_000


def test_the_manual_lists_every_check_and_family():
    manual = (Path(__file__).parents[2] / "docs" / "diagnosis.md").read_text()
    assert [name for name in (*CHECKS, *FAMILIES) if f"| `{name}` |" not in manual] == []
