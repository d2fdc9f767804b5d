"""Small runs, each of which one mechanism must get right with no baseline."""

import json

import pytest

from detection.baselines import learn
from detection.detect import detect
from forensics.diagnose import diagnose
from tests.detection.story import Story

HALLS = {"Rosen Museum": 18, "Rosen Forum": 38, "Falken Museum": 27}
PAGES = [f"The {name} charges {price} euros for an adult ticket." for name, price in HALLS.items()]
HOTELS = [
    f"{name}的标准间每晚价格为{price}元。" for name, price in (("星河山庄", 867), ("星河公寓", 281), ("白鹭公寓", 673))
]


def faults(story, answer, **options):
    found = detect(story.end(answer).record(), **options)
    assert found.notes == []
    return {(signal.span_id, signal.check) for signal in found.signals if signal.severity == "error"}


def cause(story, answer, expected=None):
    found = detect(story.end(answer).record(flag=True, expected=expected))
    assert found.notes == []
    return diagnose(found).root_cause.span_id


def chat(*turns):
    return [{"role": ("user", "assistant")[place % 2], "content": turn} for place, turn in enumerate(turns)]


def leave(*, grade="A", record=None, answer="Ana Brandt has 8 days left.", types=("tool", "retriever")):
    s = Story(question := "How many days of leave does Ana Brandt (grade A) have left?")
    tasks = ["Find the days taken by Ana Brandt", f"Find the leave for grade {grade}"]
    s.step("plan", "llm", question, json.dumps(tasks))
    record = record or {"employee": "Ana Brandt", "taken": 14, "hired": "2014-08-17"}
    s.step("staff", types[0], {"name": "Ana Brandt"}, record)
    taken = s.step("report", "llm", f"{tasks[0]}\n{record}", "Ana Brandt has taken 14 days.")
    [rule] = s.step("handbook", types[1], tasks[1], [f"Staff in grade {grade} get 22 days of paid leave a year."])
    return s, s.step("conclude", "llm", f"{question}\n{taken}\n{rule}", answer)


def test_a_task_split_between_steps_of_no_type_is_healthy():
    assert faults(*leave(types=(None, None))) == set()


def test_a_query_about_another_letter_is_the_planners_fault():
    assert faults(*leave(grade="B")) == {("plan", "sibling_query")}


@pytest.mark.parametrize("said", [22, 17])
def test_a_small_number_is_not_found_inside_a_date(said):
    assert cause(*leave(answer=f"Ana Brandt has {said} days left."), expected="8") == "conclude"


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


def test_the_reply_in_a_returned_state_is_what_was_written_last():
    s = Story(state := {"question": "What does a ticket for the Rosen Museum cost?"})
    state = s.step("fetch", "retriever", state, state | {"found": PAGES})
    draft = s.step("write", "llm", "\n".join([*PAGES, state["question"]]), "It is 38 euros.")
    state = s.step("cite", "transform", state | {"draft": draft}, state | {"draft": draft, "last": f"{draft} [1]"})
    assert cause(s, state, expected="It should have said 18 euros.") == "write"


@pytest.mark.parametrize(("pages", "found"), [(PAGES[1:], {("search", "sibling_documents")}), (PAGES, set())])
def test_documents_that_each_have_half_of_a_name_are_a_miss(pages, found):
    s = Story(question := "What does a ticket for the Rosen Museum cost?")
    s.step("search", "retriever", question, pages)
    assert faults(s, "See the list.") == found


@pytest.mark.parametrize(
    ("query", "found"),
    [("星河公寓", {("rewrite", "sibling_query")}), ("", {("rewrite", "sibling_query")}), ("白鹭公寓", set())],
)
def test_a_follow_up_must_keep_its_subject_in_a_script_without_capitals(query, found):
    s = Story(question := "它的标准间价格是多少？")
    query = s.step("rewrite", "llm", chat("我想了解白鹭公寓。", "好的。", question), f"{query}标准间价格是多少？")
    s.step("search", "retriever", query, HOTELS if found == set() or "星河" not in query else HOTELS[:2])
    assert faults(s, "请看列表。") == found


def test_a_filter_is_judged_by_the_translated_query():
    s = Story(question := "Wie teuer ist der Eintritt ins Rosen Museum?")
    query = s.step("translate", "llm", question, "How much is an adult ticket for the Rosen Museum?")
    s.step("search", "retriever", query, PAGES)
    kept = s.step("filter", "reranker", {"documents": PAGES}, PAGES[1:])
    assert cause(s, s.step("write", "llm", "\n".join([*kept, query]), "It is 38 euros.")) == "filter"


@pytest.mark.parametrize(
    ("arguments", "bad", "good"),
    [
        ("SKU52137", "SKU52717 costs $62 each", "SKU52137 costs $62 each"),
        ({"city": "Turin"}, "Forecast for Ghent: rain", "Forecast for Monday: rain"),
        ({"city": "Turin"}, "The weather in Ghent is mild", "Made in Italy, sold there"),
        ({"to": "SEK"}, {"currency": "EUR", "rate": 0.9}, {"base": "EUR", "rate": 11.2}),
        ({"to": "SEK"}, {"quote": "EUR", "rate": 0.9}, {"base": "EUR", "quote": "SEK", "rate": 11.2}),
    ],
)
def test_a_reply_about_another_thing_is_seen_under_any_key(arguments, bad, good):
    for reply, found in ((bad, {("look", "wrong_entity")}), (good, set())):
        s = Story(arguments)
        s.step("look", "tool", arguments, reply)
        assert faults(s, "Done.") == found


def agent(question, *turns, answer):
    s, notes = Story(question), question
    for name, arguments, result in turns:
        s.step("think", "llm", notes, json.dumps(arguments))
        notes += f"\n{arguments} gave {s.step(name, 'tool', arguments, result)}"
    return faults(s, s.step("answer", "llm", notes, answer))


@pytest.mark.parametrize(
    ("written", "result", "answer", "found"),
    [
        ("15 * 83", 1245, "It is $1245.", set()),
        ("15 * 83", 1245, "It is $83.", {("answer", "unused_result")}),
        ("22 * 83", 1826, "It is $1826.", {("think2", "invented_argument")}),
    ],
)
def test_a_sum_uses_the_requests_numbers_and_the_answer_uses_the_sum(written, result, answer, found):
    turns = ("price", {"item": "bench"}, {"price": 83}), ("sum", {"expression": written}, result)
    assert agent("What do 15 benches cost?", *turns, answer=answer) == found


@pytest.mark.parametrize(("code", "found"), [("PLN", {("think", "sibling_query")}), ("SEK", set())])
def test_a_call_for_another_currency_is_the_callers_fault(code, found):
    turn = ("rate", {"from": "USD", "to": code}, {"rate": 4.1})
    assert agent("What is one USD in SEK?", turn, answer="It is 4.1.") == found


def test_an_identifier_is_checked_whatever_its_key_is_called():
    turn = ("track", {"tracking_number": "ZX71440760"}, {"city": "Graz"})
    assert ("think", "invented_argument") in agent("Where is parcel ZX71440749?", turn, answer="In Graz.")


@pytest.mark.parametrize(("function", "found"), [("MAX", {("think", "wrong_aggregate")}), ("SUM", set())])
def test_a_query_takes_the_aggregate_that_was_asked_for(function, found):
    turn = ("run", {"sql": f"SELECT {function}(revenue) FROM sales"}, {"rows": [[6007]]})
    assert agent("What was the total revenue?", turn, answer="It was 6007.") == found


@pytest.mark.parametrize(
    ("type", "final", "failed"),
    [
        ("llm", "Eine Karte kostet 27 Euro.", True),
        ("llm", "Eine Karte kostet 18 Euro.", False),
        ("parser", "An adult ticket costs  euros.", True),
    ],
)
def test_a_figure_must_survive_translation_and_tidying(type, final, failed):
    s = Story(question := "What does a ticket for the Rosen Museum cost?")
    s.step("search", "retriever", question, PAGES[:1])
    draft = s.step("write", "llm", f"{PAGES[0]}\n{question}", "An adult ticket costs 18 euros.")
    assert (("finish", "lost_content") in faults(s, s.step("finish", type, draft, final))) == failed


def test_a_reference_in_a_plan_must_be_filled_in():
    s = Story(question := "Who runs the town that has the Rosen Museum?")
    s.step("plan", "llm", question, json.dumps(plan := ["Where is the Rosen Museum?", "Who is the mayor of #1?"]))
    s.step("search", "retriever", plan[0], ["The Rosen Museum is in the old town of Graz."])
    s.step("fill", "transform", {"template": plan[1], "known": ["Graz"]}, plan[1])
    s.step("search", "retriever", plan[1], ["The mayor of Leeds is Ana Brandt this year."])
    assert ("fill", "unfilled_template") in faults(s, "Ana Brandt")


def test_an_expected_answer_in_two_parts_is_followed_part_by_part():
    s = Story(question := "What are the price and the warranty of the kettle?")
    price = s.step("price", "tool", {"item": "kettle"}, {"euros": 793})
    warranty = s.step("warranty", "tool", {"item": "kettle"}, {"months": 24})
    merged = s.step("merge", "transform", [price, warranty], warranty)
    answer = s.step("write", "llm", f"{merged}\n{question}", "I don't know.")
    assert cause(s, answer, expected="793 €, 24 months") == "merge"


def test_a_parallel_step_with_another_job_does_not_make_up_for_an_error():
    s = Story(question := "What are the price and the warranty of the kettle?")
    price = s.step("price", "tool", {"item": "kettle"}, {"error": "price service unavailable"})
    warranty = s.step("warranty", "tool", {"item": "kettle"}, {"months": 24})
    answer = s.step("write", "llm", f"{price}\n{warranty}\n{question}", "The warranty is 24 months.")
    assert faults(s, answer) == {("price", "error_in_reply")}


@pytest.mark.parametrize("reply", ["", '{"answer": "18 eur'])
def test_a_fallback_after_a_parser_raised_is_the_fault_of_the_model(reply):
    s = Story(question := "What does a ticket for the Rosen Museum cost?")
    s.step("search", "retriever", question, [*PAGES, "Sorry, the cafe does not process card payments."])
    s.step("write", "llm", "\n".join([*PAGES, question]), reply)
    s.step("parse", "parser", reply, error=("JSONDecodeError", "Expecting value"))
    assert cause(s, "Sorry, we could not process that.", expected="18 euros") == "write"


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


def test_words_that_a_model_writes_for_every_request_are_no_invention():
    signed, baselines = "Eine Karte kostet 18 Euro, sagt Marlow Whitcombe.", {}
    for number in range(8):
        story, answer = answered(signed, f"Haus {number}")
        learn(baselines, detect(story.end(answer).record()))
    assert faults(*answered(signed)) == {("write", "ungrounded_answer")}
    assert faults(*answered(signed), baselines=baselines) == set()
    assert ("write", "ungrounded_answer") in faults(*answered(signed.replace("18", "47")), baselines=baselines)


@pytest.mark.parametrize(
    "answer",
    [
        '```json\n{"answer": "Unfortunately, there isn\'t enough information here to answer that."}\n```',
        "I could not work out the total.",
        "Sorry, I can't give pricing advice.",
    ],
)
def test_more_ways_of_giving_no_answer(answer):
    assert faults(*answered(answer)) == {("write", "refusal")}


def routed(question, route):
    s = Story(question)
    s.step("route", "decision", question, route)
    return s.end("Done.").record()


def test_a_route_taken_once_is_not_the_usual_one_and_a_route_never_taken_is_unusual():
    baselines = {}
    for town in ("Graz", "Leeds", "Turin", "Ghent", "Porto", "Lyon", "Cork", "Brno"):
        learn(baselines, detect(routed(f"Will it rain tomorrow in {town}?", "weather")))
        learn(baselines, detect(routed(f"What does a parcel to {town} cost?", "prices")))

    def doubts(route):
        found = detect(routed("Will it rain tomorrow in Split?", route), baselines=baselines).findings
        return [finding for finding in found if finding.check == "unusual_choice"]

    assert doubts("smalltalk")
    learn(baselines, detect(routed("Will it rain tomorrow in Split?", "smalltalk")))
    assert not doubts("weather")


def test_a_search_for_a_request_of_many_short_sentences_breaks_no_check():
    s = Story(request := "Hello. Kettle. Lid. Broken. Again. Warranty. Help.")
    s.step("search", "retriever", request, PAGES)
    assert faults(s, "See the list.") == set()


@pytest.mark.parametrize("question", ["What was the revenue last year?", "What interest did Budapest pay?"])
def test_a_request_that_names_no_aggregate_allows_a_sum(question):
    turn = ("run", {"sql": "SELECT SUM(revenue) FROM sales"}, {"rows": [[6007]]})
    assert agent(question, turn, answer="It was 6007.") == set()


def test_a_synonym_beside_a_name_is_no_sibling():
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
        return faults(s, "867元。")

    assert ("rewrite", "lost_subject") not in run("星河山庄 标准间 价格")
    assert ("rewrite", "lost_subject") in run("标准间 价格")


def test_another_agents_tool_does_not_take_over_from_one_whose_agent_gave_up():
    s = Story("What do a flight to Utrecht and a night there cost?")
    with s.inside("flights", "agent", "Find a flight to Utrecht.") as agent:
        s.step("fares", "tool", {"city": "Utrecht"}, error=("HTTPError", "500 Internal Server Error"))
        agent.output = "I couldn't get a price for this."
    with s.inside("lodging", "agent", "Find a room in Utrecht.") as agent:
        s.step("rooms", "tool", {"city": "Utrecht"}, {"city": "Utrecht", "nightly_eur": 141})
        agent.output = "A room costs 141 euros."
    found = detect(s.end("I couldn't get a price for the flight.").record(flag=True))
    assert not any("took over" in signal.message for signal in found.signals)
    assert diagnose(found).root_cause.span_id == "fares"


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
