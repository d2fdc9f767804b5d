"""A cause may lie in an earlier turn, but only in one that the answer draws on."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from detection.services import Detector
from forensics.offline import diagnose_all
from ingest.adapters import native
from ingest.merge import build_record
from ingest.query.selectors import load_record
from ingest.writing.store import ingest
from tests.detection.story import Story
from tests.stories import rag
from tracelens_client.wire import Flag, Trace


def session(*turns, expected=None):
    """Each turn is a question, a tool call or None, and a reply. The last is flagged."""
    records, chat = [], []
    for number, (question, call, reply) in enumerate(turns):
        s, trace_id = Story(question), f"turn{number + 1}"
        chat = [*chat, {"role": "user", "content": question}]
        if call:
            name, arguments, result = call
            function = {"name": name, "arguments": json.dumps(arguments)}
            asks = s.step(
                "ask", "llm", chat, {"role": "assistant", "tool_calls": [{"id": trace_id, "function": function}]}
            )
            s.step(name, "tool", arguments, result)
            chat = [*chat, asks, {"role": "tool", "tool_call_id": trace_id, "content": json.dumps(result)}]
        chat = [*chat, {"role": "assistant", "content": s.step("reply", "llm", chat, reply)}]
        for span in s.end(reply).spans:
            span.trace_id = trace_id
            span.start_time, span.end_time = (at + timedelta(minutes=number) for at in (span.start_time, span.end_time))
        flags = [Flag(trace_id=trace_id, expected=expected)] if number == len(turns) - 1 else []
        records.append(build_record(Trace(trace_id=trace_id, session_id="s"), s.spans, flags))
    return list(diagnose_all(records))[-1]


PRICE = ("What's the Harbour lamp?", ("price", {"item": "Harbour lamp"}, {"usd": 57}), "The Harbour lamp is **$57**.")
STOCK = ("Is the Dune rug in stock?", ("stock", {"item": "Dune rug"}, {"left": 9}), "Yes, we have 9 left.")


@pytest.mark.parametrize("expected", [None, "$130"])
def test_a_price_that_a_later_turn_rightly_doubles_is_the_tools_fault(expected):
    found = session(PRICE, STOCK, ("And two of the lamps?", None, "Two come to **$114**."), expected=expected)
    assert (found.root_cause.trace_id, found.root_cause.span_id) == ("turn1", "price")
    assert "In an earlier turn" in found.verdict
    assert "root_cause" not in found.roles.values()


def test_a_wrong_write_is_to_blame_for_what_a_later_turn_reads_back():
    added = ("Add the Harbour lamp", ("add_to_cart", {"sku": "L-77"}, {"saved": True}), "It is in your cart.")
    read = ("What do I owe?", ("view_cart", {}, {"items": ["Dune rug"], "usd": 240}), "You owe **$240**.")
    assert "turn1" in {cause.trace_id for cause in session(added, read, expected="$57").candidates[:2]}


def test_a_turn_that_doubles_it_wrongly_is_to_blame_itself():
    found = session(PRICE, ("And two of them?", None, "Two come to **$141**."), expected="$114")
    assert (found.root_cause.trace_id, found.root_cause.span_id) == ("turn2", "reply")


def test_a_fault_in_a_turn_about_something_else_is_no_candidate():
    broken = ("Where is order A-1042?", ("order", {"id": "A-1042"}, {"id": "A-1187", "city": "Graz"}), "It's in Graz.")
    assert {cause.trace_id for cause in session(broken, STOCK).candidates} == {"turn2"}


def test_a_long_session_that_arrives_at_once_keeps_its_earlier_turns(project):
    start = datetime.now(UTC) - timedelta(hours=1)
    turns = [rag(f"turn{n}", session_id="s", at=start + timedelta(minutes=n)) for n in range(30)]
    batch = {key: [item for turn in turns for item in turn[key]] for key in ("traces", "spans")}
    ingest(project, native.read(msgspec.json.encode(batch)))
    row = project.traces.get(trace_id="turn3")
    earlier = Detector(project).detect(load_record(row), row).knowledge.earlier()
    assert [record.trace.trace_id for record in earlier] == ["turn0", "turn1", "turn2"]
