import json

import pytest

from detection.llm.config import configured
from detection.llm.decisions import DecisionGate
from detection.llm.gateway import Gateway, MemoryLedger
from detection.results import Edge
from detection.run.view import TraceView
from forensics.investigation.briefing import Briefing
from forensics.investigation.weighing import weigh
from forensics.results import Cause, Diagnosis
from ingest.record import Record
from tracelens_client.wire import Flag, Span, Trace

# Steps 1 to 4. The weather goes nowhere.
STEPS = {
    "weather": "Sunny in Leeds.",
    "search": "Kettles can be returned within 14 days.",
    "answer": "You have 14 days.",
    "format": "You have 14 days!",
}
EDGES = [("search", "answer"), ("answer", "format")]
STALE = ("faulty", 0.9, "within 14 days")


def briefing(steps=STEPS, edges=EDGES, candidates=("answer", "weather", "format")):
    spans = [
        Span(trace_id="t", span_id=name, name=name, type="tool", input="How long can I return a kettle?", output=output)
        for name, output in steps.items()
    ]
    record = Record(trace=Trace(trace_id="t"), spans=spans, flags=[Flag(trace_id="t", reason="Wrong period")])
    causes = [Cause(span_id=name, component_key=name, family="unknown", confidence=0.3) for name in candidates]
    diagnosis = Diagnosis(
        trace_id="t",
        health="healthy",
        root_cause=causes[0],
        candidates=causes,
        roles={candidates[0]: "root_cause"},
        edges=[Edge(*edge, "declared") for edge in edges],
    )
    return Briefing(TraceView(record), diagnosis)


def weighed(case=None, *, settled=False):
    return weigh(DecisionGate(Gateway(configured(), MemoryLedger())), case or briefing(), settled=settled)


@pytest.mark.parametrize("service", ["llm", "jev"])
def test_blame_moves_upstream_where_the_defect_was_inherited(request, service):
    server = request.getfixturevalue(service)
    server.answers = {"health_2": STALE, "health_3": "inherited", "family_2": "bad_source", "inherited_2": "yes"}
    weighing = weighed()
    opinion = weighing.charge.opinion
    assert (opinion.span_id, opinion.family.label, opinion.health.decided_by) == ("search", "bad_source", service)
    assert {step["name"]: step["output"] for step in server.asked[0].data["steps"]} == STEPS
    deciders = {j.span_id: j.decided_by for j in weighing.judgements if j.check == "span_health"}
    assert deciders == {"answer": service, "search": service, "weather": "rules", "format": "rules"}


@pytest.mark.parametrize(
    "answers",
    [
        pytest.param({"health_2": STALE, "inherited": "no"}, id="not inherited on a second look"),
        pytest.param({"health_2": ("faulty", 0.9, "within 99 days")}, id="the quote is made up"),
        pytest.param({"health_2": ("faulty", 0.6, "within 14 days")}, id="unsure"),
        pytest.param({"health_1": ("faulty", 1, "Sunny")}, id="its output reached nothing"),
        pytest.param({"health_4": ("faulty", 1, "14 days!")}, id="downstream of a defect"),
    ],
)
def test_blame_stays_and_the_dissent_is_noted(llm, answers):
    llm.answers = {"health_3": "inherited", "inherited": "yes"} | answers
    weighing = weighed()
    assert weighing.charge is None
    assert "The blame stays" in weighing.notes[0]


def test_a_step_with_a_fault_of_its_own_keeps_the_blame(llm):
    llm.answers = {"health_2": STALE, "health_3": ("faulty", 0.8, "14 days"), "inherited": "yes"}
    assert weighed().charge.opinion.span_id == "answer"


def test_a_later_step_is_blamed_once_the_first_suspect_is_cleared(llm):
    llm.answers = {"health_3": "healthy", "health_4": ("faulty", 0.9, "days!")}
    charge = weighed().charge
    assert (charge.opinion.span_id, charge.excerpt.quote) == ("format", "days!")


def test_an_omission_is_inherited_without_an_edge_or_a_quote(llm):
    llm.answers = {"health_2": "faulty", "health_3": "inherited", "inherited": "yes"}
    case = briefing(STEPS | {"search": {"documents": []}}, [], ("answer", "search"))
    assert weighed(case).charge.opinion.span_id == "search"


def test_no_model_overrules_strong_evidence(llm):
    llm.answers = {"health_2": STALE, "health_3": "inherited", "inherited": "yes"}
    weighing = weighed(settled=True)
    assert weighing.charge is None
    assert "evidence is strong" in weighing.notes[0]


def test_a_long_trace_is_cut_by_its_graph():
    steps = {f"s{n}": f"Reading number {n} was filed. " * 20 for n in range(5000)}
    steps["s7"] = "Filler about shelves. " * 5000 + "A kettle has 14 days. " + "Filler about shelves. " * 5000
    edges = [("s3", "s7"), ("s7", "s2500"), *((f"s{n}", f"s{n + 1}") for n in range(2500, 4999))]
    state = briefing(steps, edges, ("s2500",)).state(["s2500", "s7"], 12_000)
    shown = {step["name"]: step for step in state["steps"]}
    assert {"s3", "s7", "s2500", "s2501"} <= shown.keys()
    assert not {"s0", "s2499", "s4999"} & shown.keys()
    assert "A kettle has 14 days." in shown["s7"]["output"]
    assert state["steps_left_out"] == 5000 - len(shown)
    assert len(json.dumps(state, ensure_ascii=False)) < 14_000
