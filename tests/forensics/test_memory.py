"""Sessions of an app that takes a note after each reply, and reads its notes before the next."""

from datetime import timedelta

import pytest

from forensics.offline import diagnose_all
from ingest.merge import build_record
from tests.detection.story import Story
from tracelens_client.wire import Flag, Trace

RATES = ["Turf costs 14 euros for each square metre.", "The Aster mix holds clover, which draws bees."]


def session(*turns, flagged=True):
    """Each turn is what the user said, the reply and the note."""
    records, notes = [], ""
    for number, (said, reply, note) in enumerate(turns):
        s, trace_id = Story(said), f"turn{number + 1}"
        s.step("load_summary", "tool", {"question": said}, notes)
        s.step("search", "retriever", said, RATES)
        prompt = [{"role": "system", "content": "\n".join([*RATES, notes])}, {"role": "user", "content": said}]
        s.step("reply", "llm", prompt, reply)
        notes = s.step("note", "llm", f"Update the notes.\n{notes}\nCustomer: {said}\nAssistant: {reply}", note)
        for span in s.end(reply).spans:
            span.trace_id = trace_id
            span.start_time, span.end_time = (at + timedelta(minutes=number) for at in (span.start_time, span.end_time))
        flags = [Flag(trace_id=trace_id)] if flagged and number == len(turns) - 1 else []
        records.append(build_record(Trace(trace_id=trace_id, session_id="s"), s.spans, flags))
    return list(diagnose_all(records))


def cause(*turns):
    found = session(*turns)[-1].root_cause
    return found.trace_id, found.span_id


def told(size):
    return "My lawn is 37 square metres.", "Thanks! How can I help?", f"The lawn is {size} square metres."


def quoted(price):
    return (
        "What would turf cost?",
        f"Turf for it comes to **{price} euros**.",
        f"Turf for it comes to {price} euros, as quoted.",
    )


def test_a_note_that_changes_a_figure_is_the_cause_of_a_sum_that_rests_on_it():
    assert cause(told(73), quoted("1,022")) == ("turn1", "note")


def test_a_sound_note_is_not_blamed_for_a_wrong_sum_and_nor_is_the_note_of_that_sum():
    found = session(told(37), quoted(581))[-1]
    assert (found.root_cause.trace_id, found.root_cause.span_id) == ("turn2", "reply")
    assert ("turn2", "note") not in {(each.trace_id, each.span_id) for each in found.candidates}


def test_a_note_that_drops_what_a_later_turn_needs_is_the_cause():
    first = "I want a meadow, and my son is allergic to bees.", "Understood!", "Wants a meadow."
    found = session(first, ("Is the Aster mix right for us?", "Yes, the Aster mix is ideal.", "Likes Aster."))[-1]
    assert (found.root_cause.trace_id, found.root_cause.span_id) == ("turn1", "note")
    assert "bees" in found.verdict


@pytest.mark.parametrize("note", ["", "The lawn is 37 square metres."])
def test_a_first_turn_has_nothing_to_recall_and_may_have_nothing_to_note(note):
    assert session((*told(37)[:2], note), flagged=False)[0].health == "healthy"
