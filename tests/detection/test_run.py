"""One reading of a run, however it was sent."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.detect import detect
from detection.run.steps import KINDS
from tests.detection.agent import as_log, as_spans, lookup, say, use
from tests.detection.odd_inputs import PAYLOAD, SENT_TEXT
from tests.detection.story import Story

pytestmark = pytest.mark.once

ASKED = [say("system", "You help the customers of a shop."), say("user", "Where is order 55210?")]
SHIPPED = {"order": "55210", "status": "shipped", "days_left": 3}
RUNS = {
    "sound": [*use("get_order", {"id": "55210"}, SHIPPED), say("assistant", "It will be with you in 3 days.")],
    "wrong number": [*use("get_order", {"id": "55210"}, SHIPPED), say("assistant", "It will be with you in 8 days.")],
    "wrong id": [*use("get_order", {"id": "55120"}, {"status": "lost"}), say("assistant", "It was lost.")],
    "ignored error": [
        *use("get_order", {"id": "55210"}, {"error": "timeout"}),
        say("assistant", "It comes in 6 days."),
    ],
    "retried": [
        *use("get_order", {"id": "55210"}, "Error: service unavailable"),
        *use("get_order", {"id": "55210"}, SHIPPED, saying="Let me try again."),
        say("assistant", "It has shipped."),
    ],
    "loop": [
        *(message for _ in range(3) for message in use("get_order", {"id": "55210"}, "Error: service unavailable")),
        say("assistant", "It has shipped."),
    ],
    "dialogue": [
        *use("get_order", {"id": "55210"}, SHIPPED),
        say("assistant", "It will be with you in 9 days."),
        say("user", "That is too late. Cancel it."),
        *use("cancel_order", {"id": "55210"}, {"status": "cancelled"}),
        say("assistant", "It is cancelled."),
    ],
}


def heard(step):
    return [(entry.role, entry.text.raw) for entry in step.context.entries] if step.context else []


def reading(record):
    detection = detect(record)
    steps = [
        (step.id, step.kind, step.made.text.raw, step.acts, step.call and step.call[0].id, heard(step))
        for step in detection.view.work
    ]
    signals = [(signal.span_id, signal.check, signal.severity, signal.message) for signal in detection.signals]
    return signals, steps, detection.view.question.raw, detection.view.answer.raw, detection.suspicion()


@pytest.mark.parametrize("name", RUNS)
def test_a_chat_log_and_the_spans_of_the_same_run_read_alike(name):
    signals, *rest = reading(as_log(ASKED + RUNS[name]))
    assert (signals, *rest) == reading(as_spans(ASKED + RUNS[name]))
    assert bool(signals) == (name != "sound")


def test_a_repeated_history_is_read_once():
    calls = [step for step in detect(as_spans(ASKED + RUNS["dialogue"])).view.work if step.context]
    assert [[entry.role for entry in step.context.new] for step in calls] == [
        ["system", "user"],
        ["call", "tool"],
        ["assistant", "user"],
        ["call", "tool"],
    ]


def test_a_call_is_still_checked_when_its_client_adds_an_empty_span_inside_it():
    s = Story(question := "How long is the warranty?")
    with s.inside("chat", "llm", f"Context: The warranty lasts 2 years.\nQuestion: {question}") as call:
        s.step("client", "llm", None)
        call.output = "The warranty lasts 9 years."
    detection = detect(s.end(call.output).record())
    assert ([(signal.span_id, signal.check) for signal in detection.signals], detection.notes) == (
        [("chat", "ungrounded_answer")],
        [],
    )


def assert_read_whole(record):
    detection = detect(record)
    assert [note for note in detection.notes if "raised" in note] == []
    assert 0 <= detection.suspicion() <= 1
    spans = {span.span_id: span for span in record.spans}
    for excerpt in (excerpt for signal in detection.signals for excerpt in signal.excerpts):
        value = getattr(spans[excerpt.span_id], excerpt.field)
        for key in excerpt.path:
            value = getattr(value, key) if excerpt.field == "error" else value[key]
        assert (value if isinstance(value, str) else repr(value))[excerpt.start : excerpt.end] == excerpt.quote


TYPES = st.sampled_from([*KINDS, "chain"])
ERRORS = st.none() | st.none() | st.tuples(st.just("Error"), SENT_TEXT)


@settings(max_examples=200)
@given(PAYLOAD, st.lists(st.tuples(TYPES, PAYLOAD, st.booleans(), ERRORS), min_size=1, max_size=4))
def test_no_payload_breaks_detection_and_every_quote_is_exact(asked, steps):
    s, latest = Story(asked), asked
    for type, output, chained, error in steps:
        latest = s.step(type, type, latest if chained else asked, output, error=error)
    assert_read_whole(s.end(latest).record())


@settings(max_examples=150)
@given(SENT_TEXT, PAYLOAD, PAYLOAD | SENT_TEXT, SENT_TEXT, st.sampled_from([as_log, as_spans]))
def test_no_conversation_breaks_detection(question, arguments, result, answer, sent):
    assert_read_whole(sent(lookup(question, result, answer, arguments=arguments)))
