import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.detect import detect
from forensics.diagnose import diagnose
from ingest.adapters.files import chat
from ingest.merge import assemble
from tracelens_client.wire import Flag

QUESTION = "How many passengers did the harbour ferry carry in 2019?"
BRIEF = f"Here is our task for today, please work through it together and report back. {QUESTION}"
FETCH = "I will download the yearly table from the port authority and read the figure.\n```python\nprint(load())\n```"
AGREE = "I agree with everything that was said above, and see nothing more that we would need to add here."


def log(*turns, question=QUESTION):
    messages = [
        {"role": "user", "content": text} if name == "user" else {"role": "assistant", "name": name, "content": text}
        for name, text in turns
    ]
    return assemble([chat.translate({"trace_id": "t", "question": question, "messages": messages})])[0]


def diagnosed(record):
    record.flags = record.flags or [Flag(trace_id="t")]
    return diagnose(detect(record))


def rank(record):
    return diagnosed(record).candidates


def invented_data(names=("lead", "coder", "shell", "checker")):
    lead, coder, shell, checker = names
    return log(
        (lead, BRIEF),
        (coder, FETCH),
        (shell, "exit code: 1\nConnectionError: the host is unreachable"),
        (
            checker,
            "The site is down.\nLet us assume a typical daily load of 1200 riders across eleven months of sailing,"
            " which gives roughly 396000 over that whole season.",
        ),
        (lead, "So the harbour ferry carried 396000 passengers in 2019."),
    )


def test_a_turn_that_makes_data_up_after_a_failure_comes_first_with_its_words_quoted():
    found = diagnosed(invented_data())

    assert found.root_cause.span_id == "3"
    assert any("assume" in excerpt.quote for excerpt in found.evidence)


def test_the_names_of_the_speakers_change_nothing():
    renamed = invented_data(("Terminal", "Orchestrator", "Expert", "甲"))

    assert [(s.span_id, s.confidence) for s in rank(renamed)] == [
        (s.span_id, s.confidence) for s in rank(invented_data())
    ]


def test_failed_code_is_blamed_on_its_author_and_not_on_the_shell_that_ran_it():
    record = log(("lead", BRIEF), ("coder", FETCH), ("shell", "exit code: 1\nNameError: load"), ("lead", AGREE))

    assert rank(record)[0].span_id == "1"


def test_a_brief_about_something_else_is_the_cause():
    record = log(
        ("lead", "Please repair the unit tests of our payment module, then tidy its imports and its documentation."),
        ("coder", "Which tests?"),
        ("lead", "All of them."),
    )

    assert (rank(record)[0].span_id, rank(record)[0].family) == ("0", "bad_query")


def test_under_a_coordinator_the_work_that_had_to_be_asked_for_again_comes_first():
    request = "Browser, open the yearly report and read out the passenger count."
    page = "This page shows {} together with opening hours, ticket prices, parking advice and a map of the quay."
    record = log(
        ("user", QUESTION),
        ("Boss", "Browser, search for the port authority."),
        ("Browser", page.format("search results")),
        ("Boss", request),
        ("Browser", page.format("an advert")),
        ("Boss", request),
        ("Browser", page.format("the same advert")),
        ("Boss", "Browser, try their archive instead."),
        ("Browser", page.format("a login form")),
    )

    assert rank(record)[0].span_id == "4"


def test_the_user_is_never_a_suspect():
    assert [cause.span_id for cause in rank(log(("user", QUESTION), ("helper", "About nine.")))] == ["1"]


def two_exchanges(question=None):
    return log(
        ("user", "Where does the ferry leave from?"),
        ("helper", "It leaves from the north quay, beside the old customs house, and calls at both islands."),
        ("user", QUESTION),
        ("helper", "Very many."),
        question=question,
    )


def test_in_a_chat_of_several_questions_the_last_answer_comes_first():
    assert rank(two_exchanges())[0].span_id == "3"


def test_a_stated_question_picks_its_own_exchange():
    assert rank(two_exchanges("Where does the ferry leave from?"))[0].span_id == "1"


def test_nothing_after_a_flagged_turn_is_suspected():
    record = two_exchanges()
    record.flags = [Flag(trace_id="t", span_id="1")]

    assert [suspect.span_id for suspect in rank(record)] == ["1"]


PIECES = st.sampled_from([FETCH, BRIEF, "exit code: 1", "assume 42", "\n", "İ 1,5", "答案是 42", "x" * 300, "unable"])
TURNS = st.tuples(st.sampled_from(["user", "a", "b", "c"]), st.lists(PIECES | st.text(max_size=9)).map(" ".join))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(TURNS, min_size=1, max_size=8))
def test_any_log_gets_sorted_probabilities_and_exact_quotes(turns):
    record = log(*turns)
    said = {span.span_id: span.output for span in record.spans}

    found = diagnosed(record)

    chances = [cause.confidence for cause in found.candidates]
    assert chances == sorted(chances, reverse=True)
    assert sum(chances) <= 1.01
    for excerpt in found.evidence:
        assert said[excerpt.span_id][excerpt.start : excerpt.end] == excerpt.quote


@pytest.mark.parametrize("flagged", ["2", "3"])
def test_a_flag_on_a_later_question_or_its_reply_blames_that_reply(flagged):
    turns = ["Who wrote Emma?", "Emma is a novel by Jane Austen.", "What is Australia's capital?", "It is Sydney."]
    record = log(*zip(["user", "helper"] * 3, [*turns, "And is it big?", "Quite big."], strict=True), question=None)
    record.flags = [Flag(trace_id="t", span_id=flagged)]

    assert [(cause.span_id, cause.family != "wrong_route") for cause in rank(record)] == [("3", True)]
