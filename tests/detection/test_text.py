import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.text import Text
from detection.text.expressions import evaluate, wrong_sums
from detection.text.figures import Figures
from detection.text.patterns import Phrases
from detection.text.sentences import sentences
from detection.text.values import look_alike
from detection.text.words import locate, tokenise
from tests.detection.odd_inputs import TEXT

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("$1,200.50", "1200.5"),
        ("1.234,5 €", "1234.50"),
        ("Café MÜNCHEN", "cafe munchen"),
        ("５０ｋｇ", "50 kg"),
        ("٣٤", "34"),
        ("\\u5317\\u4eac", "北京"),
        ("2026-03-02", "2026/3/2"),
    ],
)
def test_two_ways_of_writing_give_the_same_words(first, second):
    assert tokenise(first) == tokenise(second) != []


def test_a_decimal_is_not_its_digits():
    assert Text("12.5").terms.isdisjoint(Text("125 and 12 and 5").terms)


def test_forms_of_a_word_share_a_term_and_function_words_have_none():
    assert Text("the centers were cancelled").terms == Text("centered cancellation").terms
    assert Text("в Москве").terms == Text("Москва").terms


def test_a_phrase_is_found_inside_unspaced_text():
    assert Text("金沙大桥").spaced in Text("据说金沙大桥全长900米。").spaced


def test_names_are_capitals_that_do_not_merely_open_a_sentence():
    assert Text("Where does Ada live? Perhaps in Leeds.").names == Text("ada leeds").terms
    assert Text("Wie hoch ist der Turm von Anke Vogel?").names == Text("anke vogel").terms


def test_terms_are_shown_as_they_were_written():
    assert Text("Flights to Zürich Airport today").as_written(Text("zurich airport").terms) == "Zürich Airport"
    assert Text("据说金沙大桥很长").as_written({"金沙", "沙大", "大桥"}) == "金沙大桥"


@pytest.mark.parametrize("forms", ["play plays played playing", "family families", "apply applied", "pay paid"])
def test_inflections_are_one_term(forms):
    assert len(Text(forms).terms) == 1


def support(written, source):
    return {found.how for found in Figures([Text(source)]).account_for(Text(written).values).values()}


def test_a_sum_of_known_numbers_is_derived_and_a_slip_is_not():
    assert support("91.78", "88.23 plus 7.25, at a rate of 0.9613") == {"derived"}
    assert support("97.18", "88.23 plus 7.25, at a rate of 0.9613") == {"missing"}
    assert look_alike("91.78", "97.18")
    assert not look_alike("91.78", "40.25")


@settings(max_examples=300)
@given(TEXT)
def test_all_that_is_read_from_any_text_points_into_it(raw):
    text = Text(raw)
    for stretches in (list(sentences(raw)), locate(raw, text.terms), [(v.start, v.end) for v in text.values]):
        assert all(0 <= start < end <= len(raw) for start, end in stretches)
        assert stretches == sorted(stretches)
    assert text.names | text.numbers <= text.terms
    assert all(written in raw for written, _ in wrong_sums(text))


@settings(max_examples=300)
@given(TEXT)
def test_any_text_states_its_own_values(raw):
    assert support(raw, raw) <= {"stated"}


FORMS = st.sampled_from(
    [
        "{:.2f}".format,
        "${:,.2f}".format,
        lambda amount: f"{amount:,.2f} €".translate(str.maketrans(",.", ".,")),
        lambda amount: f"{amount:,.2f} €".translate(str.maketrans(",.", " ,")),
        lambda amount: f'{{"total": {amount}}}',
    ]
)


@given(st.integers(100, 10**10), FORMS, FORMS)
def test_an_amount_is_the_same_in_any_format(cents, said, kept):
    assert support(said(cents / 100), kept(cents / 100)) == {"stated"}


DATES = st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%B %d, %Y", "%d.%m.%Y", "%m/%d/%Y", "%b %d %Y"])


@given(st.dates(date(1950, 1, 1), date(2090, 1, 1)), DATES, DATES)
def test_a_date_is_the_same_in_any_format_and_another_year_is_not(day, said, kept):
    assert support(day.strftime(said), day.strftime(kept)) == {"stated"}
    assert support(day.replace(year=day.year + 1, day=1).strftime(said), day.strftime(kept)) == {"missing"}


@given(st.integers(2, 9999), st.sampled_from("+-*"), st.integers(2, 9999))
def test_working_is_wrong_only_where_it_does_not_add_up(first, sign, second):
    right = {"+": first + second, "-": first - second, "*": first * second}[sign]
    assert evaluate(f"{first:,} {sign} {second}") == right
    assert list(wrong_sums(Text(f"So {first} {sign} {second} = {abs(right):,}."))) == []
    assert [found for _, found in wrong_sums(Text(f"So {first} {sign} {second} = {2 * abs(right) + 7}."))] == [right]


@pytest.mark.parametrize("working", ["60 euros x 2 x 3 = 360", "20% of 50 + 10 = 20", "So (2 + 3) * 4 = 20"])
def test_the_tail_of_a_sum_is_not_taken_for_the_whole(working):
    assert list(wrong_sums(Text(working))) == []


def test_a_long_listing_is_compared_without_reading_the_source_for_each_value(monkeypatch):
    read = []
    monkeypatch.setattr("detection.text.figures.tokenise", lambda raw: read.append(raw) or tokenise(raw))
    codes = Text(" ".join(f"Order A-{number}." for number in range(1000, 1200)))
    source = Figures([codes])
    assert [source.holders(code) for code in codes.values] == [[code] for code in codes.values]
    assert len(read) == 2 * 200


def test_the_letters_of_a_code_spell_no_number():
    assert [value.written for value in Text("Flight OS603 has Two stops.").values] == ["OS603", "Two"]


@pytest.mark.parametrize(
    ("raw", "key"),
    [
        ('{"order": {"totalCents": 1250}}', ("total", "cents")),
        ('{\\"total_cents\\": \\"1250\\"}', ("total", "cents")),
        ("- **Total due:** $1250", ("total", "due")),
        ("total = 1250", ("total",)),
        ("It came to 1250", ()),
    ],
)
def test_a_value_knows_the_name_of_its_field(raw, key):
    assert Text(raw).values[0].key == key


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["No", "sé", "n’t", "data", "я", "—", " ", "\n", "\ud800"])).map("".join))
def test_phrases_are_found_just_as_re_finds_them(raw):
    pattern = r"\bno sé\b|^\W*no$|n['’]t \w+ data"
    found, expected = Phrases(pattern).search(raw), re.search(pattern, raw, re.I)
    assert (found and found.span()) == (expected and expected.span())
