"""An expected answer that no step held: a sum, a date written another way, or the end of another hop."""

import pytest

from detection.detect import detect
from forensics.diagnose import diagnose
from forensics.offline import diagnose_all
from tests.detection.story import Story


def cause(story, answer, expected):
    found = diagnose(detect(story.end(answer).record(expected=expected)))
    assert found.notes == []
    assert found.dropped_claims == []
    return found.root_cause.span_id


def quote(*, fare=246.2, stay=340, added=None, converted=None):
    s = Story(request := "Price a flight to Lisbon and 5 nights there, in USD")
    s.step("flights", "tool", {"to": "Lisbon"}, {"fare": fare, "bag": 31.5})
    s.step("hotels", "tool", {"city": "Lisbon"}, {"nightly": 68})
    notes = s.step("stay", "llm", f"{request}\nnightly: 68", f"The stay is {stay} euros.")
    total = added or round(fare + stay, 2)
    s.step("add", "llm", f"{request}\nfare: {fare}, bag: 31.5\n{notes}", f"Convert {total} euros.")
    dollars = converted or round(total * 1.0842, 2)
    s.step("convert", "tool", {"amount": total}, {"rate": 1.0842, "dollars": dollars})
    return s, s.step(
        "write", "llm", f"{request}\n{dollars}", f"The flight is {fare} euros, and all of it {dollars} USD."
    )


@pytest.mark.parametrize(
    ("slip", "step"),
    [
        ({"stay": 272}, "stay"),
        ({"added": 371.5}, "add"),
        ({"added": 246.2}, "add"),
        ({"converted": 540.68}, "convert"),
        ({"fare": 24620}, "flights"),
    ],
)
def test_the_expected_sum_is_worked_back_to_the_step_that_lost_it(slip, step):
    assert cause(*quote(**slip), "635.56 USD") == step


def test_a_models_own_working_is_checked():
    def signals(reply):
        s = Story("Quote 10 chairs at $568")
        return {x.check for x in detect(s.end(s.step("it", "llm", "10 chairs at $568", reply)).record()).signals}

    assert "wrong_arithmetic" in signals("Goods: 10 x $568 = $6,248.00.")
    for sound in ("Goods: 10 x $568 = $5,680.00.", "So 2 + 3 * 10 = 32.", "It is (2 + 8) * 568 = 5680", "1 / 3 = 33%"):
        assert "wrong_arithmetic" not in signals(sound)


@pytest.mark.parametrize("expected", ["9 December", "December 9, 2026", "2026-12-09", '{"eta": "2026-12-09"}'])
def test_a_date_is_followed_however_it_is_written(expected):
    s = Story(question := "When will parcel P7731 arrive?")
    record = s.step("track", "tool", {"parcel": "P7731"}, {"shipped": "2026-12-06", "eta": "2026-12-09"})
    assert cause(s, s.step("write", "llm", f"{question}\n{record}", "It arrives on Dec 6."), expected) == "write"


def test_the_program_is_blamed_before_the_database():
    s = Story(question := "What did the north sell?")
    sql = s.step("write", "llm", question, "SELECT SUM(units) FROM sales WHERE region = 'north' AND kind = 'sell'")
    s.step("guard", "guardrail", sql, f"{sql} LIMIT 100")
    s.step("run", "tool", {"sql": f"{sql} LIMIT 100"}, {"rows": [[4771]]})
    assert cause(s, s.step("tell", "llm", f"{question} 4771", "It sold 4771."), "27975") == "write"


def hops(film, page, read, born, **flag):
    s = Story(f"Where was the director of {film} born?")
    s.step("search", "retriever", f"director of {film}", [page])
    s.step("read", "llm", f"Who directed {film}?\n{page}", read)
    [second] = s.step("search", "retriever", f"{read} born", [f"{read} was born in {born} long ago."])
    return s.end(s.step("read", "llm", f"Where was {read} born?\n{second}", born)).record(**flag)


def test_another_trace_shows_which_hop_went_astray():
    page = "The director of Glass Signal is Owen Takeda, and its composer is Mira Dunne."
    failed = hops("Glass Signal", page, "Mira Dunne", "Halby", expected="Fenmouth")
    other = hops("Quiet Harbour", "The director of Quiet Harbour is Owen Takeda.", "Owen Takeda", "Fenmouth")
    assert next(diagnose_all([failed])).root_cause.span_id == "search2"
    found = next(diagnose_all([failed, other])).root_cause
    assert found.span_id == "read"
    assert "Owen Takeda" in found.summary
