from forensics.conversation import is_conversation, rank
from forensics.conversation.ranking import READINGS
from forensics.conversation.turns import read_turns
from forensics.conversation.weights import WEIGHTS
from hypothesis import given, settings
from hypothesis import strategies as st

from forensics.families import FAMILIES
from ingest.adapters.files import chat
from ingest.merge import assemble, build_record
from tracelens_client.wire import Flag, Span, Trace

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
    first = rank(invented_data())[0]

    assert (first.span_id, first.family) == ("3", "hallucination")
    assert any("Let us assume" in excerpt.quote for excerpt in first.excerpts)


def test_the_names_of_the_speakers_change_nothing():
    renamed = invented_data(("Terminal", "Orchestrator", "Expert", "甲"))

    assert [(s.span_id, s.probability) for s in rank(renamed)] == [
        (s.span_id, s.probability) for s in rank(invented_data())
    ]


def test_failed_code_is_blamed_on_its_author_and_not_on_the_shell_that_ran_it():
    record = log(("lead", BRIEF), ("coder", FETCH), ("shell", "exit code: 1\nNameError: load"), ("lead", AGREE))

    order = [suspect.span_id for suspect in rank(record)]

    assert order[0] == "1"
    assert order.index("2") > order.index("3")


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

    assert [turn.part for turn in read_turns(record)[:3]] == ["user", "coordinator", "worker"]
    assert rank(record)[0].span_id == "4"


def test_the_user_is_never_a_suspect_and_a_guess_is_never_confident():
    (only,) = rank(log(("user", QUESTION), ("helper", "About nine.")))

    assert only.span_id == "1"
    assert only.probability < 0.8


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


def test_a_result_sent_in_the_name_of_the_user_opens_no_new_exchange():
    record = log(("user", QUESTION), ("helper", FETCH), ("user", "Observation: []"), ("helper", "None."), question=None)

    assert rank(record)[0].span_id == "1"


def test_a_trace_whose_steps_record_inputs_is_no_conversation():
    spans = [Span(trace_id="t", span_id=name, type="llm", input="a", output="b") for name in "xy"]

    assert not is_conversation(build_record(Trace(trace_id="t"), spans))
    assert is_conversation(invented_data())


def test_every_reading_has_a_weight_and_a_known_family():
    assert READINGS.keys() <= WEIGHTS.keys()
    assert {family for family, _ in READINGS.values()} <= FAMILIES.keys()


PIECES = st.sampled_from([FETCH, BRIEF, "exit code: 1", "assume 42", "\n", "İ 1,5", "答案是 42", "x" * 300, "unable"])
TURNS = st.tuples(st.sampled_from(["user", "a", "b", "c"]), st.lists(PIECES | st.text(max_size=9)).map(" ".join))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(TURNS, min_size=1, max_size=8))
def test_any_log_gets_sorted_probabilities_and_exact_quotes(turns):
    record = log(*turns)
    said = {span.span_id: span.output for span in record.spans}

    suspects = rank(record)

    chances = [suspect.probability for suspect in suspects]
    assert chances == sorted(chances, reverse=True)
    assert sum(chances) <= 1.000001
    for excerpt in (excerpt for suspect in suspects for excerpt in suspect.excerpts):
        assert said[excerpt.span_id][excerpt.start : excerpt.end] == excerpt.quote
