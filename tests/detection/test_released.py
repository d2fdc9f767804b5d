"""What users of release 0.1.0 wrote or stored goes on working."""

import pytest

from accounts.models import Project
from detection import grounding
from detection.checks import Finding, check
from detection.checks.registry import unregister
from detection.detect import detect
from detection.services import Detector
from tests.detection.agent import say, use
from tests.detection.story import Story

QUESTION = "Can I return order 4410?"
PASSAGE = "Any order can be returned within 30 days of its delivery."
ANSWER = "Yes, there is a guaranteed refund within 30 days."


def run():
    s = Story(QUESTION)
    s.step("settings", "tool", {"scope": "ui"}, {"theme": "dark"})
    s.step("plan", "llm", [say("user", QUESTION)], use("search", {"query": "return an order"}, "")[0])
    s.step("search", "retriever", {"query": "return an order"}, [{"id": "d1", "content": PASSAGE, "score": 0.8}])
    return s.end(s.step("write", "llm", f"Context: {PASSAGE}\n{QUESTION}", ANSWER)).record()


@pytest.fixture
def own_check():
    yield check("own", "A rule of the house.", types=["llm"], family="reasoning_error")
    unregister("own")


@pytest.mark.once
@pytest.mark.parametrize(("score", "health"), [(0.9, "failed"), (0.6, "degraded"), (0.3, "healthy")])
def test_a_users_check_keeps_its_score(own_check, score, health):
    @own_check
    def no_promises(step, view):
        if "guaranteed refund" in step.output.main.raw:
            yield Finding(score, "promised a refund", [(step.output, "guaranteed refund")])

    detection = detect(run())
    shown = [(s.score, s.message, s.excerpts[0].quote) for s in detection.signals if s.check == "own"]
    assert detection.health == health
    assert shown == [(score, "write promised a refund.", "guaranteed refund")] * (health != "healthy")


@pytest.mark.once
def test_a_users_check_is_given_all_that_the_manual_names(own_check):
    seen = {}
    own_check(lambda step, view: seen.update({step.span.name: step, "view": view}))
    assert detect(run()).notes == []
    plan, write, view = seen["plan"], seen["write"], seen["view"]
    [search] = write.sources
    assert (write.input.recorded, write.output.value, write.output.main.raw) == (True, ANSWER, ANSWER)
    assert (write.output.numbers, "refund" in write.output.terms) == ({"30"}, True)
    assert [(d.id, d.text.raw, d.score) for d in search.output.documents] == [("d1", PASSAGE, 0.8)]
    assert [(call.name, call.arguments) for call in plan.output.calls] == [("search", {"query": "return an order"})]
    assert search.consumers == [write]
    assert (view.question.raw, view.answer.raw) == (QUESTION, ANSWER)
    assert [step.span.name for step in view.steps] == ["settings", "plan", "search", "write", "app"]
    assert {step.span.name for step in view.path} == {"plan", "search", "write", "app"}


@pytest.mark.once
def test_the_grounding_check_can_be_called_alone():
    result = grounding.check("Returns take 45 days.", "Context: Returns take 30 days.")
    assert (result.ungrounded, result.hard, result.findings[0].start) == (True, True, 13)
    assert result.message == "“45” is not what the input says: “30 days”."


def test_settings_for_a_check_that_is_gone_still_open_and_save(signed_in, api):
    stored = {"sibling_query": {"enabled": False}, "refusal": {"severity": "info"}}
    Project.objects.update(check_settings=stored)
    assert Detector(Project.objects.get(slug="shop")).detect(run()).notes == []
    assert signed_in().get("/p/shop/settings/checks").status_code == 200
    assert {"severity": "info"} in [row["setting"] for row in api.get("/v1/settings/checks").json()]
    assert api.put("/v1/settings/checks", stored | {"loop": {"enabled": False}}).status_code == 200
    assert Project.objects.get(slug="shop").check_settings == stored | {"loop": {"enabled": False}}
