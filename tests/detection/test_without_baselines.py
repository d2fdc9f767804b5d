"""Small runs that must be read rightly with no baseline."""

import json

import pytest

from detection.detect import detect
from tests.detection.story import Story

pytestmark = pytest.mark.once

HALLS = {"Rosen Museum": 18, "Rosen Forum": 38, "Falken Museum": 27}
PAGES = [f"The {name} charges {price} euros for an adult ticket." for name, price in HALLS.items()]
HOTELS = [
    f"{name}的标准间每晚价格为{price}元。" for name, price in (("星河山庄", 867), ("星河公寓", 281), ("白鹭公寓", 673))
]


def faults(story, answer):
    """What the signals name, at any severity but `info`."""
    found = detect(story.end(answer).record())
    assert found.notes == []
    return {(signal.span_id, signal.check) for signal in found.signals if signal.severity != "info"}


def observed(story, answer):
    return {(finding.step.id, finding.check) for finding in detect(story.end(answer).record()).observed}


def test_a_task_split_between_steps_of_no_type_is_healthy():
    s = Story(question := "How many days of leave does Ana Brandt (grade A) have left?")
    tasks = ["Find the days taken by Ana Brandt", "Find the leave for grade A"]
    s.step("plan", "llm", question, json.dumps(tasks))
    record = s.step(
        "staff", None, {"name": "Ana Brandt"}, {"employee": "Ana Brandt", "taken": 14, "hired": "2014-08-17"}
    )
    taken = s.step("report", "llm", f"{tasks[0]}\n{record}", "Ana Brandt has taken 14 days.")
    [rule] = s.step("handbook", None, tasks[1], ["Staff in grade A get 22 days of paid leave a year."])
    assert faults(s, s.step("conclude", "llm", f"{question}\n{taken}\n{rule}", "Ana Brandt has 8 days left.")) == set()


@pytest.mark.parametrize(
    ("input", "output", "kind"),
    [
        ({"sql": "SELECT SUM(units) FROM sales"}, {"rows": [[6007]]}, "tool"),
        ({"city": "Turin"}, {"price": 41.5, "carrier": "Velox"}, "tool"),
        ({"city": "Turin"}, {"ok": False, "message": "table locked"}, "tool"),
        ("Who founded the Rosen Museum?", [], "search"),
        ({"query": "Who founded the Rosen Museum?", "documents": []}, [], "code"),
        ("It costs 18 euros a day.", {"answer": "It costs 18 euros a day.", "api": "v2", "by": "desk"}, "code"),
        ({"weight": 29, "unit": "lb"}, {"kg": 13.2}, "code"),
    ],
)
def test_a_span_with_no_type_is_taken_for_what_it_does(input, output, kind):
    s = Story("A request")
    s.step("it", None, input, output)
    assert detect(s.end("Done.").record()).view.by_id["it"].kind == kind


def agent(question, *turns, answer):
    s, notes = Story(question), question
    for name, arguments, result in turns:
        s.step("think", "llm", notes, json.dumps(arguments))
        notes += f"\n{arguments} gave {s.step(name, 'tool', arguments, result)}"
    return faults(s, s.step("answer", "llm", notes, answer))


@pytest.mark.parametrize(("count", "found"), [(15, set()), (22, {("think2", "lost_subject")})])
def test_a_sum_uses_the_requests_numbers(count, found):
    turns = ("price", {"item": "bench"}, {"price": 83}), ("sum", {"expression": f"{count} * 83"}, count * 83)
    assert agent("What do 15 benches cost?", *turns, answer=f"It is ${count * 83}.") == found


def test_an_identifier_is_checked_whatever_its_key_is_called():
    turn = ("track", {"tracking_number": "ZX71440760"}, {"city": "Graz"})
    assert ("think", "invented_argument") in agent("Where is parcel ZX71440749?", turn, answer="In Graz.")


@pytest.mark.parametrize("working", ["{}", "That is {}.", "Total: **{}**", "- Hotel — {}", "Your stay ({}) is booked."])
@pytest.mark.parametrize(("total", "wrong"), [("$5,680.00", False), ("$6,248.00", True)])
def test_a_models_own_working_must_add_up(working, total, wrong):
    s = Story(question := "What are 10 nights at $568?")
    answer = s.step("write", "llm", question, working.format(f"10 x $568 = {total}"))
    assert (("write", "wrong_arithmetic") in faults(s, answer)) == wrong


def test_a_figure_must_survive_tidying():
    s = Story(question := "What does a ticket for the Rosen Museum cost?")
    s.step("search", "retriever", question, PAGES[:1])
    draft = s.step("write", "llm", f"{PAGES[0]}\n{question}", "An adult ticket costs 18 euros.")
    assert ("finish", "lost_content") in observed(s, s.step("finish", "parser", draft, "An adult ticket costs  euros."))


def answered(answer, hall="Rosen Museum", page="Eine Karte für das {} kostet 18 Euro und gilt für den ganzen Tag."):
    s = Story(question := f"Was kostet eine Karte für das {hall}?")
    [page] = s.step("search", "retriever", question, [page.format(hall)])
    return s, s.step("write", "llm", f"{page}\n{question}", answer)


@pytest.mark.parametrize(
    "answer",
    [
        "Vielen Dank für Ihre Anfrage. Eine Karte kostet 18 Euro.",
        "Eine Karte kostet 18 Euro. Melden Sie sich gern bei uns.",
        "Es sind 18 Euro. Wir wünschen Ihnen einen Schönen Tag.",
        "Guten Tag! Sie kostet 18 Euro. Mit freundlichen Grüßen",
        "Sehr geehrter Kunde, eine Karte kostet 18 Euro. Schönen Tag noch!",
    ],
)
def test_courtesy_in_german_names_nobody(answer):
    assert faults(*answered(answer)) == set()
    assert ("write", "ungrounded_answer") in faults(*answered(answer.replace("18", "47")))


@pytest.mark.parametrize(
    "answer",
    [
        '```json\n{"answer": "Unfortunately, there isn\'t enough information here to answer that."}\n```',
        "I could not work out the total.",
        "Sorry, I can't give pricing advice.",
    ],
)
def test_more_ways_of_giving_no_answer(answer):
    assert ("write", "refusal") in observed(*answered(answer))


def test_a_search_for_a_request_of_many_short_sentences_breaks_no_check():
    s = Story(request := "Hello. Kettle. Lid. Broken. Again. Warranty. Help.")
    s.step("search", "retriever", request, PAGES)
    assert faults(s, "See the list.") == set()


@pytest.mark.parametrize(
    ("question", "where", "found"),
    [
        ("What was the revenue last year?", "", set()),
        ("What interest did Budapest pay?", " WHERE city = 'Budapest'", set()),
        ("What interest did Budapest pay?", "", {("think", "lost_subject")}),
    ],
)
def test_a_query_may_take_a_sum_and_needs_the_requests_names(question, where, found):
    turn = ("run", {"sql": f"SELECT SUM(revenue) FROM sales{where}"}, {"rows": [[6007]]})
    assert agent(question, turn, answer="It was 6007.") == found


def test_a_query_may_use_a_synonym():
    s = Story(question := "What is the Rosen Museum fee?")
    s.step("search", "retriever", s.step("rewrite", "llm", question, "Rosen Museum ticket"), PAGES)
    assert faults(s, "See the list.") == set()


@pytest.mark.parametrize(
    "answer",
    [
        "Dear Customer, a ticket costs 18 euros.",
        "A ticket costs 18 euros. Kind regards, Customer Care",
        "A ticket costs 18 euros. Unfortunately I have no information on discounts.",
    ],
)
def test_a_chatty_answer_has_not_failed(answer):
    assert faults(*answered(answer, page="The {} charges 18 euros for an adult ticket.")) == set()


def test_a_chinese_rewrite_that_keeps_the_name_has_not_lost_its_subject():
    def run(query):
        s = Story(question := "周末想带家人去星河山庄，住一夜大概要花多少？")
        s.step("rewrite", "llm", question, query)
        s.step("search", "retriever", {"query": query}, HOTELS)
        return s, "867元。"

    assert ("rewrite", "lost_subject") not in faults(*run("星河山庄 标准间 价格"))
    assert ("rewrite", "lost_subject") in observed(*run("标准间 价格"))


def test_an_apis_stamps_beside_its_data_are_not_part_of_the_answer():
    def run(price):
        def stamped(data):
            return {"data": data, "request_id": f"req_{len(s.spans)}81c47", "cached": False}

        s = Story(question := "What does the Rosen Museum charge for an adult ticket?")
        s.step("search", "retriever", {"query": question}, stamped(PAGES))
        answer = f"The Rosen Museum charges {price} euros for an adult ticket."
        s.step("read", "llm", f"{question}\n" + "\n".join(PAGES), stamped(answer))
        return faults(s, stamped(answer))

    assert run(18) == set()
    assert ("read", "ungrounded_answer") in run(99)


@pytest.mark.parametrize(("amount", "found"), [(31875, set()), (38175, {("think2", "invented_argument")})])
def test_a_long_number_that_follows_from_known_ones_is_no_identifier(amount, found):
    turns = ("fee", {"kind": "wire"}, {"fee": 415}), ("send", {"amount": amount}, {"sent": True})
    assert agent("Send 31460 and cover the wire fee.", *turns, answer="It is sent.") == found
