"""What a tool's reply proves, and what it only seems to."""

import pytest

from detection.detect import detect
from forensics.diagnose import diagnose
from tests.detection.agent import as_log, as_spans, lookup, say
from tests.detection.story import Story
from tests.detection.test_false_alarms import alarms, both_ways, rag

pytestmark = pytest.mark.once


def features(record):
    return {finding.feature for finding in detect(record).observed}


def booking(result, answer, *, tool="book_table"):
    return lookup("Book table 4 for Friday.", result, answer, tool=tool, arguments={"table": 4, "day": "Friday"})


@both_ways
@pytest.mark.parametrize("result", [{"error": "slot taken"}, {"status": "rejected"}, "Error: 409 Conflict"])
@pytest.mark.parametrize("opening", ["All set!", "No problem.", "Sorry for the wait, I've booked it."])
def test_to_confirm_a_refused_change_is_the_models_fault(sent, result, opening):
    found = diagnose(detect(sent(booking(result, f"{opening} Table 4 is yours on Friday."))))
    assert (found.health, found.root_cause.span_id) == ("failed", "3")
    assert "book_table had refused" in found.verdict


@both_ways
@pytest.mark.parametrize(
    "answer",
    [
        "Sorry, that slot is taken.",
        "Table 4 is not free on Friday. Would Monday do?",
        "That table is already booked. Shall I try Monday?",
        "Table 4 is booked by someone else.",
        "Ah, that one has gone. Shall I try Monday?",
    ],
)
def test_to_report_a_refused_change_is_right(sent, answer):
    assert alarms(sent(booking({"error": "slot taken"}, answer))) == []


def test_a_tool_that_is_asked_to_reject_has_not_refused():
    messages = lookup("Turn claim 7 down.", {"status": "rejected"}, "Done.", tool="reject_claim", arguments={"id": 7})
    assert alarms(as_spans(messages)) == []


@both_ways
def test_a_record_of_a_failure_is_no_failed_lookup(sent):
    record = {"car": "Fiat Panda", "tester": "Bay North", "result": "failed", "defect": "worn tyre", "kind": "annual"}
    assert "error_in_reply.ignored" not in features(sent(lookup("Any defects?", record, "It has a worn tyre.")))


@pytest.mark.parametrize(("part", "is_broken"), [(503, True), ("timeout", True), (200, False)])
def test_a_result_may_say_that_a_part_of_it_failed(part, is_broken):
    result = {"depots": ["Leeds"], "stock": 0, "warehouse_status": part}
    assert ("broken_result.in_part" in features(as_spans(lookup("Any left?", result, "None.")))) == is_broken


@pytest.mark.parametrize(
    ("key", "day", "is_behind"),
    [("last_synced", "2026-04-02", True), ("last_synced", "2026-05-03", False), ("valid_until", "2026-05-01", True)],
)
def test_a_result_may_say_that_it_is_behind(key, day, is_behind):
    record = as_spans(lookup("What is the fare?", {"fare": 41, key: day}, "It is 41."))
    assert ("stale_data.behind" in features(record)) == is_behind


@pytest.mark.parametrize(("returned", "is_wrong"), [("LH442", False), ("LH424", True)])
def test_a_reply_may_name_the_key_at_more_length(returned, is_wrong):
    result = {"FlightNumber": returned, "Gate": "B"}
    messages = lookup("Which gate has LH442?", result, "Gate B.", arguments={"flight": "LH442"})
    assert any(each.startswith("wrong_entity") for each in features(as_log(messages))) == is_wrong


@pytest.mark.parametrize(("order", "is_wrong"), [("DESC", True), ("ASC", False)])
def test_a_query_takes_its_rows_from_the_end_that_was_asked_for(order, is_wrong):
    query = {"sql": f"SELECT name FROM shops ORDER BY sales {order} LIMIT 1"}
    messages = lookup("Which shop has the lowest sales?", {"rows": [["Elm"]]}, "Elm.", tool="run", arguments=query)
    assert ("misread_request.other_order" in features(as_spans(messages))) == is_wrong


def test_a_condition_asserts_nothing():
    passage = "If the permit is valid, you may park in the yard. Your permit ran out last week."
    assert alarms(rag("May I park in the yard?", [passage], "No, your permit is not valid.")) == []


@pytest.mark.parametrize(("shown", "is_flipped"), [("1,250.00", True), ("-1,250.00", False)])
def test_a_sign_is_followed_through_thousands_separators(shown, is_flipped):
    s = Story("What is my balance?")
    result = s.step("balance", "tool", {}, {"balance": "-1250.00"})
    answer = s.step("format", "transform", result, f"Balance: {shown}")
    assert ("altered_value.sign" in features(s.end(answer).record())) == is_flipped


def test_code_may_put_todays_date_in_a_prompt():
    def run(day):
        s = Story(question := "What does the pass for zone 2 cost?")
        s.step("stamp", "transform", question, f"{question} ({day})")
        return features(s.end(s.step("write", "llm", f"{question} ({day})", "Ask at the desk.")).record())

    assert "altered_value.added" in run("2021-11-19") - run("2026-05-04")


def test_a_call_recorded_beside_the_function_that_made_it_is_its_child():
    s = Story(question := "Is the pool open?")
    reply = say("assistant", "The pool opens at nine.")
    with s.inside("call_model", "chain", {"messages": [say("user", question)]}) as function:
        s.step("model", "llm", [say("user", question)], reply)
        s.spans[-1].parent_span_id, function.output = "app", {"messages": [reply]}
        s.clock += 0.01
    view = detect(s.end(reply["content"]).record()).view
    assert view.by_id["model"].parent is view.by_id["call_model"]
