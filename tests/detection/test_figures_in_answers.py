"""Figures that a model worked out are no contradiction, and some that it got wrong can be proved so."""

import pytest

from tests.detection.agent import as_log, lookup, say, use
from tests.detection.story import Story
from tests.detection.test_false_alarms import alarms, rag
from tests.detection.test_results_and_replies import features

pytestmark = pytest.mark.once
CARS = [{"car": "Corolla", "rate": 44}, {"car": "Fiesta", "rate": 39}, {"car": "Polo", "rate": 31}]
TEAMS = [{"team": "Owls", "rank": 21}, {"team": "Rams", "rank": 34}]
PAGE = {"items": [{"bug": "Login"}, {"bug": "Export"}, {"bug": "Search"}], "total": 41, "has_more": True}


@pytest.mark.parametrize(
    ("question", "result", "answer"),
    [
        ("Can I print at 16x20?", {"w": 4000, "min_dpi": 150, "ideal_dpi": 300}, "Yes, you get 200 DPI."),
        ("Are seats wasted?", {"assigned": 52, "active_90d": 41}, "Some are: 11 that nobody has used in 90 days."),
        ("Scale it to 10 people.", {"serves": 4, "flour_g": 200}, "Take 500 g of flour."),
        ("How many do I buy?", {"need_l": 88.5, "jug_l": 10}, "Pick up 9 jugs."),
        ("What is the tax rate?", {"mills": 18.5}, "It is taxable at 1.85%."),
        ("When do we dock?", {"departs": "22:45", "duration": "PT8H30M"}, "You dock at 7:15."),
        ("When is it, our time?", {"at": "2026-05-06T19:30:00Z"}, "On 7 May at 3:30 am Singapore time."),
        ("When is it due?", {"served": "2026-04-04", "response_days": 14}, "It is due on April 20, 2026."),
        ("Any vegan mains?", [{"dish": "Dal", "vegan": True}, {"dish": "Brie", "vegan": False}], "Brie isn't vegan."),
        ("Any urgent ones open?", {"rows": []}, "Good news: there are 0 of them."),
        ("Why the restarts?", {"count": 14, "last": {"reason": "OOMKilled", "exitCode": 137}}, "It lacks memory."),
        ("Get it to build.", "error: no OpenSSL headers", "It still doesn't build, for want of a package."),
        ("What do I owe?", {"subtotal": 1245, "shipping": 9}, "You owe $1,254."),
        ("Has the quote gone out?", {"quote": "Q-77", "sent": True, "accepted": False}, "Yes, Q-77 was sent."),
        ("What did Ana do?", {"kind": "return", "amount": -45.5}, "Ana returned $45.50 of goods."),
        ("And the budget?", {"change": -4200}, "The deficit grew by $4,200."),
    ],
)
def test_a_sound_answer_raises_no_alarm(question, result, answer):
    assert alarms(as_log(lookup(question, result, answer))) == []


@pytest.mark.parametrize(
    ("question", "arguments"),
    [
        ("Price a car from April 3 to 7.", {"pickup": "2026-04-03", "dropoff": "2026-04-07"}),
        ("How much for a 12 by 8 m slab, 150 mm thick, plus 5%?", {"expr": "12*8*0.15*1.05"}),
        ("How warm is the capital of Australia?", {"city": "Canberra"}),
    ],
)
def test_a_sound_call_raises_no_alarm(question, arguments):
    assert alarms(as_log(lookup(question, {"value": 15.120000000000001}, "Here you are.", arguments=arguments))) == []


@pytest.mark.parametrize(
    ("feature", "result", "wrong", "right"),
    [
        ("percentage", [2400, 3000], "Sales grew 20%, from 2,400 to 3,000.", "Sales grew 25%, from 2,400 to 3,000."),
        ("comparison", [3150, 2798], "Your $3,150 is under the $2,798 cap.", "Your $3,150 is over the $2,798 cap."),
        ("count", ["Ana", "Bo", "Cy"], "There are four: Ana, Bo and Cy.", "There are three: Ana, Bo and Cy."),
        ("weekday", {"date": "2026-05-14"}, "It is on Wednesday 14 May.", "It is on Thursday 14 May."),
    ],
)
def test_a_reply_agrees_with_its_own_figures(feature, result, wrong, right):
    found = [features(as_log(lookup("Tell me.", result, answer))) for answer in (wrong, right)]
    assert f"inconsistent_answer.{feature}" in found[0] - found[1]


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ([85, 12], "Your ranking rose from 85 to 12."),
        ([900, 300], "Speed increased from 900 ms to 300 ms."),
        ([80, 200], "It is $80, which is over $100 off the list price."),
        ([520, 480], "Pro is $520, which is less than $50 more than Basic."),
        (["Ana Lee", "Bo Lee", "Cy"], "There are 3 guests: the Lees and Cy."),
        (["Ana", "Ana", "Bo"], "There are 3 tasks for: Ana and Bo."),
        ({"last": "2025-06-14"}, "In 2026 it falls on Sunday, June 14."),
    ],
)
def test_a_reply_may_only_seem_at_odds_with_itself(result, answer):
    assert not any("inconsistent" in each for each in features(as_log(lookup("Tell me.", result, answer))))


@pytest.mark.parametrize(
    ("result", "wrong", "right"),
    [
        ({"wire_ref": "ESC-7730418"}, "Use ESC-7734018.", "Use ESC-7730418."),
        ({"one_year_pct": -3.4}, "It gained 3.4% in a year.", "It lost 3.4% in a year."),
        ({"max": 385, "unit": "degC"}, "It is 385 °F.", "It is 725 °F."),
        ([{"branch": "Reno", "qty": 0}, {"branch": "Boise", "qty": 12}], "Reno has 12.", "Boise has 12, and Reno 0."),
    ],
)
def test_an_id_a_sign_a_unit_and_a_zero_are_held_to_the_result(result, wrong, right):
    found = [alarms(as_log(lookup("What of SK-440 in Reno?", result, answer))) for answer in (wrong, right)]
    assert [check for check, _ in found[0]] == ["ungrounded_answer"]
    assert found[1] == []


@pytest.mark.parametrize(
    ("question", "result", "answer", "found"),
    [
        ("Which is cheapest?", CARS, "The Fiesta is cheapest, at 39.", {"misread_records.extreme"}),
        ("Which is cheapest?", CARS, "The Polo is cheapest, at 31.", set()),
        ("Which is cheapest, apart from the Polo?", CARS, "The Fiesta is cheapest, at 39.", set()),
        ("How many bugs are open?", PAGE, "There are 3 open bugs.", {"misread_records.page"}),
        ("Which is the cheapest van?", CARS, "The Fiesta is the cheapest, at 39.", set()),
        ("Which is highest?", TEAMS, "The Owls are highest, at 21.", set()),
        ("How many bugs are open?", PAGE, "At least 3, going by the first page.", set()),
        ("How many bugs are open?", PAGE, "Here are 3 of the 41 open bugs.", set()),
    ],
)
def test_a_list_of_records_is_read_whole(question, result, answer, found):
    assert {each for each in features(as_log(lookup(question, result, answer))) if "records" in each} == found


@pytest.mark.parametrize(
    ("request_", "second", "reply", "is_twice"),
    [
        ("Refund the $89.", "re_2", "It is refunded.", True),
        ("Refund the $89.", "re_1", "It is refunded.", False),
        ("Refund the two $89 charges.", "re_2", "They are refunded.", False),
        ("Refund the $89 charges.", "re_2", "The refunds are re_1 and re_2.", False),
    ],
)
def test_a_change_is_made_once(request_, second, reply, is_twice):
    calls = [each for made in ("re_1", second) for each in use("refund", {"usd": 89}, {"id": made})]
    found = features(as_log([say("user", request_), *calls, say("assistant", reply)]))
    assert ("loop.done_twice" in found) == is_twice


@pytest.mark.parametrize(("sent", "is_stale"), [(14500, True), (15400, False)])
def test_a_call_follows_the_users_correction(sent, is_stale):
    talk = [say("user", "Wire $14,500."), say("assistant", "Shall I?"), say("user", "It should be 15,400.")]
    found = features(as_log([*talk, *use("send_wire", {"usd": sent}, {"ok": True}), say("assistant", "Sent.")]))
    assert ("invented_argument.superseded" in found) == is_stale


def test_a_call_may_undo_what_the_user_has_corrected():
    talk = [say("user", "Book 12 June."), say("assistant", "Booked."), say("user", "Actually, make it 14 June.")]
    calls = [*use("cancel", {"day": "12 June"}, {"ok": True}), *use("book", {"day": "14 June"}, {"ok": True})]
    assert "invented_argument.superseded" not in features(as_log([*talk, *calls, say("assistant", "Moved.")]))


def test_a_model_may_say_which_part_of_the_question_its_passage_lacks():
    answer = "The guide doesn't mention wifi, so I can't say."
    assert alarms(rag("Is there wifi at the lake sites?", ["Lake sites have water and power."], answer)) == []


def test_json_that_a_later_model_repairs_fails_nothing():
    s = Story(request := "Kettle K200 leaks.")
    draft = s.step("extract", "llm", request, '{"model": "K200", "fault": "leaks",}')
    s.step("parse", "tool", draft, {"valid": False, "error": "trailing comma"})
    fixed = s.step("repair", "llm", f"Repair this JSON: {draft}", '{"model": "K200", "fault": "leaks"}')
    assert alarms(s.end(s.step("render", "transform", fixed, "Claim for K200, which leaks.")).record()) == []
