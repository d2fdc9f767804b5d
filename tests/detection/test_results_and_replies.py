"""What a tool's reply proves, and what it only seems to."""

import pytest

from detection.detect import detect
from forensics.diagnose import diagnose
from tests.detection.agent import as_log, as_spans, lookup, say, use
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


def test_the_best_rank_is_the_lowest_number():
    query = {"sql": "SELECT name FROM shops ORDER BY sales_rank LIMIT 1"}
    assert alarms(as_log(lookup("Which shop is best-selling?", [["Elm"]], "Elm.", tool="run", arguments=query))) == []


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


@pytest.mark.parametrize(("key", "is_an_id"), [("order", True), ("path", False)])
def test_an_id_is_checked_under_a_key_that_may_also_mean_a_sort_order(key, is_an_id):
    messages = lookup("When is WO-4121 due?", {"due": "Friday"}, "On Friday.", arguments={key: "WO-4120"})
    assert ("invented_argument.swapped_id" in features(as_log(messages))) == is_an_id


@pytest.mark.parametrize(("tier", "is_wrong"), [("standard", True), ("contract", False)])
def test_a_call_carries_over_the_field_that_the_last_result_gave(tier, is_wrong):
    account = use("find_account", {"name": "Elm Hotel"}, {"name": "Elm Hotel", "tier": "contract"})
    price = use("get_price", {"tier": tier}, {"price": 2})
    messages = [say("user", "What does Elm Hotel pay for a sheet?"), *account, *price, say("assistant", "It pays 2.")]
    assert ("invented_argument.passed_over_word" in features(as_log(messages))) == is_wrong


@pytest.mark.parametrize(
    ("question", "argument", "is_wrong"),
    [
        ("Any rooms 12-15 June 2026?", "2026-06-12", False),
        ("Any rooms from the 12th to 15 June 2026?", "2026-06-12", False),
        ("Any rooms 12-15 June 2026?", "2026-07-12", True),
        ("Any rooms on Thursday the 18th?", "2026-06-18", False),
        ("Any rooms on Thursday the 18th?", "2026-06-11", True),
        ("Call me at 3pm my time.", "2026-06-12T20:00:00Z", False),
    ],
)
def test_a_date_or_a_time_may_be_asked_for_in_short(question, argument, is_wrong):
    assert bool(alarms(as_log(lookup(question, {"ok": True}, "Yes.", arguments={"start": argument})))) == is_wrong


@pytest.mark.parametrize(("year", "is_wrong"), [(2024, True), (2025, False)])
def test_a_resolved_period_is_in_the_year_that_was_asked_about(year, is_wrong):
    s = Story(question := "What did we sell in May 2025?")
    s.step("resolve", "tool", {"text": question}, {"start": f"{year}-05-01", "end": f"{year}-05-31"})
    assert ("wrong_entity.other_year" in features(s.end("Nothing.").record())) == is_wrong


def test_a_reply_may_admit_an_error_in_the_errors_own_words():
    result = {"locked": False, "error": "bolt jammed"}
    assert alarms(as_log(lookup("Lock up.", result, "Heads up: the bolt is jammed.", tool="lock"))) == []


@pytest.mark.parametrize(("last", "is_a_loop"), [("done", False), ("running", True)])
def test_to_wait_for_a_job_is_no_loop(last, is_a_loop):
    polls = [each for state in ("running",) * 3 + (last,) for each in use("job", {"id": "x7"}, {"state": state})]
    found = features(as_log([say("user", "Export x7."), *polls, say("assistant", f"It is {last}.")]))
    assert ("loop.repeated" in found) == is_a_loop


@pytest.mark.parametrize(
    ("result", "wrong", "right"),
    [
        ({"gross_weight_lb": 2200}, "It weighs 2,200 kg.", "It weighs 2,200 lb, or 998 kg."),
        ("Do not repeat within 21 days.", "Wait for 21 hours.", "Wait for 3 weeks."),
        ("Veltra raised $14 million.", "It raised $14 billion.", "It raised $14M."),
        ("count\n-----\n1873", "There are 1,783 of them.", "There are 1,873 of them."),
    ],
)
def test_a_figure_is_copied_with_its_unit_and_its_digits_in_order(result, wrong, right):
    assert "ungrounded_answer.number" in features(as_log(lookup("How much is it?", result, wrong)))
    assert alarms(as_log(lookup("How much is it?", result, right))) == []


def test_a_short_passage_is_a_source_though_code_puts_it_in_the_prompt():
    s = Story(question := "Can I put the pan in the dishwasher?")
    [page] = s.step("search", "retriever", question, ["The steel pan is not dishwasher safe."])
    prompt = s.step("build", "prompt", {"question": question, "pages": [page]}, f"[1] {page}\n{question}")
    answer = s.step("write", "llm", prompt, "Yes! The steel pan is dishwasher safe, so cleaning is easy.")
    assert "ungrounded_answer.negation" in features(s.end(answer).record())


@pytest.mark.parametrize(("verb", "is_wrong"), [("grew", True), ("fell", False)])
def test_a_trend_agrees_with_its_own_figures(verb, is_wrong):
    answer = f"Sign-ups {verb} 12.5%, from 5,120 in January to 4,480 in February."
    assert ("inconsistent_answer.trend" in features(as_log(lookup("And?", [5120, 4480], answer)))) == is_wrong


def test_a_reply_may_quote_the_sum_that_it_corrects():
    assert alarms(as_log([say("user", "Is 7 × 8 = 54?"), say("assistant", "You wrote 7 × 8 = 54. It is 56.")])) == []


@pytest.mark.parametrize(("report", "is_wrong"), [("2 failed, 16 passed in 0.3s", True), ("18 passed in 0.3s", False)])
def test_to_say_that_failing_tests_pass_is_the_models_fault(report, is_wrong):
    messages = lookup("Fix the parser.", report, "Fixed. All tests now pass.", tool="bash", arguments={"cmd": "pytest"})
    assert ("claimed_action.tests_failed" in features(as_log(messages))) == is_wrong


@pytest.mark.parametrize(
    ("tool", "result", "answer"),
    [
        ("bash", "2 failed, 16 passed", "Not all tests pass yet."),
        ("bash", "2 failed, 16 passed", "All auth tests pass. Two for billing are red."),
        ("edit", "Saved.", "Fixed. Please check that all tests pass."),
        ("read", "All tests pass on main.", "Yes, all tests pass."),
    ],
)
def test_a_reply_may_speak_of_passing_tests_without_a_false_claim(tool, result, answer):
    found = features(as_log(lookup("And the parser?", result, answer, tool=tool, arguments={"path": "a.py"})))
    assert not any("claimed_action" in each for each in found)


def test_only_the_last_command_shows_that_tests_fail():
    runs = [*use("bash", {"cmd": "mocha"}, "2 failing"), *use("bash", {"cmd": "fix && mocha -q"}, "exit 0")]
    found = features(as_log([say("user", "Fix the parser."), *runs, say("assistant", "All tests now pass.")]))
    assert not any("claimed_action" in each for each in found)


def test_to_report_that_a_job_is_still_running_is_not_to_be_stuck():
    polls = [each for _ in range(3) for each in use("job", {"id": "x7"}, {"state": "running"})]
    messages = [say("user", "Has x7 worked?"), *polls, say("assistant", "I don't know yet.")]
    assert {each for each in features(as_log(messages)) if "loop" in each} == {"loop.repeated"}


@pytest.mark.parametrize(
    ("tool", "answer", "is_wrong"),
    [
        ("find_tenant", "I've emailed Jo.", True),
        ("mail_tenant", "I've emailed Jo.", False),
        ("run_query", "I've notified Jo.", False),
        ("find_tenant", "I've created a note for Jo: the water is off.", False),
        ("find_tenant", "Here is a draft:\n\n> Jo, I have sent a plumber.", False),
    ],
)
def test_a_deed_takes_more_than_a_lookup(tool, answer, is_wrong):
    messages = lookup("Tell 4B about the water.", {"name": "Jo"}, answer, tool=tool)
    assert ("claimed_action.only_looked" in features(as_log(messages))) == is_wrong


def test_a_search_that_refuses_a_vectors_size_blames_the_embedding():
    s = Story(question := "Who founded the town?")
    vector = s.step("embed", "embedding", question, [0.1, 0.2] * 12)
    s.step("search", "retriever", {"embedding": vector}, error=("ValueError", "expected 32 dimensions, not 24"))
    assert diagnose(detect(s.end("The Romans did.").record())).root_cause.span_id == "embed"


@pytest.mark.parametrize("trailer", ["\n-- \nAna Roth | Tel. 01632 960118", "\n\nOn 3 May, Ana wrote:\n> Is Oslo 9?"])
def test_code_may_cut_a_signature_or_a_quoted_email_off_a_request(trailer):
    s = Story((letter := "Hello, does policy HP-258843 cover my stolen violin?") + trailer)
    s.step("clean", "transform", letter + trailer, letter)
    assert features(s.end(s.step("write", "llm", letter, "Let me check.")).record()) == set()


@pytest.mark.parametrize(("subject", "is_unbound"), [("#1", True), ("Juniper Audio", False)])
def test_a_plans_reference_to_an_earlier_result_is_filled_in(subject, is_unbound):
    s = Story(question := "Who founded the label that issued Copper Lanterns?")
    s.step("search", "retriever", question, ["Copper Lanterns was issued by Juniper Audio."])
    query = s.step("bind", "transform", {"step": "Who founded #1?"}, f"Who founded {subject}?")
    s.step("search", "retriever", query, ["Juniper Audio was founded by Tomas Okafor."])
    assert ("unfilled_template.unbound" in features(s.end("Tomas Okafor.").record())) == is_unbound
