"""What a project's reviews teach it."""

from detection.detect import Knowledge, detect
from evals.learning.lessons import confirmation, learn
from forensics.diagnose import diagnose
from tests.detection.story import Story
from tests.stories import rag


def test_a_dismissal_takes_away_a_checks_right_to_fail_that_component_until_it_is_outvoted(send, api, work):
    def review(trace_id, verdict):
        api.post(f"/v1/traces/{trace_id}/flags", {"reason": "wrong"})
        work()
        diagnosis_id = api.get(f"/v1/traces/{trace_id}").json()["diagnosis_id"]
        assert api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", {"verdict": verdict}).status_code == 201
        work()

    def health(trace_id):
        send(**rag(trace_id, found=False))
        return api.get(f"/v1/traces/{trace_id}").json()["health"]

    assert health("first") == "failed"
    review("first", "dismiss")
    assert health("second") == "degraded"
    review("second", "confirm")
    assert health("third") == "failed"


def priced(number):
    """Nothing shows which step is wrong."""
    s = Story(question := f"What does lamp {number} cost?")
    s.step("settings", "tool", {"shop": "main"}, {"currency": "euros", "lamps": "on sale"})
    price = s.step("price", "tool", {"lamp": number}, {"price": 40 + number})
    answer = s.step("write", "llm", f"{question}\n{price}\nlamps on sale, euros", f"It costs {40 + number} euros.")
    return s.end(answer).record(flag=True)


def blamed(lessons):
    return diagnose(detect(priced(99), Knowledge(lessons=lessons))).root_cause.span_id


def corrected_to(*steps):
    return learn(
        [confirmation(detect(priced(n)), span_id=id, component=None, family=None) for n, id in enumerate(steps)]
    )


def test_corrections_that_agree_refit_the_ranker():
    assert blamed(corrected_to()) != "settings"
    assert blamed(corrected_to(*["settings"] * 12)) == "settings"


def test_a_refit_is_dropped_if_there_are_few_reviews_or_it_wins_nothing_on_those_held_back():
    assert corrected_to(*["settings"] * 3).ranker == {}
    assert corrected_to(*[blamed(corrected_to())] * 12).ranker == {}
