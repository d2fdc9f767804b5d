import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.grounding import check
from tests.detection.odd_inputs import TEXT

pytestmark = pytest.mark.once

POLICY = (
    "Orders can be returned within 30 days of delivery. Refunds are paid to the original card. Gift cards are not "
    "refundable. Maria Keller founded the company in Lisbon in 1998, and it earned $3.47 million in 2023-24."
)
HOTEL = {
    "name": "Hotel Aurora",
    "pets_allowed": False,
    "has_sauna": True,
    "shuttle": None,
    "parking": {"street": False, "garage": True},
    "address": "4 Mill Street",
    "reception": {"Monday": "8:00-20:00", "Tuesday": "8:00-20:00", "Saturday": "10:00-14:00"},
}


def prompt(context, question="What does it say?"):
    return f"Answer from the context.\n\nContext: {context}\n\nQuestion: {question}"


def marked(answer, source, **options):
    return [answer[found.start : found.end] for found in check(answer, source, **options).findings]


@pytest.mark.parametrize(
    ("answer", "words", "kind"),
    [
        ("You can return orders within 45 days of delivery.", "45", "number"),
        ("Orders can be returned within 7 days.", "7", "number"),
        ("Orders can be returned within sixty days.", "sixty", "number"),
        ("It earned $3.47 billion.", "3.47 billion", "number"),
        ("Porto", "Porto", "name"),
        ("The company was founded by Anna Fischer.", "Anna Fischer", "name"),
        ("Anna Fischer founded the company.", "Anna Fischer", "name"),
        ("The company was founded in March 1998.", "March", "time"),
        ("Gift cards are refundable.", "cards are refundable", "negation"),
        ("Refunds are not paid to the original card.", "not paid", "negation"),
        ("cheque", "cheque", "content"),
        ('{"answer": "Porto", "confidence": 0.93}', "Porto", "name"),
    ],
)
def test_a_value_that_the_source_contradicts_is_hard_evidence(answer, words, kind):
    result = check(answer, prompt(POLICY))
    first = result.findings[0]
    assert (result.ungrounded, result.hard, answer[first.start : first.end], first.kind) == (True, True, words, kind)
    assert words in result.message


@pytest.mark.parametrize(
    "answer",
    [
        "Lisbon",
        "30 days",
        "Yes.",
        "¡Hola! 30 days.",
        "Thirty days.",
        "Sure! You can return your order within 30 days of delivery [1]. Is there anything else I can help with?",
        "No, gift cards aren't refundable.",
        "According to passage 2, Keller's company earned about $3.5 million in 2024.",
        "It was founded in the 1990s.",
        "1. Return the order.\n2. The refund is paid to the original card.",
        "I'm sorry, but I don't know who runs the Berlin office.",
        "The context does not mention shipping to Canada.",
        "Thought: I should search for the Berlin office.\nAction: search_v2",
        "Refunds are paid to the original card.\n```python\nrefund(order_id=991, Timeout=77)\n```",
        "<think>Perhaps it is Madrid, in 2001.</think>Lisbon",
        '```json\n{"city": "Lisbon", "score": 0.87}\n```',
        "",
    ],
)
def test_a_faithful_answer_or_one_that_states_nothing_passes(answer):
    assert not check(answer, prompt(POLICY)).ungrounded


@pytest.mark.parametrize(
    ("source", "same", "other"),
    [
        ("1,200 seats", "1200 seats", "1300 seats"),
        ("1.200,50 euros", "1,200.50 euros", "1,200.80 euros"),
        ("1,200 seats", "1.2k seats", "1.4k seats"),
        ("twenty-five thousand seats", "25,000 seats", "26,000 seats"),
        ("2 , 500 seats", "2,500 seats", "2,600 seats"),
        ("2 500 seats", "2,500 seats", "2,600 seats"),
        ("3 to 5 million seats", "3 million seats", "4 million seats"),
        ("487 seats", "about 500 seats", "500 seats"),
        ("18.46 degrees", "18.5 degrees", "18.7 degrees"),
        ("a share of 0.25", "25%", "35%"),
        ("100 miles", "161 km", "190 km"),
        ("212°F", "100°C", "80°C"),
        ("120 adults and 45 children", "165 people", "166 people"),
        ("4 seats at $12.50", "$50", "$51"),
        ("17:30", "5:30 pm", "5:30 am"),
        ("slot 1:3pm", "3 pm", "4 pm"),
        ("the UN Security Council", "the United Nations Security Council", "the Arab League Security Council"),
        ("2026-03-04T09:15:00Z", "March 4, 2026 at 9:15 am", "April 4, 2026"),
        ("order 107505301260286111", "107505301260286111", "107505301260286112"),
        ("order INV-2041", "INV-2041", "INV-2042"),
        ("三十天", "30天", "40天"),
        ("35000人", "3.5万人", "4.5万人"),
        ("Salem, OR", "Salem, Oregon", "Salem, Ohio"),
        ("the World Health Organization", "the WHO", "the IMF"),
        ("Zürich", "Zurich", "Geneva"),
        ("Australia", "Australia", "Austria"),
    ],
)
def test_values_are_compared_by_meaning(source, same, other):
    assert not check(same, prompt(source)).ungrounded
    assert check(other, prompt(source)).ungrounded


@pytest.mark.parametrize(
    "send",
    [
        lambda value: value,
        lambda value: f"Describe this.\n{value}",
        lambda value: f"Describe this.\n{json.dumps(value, indent=2)}",
        lambda value: [{"role": "user", "content": "Describe it."}, {"role": "tool", "content": json.dumps(value)}],
        lambda value: {"payload": json.dumps(value)},
    ],
)
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("Pets are allowed at Hotel Aurora.", ["Pets"]),
        ("Hotel Aurora has no sauna.", ["sauna"]),
        ("Hotel Aurora offers a shuttle.", ["shuttle"]),
        ("Reception is open Monday to Tuesday from 10 am to 2 pm.", ["Monday to Tuesday from 10 am to 2 pm"]),
        ("Hotel Aurora does not offer street parking, pets or a sauna.", ["sauna"]),
        ("Hotel Aurora is known as a sauna, and pets are not allowed.", []),
        ("Reception is open daily.", ["daily"]),
        ("Reception is open 8:00 to 20:00 on most days, and 10:00 to 14:00 on Saturday.", []),
        (
            "Reception is open 8:00 to 20:00 on most days, and 8:00 to 14:00 on Saturday.",
            ["8:00 to 20:00 on most days, and 8:00 to 14:00 on Saturday"],
        ),
        ("Reception is open 8 am to 8 pm on Monday, but on Saturday 10 am to 2 pm.", []),
        (
            "Open 8 am to 8 pm on Monday, but Saturday 8 am to 2 pm.",
            ["8 am to 8 pm on Monday, but Saturday 8 am to 2 pm"],
        ),
        ("Hotel Aurora has a sauna and garage parking, but pets are not allowed.", []),
        ("Hotel Aurora is at 4 Mill Street.", []),
        ("Whether there is a shuttle is not known.", []),
        ("Reception is open from 8 am to 8 pm on Monday and Tuesday, and from 10 am to 2 pm on Saturday.", []),
    ],
)
def test_fields_are_read_however_the_data_was_sent(send, answer, words):
    assert marked(answer, send(HOTEL)) == words


@pytest.mark.parametrize(
    ("answer", "words"),
    [("42.", "42"), ("Refunds are paid at 4 pm.", "4 pm"), ("Refunds carry a fee of seventy euros.", "seventy")],
)
def test_a_value_that_is_merely_absent_is_marked_and_proves_nothing(answer, words):
    assert marked(answer, prompt(POLICY))[0] == words
    assert not check(answer, prompt(POLICY)).hard


def test_each_wrong_number_is_marked():
    assert marked("Returns take 45 days. Refunds take 17 days.", prompt(POLICY)) == ["45", "17"]


def test_a_unit_does_not_speak_of_a_null_field():
    source = {"name": "Hotel Aurora", "hours": None, "desk": "24/7"}
    assert marked("Hotel Aurora has a 24-hour desk.", source, sourced=True) == []
    assert marked("Hotel Aurora has long hours.", source, sourced=True)[:1] == ["hours"]


ORDER = {
    "id": "A-17",
    "city": "Paris",
    "arrives": "2026-03-05",
    "delivered": False,
    "in_stock": False,
    "gift_wrap": True,
}


def after_tool(question):
    return [
        {"role": "system", "content": "You are a shop's agent. Plan your steps, and write a short plan first."},
        {"role": "user", "content": question},
        {"role": "tool", "content": json.dumps(ORDER)},
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "Your order A-17 will be delivered on Thursday, March 5.",
        "That item is out of stock right now.",
        "Good news! Order A-17 arrives in Paris, France on 5 March 2026.",
        "## Shipment Tracker\nOrder A-17 arrives on 2026-03-05.\n\nCustomer Happiness Crew",
        "It hasn't been delivered yet, and comes with gift wrap.",
    ],
)
def test_a_chatty_reply_from_a_tools_result_is_not_hard_evidence(answer):
    assert not check(answer, after_tool("Where is my order?")).hard


@pytest.mark.parametrize(
    ("answer", "words"),
    [("Yes, it is in stock.", "stock"), ("It was delivered.", "delivered"), ("It arrives on Friday.", "Friday")],
)
def test_the_users_question_does_not_excuse_contradicting_a_tool(answer, words):
    given = after_tool("Is it in stock, or was it delivered?")
    assert check(answer, given).hard
    assert marked(answer, given) == [words]


def test_records_that_differ_in_a_field_contradict_nothing():
    rooms = [{"room": "Attic", "balcony": False}, {"room": "Suite", "balcony": True}]
    assert not check("The Suite has a balcony.", rooms).ungrounded


def test_a_requests_own_settings_are_not_facts():
    request = {"stream": False, "messages": [{"role": "user", "content": prompt("A stream runs past the mill.")}]}
    assert not check("A stream runs past the mill.", request).ungrounded


def test_invented_content_is_located_in_its_sentence_and_is_soft():
    answer = (
        "Orders can be returned within 30 days of delivery. Couriers collect parcels from lockers, supermarkets and "
        "petrol stations. Refunds are paid to the original card."
    )
    result = check(answer, prompt(POLICY))
    assert (result.ungrounded, result.hard) == (True, False)
    assert marked(answer, prompt(POLICY)) == ["Couriers", "parcels from lockers, supermarkets and petrol stations"]


@pytest.mark.parametrize(
    "source",
    [
        "Who wrote Dracula?",
        {"question": "Who wrote Dracula?"},
        {"model": "m", "temperature": 0, "max_tokens": 9, "messages": [{"role": "user", "content": "Who wrote it?"}]},
        [
            {"role": "system", "content": "You are a librarian. " + "Keep every reply polite, short and plain. " * 9},
            {"role": "assistant", "content": POLICY},
            {"role": "user", "content": "Who wrote Dracula?"},
        ],
        f"Rewrite the user's question as a search query.\nContext: {POLICY}",
        f"Write a short story.\nContext: {POLICY}",
        None,
    ],
)
def test_a_call_with_no_source_or_another_task_is_not_judged(source):
    assert check("It was Bram Stoker, in 1897.", source).score == 0


def test_the_caller_may_know_that_a_source_was_given():
    assert marked("Porto", "Keller lives in Lisbon. Where does she live?", sourced=True) == ["Porto"]


def test_a_question_about_plans_is_still_a_question():
    assert check("Porto", prompt(POLICY, "Where should I go to make a business plan?")).hard


def test_a_question_does_not_count_as_a_statement_to_contradict():
    source = prompt("Shops take back shoes and coats.", "Are hats returnable?")
    assert not check("Hats are not returnable.", source).hard


@pytest.mark.parametrize(
    ("source", "faithful", "wrong", "words"),
    [
        ("资料：公司成立于1998年，总部位于北京。退货期限为30天。", "公司的总部位于北京。", "上海", "上海"),
        ("资料：公司成立于1998年，总部位于北京。退货期限为30天。", "退货期限是30天。", "退货期限为45天。", "45"),
        ("文脈: 会社は1998年に東京で設立された。", "東京で設立されました。", "大阪", "大阪"),
        (
            "Контекст: Компания основана в Москве в 1998 году.",
            "Она основана в Москве.",
            "Она основана в Казани.",
            "Казани",
        ),
        (
            "Kontext: Die Rückgabe ist 30 Tage möglich.",
            "Die Frist für die Rückgabe ist 30 Tage.",
            "Es sind 14 Tage.",
            "14",
        ),
        (prompt(POLICY), "Los pedidos se pueden devolver en un plazo de 30 días.", "El plazo es de 90 días.", "90"),
        (prompt(POLICY), "订单可以在送达后30天内退货。", "订单可以在送达后90天内退货。", "90"),
    ],
)
def test_other_languages_and_translations(source, faithful, wrong, words):
    assert not check(faithful, source).ungrounded
    assert marked(wrong, source)[0] == words


def test_escaped_chinese_in_printed_json_is_read_as_text():
    assert not check("北京", prompt(json.dumps({"city": "北京"}))).ungrounded


@settings(derandomize=True, max_examples=400, deadline=None)
@given(TEXT, TEXT)
def test_findings_point_inside_the_answer_for_any_text(answer, source):
    result = check(answer, f"{HOTEL} {source}", sourced=True)
    assert 0 <= result.score <= 1
    assert result.ungrounded == bool(result.findings)
    assert all(0 <= found.start < found.end <= len(answer) for found in result.findings)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**12), st.sampled_from(["{}", "{:,}", "{:.2f}", "{:,.1f}"]))
def test_a_number_is_supported_in_any_format(number, form):
    assert not check(f"The total is {form.format(number)}.", prompt(f"The total is {number}.")).ungrounded


def test_a_timetable_of_every_day_holds_seven_days():
    days = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
    assert not marked("It is open seven days a week.", prompt(dict.fromkeys(days, "9:00-17:00")))
    assert marked("It is open seven days a week.", prompt(dict.fromkeys(days[:5], "9:00-17:00")))
