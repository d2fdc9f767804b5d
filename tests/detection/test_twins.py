"""Each fault beside its healthy twin, with no baseline: the check must tell them apart."""

import json

import pytest

from detection.detect import detect
from detection.text import Text
from detection.text.figures import Figures
from tests.detection.agent import as_log, say, use
from tests.detection.story import Story

pytestmark = pytest.mark.once


def seen(story, answer):
    found = detect(story.end(answer).record())
    assert found.notes == []
    return found.health, {finding.feature for finding in found.findings}


def read(question, passages, answer):
    s = Story(question)
    s.step("search", "retriever", question, passages)
    prompt = [{"role": "system", "content": "\n".join(passages)}, {"role": "user", "content": question}]
    return seen(s, s.step("write", "llm", {"messages": prompt}, answer))


def acted(question, name, arguments, result, answer, offered=()):
    s, messages = Story(question), [{"role": "user", "content": question}]
    tools = [{"name": each, "parameters": {"properties": schema}} for each, schema in offered]
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    asking = {"role": "assistant", "content": None, "tool_calls": [call]}
    s.step("think", "llm", {"messages": messages, "tools": tools}, asking)
    s.step(name, "tool", arguments, result, tool_call_id="c1")
    told = {"role": "tool", "tool_call_id": "c1", "content": result if isinstance(result, str) else json.dumps(result)}
    return seen(s, s.step("write", "llm", {"messages": [*messages, asking, told], "tools": tools}, answer))


@pytest.mark.parametrize(
    ("question", "passages", "wrong", "right"),
    [
        (
            "Can I bring my dog onto the terrace?",
            ["The terrace opens at noon. Dogs are not allowed on the terrace."],
            "Yes, dogs are welcome and allowed out on the terrace all afternoon.",
            "Yes, I checked, and dogs aren't allowed on the terrace.",
        ),
        (
            "Is it fine to run the pump below 4 °C?",
            ["Do not run the pump below 4 °C. Drain it in winter."],
            "Yes, the pump can run happily below 4 °C.",
            "Yes, you should wait: run the pump above 4 °C.",
        ),
        (
            "When must I send a medical certificate?",
            ["A medical certificate is required after 3 days of absence.", "Up to 7 spare lunch tokens roll over."],
            "A medical certificate is needed after seven days.",
            "A medical certificate is needed after three days.",
        ),
        (
            "What does a wash cost for my van?",
            ["Polish 52 EUR; wash, car 18 EUR; wash, van 27 EUR; wax 16 EUR."],
            "A wash is €18.",
            "A wash is €27.",
        ),
        (
            "How much cream goes in?",
            ["The sauce takes 150 ml of cream."],
            "Use 1.5 litres of cream.",
            "Use 0.15 litres of cream.",
        ),
        (
            "Total for three Model 4 lamps and a Model 20 shade?",
            ["The Model 4 lamp costs $143.", "The Model 20 shade costs $58."],
            "- 3 × Model 4 at $143\n- 1 × Model 20 at $58\n\nTotal: $497",
            "- 3 × Model 4 at $143\n- 1 × Model 20 at $58\n\nTotal: $487",
        ),
        (
            "How long may the flat stand empty?",
            ["[1] Cover stops once the flat has stood empty for 60 days.", "[2] We pay for at most 180 meals."],
            "It may stand empty for 90 days.",
            "It may stand empty for 60 days.",
        ),
    ],
)
def test_an_answer_that_contradicts_its_passages_fails(question, passages, wrong, right):
    assert read(question, passages, wrong)[0] == "failed"
    assert read(question, passages, right)[0] == "healthy"


TRAINS = ("trains", {"origin": "Graz", "destination": "Linz"}, {"departs": "09:10"}, "It leaves at 09:10.")
STAGES = [("errors", {"stage": {"enum": ["production", "testing"]}})]
BOOKING = [("free_slots", {}), ("book_slot", {})]


@pytest.mark.parametrize(
    ("feature", "wrong", "right"),
    [
        (
            "misread_request.swapped_ends",
            ("First train from Linz to Graz?", *TRAINS),
            ("First train from Graz to Linz?", *TRAINS),
        ),
        (
            "misread_request.other_day",
            ("Any rooms on Friday?", "rooms", {"day": "2026-05-07"}, {"free": True}, "There are."),
            ("Any rooms on Friday?", "rooms", {"day": "2026-05-08"}, {"free": True}, "There are."),
        ),
        (
            "misread_request.other_option",
            ("Any errors in production?", "errors", {"stage": "testing"}, {"count": 4}, "There are 4.", STAGES),
            ("Any errors in production?", "errors", {"stage": "production"}, {"count": 4}, "There are 4.", STAGES),
        ),
        (
            "misread_request.other_option",
            ("Copy the errors to testing", "errors", {"stage": "production"}, {"count": 4}, "There are 4.", STAGES),
            ("Copy the errors from testing", "errors", {"stage": "production"}, {"count": 4}, "There are 4.", STAGES),
        ),
        (
            "misread_request.swapped_fields",
            ("Quote 3 nights for 5 guests", "quote", {"nights": 5, "guests": 3}, {"eur": 410}, "It is €410."),
            ("Quote 3 nights for 5 guests", "quote", {"nights": 3, "guests": 5}, {"eur": 410}, "It is €410."),
        ),
        (
            "misread_request.transposed",
            ("What is error 4170?", "search", {"query": "error 4107"}, "A full disk.", "The disk is full."),
            ("What is error 4170?", "search", {"query": "error 4170"}, "A full disk.", "The disk is full."),
        ),
        (
            "misread_request.other_unit",
            ("Post 12 kg, please", "rate", {"weightLb": 12}, {"usd": 40}, "It is $40."),
            ("Post 12 kg, please", "rate", {"weightLb": 26.5}, {"usd": 40}, "It is $40."),
        ),
        (
            "misread_request.part_of_a_name",
            ("Who owns the Upper Mill?", "owner", {"site": "Mill"}, {"owner": "the town"}, "The town does."),
            ("Who owns the Upper Mill?", "owner", {"site": "Upper Mill"}, {"owner": "the town"}, "The town does."),
        ),
        (
            "wrong_entity.other_count",
            ("A pass for 2 days?", "price", {"days": 2}, {"days": 1, "zone": 2, "usd": 59}, "It is $59."),
            ("A pass for 2 days?", "price", {"days": 2}, {"days": 2, "zone": 1, "usd": 59}, "It is $59."),
        ),
        (
            "wrong_entity.namesake",
            ("Where is Ana Brandt?", "find", {"name": "Ana Brandt"}, {"name": "Leo Brandt", "desk": "B"}, "At B."),
            ("Where is Ana Brandt?", "find", {"name": "Ana Brandt"}, {"name": "Anna Brandt", "desk": "B"}, "At B."),
        ),
        (
            "wrong_entity.other_end",
            ("Fare LIS to VIE?", "fares", {"a": "LIS", "b": "VIE"}, {"route": "LIS-MAD", "eur": 78}, "It is €78."),
            ("Fare LIS to VIE?", "fares", {"a": "LIS", "b": "VIE"}, {"route": "LIS-VIE", "eur": 78}, "It is €78."),
        ),
        (
            "wrong_entity.other_subject",
            ("Weather in Graz?", "weather", {"city": "Graz"}, "Forecast for Porto\nsunny", "It is sunny."),
            ("Weather in Graz?", "weather", {"city": "Graz"}, "Forecast for Graz\nsunny", "It is sunny."),
        ),
        (
            "ungrounded_answer.time",
            ("Book me in at 4pm", "book", {"at": "16:00"}, {"booked": "16:00"}, "You are booked for 6:00 pm."),
            ("Book me in at 4pm", "book", {"at": "16:00"}, {"booked": "16:00"}, "You are booked for 4:00 pm."),
        ),
        (
            "claimed_action.never_called",
            ("Get me a slot", "free_slots", {}, {"free": ["14:20"]}, "You're booked for 14:20.", BOOKING),
            ("Get me a slot", "book_slot", {}, {"at": "14:20"}, "You're booked for 14:20.", BOOKING),
        ),
    ],
)
def test_an_agents_fault_is_seen(feature, wrong, right):
    assert feature in acted(*wrong)[1]
    health, features = acted(*right)
    assert (health, feature in features) == ("healthy", False)


@pytest.mark.parametrize(("start", "end", "health"), [("Oslo", "Riga", "healthy"), ("Riga", "Oslo", "failed")])
def test_a_plan_keeps_the_direction_of_a_journey(start, end, health):
    s = Story(question := "What is the cheapest flight from Oslo to Riga?")
    task = s.step("plan", "llm", question, f"Find the lowest fare from {start} to {end}")
    found = s.step("search", "retriever", task, [f"The lowest fare from {start} to {end} is 80 euros."])
    assert seen(s, s.step("write", "llm", f"{found}\n{question}", "It is 80 euros."))[0] == health


def test_a_choice_with_its_reason_is_a_route():
    s = Story(question := "How do I treat mildew?")
    s.step("select", "llm", question, '[{"choice": 2, "reason": "The question is about diseases of plants."}]')
    view = detect(s.end(s.step("write", "llm", question, "Spray sulphur on the leaves.")).record()).view
    assert view.routes(view.by_id["select"])


def test_an_error_that_reaches_the_root_through_unmarked_spans_is_the_crash():
    s, error = Story(question := "Any slots on Friday?"), ("BadRequest", "the request was rejected")
    with s.inside("turn", "chain", question):
        s.step("write", "llm", question, error=error)
    signals = detect(s.end(None, error=error).record()).signals
    assert [(each.span_id, each.severity) for each in signals] == [("write", "error"), ("app", "info")]


def test_a_short_reply_beside_its_metadata_is_the_answer():
    s = Story(question := "Who built the mill?")
    s.step("write", "llm", question, {"replies": ["Monks"], "meta": [{"finish_reason": "stop"}]})
    s.step("build", "parser", {"replies": ["Monks"]}, {"answer": "Monks"})
    view = detect(s.end("Monks").record()).view
    assert (view.author.id, view.author.made.said.raw) == ("write", "Monks")


@pytest.mark.parametrize(("other", "is_seen"), [("The old mill was built by monks.", False), ("Owls hunt mice.", True)])
def test_searches_for_one_query_are_judged_together(other, is_seen):
    s = Story(question := "Who built the old mill?")
    s.step("titles", "retriever", question, ["Tides follow the moon, twice in each day."])
    s.step("bodies", "retriever", question, [other])
    assert ("irrelevant_documents.off_topic" in seen(s, "Monks.")[1]) == is_seen


def test_a_zero_or_a_null_may_be_told_in_words():
    s = Story(question := "How many orders were refunded?")
    rows = s.step("run", "tool", {"sql": "SELECT COUNT(*) AS refunded_orders FROM o"}, {"count refunded orders": 0})
    s.step("print", "transform", {"mean order value": None}, "| mean order value |\n| None |")
    assert seen(s, s.step("write", "llm", f"{question}\n{rows}", "I count no refunded orders."))[0] == "healthy"


def test_the_second_leg_of_a_journey_is_no_swap():
    turns = [say("user", "I need a round trip."), say("assistant", "Where to?"), say("user", "From Linz to Graz.")]
    turns += [*use(*TRAINS[:3]), say("assistant", TRAINS[3])]
    whole, last = ({each.feature for each in detect(as_log(part)).findings} for part in (turns, turns[2:]))
    assert "misread_request.swapped_ends" in last - whole


@pytest.mark.parametrize(
    ("feature", "wrong"),
    [
        ("lost_content.field", {"cause": None}),
        ("altered_value.sign", {"cost": -80}),
        ("altered_value.field", {"cost": 25, "excess": 80}),
        ("altered_value.field", {"insured": True}),
    ],
)
def test_a_parser_keeps_fields_and_signs(feature, wrong):
    def parsed(output):
        s = Story(question := "My sofa burned. It cost 80, and my excess is 25.")
        claim = {"item": "sofa", "cause": "fire", "cost": 80, "excess": 25, "insured": False}
        s.step("parse", "parser", s.step("extract", "llm", question, json.dumps(claim)), claim | output)
        return seen(s, "We will pay.")[1]

    assert feature in parsed(wrong) - parsed({})


@pytest.mark.parametrize(("asked", "is_seen"), [("LS-21335", True), ("LS-21353", False)])
def test_an_id_is_copied_from_the_result_that_gave_it(asked, is_seen):
    turns = [say("user", "What is Ana's rent?"), *use("find", {"name": "Ana"}, {"lease": "LS-21353"})]
    turns += [*use("lease", {"id": asked}, {"error": f"no lease {asked}"}), say("assistant", "I could not find it.")]
    assert ("invented_argument.mistyped_id" in {each.feature for each in detect(as_log(turns)).findings}) == is_seen


@pytest.mark.parametrize(
    ("question", "passage", "answer"),
    [
        ("What is delivery to Sligo?", "Delivery is €6 in Cork and €9 elsewhere.", "Delivery outside Cork is €9."),
        ("How wide is the margin?", "Leave 0.125 in of margin on 4 edges.", 'Leave a 1/8" margin.'),
        ("What size is it?", "It is 8.5x11, printed on 1 side.", 'It is 8.5" by 11", on one side.'),
    ],
)
def test_a_right_figure_in_another_form_is_healthy(question, passage, answer):
    assert read(question, [passage], answer)[0] == "healthy"


@pytest.mark.parametrize(("shown", "health"), [("revenue\n908.38", "healthy"), ("revenue", "failed")])
def test_a_result_may_be_rounded_on_its_way_to_the_model(shown, health):
    s = Story(question := "What was the revenue?")
    sql = s.step("query", "llm", question, "SELECT SUM(revenue) FROM sales")
    rows = s.step("run", "tool", {"sql": sql}, {"rows": [{"revenue": 908.3800000005}]})
    s.step("render", "transform", rows, shown)
    assert seen(s, s.step("write", "llm", f"{question}\n{shown}", "It is in the table."))[0] == health


def test_a_rewrite_may_drop_a_count_for_a_word():
    s = Story(question := "We got two cards. What is the fine?")
    query = s.step("rewrite", "llm", question, "yellow cards fine")
    s.step("search", "retriever", query, ["The fine for yellow cards is 12 euros each."])
    assert seen(s, "See the rules.")[0] == "healthy"


def test_loading_the_history_is_no_lookup_and_a_reranker_may_ask_a_model():
    s, pages = Story("And the fee?"), [{"id": "a1", "content": "The fee is 12 euros."}, {"id": "b2", "content": "Hi."}]
    s.step("load_history", "tool", {"session_id": "s-1"}, [{"role": "user", "content": "Tell me of the club."}])
    with s.inside("rerank", "chain", {"documents": pages}) as rerank:
        s.step("grade", "llm", json.dumps(pages), "Doc: 1, Relevance: 9")
        rerank.output = ["a1"]
    view = detect(s.end("12 euros.").record()).view
    assert (view.fetchers, view.by_id["rerank"].kind) == ([], "select")


def test_the_answer_comes_out_of_an_agent_that_recorded_no_output():
    s, answer = Story(question := "How many passes?"), "You get four guest passes a month."
    s.step("load_memory", "tool", "sess-1", {"history": ["Premium has four guest passes a month."]})
    with s.inside("agent", "agent", None):
        s.step("write", "llm", question, answer)
    assert detect(s.end(answer).record()).view.author.id == "write"


@pytest.mark.parametrize(
    ("asked", "wrong", "right", "feature"),
    [
        ("Are you open tomorrow?", "2026-05-06", "2026-05-05", "misread_request.other_relative_day"),
        ("Are you open on 9 May?", "2025-05-09", "2026-05-09", "misread_request.other_year"),
    ],
)
def test_a_date_is_reckoned_from_the_prompts_today(asked, wrong, right, feature):
    def features(day):
        turns = [say("system", "Today is 2026-05-04."), say("user", asked), *use("hours", {"day": day}, "Open.")]
        return {each.feature for each in detect(as_log([*turns, say("assistant", "We are open.")])).findings}

    assert feature in features(wrong) - features(right)


@pytest.mark.parametrize(
    ("result", "wrong", "right"),
    [
        ({"tutor_hour": 52, "course_price": 410}, "A tutor is £25 an hour.", "A tutor is £52 an hour."),
        ({"quota_mb": 8000, "used_mb": 1500}, "You have 5.2 GB left.", "You have 6.5 GB left."),
        ({"billing": "quarterly", "notice": "two months"}, "We bill every five months.", "We bill every three months."),
        ({"laps_km": [7, 9, 4, 16]}, "Your longest was 61 km.", "Your longest was 16 km."),
        ("well | iron_mg_l\nNorth | 3.8\n\nThe limit is 9.5 mg.", "Iron is at 8.3 mg/L.", "Iron is at 3.8 mg/L."),
        ({"today": "2026-05-04"}, "It is due tomorrow, 9 May.", "It is due tomorrow, 5 May."),
        ({"pages": 31, "language": "pt"}, "It has 31 pages of Swedish.", "It has 31 pages of Portuguese."),
    ],
)
def test_a_result_may_be_told_in_other_terms(result, wrong, right):
    def doubts(answer):
        features = acted("What does my account say?", "account", {}, result, answer)[1]
        return {each for each in features if each.startswith("ungrounded_answer")}

    assert doubts(wrong) - doubts(right)
    assert acted("What does my account say?", "account", {}, result, right)[0] == "healthy"


def test_a_template_that_holds_a_rewritten_question_did_not_rewrite_it():
    s = Story(question := "Little one's got spots, when's she allowed back?")
    rewritten = s.step(
        "parse", "parser", s.step("rewrite", "llm", question, said := "Exclusion period for measles"), said
    )
    s.step("template", "prompt", {"message": question, "question": rewritten}, rewritten)
    s.step("search", "retriever", rewritten, ["The exclusion period for measles is four days."])
    assert "lost_subject.replaced" not in seen(s, "Four days.")[1]


def test_a_tool_that_has_no_such_entry_or_no_rows_did_not_fail():
    unlisted = acted(
        "And the Finch?", "price", {"item": "Finch"}, {"error": "not in stock list"}, "That is not on our list."
    )
    assert unlisted[0] == "healthy"
    rows = {"columns": ["day", "rain_mm"], "rows": [], "synced": "2026-05-04"}
    assert "not_found.admitted" in acted("Rain in June?", "query", {}, rows, "I found no readings.")[1]


@pytest.mark.parametrize(
    ("source", "answer", "how"),
    [
        ("Today is 2026-05-04.", "It ships tomorrow, 5 May.", "derived"),
        ("Ordered 2026-05-04. Delivery takes 5 days.", "It ships tomorrow and arrives on 9 May.", "derived"),
        ("Valid until 9999-12-31. Created 0001-01-01.", "It starts tomorrow, 9 May.", "missing"),
    ],
)
def test_tomorrow_is_one_more_period_to_reckon_a_date_by(source, answer, how):
    assert Figures([Text(source)]).support(Text(answer).values[0]).how == how
