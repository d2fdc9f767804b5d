"""Runs both apps, healthy and then faulty, and sends the traces to TRACELENS_ENDPOINT: `python -m examples.demo`."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple
from unittest.mock import patch

import tracelens_client as tl
from examples import agent, faults, rag
from examples.questions import HELP_CENTRE, ORDERS
from tracelens_client.evals.server import EvalError, Server

CUSTOMERS = 9


class Visit(NamedTuple):
    app: Callable[[str], str]
    question: str
    expected: str
    version: str
    fault: str = ""
    feedback: Literal["none", "complaint", "right answer"] = "none"  # What the customer gives if the answer is wrong.


def healthy_visits() -> Iterator[Visit]:
    help_centre, orders = list(HELP_CENTRE.items()), list(ORDERS.items())
    for version, step in (("1.0", 1), ("1.1", 2)):
        yield from (Visit(rag.answer, *asked, version) for asked in help_centre[::step])
        yield from (Visit(agent.answer, *asked, version) for asked in orders[::step])
    yield Visit(rag.answer, *help_centre[5], "1.1", "retry")
    yield Visit(agent.answer, *orders[1], "1.1", "retry")


def faulty_visits() -> Iterator[Visit]:
    help_centre, orders = list(HELP_CENTRE.items()), list(ORDERS.items())
    yield Visit(rag.answer, *help_centre[9], "1.2", "lost_subject", "right answer")
    yield Visit(rag.answer, *help_centre[14], "1.2", "lost_subject", "complaint")
    yield Visit(rag.answer, *help_centre[0], "1.2", "stale_index", "right answer")
    yield Visit(rag.answer, *help_centre[10], "1.2", "cut_context", "right answer")
    yield Visit(rag.answer, *help_centre[3], "1.2", "cut_context")
    yield Visit(rag.answer, *help_centre[1], "1.2", "invented_number", "complaint")
    yield Visit(rag.answer, *help_centre[16], "1.2", "invented_number")
    yield Visit(agent.answer, *orders[4], "1.2", "wrong_argument", "right answer")
    yield Visit(agent.answer, *orders[2], "1.2", "wrong_argument")
    yield Visit(agent.answer, *orders[5], "1.2", "retry,invented_number", "complaint")
    yield Visit(agent.answer, *orders[0], "1.3", "wrong_order", "complaint")
    yield Visit(agent.answer, *orders[7], "1.3", "retry,wrong_order", "right answer")
    yield Visit(agent.answer, *orders[6], "1.3", "wrong_order")
    yield Visit(rag.answer, *help_centre[7], "1.3", "dropped_passage")
    yield Visit(rag.answer, *help_centre[6], "1.3", "dropped_passage", "complaint")
    yield Visit(rag.answer, *help_centre[17], "1.3", "retry,dropped_passage", "right answer")
    yield Visit(rag.answer, *help_centre[2], "1.3", "dropped_passage", "right answer")


def run(visit: Visit, number: int) -> str:
    """Gives the trace's id. Nothing in the trace says which fault was on."""
    trace_id = os.urandom(16).hex()
    about = tl.new_trace(
        trace_id=trace_id,
        app="bike-shop",
        environment="demo",
        pipeline_version=visit.version,
        session_id=f"chat-{number // 3 + 1}",
        user_id=f"customer-{number // 3 % CUSTOMERS + 1}",
    )
    with about, patch.dict(os.environ, {faults.VARIABLE: visit.fault}):
        answer = visit.app(visit.question)
    if visit.expected not in answer and visit.feedback != "none":
        expected = visit.expected if visit.feedback == "right answer" else None
        tl.flag(trace_id, "The customer said that this answer is wrong.", expected=expected)
    return trace_id


def wait_for_analysis(seconds: float = 20) -> None:
    """Workers take traces side by side, so the order of sending is not enough. Only a full key may ask."""
    deadline = time.monotonic() + seconds
    with suppress(EvalError):
        server = Server()
        while server.get("/v1/stats", dict[str, int]).get("pending_traces") and time.monotonic() < deadline:
            time.sleep(0.1)


def main() -> int:
    if tl.trace_url("any") is None:
        print("Set TRACELENS_ENDPOINT and TRACELENS_API_KEY to say where the traces go.", file=sys.stderr)
        return 2
    # Healthy runs come first, as they would in life: they are the baselines that later ones are compared with.
    sent = [run(visit, number) for number, visit in enumerate(healthy_visits())]
    if tl.flush(timeout=30):
        wait_for_analysis()
    sent += [run(visit, number) for number, visit in enumerate(faulty_visits(), len(sent))]
    if not tl.flush(timeout=30):
        return 1
    print(f"Sent {len(sent)} demo traces. A flagged one: {tl.trace_url(sent[-1])}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
