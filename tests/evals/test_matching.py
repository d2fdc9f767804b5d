import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.answer_matching import items
from detection.readers import encoder
from evals.matching.meaning import difference
from evals.runs.checks import run_checks
from evals.specs import CaseSpec
from tests.conftest import need

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    ("question", "expected", "right", "wrong"),
    [
        ("", "$150 per night", "It is $150 a night.", "It is $150 a week."),
        ("", "25 euros", "€25", "$25"),
        ("", "2 hours", "120 minutes", "2 minutes"),
        ("", "4", "It is four.", "It is -4, or 14, or 4.5."),
        ("", "3.14", "3.14159", "3.1"),
        ("", "107505301260286111", "No. 107505301260286111", "107505301260286112"),
        ("", "5 days", "Five days, or so they say.", "3-5 days"),
        ("", "30 days", "Items can't be returned after 30 days.", "It is 30 or 90 days."),
        ("", "30 days", "<think>90 days?</think>30 days", "90 days.\n\nSources:\n[1] Returns take 30 days."),
        ("", "Sales rose 12%", "Sales increased by 12 percent.", "Sales fell 12%."),
        ("", "Basic costs $10", "Pro is $30, and Basic is $10.", "Pro is $10, and Basic is $30."),
        ("", "Canberra", "Canberra, not Sydney.", "I'm not sure whether it is Canberra."),
        ("", "Apex sued Borealis", "Borealis was sued by Apex.", "Apex was sued by Borealis."),
        ("", "It is closed", "It isn't open.", "It is not closed."),
        ("", "hypertension", "It is Hypertension.", "It is hyperthyroid."),
        ("", "B", "The answer is B.", "The answer is C."),
        ("", "十二年", "保修期是十二年。", "保修期是两年。"),
        ("Are dogs allowed?", "Yes", "Dogs are permitted.", "Sure, I can help! Dogs are not allowed."),
        ("Is it open?", "No", "It's a holiday, so no.", "Service unavailable"),
        ("Is Basic or Pro cheaper?", "Basic", "Basic is cheaper than Pro.", "Pro is cheaper. Basic has more."),
    ],
)
def test_the_facts_decide_and_not_the_words(question, expected, right, wrong):
    assert difference(right, expected, question) is None
    assert difference(wrong, expected, question)


def test_the_encoder_adds_synonyms_and_without_it_the_reason_names_the_word(monkeypatch, tmp_path):
    need(encoder.is_installed(), "the encoder")

    def check(answer):
        (result,) = run_checks(CaseSpec(input="What is for sale?", expected="A leather sofa"), answer, None)
        return result

    assert (check("We sell a couch in leather.").outcome, check("We sell a leather chair.").outcome) == (
        "passed",
        "failed",
    )
    monkeypatch.setenv("TRACELENS_ENCODER", str(tmp_path))
    assert check("We sell a couch in leather.").reason.endswith("it lacks “sofa”.")


def test_a_change_does_not_undo_what_the_tuning_pairs_taught():
    pairs = items("tuning")
    assert sum(not difference(item.right, item.expected, item.question) for item in pairs) >= 0.93 * len(pairs)
    assert sum(not difference(item.wrong, item.expected, item.question) for item in pairs) <= 0.005 * len(pairs)


@given(st.sampled_from(items("tuning")), st.sampled_from(["", "I don't know.", "Error 503", "Sorry, try again later."]))
def test_no_answer_is_never_a_right_one(item, nothing):
    assert difference(nothing, item.expected, item.question)


@given(st.integers(2, 10**18), st.integers(2, 10**18), st.sampled_from(["{} days", "${}", "{:,} units", "order {}"]))
def test_a_number_matches_only_itself(first, second, shape):
    assert (difference(f"It is {shape.format(second)}, I see.", shape.format(first)) is None) == (first == second)


PIECES = st.sampled_from(
    [*"-,.:()$%?\n ", " not ", " or ", "Yes", "3", "1st", "May 5", "9 pm", "un", " a ", "汉", "Ab"]
)


@given(*[st.text() | st.lists(PIECES).map("".join)] * 3)
def test_any_text_can_be_compared_and_is_the_same_as_itself(answer, expected, question):
    assert difference(answer, expected, question) != ""
    assert difference(expected, expected, question) is None
