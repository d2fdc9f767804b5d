"""Ordinary steps that look like faults and are not."""

import pytest

from detection.detect import detect
from tests.detection.agent import as_log, as_spans, lookup, say, use
from tests.detection.story import Story

pytestmark = pytest.mark.once

POLICY = "Refunds are paid within 14 days of the return reaching our warehouse. Postage is not refunded."
REFUNDS = "How quickly are refunds paid?"


@pytest.mark.parametrize(
    ("question", "arguments", "result", "reply"),
    [
        (
            "What is 5 km in miles?",
            {"value": 5, "unit": "km", "to": "mi"},
            {"value": 3.11, "unit": "mi"},
            "3.11 miles.",
        ),
        ("Is it raining in Paris?", {"lat": 48.85, "lon": 2.35}, {"rain": False}, "It is dry in Paris."),
        ("Any flights from Paris to Rome?", {"from": "CDG", "to": "FCO"}, {"flights": 3}, "There are 3 flights."),
        ("What is a 15% tip on 84 euros?", {"expression": "84 * 0.15"}, 12.6, "The tip is 12.60 euros."),
        ("How far is 26 miles in km?", {"expression": "26 * 1.609"}, 41.834, "About 41.8 km."),
        ("Am I free tomorrow?", {"date": "tomorrow"}, {"date": "2026-05-05", "free": True}, "Yes, you are free."),
        ("I'm Anna. Where is order 7731?", {"id": "7731"}, {"id": 7731, "city": "Graz"}, "Anna, it is in Graz."),
        ("What do 12 lamps cost?", {"item": "lamp"}, {"item": "lamp", "price": 20.5}, "12 lamps cost 246 euros."),
        ("What goes with part P-110?", {"part": "P-110"}, [{"part": "P-204"}, {"part": "P-377"}], "P-204 and P-377."),
        ("Sales last year?", {"year": 2025, "limit": 100}, {"total": 9120, "errors": []}, "Sales were 9,120."),
        ("Did payment 4410 go through?", {"id": 4410}, {"id": 4410, "status": "failed"}, "No, payment 4410 failed."),
    ],
)
def test_a_sound_tool_call_is_healthy(question, arguments, result, reply):
    assert detect(as_spans(lookup(question, result, reply, arguments=arguments))).signals == []


@pytest.mark.parametrize(
    ("written", "type", "final"),
    [
        ("Refunds are paid within 14 days.", "parser", {"days": 14}),
        ("Refunds are paid within 14days.", "parser", "14"),
        ("Answer: within 14 days\nSource: the refund policy", "parser", "within 14 days"),
        ("Refunds are paid within 14 days [1].", "transform", "<p>Refunds are paid within 14 days.</p> Source: p. 12"),
        ("Refunds are paid within 14 days.", "transform", "Erstattungen erfolgen innerhalb von 14 Tagen."),
        ("Refunds are paid within 14 days.", "guardrail", {"safe": True, "text": "Refunds are paid within 14 days."}),
        ('{"answer": "14 days", "sure": "yes"}', "parser", {"answer": "14 days", "sure": "Yes."}),
    ],
)
def test_sound_handling_of_a_reply_is_healthy(written, type, final):
    s = Story(REFUNDS)
    s.step("search", "retriever", REFUNDS, [POLICY])
    s.step("write", "llm", f"{POLICY}\n{REFUNDS}", written)
    assert detect(s.end(s.step("finish", type, written, final)).record()).signals == []


def test_a_label_turned_into_a_stock_reply_is_healthy():
    s = Story(request := "I was charged twice this month")
    label = s.step("sort", "llm", f"Reply with billing or technical.\n{request}", "billing")
    reply = s.step("reply", "transform", label, "Thank you. Our accounts team will write to you shortly.")
    assert detect(s.end(reply).record()).signals == []


def test_masking_who_asks_is_healthy():
    s = Story(request := f"This is Anna Berg. {REFUNDS}")
    asked = s.step("mask", "guardrail", request, f"This is [PERSON]. {REFUNDS}")
    s.step("search", "retriever", asked, [POLICY])
    assert detect(s.end(s.step("write", "llm", f"{POLICY}\n{asked}", "Within 14 days.")).record()).signals == []


def test_a_format_instruction_and_a_worked_example_are_no_faults():
    s = Story(request := "Tom has 17 pens and buys 6 packs of 12. How many has he?")
    prompt = f"Reply as\nAnswer: {{number}}\nExample: So in all he has 42 pens.\n{request}"
    assert detect(s.end(s.step("write", "llm", prompt, "So in all he has 89 pens.")).record()).signals == []


def test_a_draft_that_was_rejected_and_rewritten_does_not_fail():
    s = Story(REFUNDS)
    s.step("search", "retriever", REFUNDS, [POLICY])
    for reply, verdict in (("Refunds take 30 days.", "fail"), ("Refunds take 14 days.", "pass")):
        s.step("write", "llm", f"{POLICY}\n{REFUNDS}", reply)
        s.step("judge", "llm", f"Say pass or fail.\n{POLICY}\n{reply}", verdict)
    assert detect(s.end(reply).record()).health == "degraded"


def test_a_cache_miss_and_a_second_wording_are_healthy():
    s = Story(REFUNDS)
    s.step("cache", "tool", {"key": REFUNDS}, {"hit": False})
    s.step("search", "retriever", "quickly refunds paid exact", [])
    s.step("search", "retriever", "refunds paid", [POLICY])
    assert detect(s.end(s.step("write", "llm", f"{POLICY}\n{REFUNDS}", "Within 14 days.")).record()).signals == []


def test_a_vote_among_samples_is_healthy():
    s = Story(REFUNDS)
    replies = ["Refunds are paid within 14 days.", "Your money reaches the warehouse account after a return."]
    for reply in replies:
        s.step("sample", "llm", REFUNDS, reply)
    assert detect(s.end(s.step("vote", "transform", replies, replies[0])).record()).signals == []


def test_an_answer_that_is_given_as_a_call_may_hold_figures_of_its_own():
    question = say("user", "Quote six pallets of 400 kg each")
    run = [
        question,
        *use("rate", {"unit": "pallet"}, {"eur": 109}),
        *use("final_result", {"eur": 654, "kg": 2400}, "ok"),
    ]
    assert detect(as_log(run)).signals == []


def test_a_forecast_of_a_time_contradicts_no_time_that_was_read():
    reading = {"at": "13:10", "percent_full": 84, "points_an_hour": 3}
    assert detect(as_log(lookup("When will the disk fill?", reading, "It'll be full around 18:30."))).health != "failed"
