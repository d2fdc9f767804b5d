"""Which of the steps that read, reword and recall is to blame."""

from datetime import timedelta

import pytest

from detection.detect import detect
from forensics.diagnose import diagnose, rank
from forensics.offline import diagnose_all
from forensics.ranking import readers
from ingest.merge import build_record
from tests.detection.agent import as_spans, lookup, say
from tests.detection.story import Story
from tracelens_client.wire import Flag, Trace

pytestmark = pytest.mark.once
CHAT = [
    ("I am planning a trip to the coast with my dog.", "That sounds lovely, tell me more about it."),
    ("We would rather take the night train than fly.", "Understood, the night train it is."),
]


def test_a_model_that_read_another_field_is_told_which_the_question_names():
    messages = lookup("What is the deposit for the van?", {"rent": 240, "deposit": 410}, "It comes to 240.")
    detection = detect(as_spans(messages))
    assert '"deposit"' in diagnose(detection, blame="3").verdict
    [clue] = (each for each in readers.clues(rank(detection).lineage, None) if each.name == "read another field")
    assert clue.finding.message == 'did not give "410", which stands under "deposit"'


def test_a_model_that_only_rewords_a_draft_is_not_blamed_for_it():
    s = Story(question := "Which ferry is quickest?")
    table = s.step("ferries", "tool", {}, "The Puffin takes 95 minutes. The Gannet takes 70 minutes.")
    draft = s.step("analyse", "llm", f"{question}\n{table}", "Quickest: Puffin, 95 minutes.")
    answer = s.step("polish", "llm", f"Reword this kindly.\n{draft}", "Take the Puffin, which needs 95 minutes.")
    assert diagnose(detect(s.end(answer).record(flag=True))).root_cause.span_id == "analyse"


def recalled(history):
    """The diagnosis of a flagged third turn, in which this history was loaded."""
    records = []
    for number, (said, reply) in enumerate([*CHAT, ("So what should I book?", "Book the morning flight.")]):
        s, trace_id = Story(said), f"turn{number}"
        turns = history if number == len(CHAT) else CHAT[:number]
        loaded = [say(role, text) for turn in turns for role, text in zip(("user", "assistant"), turn, strict=True)]
        s.step("load_history", "tool", {"session": "s"}, loaded)
        for span in s.end(s.step("reply", "llm", [*loaded, say("user", said)], reply)).spans:
            span.trace_id = trace_id
            span.start_time, span.end_time = (at + timedelta(minutes=number) for at in (span.start_time, span.end_time))
        flags = [Flag(trace_id=trace_id)] if number == len(CHAT) else []
        records.append(build_record(Trace(trace_id=trace_id, session_id="s"), s.spans, flags))
    return list(diagnose_all(records))[-1]


@pytest.mark.parametrize(
    ("history", "said"),
    [
        (CHAT[:1], "without its last turn"),
        ([("My boss needs me in Milan for breakfast.", "Then an early plane would suit best.")], "nobody had said"),
    ],
)
def test_a_history_that_is_behind_or_of_another_session_is_the_cause(history, said):
    found = recalled(history)
    assert found.root_cause.span_id == "load_history"
    assert said in found.verdict


def test_a_whole_history_is_not_blamed():
    assert recalled(CHAT).root_cause.span_id == "reply"
