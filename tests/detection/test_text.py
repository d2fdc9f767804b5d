import pytest
from detection.matching import as_written, derivable, look_alike

from detection.text import Text, tokenise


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
    assert as_written(Text("zurich airport").terms, Text("Flights to Zürich Airport today")) == "Zürich Airport"
    assert as_written({"金沙", "沙大", "大桥"}, Text("据说金沙大桥很长")) == "金沙大桥"


def test_a_sum_of_known_numbers_is_derivable_and_a_slip_is_not():
    assert derivable("91.78", {"88.23", "7.25", "0.9613"})
    assert not derivable("97.18", {"88.23", "7.25", "0.9613"})
    assert look_alike("91.78", "97.18")
    assert not look_alike("91.78", "40.25")
