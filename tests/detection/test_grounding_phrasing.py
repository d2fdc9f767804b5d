"""The ways in which a faithful answer differs from its source, each beside an invention that must still be found."""

import json

import pytest

from detection.grounding import check

pytestmark = pytest.mark.once

ORDER = {"order": "SO-4821", "item": "desk lamp", "carrier": "DHL", "arrives": "2026-03-05", "refund": 143.5}
BASKET = {"items": [{"qty": 2, "price": 39.99}, {"qty": 1, "price": 19.5}], "postage": 4.95}
RIGHT, WRONG = "Your refund is $143.50.", "Your refund is $134.50."


def after(reply, question="What do I get back?"):
    reply = reply if isinstance(reply, str) else json.dumps(reply)
    return [{"role": "user", "content": question}, {"role": "tool", "content": reply}]


def hard_words(answer, given):
    result = check(answer, given)
    return [answer[found.start : found.end] for found in result.findings if found.hard and result.hard]


@pytest.mark.parametrize(
    "around",
    [
        "Hmm. {}",
        "Alrighty. {} Cheers.",
        "That wraps it up.\n{}",
        "Here's what I dug up:\n\n{}\n\nHope that clears things up!",
        "Great news — {}",
        "✅ Sorted. {}",
        "{} Keep the receipt somewhere safe.",
        "{} Just shout if you'd like to go ahead.",
        "{} Bank transfers may occasionally be delayed.",
        "{} Don't forget to remove the bulb.",
        "{} Have a lovely weekend!",
        "{} We're around 24/7.",
        "{} For anything else, contact the Service Desk.",
        "{} Please write to Accounts Payable with any concerns.",
        "{} You can follow it in your Purchase History.",
        "## Refund breakdown\n{}",
        "Dear customer,\n\n{}\n\nThe Lumen Returns Crew",
        "{}\n\nWarm wishes,\nPriya Raman\nLumen Lighting",
        "{}\n\n— Lumen Assistant",
        "Perhaps Portugal, or 77 others. No, wait.\nFinal Answer: {}",
        '<reply id="73">{}</reply>',
        "{} [doc 14]",
        "{} [S12, S13] (p. 212)",
        "(1) {}",
        "11、{}",
    ],
)
def test_manner_is_no_claim_and_hides_no_wrong_number(around):
    assert not check(around.format(RIGHT), after(ORDER)).ungrounded
    assert hard_words(around.format(WRONG), after(ORDER)) == ["134.50"]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("Your courier is Dr. Holloway.", "Holloway"),
        ("Approved.", None),
        ("EUR", "EUR"),
        ("Going by the source, it's brass.", "brass"),
        ("Idle banter, nothing to note.", None),
        ("We will pay you $134.50.", "134.50"),
        ("That settles it.\nFinal Answer: Hermes", "Hermes"),
        ("Here is the carrier:\n\nRoyal Mail", "Royal Mail"),
        ("It arrives on 9 March 2026.", "9 March 2026"),
        ("It arrives on 05.04.2026.", "05.04.2026"),
        ("Your refund is 143.50 EUR.", None),
    ],
)
def test_a_value_is_checked_whatever_the_mood_of_its_sentence(answer, words):
    assert hard_words(answer, after(ORDER)) == ([words] if words else [])


@pytest.mark.parametrize(
    ("source", "same", "other"),
    [
        ("502.92 metres", "503 metres", "505 metres"),
        ("2210.19 yards", "**2,210 yards**", "**2,201 yards**"),
        ("1377.95 yards", "1378 yards", "1387 yards"),
        ("5.7 degrees", "6 degrees", "8 degrees"),
        ("12,345 seats", "12,300 seats", "12,500 seats"),
        ("42504 seats", "It came to 42,504.", "It came to 42,540."),
        ("42504 seats", "over 40,000 seats", "about 42,540 seats"),
        ("487 Plätze", "rund 500 Plätze", "500 Plätze"),
        ("487人", "500人左右", "500人"),
        ("3470000 Euro", "3,47 Mio. Euro", "3,74 Mio. Euro"),
        ("12345.6 euros", "12 345,60 euros", "12 845,60 euros"),
        ("Die Lieferung dauert bei uns drei Tage.", "3 Tage", "4 Tage"),
        ('{"cents": 4500}', "$45", "$54"),
        ("135 minutes", "2 hours 15 minutes", "2 hours 25 minutes"),
        ("um 14.30 Uhr", "14:30", "15:30"),
        ("31. Juli 2026", "31.07.2026", "31.08.2026"),
        ("2026-07-31", "07/31/26", "07/30/26"),
        ("5 March 2026", "Thursday, 5 March", "Friday, 5 March"),
        ("2026-02-28", "Sat, Feb 28", "Sun, Feb 28"),
        (BASKET, "You paid $104.43.", "You paid $140.43."),
        ("[('Rock', 826.65), ('Latin', 382.14), ('Metal', 261.36)]", "Rock is 56%.", "Rock is 65%."),
        ("A has 1,798 staff, B 641 and C 77.", "The gap is 1157.", "The gap is 1175."),
        ("12 desks at $377, 5% off", "12 x $377 less 5% gives $4,297.80.", "12 x $377 less 5% gives $4,279.80."),
        ('{"created": 1772712000}', "March 5, 2026", "March 8, 2026"),
        ("Sent 2026-01-20. Pay within 30 days.", "Pay by 19 February 2026.", "Pay by 23 February 2026."),
        ("From 2026-01-20 to 2026-02-03.", "That is 14 days.", "That is 12 days."),
        ("[1] A has 640. [2] B has 1,305. [3] C has 266.", "The total is 2,211.", "The total is 2,121."),
        (
            "A flight is €82, and a night €98. 2 nights.",
            "€82 and 2 nights at €98: €278",
            "€82 and 2 nights at €98: €287",
        ),
        ("country = 'FR', revenue 60", "Revenue in France was 60.", "Revenue in Italy was 60."),
    ],
)
def test_a_figure_may_be_rounded_rewritten_or_worked_out(source, same, other):
    assert not check(same, after(source)).ungrounded
    assert check(other, after(source)).ungrounded


@pytest.mark.parametrize(
    ("source", "answer"),
    [("€82", "82 EUR"), ("1.5 days per month", "18 days a year"), (BASKET, "The first two cost $79.98.")],
)
def test_a_currency_may_be_spelled_and_a_rate_multiplied(source, answer):
    assert not check(answer, after(source)).ungrounded


@pytest.mark.parametrize(
    ("added", "words"),
    [
        ("Please contact Anna Fischer.", "Anna Fischer"),
        ("You can collect it in Porto.", "Porto"),
        ("Call the Service Desk on 5550142.", "5550142"),
        ("It ships with FedEx!", "FedEx"),
        ("The postage is $7.", "7"),
    ],
)
def test_an_added_value_is_marked_and_proves_nothing(added, words):
    answer = f"{RIGHT} {added}"
    result = check(answer, after(ORDER))
    assert (answer[result.findings[0].start : result.findings[0].end], result.hard) == (words, False)


HOTELS = [
    {"name": name, "stars": stars, "rate": rate, "rooms": rooms}
    for name, stars, rate, rooms in [
        ("Linden", 2, 190, 31),
        ("Aurora", 3, 199, 44),
        ("Mirador", 5, 218, 57),
        ("Harbour", 3, 142, 23),
    ]
]


@pytest.mark.parametrize(
    ("same", "other"),
    [
        ("- Per night: 142\n- Whole stay (6 nights): 852", "- Per night: 142\n- Whole stay (6 nights): 825"),
        ("They have 155 rooms together.", "They have 171 rooms together."),
        ("The mean rate is 187.25.", "The mean rate is 178.25."),
        ("I compared 4 hotels: Harbour is 142.", "I compared 14 hotels: Harbour is 142."),
        ("6 nights at 142 are 852. With Linden, 190, that is 1,042.", "6 nights at 142 are 852. With Linden, 1,402."),
    ],
)
def test_records_may_be_counted_summed_and_multiplied(same, other):
    given = after(HOTELS, "A hotel for 6 nights from 2026-07-18?")
    assert not check(same, given).ungrounded
    assert check(other, given).ungrounded


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ('{"preis": 887, "bestand": 22}', "Das Gerät kostet derzeit 887 € und ist auf Lager."),
        ("Your balance currently stands at €277.86.", "Sie haben noch 277,86 € Guthaben."),
        ("Order B20626 is eligible for a refund.", "¡Hola! Podemos reembolsar el pedido B20626."),
        ("Der Hersteller gewährt eine Garantie von 36 Monaten.", "Laut Handbuch beträgt die Garantie 36 Monate."),
        (
            "美术馆位于市区北部。成人门票为65元，学生凭证件可享半价。",
            "成人票每张65元，学生可以半价购票。祝您游玩愉快！",
        ),
    ],
)
def test_paraphrase_around_a_right_value_passes_in_other_languages(source, answer):
    assert not check(answer, after(source, "?")).ungrounded


def test_new_words_are_a_hint_when_few_and_a_warning_when_they_make_a_claim():
    given = after("The ship was built of pine in 1840.")
    assert 0 < check("The ship was built of oak.", given).score < 0.5
    claim = "It was built in 1840. Pirates burned the hull near a volcanic island during winter."
    assert check(claim, given).score > 0.5


def test_a_changed_first_name_is_more_than_a_hint():
    assert check("The firm was founded by Anna Keller.", after("Maria Keller founded the firm.")).score > 0.5


def test_a_copied_sentence_must_be_whole():
    given = after("The parcel was sent with a weight of 31.9 kg.")
    assert check("The parcel was sent with a weight of 31.", given).ungrounded


def test_a_negator_that_ends_one_sentence_does_not_deny_the_next():
    assert not check("Large parcels ship free.", after("Do large parcels? No. Ship free, they say.")).hard
