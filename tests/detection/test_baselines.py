"""What a component's healthy runs teach, and what they must not be taken to say."""

import json
import re
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.baselines.baseline import Baseline
from detection.baselines.learning import learn
from detection.baselines.window import SIZE, TRIED, Window
from detection.detect import Knowledge, detect
from forensics.offline import detect_all
from tests.detection.story import Story

pytestmark = pytest.mark.once

TOWNS = ["Oslo", "Ghent", "Turin", "Porto", "Leeds", "Split", "Basel", "Lyon", "Graz", "Malmo", "Cork", "Bern"]


def learned(records):
    """As they are stored and read again."""
    baselines = {}
    for record in records:
        learn(baselines, detect(record, Knowledge(baselines=baselines)))
    return msgspec.json.decode(msgspec.json.encode(baselines), type=dict[str, Baseline])


def findings(record, baselines):
    detection = detect(record, Knowledge(baselines=baselines))
    assert detection.notes == []
    return detection.findings


def checks(record, baselines):
    return {finding.check for finding in findings(record, baselines)}


def broken(record, baselines):
    """The steps that break a pattern."""
    return {finding.step.id for finding in findings(record, baselines) if finding.check == "broken_pattern"}


def order(seed, total=lambda price, count: price * count):
    rng = Random(seed)
    price, count = rng.randrange(1100, 9900) / 100, rng.randint(2, 30)
    s = Story(f"What do {count} of item K{seed} cost?")
    s.step("catalogue", "tool", {"item": f"K{seed}"}, {"item": f"K{seed}", "price": price})
    due = s.step("bill", "transform", {"price": price, "quantity": count}, {"total": round(total(price, count), 2)})
    return s.end(f"That comes to {due['total']}.").record()


def test_a_formula_is_learned_and_named_when_it_breaks():
    baselines = learned(map(order, range(100, 130)))
    assert broken(order(777), baselines) == set()
    wrong = order(777, lambda price, count: price + count)
    assert broken(wrong, baselines) == {"bill"}
    assert detect(wrong, Knowledge(baselines=baselines)).health != "failed"  # A departure is no proof.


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
    assert detect(bill(7, **odd), Knowledge(baselines=learned(map(bill, range(100, 140))))).health != "failed"


def test_a_few_runs_are_no_rule():
    assert broken(order(777, lambda price, count: price + count), learned(map(order, range(100, 103)))) == set()


def test_a_deliberate_change_becomes_the_rule():
    def taxed(price, count):
        return price * count * 1.2

    history = [*map(order, range(100, 130)), *(order(seed, taxed) for seed in range(200, 220))]
    assert broken(order(777, taxed), learned(history)) == set()


def test_faulty_runs_among_the_unflagged_do_not_hide_each_other():
    faulty = [order(seed, lambda price, count: price + count) for seed in range(3)]
    found = detect_all([*faulty, *map(order, range(100, 160))], {})
    assert [any(f.check == "broken_pattern" for f in each.findings) for each, _ in found] == [True] * 3 + [False] * 60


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
    assert broken(trip(7), baselines) == set()
    assert broken(trip(7, swapped=True), baselines) == {"slots"}


def report(seed, function=None):
    word, usual = [("average", "AVG"), ("highest", "MAX"), ("lowest", "MIN")][seed % 3]
    s = Story(request := f"Show the {word} fare of route {seed}")
    sql = s.step("write", "llm", request, f"SELECT {function or usual}(fare) FROM fares WHERE route = {seed}")
    return s.end(s.step("run", "tool", {"sql": sql}, {"rows": [[40 + seed % 17]]})).record()


def test_a_word_of_the_request_calls_for_a_word_of_the_output():
    baselines = learned(map(report, range(100, 160)))
    assert broken(report(300), baselines) == set()
    assert broken(report(300, "MIN"), baselines) == {"write"}


def two_hops(seed, *, hops=2):
    s = Story(question := f"Where was the founder of Mill{seed} born?")
    facts = [f"Mill{seed} was founded by Rena{seed} Holt.", f"Rena{seed} Holt was born in Town{seed}."]
    notes = question
    for query, fact in zip([f"founder of Mill{seed}", f"Rena{seed} Holt born"], facts[:hops], strict=False):
        s.step("think", "llm", notes, query)
        notes += "\n" + s.step("search", "retriever", query, [fact])[0]
    return s.end(s.step("think", "llm", notes, facts[hops - 1])).record()


def test_an_agent_that_stops_early_is_seen():
    baselines = learned(map(two_hops, range(100, 130)))
    assert broken(two_hops(777), baselines) == set()
    assert "think2" in broken(two_hops(777, hops=1), baselines)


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
    assert sorted(job.runs for job in jobs.values()) == [20, 40]


def test_an_mcp_reply_is_an_error_by_its_flag():
    assert "error_in_reply" in checks(graph_agent(7), {})


def cleaned(seed):
    """An app whose first step always cuts a sentence short, on purpose."""
    body = f"Please tell me where parcel P{seed} has got to today"
    s = Story(mail := f"{body} sent from my phone with apologies for any typos")
    s.step("clean", "transform", mail, body)
    return s.end(s.step("write", "llm", body, f"Parcel P{seed} is on its way.")).record()


def test_what_a_step_has_always_done_is_excused():
    assert "lost_content" in checks(cleaned(7), {})
    assert "lost_content" not in checks(cleaned(7), learned(map(cleaned, range(100, 120))))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.booleans(), min_size=SIZE, max_size=SIZE * 3))
def test_the_window_counts_exactly_the_runs_that_it_keeps(held):
    window = Window()
    for key, holds in enumerate(held):
        window.add(key, set(), {1: {2} if holds else set()})
    runs = window.topics[1]
    kept = runs[TRIED].bit_count()
    assert SIZE * 3 // 4 < kept <= SIZE
    assert runs.get(2, 0).bit_count() == sum(held[-kept:])


def quote(number, *, seconds=0.2, **changes):
    s = Story(f"Price of item {number}?")
    reply = {"item": number, "price": 20 + number % 30, "currency": "EUR"} | changes
    return s.end(s.step("price", "tool", {"item": number}, reply, seconds=seconds)).record()


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({}, set()),
        ({"seconds": 30}, {"unusual_cost"}),
        ({"price": 3100}, {"unusual_output"}),
        ({"currency": "JPY"}, {"broken_pattern"}),
        ({"price": None}, {"broken_pattern"}),
    ],
)
def test_a_step_is_compared_with_its_own_healthy_runs(changes, found):
    baselines = learned(quote(number) for number in range(100, 160))
    assert checks(quote(170, **changes), baselines) == found


def test_a_changed_document_is_seen_until_it_has_become_the_usual_one():
    old, new = (searched(1, [{"id": "w", "content": f"Part 1 for the blue kettle: {n} left."}]) for n in (24, 12))
    assert "changed_document" in checks(new, learned([old] * 12))
    assert checks(new, learned([old] * 12 + [new] * 14)) == set()


def searched(number, result):
    s = Story(question := f"Find part {number} for the blue kettle")
    return s.end(s.step("search", "retriever", question, result)).record()


def test_habit_quietens_a_soft_check_and_never_an_outage():
    by_meaning = ["Spare lids, filters and bases are listed in the catalogue of household appliances."]
    assert "irrelevant_documents" in checks(searched(1, by_meaning), {})
    assert checks(searched(1, by_meaning), learned(searched(n, by_meaning) for n in range(100, 140))) == set()
    assert "empty_results" in checks(searched(1, []), learned(searched(n, []) for n in range(100, 140)))


def test_a_component_that_used_to_pass_is_never_excused():
    good = [searched(n, [f"Part {n} for the blue kettle is a lid that you can find in stock."]) for n in range(100)]
    bad = [searched(n, ["Parcels are delivered on weekdays by our own drivers."]) for n in range(1000, 1200)]
    assert "irrelevant_documents" in checks(bad[0], learned([*good, *bad]))


def test_a_baseline_stops_growing():
    def size(count):
        s = (searched(n, [{"id": f"d{n}", "content": f"Part {n} for the blue kettle: find it."}]) for n in range(count))
        return len(msgspec.json.encode(learned(s)))

    assert size(1400) < 1.05 * size(700) < 50_000


def test_a_baseline_holds_none_of_a_users_text():
    def visit(seed):
        s = Story(question := f"I am Wilhelmina Quarrington, account ZX{seed}. What is my dosage of warfarin?")
        s.step("route", "decision", question, "pharmacy")
        call = {"id": "c", "function": {"name": "chart", "arguments": {"patient": "Quarrington"}}}
        chat = [message("system", "Wilhelmina is the patient."), message("user", question)]
        chat.append(s.step("model", "llm", [*chat], {"role": "assistant", "tool_calls": [call]}))
        result = s.step("chart", "tool", {"patient": "Quarrington"}, {"Wilhelmina": {"warfarin": 7654321}})
        notes = s.step("search", "retriever", question, [{"id": "Quarrington", "content": question}])
        chat.append(message("tool", json.dumps([result, notes])))
        return s.end(s.step("model", "llm", chat, "Wilhelmina, your dosage of warfarin is 7654321.")).record()

    baselines = learned(map(visit, range(20)))
    assert baselines["search"].runs == 20
    stored = set(re.findall(r"\w+", msgspec.json.encode(baselines).decode().lower()))
    names = {*baselines, *baselines["model"].jobs, *Baseline.__struct_fields__, *Window.__struct_fields__, "true"}
    assert {word for word in stored - names if not word.isdigit()} == set()
    assert "7654321" not in stored


def routed(question, route):
    s = Story(question)
    s.step("route", "decision", question, route)
    return s.end("Done.").record()


def test_a_request_that_gets_the_route_of_other_requests_is_unusual():
    usual = {"Will it rain tomorrow in {}?": "weather", "What does a parcel to {} cost?": "prices"}
    baselines = learned(routed(asked.format(town), route) for town in TOWNS for asked, route in usual.items())
    assert "unusual_choice" in checks(routed("Will it rain tomorrow in Brno?", "prices"), baselines)
    assert "unusual_choice" not in checks(routed("Will it rain tomorrow in Brno?", "weather"), baselines)


@pytest.mark.parametrize("summarised", [True, False])
def test_a_result_has_not_changed_where_the_recorded_input_hides_what_did(summarised):
    def run(town):
        s = Story(question := "Where is the nearest depot?" if summarised else f"Where is the depot of {town}?")
        asked = {"query": question, "near": town} if summarised else {"vector": [len(town) / 10] * 20, "top_k": 1}
        [found] = s.step("search", "retriever", asked, [f"Our {town} depot stands next to the railway station."])
        return s.end(
            s.step("prompt", "prompt", {"question": question, "n_documents": 1}, f"{found} {question}")
        ).record()

    assert "changed_result" not in checks(run("Ghent"), learned([run("Oslo")] * 3))
