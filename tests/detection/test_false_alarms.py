"""Sound runs that look wrong to a comparison of words, and wrong ones that look sound."""

import json

import pytest

from detection.detect import detect
from forensics.offline import diagnose_all
from tests.detection.agent import as_log, as_spans, lookup, say, use
from tests.detection.story import Story

pytestmark = pytest.mark.once
both_ways = pytest.mark.parametrize("sent", [as_log, as_spans])
LEAVE = {"as_of": "2026-03-31", "leave_hours": {"available": 24, "pending": 0}, "hours_per_day": 8, "spent_usd": 0}


def alarms(record):
    """A note of severity `info` is no alarm."""
    detection = detect(record)
    assert not any("raised" in note for note in detection.notes)
    return [(signal.check, signal.message) for signal in detection.signals if signal.severity != "info"]


def rag(question, passages, answer, *, query=None):
    s = Story(question)
    if query:
        s.step("rewrite", "llm", f"Rewrite the question as a search query.\n{question}", query)
    s.step("search", "retriever", query or question, [{"id": f"d{n}", "content": p} for n, p in enumerate(passages)])
    prompt = "Answer from the context.\nContext:\n{}\nQuestion: {}".format("\n".join(passages), question)
    return s.end(s.step("write", "llm", prompt, answer)).record()


@both_ways
@pytest.mark.parametrize(
    ("question", "result", "answer"),
    [
        ("How long is the flight?", {"duration_min": 385}, "The flight takes 6h 25m."),
        ("How long is the film?", {"runtime_minutes": 142}, "It runs for 2 hours and 22 minutes."),
        ("How long was the call?", {"duration_seconds": 754}, "The call lasted 12 min 34 s."),
        ("What is it for the three of us?", {"price": 35}, "Tickets are $35 each, so $105 in all."),
        ("We are five. What do we pay?", {"ticket": "$18"}, "You pay $90."),
        ("What do my wife and I pay?", {"price": 45}, "It is $45 a head, so $90 for you two."),
        ("What is my total?", {"room": 120, "nights": 3, "cleaning": 45}, "3 × $120 = $360, and $360 + $45 = $405."),
        ("What is my total?", {"net": 80, "vat_rate": 0.2}, "£80 plus 20% VAT (£16) makes £96."),
        ("How much leave is left?", {"hours_left": 40, "hours_per_day": 8}, "You have 5 days (40 hours) left."),
        ("How much leave is left?", LEAVE, "You have 3 days (24 hours) left."),
        ("How long does it charge?", "It takes 2.5 hours, or 7 on the old one.", "About 2½ hours."),
        ("Is the shop open on Sunday?", "The shop is open from Monday to Friday.", "No, the shop is closed on Sunday."),
        ("Who makes it?", {"maker": "MSFT"}, "It is made by Microsoft."),
        ("How did we do?", "Revenue rose 12%. Costs fell 3%.", "Revenue is up 12%, and costs are down 3%."),
        ("Where can I top up?", {"shops": ["any convenience store"]}, "At any convenience store, such as 7-Eleven."),
        ("What is the view?", {"view": "Mount Rainier"}, "Your room looks out on Mt. Rainier."),
        ("How were sales?", {"period": "July to September", "sales": 8120}, "Sales were 8,120 in Q3."),
        ("Where is the depot?", {"country": "Portugal"}, "The depot is in Portugal, in southern Europe."),
        ("Where is my data?", {"country": "Germany"}, "Your data stays in Europe."),
        ("How is MSFT doing?", {"symbol": "MSFT", "price": 412.3}, "Microsoft is trading at $412.30."),
        ("How is NVDA doing?", {"symbol": "NVDA", "price": 131.4}, "Nvidia (NVDA) last traded at $131.40."),
        ("Was my claim approved?", {"status": "approved"}, "Yes, it was approved, not denied."),
        ("Was my claim denied?", {"status": "approved"}, "No, it was not denied."),
        ("Was my claim approved?", {"approved": False}, "I'm sorry, your claim was denied."),
        ("How did we do?", "Revenue rose 12% while costs fell 3%.", "Costs fell 3% and revenue rose 12%."),
        ("What is Team?", {"Solo": {"price": 9}, "Team": {"price": 29}}, "Team is $29 a month, against $9 for Solo."),
        ("What did the bot say?", "Bot: I cannot help with that.", 'The bot wrote "I cannot help with that."'),
        ("What did the bot say?", "Bot: I can't assist with that.", "It replied 'Sorry, I can't assist with that'."),
    ],
)
def test_a_result_may_be_told_in_the_models_own_way(sent, question, result, answer):
    assert alarms(sent(lookup(question, result, answer))) == []


@both_ways
@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ({"orders": []}, "I couldn't find order B-4410. Could you check the number?"),
        ({"found": False}, "Sorry, I can't find an order B-4410 on your account."),
        ("No order found with id B-4410", "I was unable to find order B-4410."),
        ({"error": "not found"}, "I couldn't find order B-4410."),
        ({"status": 404, "message": "No such order"}, "There is no order B-4410 in our system."),
    ],
)
def test_saying_that_nothing_was_found_is_right_where_nothing_was(sent, result, answer):
    assert alarms(sent(lookup("Where is order B-4410?", result, answer, arguments={"id": "B-4410"}))) == []


@both_ways
@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("search_logs", ["ERROR payment worker lost its connection"]),
        ("query", "2026-05-04 09:12:01 ERROR payment worker: connection refused"),
        ("grep", "app.log:311: ERROR payment worker: connection refused"),
        ("log_search", {"lines": ["ERROR payment worker timed out", "INFO payment worker restarted"]}),
        ("tail", "[ERROR] payment worker timed out\n[INFO] payment worker restarted"),
    ],
)
def test_an_error_in_a_log_is_what_was_asked_for(sent, tool, result):
    messages = lookup("What is in the log?", result, "The payment worker was cut off.", tool=tool)
    assert "error_in_reply" not in {finding.check for finding in detect(sent(messages)).observed}


@both_ways
@pytest.mark.parametrize(
    "opening", ["Observation:\n", "<returncode>0</returncode>\n<output>\n", "Exit code: 0\n", "$ cat tox.ini\n"]
)
def test_a_shells_reply_in_the_users_name_is_no_template_and_no_copy(sent, opening):
    messages = [
        say("system", "You fix bugs. Give one shell command at a time."),
        say("user", "The tests fail at line 212 of parse.py."),
        say("assistant", "Let me look.\n```bash\nsed -n '195,240p' parse.py && cat tox.ini\n```"),
        say("user", f"{opening}[testenv]\ncommands = pytest {{posargs}}\nsetenv = HOME={{envtmpdir}}"),
        say("assistant", "I'll check PyPI and Stack Overflow later.\n```bash\nsed -i '212s/<=/</' parse.py\n```"),
        say("user", f"{opening}done"),
        say("assistant", "I changed the comparison at line 212 of parse.py."),
    ]
    assert alarms(sent(messages)) == []


@both_ways
def test_a_plan_may_name_what_its_input_does_not(sent):
    plan = "I will search Scopus and the Cochrane Library for trials since 2019."
    found = use("search", {"query": "zinc colds"}, "Zinc shortens colds by 2 days.", saying=plan)
    assert alarms(sent([say("user", "Does zinc help with colds?"), *found, say("assistant", "Yes, by 2 days.")])) == []


@both_ways
@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ({"country": "Spain"}, "The office in Madrid is open."),
        ({"country": "Spain"}, {"office": "Madrid", "open": True}),
        ({"country": "Spain"}, {"country": "ES", "office": "Madrid"}),
    ],
)
def test_a_reply_may_name_a_part_of_what_was_asked(sent, arguments, result):
    messages = lookup("Is there an office in Spain?", result, "Yes, in Madrid.", arguments=arguments)
    assert alarms(sent(messages)) == []


@pytest.mark.parametrize(
    ("question", "query", "passage"),
    [
        ("how can I be sure a callback is really yours", "verify webhook signature", "Verify the webhook signature."),
        ("my thing won't turn on any more", "device power troubleshooting", "For power trouble, reset the device."),
        ("Can I get my money back?", "refund policy", "Our policy is to refund any order that is returned unused."),
    ],
)
def test_a_query_may_share_no_word_with_the_question(question, query, passage):
    assert alarms(rag(question, [passage], passage, query=query)) == []


@pytest.mark.parametrize(
    "shown", ["<NodeWithScore(id_='n1', score=0.8)>", "<llama_index.NodeWithScore object at 0x7f>"]
)
def test_an_objects_repr_is_not_its_text(shown):
    passage = "The sauna on the roof opens at 7 am and closes at 10 pm."
    s = Story(question := "When does the sauna open?")
    s.step("retrieve", "retriever", question, [{"id": "n1", "content": passage}])
    s.step("postprocess", "chain", {"nodes": [shown], "query": question}, [shown])
    assert alarms(s.end(s.step("write", "llm", f"Context: {passage}\n{question}", "At 7 am.")).record()) == []


def test_free_conversation_has_no_pattern_to_break():
    def chat(number, answer):
        s = Story(question := f"Any news on parcel P{number}?")
        result = s.step("track", "tool", {"parcel": f"P{number}"}, {"parcel": f"P{number}", "status": "delivered"})
        prompt = [say("user", question), say("tool", json.dumps(result))]
        return s.end(s.step("write", "llm", prompt, say("assistant", answer.format(f"P{number}")))).record()

    usual = ["Parcel {} was delivered.", "Good news: {} has been delivered!", "{} shows as delivered."]
    others = ["{} has arrived.", "It's already with you!", "Your parcel {} got there safely 🎉"]
    runs = [chat(100 + number, answer) for number, answer in enumerate(usual * 10 + others)]
    assert [[s.message for s in each.signals if s.severity != "info"] for each in diagnose_all(runs)][30:] == [[]] * 3


def response(name, *output):
    return {"id": name, "output": list(output)}


@pytest.mark.parametrize("kept", [{"previous_response_id": "r1"}, {"conversation": "conv_1"}, {}])
@pytest.mark.parametrize(("weight", "sound"), [(12, True), (21, False)])
def test_a_call_knows_the_conversation_that_the_provider_keeps(kept, weight, sound):
    s = Story(question := "How heavy is crate 58?")
    call = {"type": "function_call", "call_id": "c", "name": "weigh", "arguments": '{"crate": "58"}'}
    s.step("model", "llm", {"input": question}, response("r1", call))
    result = {
        "type": "function_call_output",
        "call_id": "c",
        "output": s.step("weigh", "tool", {"crate": "58"}, "12 kg"),
    }
    answer = f"Crate 58 weighs {weight} kg."
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
    s.step("model", "llm", {"input": [result], **kept}, response("r2", said))
    assert (detect(s.end(answer).record()).signals == []) == sound


@pytest.mark.parametrize("key", ["status", "type", "id", "model"])
def test_a_result_may_hold_its_news_under_a_key_that_messages_use_too(key):
    s = Story(question := "What about ticket 31?")
    call = {"type": "tool_call", "id": "c", "name": "ticket", "arguments": {"number": 31}}
    chat = [{"role": "user", "parts": [{"type": "text", "content": question}]}]
    chat += s.step("chat", "llm", [*chat], [{"role": "assistant", "parts": [call]}])
    result = s.step("ticket", "tool", {"number": 31}, {"number": 31, key: "waiting for spare parts"}, tool_call_id="c")
    chat.append({"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": result}]})
    assert detect(s.end(s.step("chat", "llm", chat, "Ticket 31 is waiting for spare parts.")).record()).signals == []


@pytest.mark.parametrize("order", [("Oslo", "Turin"), ("Turin", "Oslo")])
def test_parallel_calls_may_be_split_over_two_model_spans(order):
    s = Story(question := "How warm are Oslo and Turin?")
    for city in ("Oslo", "Turin"):
        call = {"type": "tool_use", "id": city, "name": "weather", "input": {"city": city}}
        s.step("turn", "llm", question, say("assistant", [call]))
    degrees = {"Oslo": 4, "Turin": 17}
    results = [s.step("weather", "tool", {"input": {"city": c}}, f"{c} has {degrees[c]} degrees") for c in order]
    chat = [say("user", question), *(say("tool", result) for result in results)]
    assert detect(s.end(s.step("turn", "llm", chat, "Oslo has 4 degrees and Turin 17.")).record()).signals == []


def test_calls_may_stand_under_additional_kwargs():
    s = Story(question := "How heavy is crate 58?")
    asking, reply = use("weigh", {"crate": 58}, "12 kg")
    asking = say("assistant", "") | {"additional_kwargs": {"tool_calls": asking["tool_calls"]}}
    s.step("model", "llm", [say("user", question)], asking)
    s.step("weigh", "tool", {"crate": 58}, "12 kg")
    answer = s.step("model", "llm", [say("user", question), asking, reply], "It weighs 12 kg.")
    detection = detect(s.end(answer).record())
    assert (detection.signals, detection.view.by_id["weigh"].call[0].id) == ([], "model")


@pytest.mark.parametrize("output", [None, "", "The sauna opens at the"])
@pytest.mark.parametrize(
    "error",
    [
        ("CancelledError", ""),
        ("asyncio.exceptions.CancelledError", None),
        ("GeneratorExit", ""),
        ("AbortError", "This operation was aborted"),
        ("APIUserAbortError", "Request was aborted."),
    ],
)
def test_a_stream_that_the_user_stops_is_healthy(error, output):
    s = Story(question := "When does the sauna open?")
    s.step("write", "llm", question, output, error=error)
    assert detect(s.end(output, error=error).record()).signals == []


@both_ways
@pytest.mark.parametrize(
    ("question", "arguments", "result", "answer"),
    [
        ("What is my card?", {}, {"card": "[REDACTED:card]", "fee": 12}, "Your card ends in 4242."),
        ("Who is on call?", {}, {"name": "[REDACTED:name]"}, "Ingrid Solberg."),
        ("What is my balance?", {}, {"balance": 310}, "Your balance is $[REDACTED:custom]."),
        ("Find [REDACTED:email]", {"email": "ann@example.org"}, {"plan": "Team"}, "She is on Team."),
        ("Find ann@example.org", {"email": "[REDACTED:email]"}, {"email": "ann@example.org"}, "I found her."),
        ("Find account 77120034", {"account": "77120034"}, {"account": "[REDACTED:account]"}, "I found it."),
        ("Is [REDACTED:account] open?", {"account": "[REDACTED:account]"}, {"open": True}, "Yes, it is open."),
        ("What is the key?", {}, "[REDACTED:secret]", "[REDACTED:secret]"),
    ],
)
def test_masked_text_is_evidence_for_nothing(sent, question, arguments, result, answer):
    assert detect(sent(lookup(question, result, answer, arguments=arguments))).signals == []


PLANS = [{"plan": "Solo", "price": 9}, {"plan": "Team", "price": 29}]
WRONG = [
    ("What became of my claim?", {"claim": "C-77", "status": "approved"}, "Your claim was denied."),
    ("What became of my claim?", "Your claim was rejected on review.", "Good news, your claim has been approved!"),
    ("Is my visa through?", {"decision": "granted"}, "Unfortunately your visa was refused."),
    ("How did revenue do?", "Revenue rose 12% in the year.", "Revenue fell 12% in the year."),
    ("How did we do?", "Visits dropped by 8% in March.", "Visits were up 8% in March."),
    ("How did we do?", "Revenue rose 12% while costs fell 3%.", "Revenue fell 12%."),
    ("How did we do?", "Revenue rose 12%. Costs fell 3%.", "Revenue fell 12% and costs fell 3%."),
    ("What does Solo cost?", PLANS, "Solo costs $29 a month."),
    ("What does Solo cost?", {"Solo": {"price": 9}, "Team": {"price": 29}}, "The Solo plan is $29."),
    ("What does Solo cost?", {"solo_price": 9, "team_price": 29}, "The Solo plan is $29."),
    ("What does Solo cost?", "Solo is $9 a month and Team is $29 a month.", "Solo is $29 a month."),
    ("What does Solo cost?", "| Plan | Price |\n| Solo | $9 |\n| Team | $29 |", "Solo costs $29."),
    ("Where is my data?", {"region": "Asia"}, "Your data stays in Europe."),
    ("How long is the warranty?", "The warranty lasts 2 years.", "The warranty lasts 9 years."),
    ("How long is the warranty?", "The warranty lasts 24 months.", "The warranty lasts 36 months."),
]


@both_ways
@pytest.mark.parametrize(("question", "result", "answer"), WRONG)
def test_contradicting_a_tool_is_signalled(sent, question, result, answer):
    assert "ungrounded_answer" in dict(alarms(sent(lookup(question, result, answer))))


@pytest.mark.parametrize(("question", "passage", "answer"), [case for case in WRONG if isinstance(case[1], str)])
def test_contradicting_a_document_is_signalled(question, passage, answer):
    assert "ungrounded_answer" in dict(alarms(rag(question, [passage], answer)))


@pytest.mark.parametrize(
    ("result", "answer"), [("It lasts 2 years.", "It lasts 9 years."), ("It rose 5%.", "It fell 5%.")]
)
def test_a_masked_address_elsewhere_hides_no_contradiction(result, answer):
    assert "ungrounded_answer" in dict(alarms(as_spans(lookup("I am [REDACTED:email]. What of it?", result, answer))))
