"""What a component's healthy runs teach, and what they must not be taken to say."""

import json
from random import Random

import msgspec
import pytest
from detection.patterns.window import SIZE, Window
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.baselines import Baseline, learn
from detection.detect import detect
from forensics.diagnose import diagnose
from forensics.offline import diagnose_all
from tests.detection.story import Story

TOWNS = ["Oslo", "Ghent", "Turin", "Porto", "Leeds", "Split", "Basel", "Lyon", "Graz", "Malmo", "Cork", "Bern"]


def learned(records):
    baselines = {}
    learn(baselines, *map(detect, records))
    return msgspec.json.decode(msgspec.json.encode(baselines), type=dict[str, Baseline])


def broken(record, baselines):
    detection = detect(record, baselines=baselines)
    assert detection.notes == []
    return [(s.span_id, s.severity, s.message) for s in detection.signals if s.check == "broken_pattern"]


def order(seed, total=lambda price, count: price * count, **flag):
    rng = Random(seed)
    price, count = rng.randrange(1100, 9900) / 100, rng.randint(2, 30)
    s = Story(f"What do {count} of item K{seed} cost?")
    s.step("catalogue", "tool", {"item": f"K{seed}"}, {"item": f"K{seed}", "price": price})
    due = s.step("bill", "transform", {"price": price, "quantity": count}, {"total": round(total(price, count), 2)})
    return s.end(f"That comes to {due['total']}.").record(**flag)


def test_a_formula_is_learned_and_named_when_it_breaks():
    baselines = learned(map(order, range(100, 130)))
    assert broken(order(7), baselines) == []
    [(span, severity, message)] = broken(order(7, lambda price, count: price + count), baselines)
    assert (span, severity) == ("bill", "error")
    assert "out as price × quantity" in message


def bill(seed, cart=None, paid=None):
    rng = Random(seed)
    cart = cart or [(rng.randint(2, 9), rng.randrange(1100, 9900) / 100) for _ in range(rng.randint(2, 4))]
    s = Story(f"What is left to pay on bill B{seed}?")
    lines = [{"count": count, "price": price} for count, price in cart]
    net = s.step("add", "transform", {"lines": lines}, {"net": round(sum(count * price for count, price in cart), 2)})
    gross = s.step("tax", "transform", net, {"billed": round(net["net"] * 1.075, 2)})["billed"]
    paid = round(gross * paid, 2) if paid else rng.randint(11, 40)
    return s.end(s.step("left", "transform", {"billed": gross, "paid": paid}, {"due": f"${gross - paid:.2f}"})).record()


@pytest.mark.parametrize(
    "odd", [{"paid": 1}, {"paid": 0.5, "cart": [(2, 100)] * 2}, {"cart": [(3, 41.15)]}, {"cart": [(2, 7.25)] * 70}]
)
def test_a_formula_that_holds_in_an_odd_case_is_not_called_broken(odd):
    assert detect(bill(7, **odd), baselines=learned(map(bill, range(100, 140)))).health != "failed"


def test_a_few_runs_are_no_rule():
    assert broken(order(7, lambda price, count: price + count), learned(map(order, range(100, 103)))) == []


def test_a_deliberate_change_becomes_the_rule():
    def taxed(price, count):
        return price * count * 1.2

    history = [*map(order, range(100, 130)), *(order(seed, taxed) for seed in range(200, 220))]
    assert broken(order(7, taxed), learned(history)) == []


def test_faulty_runs_among_the_unflagged_do_not_hide_each_other():
    faulty = [order(seed, lambda price, count: price + count) for seed in range(3)]
    health = [diagnosis.health for diagnosis in diagnose_all([*faulty, *map(order, range(100, 160))])]
    assert health == ["failed"] * 3 + ["healthy"] * 60


def test_a_step_that_kept_its_formula_is_cleared():
    record = order(7, flag=True)
    alone, compared = (diagnose(detect(record, baselines=b)) for b in ({}, learned(map(order, range(100, 130)))))
    assert alone.root_cause.span_id == "bill"
    assert compared.root_cause.span_id == "catalogue"


def trip(seed, *, swapped=False):
    start, end = Random(seed).sample(TOWNS, 2)
    s = Story(request := f"Find me a train from {start} to {end}, leaving at {seed % 12 + 6}")
    asked = {"origin": end, "destination": start} if swapped else {"origin": start, "destination": end}
    s.step("slots", "llm", request, json.dumps(asked))
    return s.end(
        s.step("trains", "tool", asked, f"{asked['origin']}-{asked['destination']} {seed + 50} euros")
    ).record()


def test_arguments_are_tied_to_their_place_in_the_request():
    baselines = learned(map(trip, range(100, 140)))
    assert broken(trip(7), baselines) == []
    assert [span for span, *_ in broken(trip(7, swapped=True), baselines)] == ["slots"]


def report(seed, function=None):
    word, usual = [("average", "AVG"), ("highest", "MAX"), ("lowest", "MIN")][seed % 3]
    s = Story(request := f"Show the {word} fare of route {seed}")
    sql = s.step("write", "llm", request, f"SELECT {function or usual}(fare) FROM fares WHERE route = {seed}")
    return s.end(s.step("run", "tool", {"sql": sql}, {"rows": [[40 + seed % 17]]})).record()


def test_a_word_of_the_request_calls_for_a_word_of_the_output():
    baselines = learned(map(report, range(100, 160)))
    assert broken(report(300), baselines) == []
    [(span, _, message)] = broken(report(300, "MIN"), baselines)
    assert span == "write"
    assert message == 'write did not write "avg", as it does in healthy runs whose input has "average".'


def two_hops(seed, *, hops=2, **flag):
    s = Story(question := f"Where was the founder of Mill{seed} born?")
    facts = [f"Mill{seed} was founded by Rena{seed} Holt.", f"Rena{seed} Holt was born in Town{seed}."]
    notes = question
    for query, fact in zip([f"founder of Mill{seed}", f"Rena{seed} Holt born"], facts[:hops], strict=False):
        s.step("think", "llm", notes, query)
        notes += "\n" + s.step("search", "retriever", query, [fact])[0]
    return s.end(s.step("think", "llm", notes, facts[hops - 1])).record(**flag)


def test_an_agent_that_stops_early_is_blamed_and_not_its_search():
    baselines = learned(map(two_hops, range(100, 130)))
    found = diagnose(detect(two_hops(7, hops=1, expected="Town7"), baselines=baselines))
    assert found.root_cause.span_id == "think2"
    assert "before a further call of search" in found.root_cause.summary


def message(role, content):
    return {"role": role, "content": content}


def graph_agent(seed):
    """As LangGraph records it: one name for every model call, and an edge that quotes the whole state."""
    s = Story(question := f"What does part K{seed} cost?")
    call = {"id": "c1", "type": "function", "function": {"name": "price", "arguments": json.dumps({"sku": f"K{seed}"})}}
    s.step("Chat", "llm", [message("system", "Sort the request."), message("user", question)], "prices")
    chat = [message("system", "Use the tools."), message("user", question)]
    chat.append(s.step("Chat", "llm", [*chat], {"role": "assistant", "content": "", "tool_calls": [call]}))
    edge = f"Send(node='tools', arg={{'tool_call': {call}, 'state': {{'remaining_steps': 13, 'seen': 'nothing yet'}}}})"
    s.step("should_continue", "chain", {"messages": [*chat]}, {"output": [edge]})
    reply = {"content": [{"type": "text", "text": "The service is busy."}], "isError": True}
    s.step("price", "tool", {"sku": f"K{seed}"}, reply if seed < 10 else {"sku": f"K{seed}", "price": seed + 0.5})
    chat.append(message("tool", f"K{seed} costs {seed + 0.5}"))
    return s.end(s.step("Chat", "llm", chat, f"K{seed} costs {seed + 0.5}.")).record()


def test_a_graphs_edge_is_a_decision_and_each_job_of_a_model_has_its_own_baseline():
    found = detect(graph_agent(77))
    assert (found.view.by_id["should_continue"].kind, found.health) == ("decision", "healthy")
    jobs = learned(map(graph_agent, range(100, 120)))["Chat"].jobs
    assert sorted(job.sound for job in jobs.values()) == [20, 40]


def test_an_mcp_reply_is_an_error_by_its_flag():
    assert "error_in_reply" in {signal.check for signal in detect(graph_agent(7)).signals}


def cleaned(seed, *, harmful=False):
    """An app whose first step always cuts a sentence short, on purpose."""
    body = f"Please tell me where parcel P{seed} has got to today"
    s = Story(mail := f"{body} sent from my phone with apologies for any typos")
    s.step("clean", "transform", mail, body)
    reply = "I don't know." if harmful else f"Parcel P{seed} is on its way."
    return s.end(s.step("write", "llm", body, reply)).record()


@pytest.mark.parametrize(("harmful", "cut"), [(False, "info"), (True, "error")])
def test_what_a_step_always_does_is_excused_only_if_no_harm_shows(harmful, cut):
    baselines = learned(cleaned(seed, harmful=harmful) for seed in range(100, 120))
    signals = detect(cleaned(7, harmful=harmful), baselines=baselines).signals
    assert [signal.severity for signal in signals if signal.check == "lost_content"] == [cut]


def test_runs_with_an_excused_signal_still_make_a_baseline():
    assert detect(cleaned(7)).health == "failed"
    assert learned(map(cleaned, range(100, 120)))["write"].sound == 20


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.booleans(), min_size=SIZE, max_size=SIZE * 3))
def test_the_window_counts_exactly_the_runs_that_it_keeps(held):
    window = Window()
    for key, holds in enumerate(held):
        window.add(key, set(), {"text": {"fact"} if holds else set()})
    runs = window.topics["text"]
    kept = runs[""].bit_count()
    assert SIZE * 3 // 4 < kept <= SIZE
    assert runs.get("fact", 0).bit_count() == sum(held[-kept:])
