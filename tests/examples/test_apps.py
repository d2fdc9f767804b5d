from functools import partial

import pytest

import tracelens_client as tl
from evals.replay.proof import prove
from evals.specs import CaseSpec
from examples import agent, demo, rag, shop
from examples.questions import HELP_CENTRE, ORDERS
from forensics.offline import diagnose_all
from forensics.results import Diagnosis
from ingest.merge import assemble
from tracelens_client.evals.proving import Diagnosed, try_repairs
from tracelens_client.replay import RERUN, replay

BATTERY, PRESSURE = "How long does the warranty on the battery last?", "What is the right tyre pressure for the Plover?"
RECEIPT, TOTAL = "Please send me the receipt for order A-1187.", "What was the total of order A-3309?"


@pytest.mark.parametrize("fault", ["", "retry"])
def test_without_a_real_fault_every_answer_is_right(monkeypatch, fault):
    monkeypatch.setenv("EXAMPLE_FAULT", fault)
    for app, questions in ((rag.answer, HELP_CENTRE), (agent.answer, ORDERS)):
        assert [question for question, expected in questions.items() if expected not in app(question)] == []


@pytest.mark.parametrize(
    ("app", "question", "fault", "component"),
    [
        (rag.answer, PRESSURE, "lost_subject", "rag.rewrite"),
        (rag.answer, BATTERY, "stale_index", "rag.search"),
        (rag.answer, BATTERY, "retry,dropped_passage", "rag.rerank"),
        (rag.answer, BATTERY, "cut_context", "rag.prompt"),
        (rag.answer, BATTERY, "invented_number", "rag.read"),
        (agent.answer, TOTAL, "wrong_argument", "agent.plan"),
        (agent.answer, TOTAL, "wrong_order", "shop.get_order"),
        (agent.answer, RECEIPT, "invented_number", "agent.plan"),
    ],
)
def test_each_fault_is_silent_and_replay_finds_its_step(monkeypatch, app, question, fault, component):
    expected = (HELP_CENTRE | ORDERS)[question]
    monkeypatch.setenv("EXAMPLE_FAULT", fault)
    with tl.capture() as batch:
        assert expected not in app(question)
    monkeypatch.delenv("EXAMPLE_FAULT")
    components = {span.span_id: span.component_key for span in batch.spans if span.parent_span_id and not span.error}
    patches = {span_id: RERUN for span_id, key in components.items() if key != "shop.send_receipt"}
    (record,), no_suspect = assemble([batch]), Diagnosis(trace_id="t", health="failed", root_cause=None)
    judge = partial(prove, record, no_suspect, CaseSpec(input=question, expected=expected))
    proof = try_repairs(app, batch.spans, Diagnosed(None, {}, []), patches, judge, allow_tools=["get_order"])
    assert proof.component_key == component, proof.reason


def test_a_replay_sends_no_second_receipt(monkeypatch):
    monkeypatch.setattr(shop, "OUTBOX", [])
    with tl.capture() as batch:
        answer = agent.answer(RECEIPT)
    assert replay(agent.answer, batch.spans, {batch.spans[0].span_id: RERUN}).answer == answer
    assert shop.OUTBOX == ["A-1187"]


def test_a_misspelt_fault_is_an_error(monkeypatch):
    monkeypatch.setenv("EXAMPLE_FAULT", "droped_passage")
    with pytest.raises(ValueError, match="Choose from"):
        rag.answer(BATTERY)


def test_the_demo_sends_its_runs_and_flags_some_of_the_wrong_answers(sink):
    tl.configure(endpoint=sink.url)
    assert demo.main() == 0
    roots = [span for span in sink.received() if "parent_span_id" not in span and "end_time" in span]
    wrong = {r["trace_id"] for r in roots if (HELP_CENTRE | ORDERS)[r["input"]["question"]] not in r["output"]}
    flags = sink.received("flags")
    assert (len(roots), len(wrong)) == (60, 17)
    assert {flag["trace_id"] for flag in flags} < wrong
    assert {"expected" in flag for flag in flags} == {True, False}


def test_the_demos_faults_are_traced_to_their_steps_and_its_healthy_runs_are_left_alone():
    visits = [*demo.healthy_visits(), *demo.faulty_visits()]
    with tl.capture() as batch:
        ids = [demo.run(visit, number) for number, visit in enumerate(visits)]
    found = {diagnosis.trace_id: diagnosis for diagnosis in diagnose_all(assemble([batch]))}
    blamed = [(visit, found[id].root_cause) for visit, id in zip(visits, ids, strict=True)]
    steps = {
        "lost_subject": "rag.rewrite",
        "stale_index": "rag.search",
        "dropped_passage": "rag.rerank",
        "cut_context": "rag.prompt",
        "wrong_argument": "agent.plan",
        "wrong_order": "shop.get_order",
    }
    for visit, cause in blamed:
        fault, model = (
            visit.fault.removeprefix("retry").strip(","),
            "rag.read" if visit.app is rag.answer else "agent.plan",
        )
        if cause or visit.feedback != "none":
            assert fault and cause.component_key == steps.get(fault, model), visit
    assert sum(cause is not None for visit, cause in blamed if visit.feedback == "none") >= 4


def test_the_demo_says_what_it_needs(capsys):
    assert demo.main() == 2
    assert "TRACELENS_ENDPOINT" in capsys.readouterr().err
