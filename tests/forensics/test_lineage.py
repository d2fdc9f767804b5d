"""Following a wrong answer back, and the expected one forward."""

import pytest

from detection.detect import detect
from forensics.diagnose import diagnose
from tests.detection.story import Story


def cause(story, answer, expected):
    found = diagnose(detect(story.end(answer).record(flag=True, expected=expected)))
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
        ({"added": 246.2}, "add"),
    ],
)
def test_the_expected_sum_is_worked_back_to_the_step_that_lost_it(slip, step):
    assert cause(*quote(**slip), "635.56 USD") == step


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


def ticket(pages, answer):
    s = Story(question := "What does a ticket for the Rosen Museum cost?")
    s.step("search", "retriever", question, pages)
    return s, s.step("write", "llm", "\n".join([*pages, question]), answer)


PAGES = [
    f"The {name} charges {price} euros for an adult ticket."
    for name, price in (("Rosen Museum", 18), ("Rosen Forum", 38))
]


def test_a_value_that_had_to_be_computed_is_not_missing_from_the_search():
    s = Story(question := "What do 4 tickets for the Rosen Museum cost?")
    s.step("search", "retriever", question, PAGES)
    assert cause(s, s.step("write", "llm", "\n".join([*PAGES, question]), "That's 76 euros."), "72 euros") == "write"


def test_a_passage_that_was_never_found_is_the_searchs_fault():
    assert cause(*ticket(PAGES[1:], "The pages that I have don't mention the museum's price."), "18 euros") == "search"


def test_a_term_that_was_left_out_of_a_sum_is_named():
    s = Story(question := "What do I owe?")
    bills = s.step("bills", "tool", {"account": 7}, {"rent": 640.5, "water": 36.25, "power": 109})
    answer = s.step("write", "llm", f"{question}\n{bills}", "You owe 676.75 in all.")
    found = diagnose(detect(s.end(answer).record(expected="785.75")))
    assert (found.root_cause.span_id, 'left out "109"' in found.explanation) == ("write", True)


def test_an_expected_answer_that_only_denies_points_at_the_step_that_reversed_its_source():
    pages = ["Dogs are not allowed in the Rosen Museum, except for guide dogs."]
    assert cause(*ticket(pages, "Good news: dogs are allowed in the museum!"), "Dogs are not allowed") == "write"


def test_the_reply_in_a_returned_state_is_what_was_written_last():
    s = Story(state := {"question": "What does a ticket for the Rosen Museum cost?"})
    state = s.step("fetch", "retriever", state, state | {"found": PAGES})
    draft = s.step("write", "llm", "\n".join([*PAGES, state["question"]]), "It is 38 euros.")
    state = s.step("cite", "transform", state | {"draft": draft}, state | {"draft": draft, "last": f"{draft} [1]"})
    assert cause(s, state, "It should have said 18 euros.") == "write"


@pytest.mark.parametrize("reply", ["", '{"answer": "18 eur'])
def test_a_fallback_after_a_parser_raised_is_the_fault_of_the_model(reply):
    s, _ = ticket(PAGES, reply)
    s.step("parse", "parser", reply, error=("JSONDecodeError", "Expecting value"))
    assert cause(s, "Sorry, we could not process that.", "18 euros") == "write"


@pytest.mark.parametrize(
    "trouble", [{"error": ("TimeoutError", "no reply")}, {"output": {"message": "quota exceeded"}}]
)
@pytest.mark.parametrize("expected", [None, "21 degrees"])
def test_a_tool_that_failed_is_named_when_the_model_makes_a_value_up(trouble, expected):
    s = Story(question := "How warm is it in Graz?")
    said = s.step("weather", "tool", {"city": "Graz"}, **trouble)
    answer = s.step("write", "llm", f"{question}\n{said or 'TimeoutError: no reply'}", "It's a pleasant 24 degrees!")
    assert cause(s, answer, expected) == "weather"
