"""Recognising set-ups and telling them apart, with no database."""

import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.adapters import native
from ingest.merge import assemble
from tests.clients.recorded import records
from tracelens.reporting.changes import setups
from tracelens.reporting.changes.differences import differences, sample_of
from tracelens.reporting.changes.significance import Mean, Share, between_means, between_shares, chance_of_more

pytestmark = pytest.mark.once
WORDS = [a + b for a in "bcdfgklmnprst" for b in ("ano", "ite", "ul", "ora", "ex")]
TEMPLATE = "You help {name} at the shop. Answer in at most 50 words.\nContext: {context}\nQuestion: {question}"


def said(rng, words=8):
    return " ".join(rng.choices(WORDS, k=words))


def sample(template=TEMPLATE, *, seed=0, runs=24, user=None, call=None, **fixed):
    rng, traces, spans = Random(seed), [], []
    for number in range(runs):
        values = {"name": said(rng, 1), "context": said(rng, 40), "question": said(rng)} | fixed
        prompt = (rng.choice(template) if isinstance(template, list) else template).format(**values)
        trace = {"trace_id": f"{seed}-{number}"}
        traces.append(trace | {"user_id": user})
        spans += [
            trace | {"span_id": "root", "name": "ask", "input": values["question"]},
            trace | {"span_id": "s", "parent_span_id": "root", "type": "retriever", "output": [values["context"]]},
            trace | {"span_id": "a", "parent_span_id": "root", "name": "answer", "type": "llm", "input": prompt},
        ]
        spans[-1] |= call(prompt, rng) if call else {}
    found = assemble([native.read(json.dumps({"traces": traces, "spans": spans}).encode())])
    return sample_of([setups.read(record) for record in found])


def changes(before, after):
    return [difference.change for difference in differences(before, after)]


def test_a_template_is_its_fixed_text_with_holes():
    [template] = sample()["", "answer"].templates
    assert template.text == "You help {…} at the shop. Answer in at most 50 words.\nContext: {…}\nQuestion: {…}"


@pytest.mark.parametrize(
    ("old", "new"),
    [("50", "500"), ("at most", "at least"), (" Answer in at most 50 words.", ""), ("Context:", "Be kind.\nContext:")],
)
def test_an_edit_is_found_either_way(old, new):
    before, after = sample(), sample(TEMPLATE.replace(old, new), seed=1)
    [change], [undone] = changes(before, after), changes(after, before)
    assert (change.sentence, change.after) == ("answer: the prompt changed", change.before.replace(old, new))
    assert (undone.before, undone.after) == (change.after, change.before)


def test_an_edit_is_found_in_chinese_in_a_long_prompt_and_in_one_of_two_templates():
    chinese = "请用五十个字回答客户的问题：{question}"
    assert len(changes(sample(chinese), sample(chinese.replace("五十", "一百"), seed=1))) == 1
    long = "".join(f"Rule {number} is to be followed.\n" for number in range(2000)) + TEMPLATE
    assert len(changes(sample(long), sample(long.replace("Rule 1000 is", "Rule 1000 is not"), seed=1))) == 1
    other = "Sort this message into billing or delivery: {question}"
    [change] = changes(sample([TEMPLATE, other], runs=48), sample([TEMPLATE, other.replace("or", "and")], runs=48))
    assert (change.before, change.after) == (other.format(question="{…}"), change.before.replace("or", "and"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"name": "Ann on Monday, 2027-01-04 09:30"}, {"name": "Ann on Tuesday, 2027-01-05 10:15"}),
        ({"name": "Ann on 31 January 2027"}, {"name": "Ann on 1 February 2027"}),
        ({}, {"context": "The one page that everybody asks about today.", "question": "Why is the site down?"}),
        ({}, {"context": ""}),
        ({}, {"name": "Ann Smith of Leeds", "user": "ann"}),
    ],
)
def test_the_date_a_popular_page_an_outage_and_one_busy_user_are_no_change(before, after):
    assert changes(sample(**before), sample(seed=1, **after)) == []


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 40))
def test_traffic_alone_is_no_change(seed, runs):
    def call(prompt, rng):
        return {"model": rng.choice("aab"), "input": {"prompt": prompt, "max_tokens": rng.randrange(500)}}

    assert changes(sample(seed=seed, call=call), sample(seed=seed + 1, runs=runs, call=call)) == []


def test_a_step_is_new_only_if_nearly_every_run_has_it():
    def with_step(runs):
        steps = [{setups.Setting("step", "check", "runs")} if run < runs else set() for run in range(40)]
        return sample_of([setups.Run("p", {setups.Component("", "ask"): setups.Setup(found)}) for found in steps])

    assert changes(with_step(0), with_step(15)) == []
    assert [change.sentence for change in changes(with_step(38), with_step(0))] == ["ask no longer runs check"]


def test_models_parameters_and_tools():
    def calling(model, tools, **parameters):
        offered = [{"type": "function", "function": {"name": name, "description": about}} for name, about in tools]
        request = {"tools": offered, **parameters}
        return sample(call=lambda text, _: {"model": model, "input": request | {"messages": [["user", text]]}})

    before = calling("small", [("find", "Finds."), ("refund", "Refunds.")], temperature=0, max_tokens=9)
    after = calling("large", [("find", "Finds all."), ("mail", "Mails.")], temperature=0.7, maxOutputTokens=9.0)
    assert [change.sentence.removeprefix("answer: ") for change in changes(before, after)] == [
        "the model went from small to large",
        "the tool find changed",
        "the tool mail was added",
        "the tool refund was removed",
        "temperature went from 0 to 0.7",
    ]


@pytest.mark.parametrize(
    "sender", ["langgraph", "litellm", "litellm_v2", "llamaindex_agent", "pydantic_ai", "claude_code"]
)
def test_tools_are_read_from_real_senders(sender):
    found = [setup for record in records(sender) for setup in setups.read(record).setups.values()]
    assert "get_order" in {setting.name for setup in found for setting in setup.settings if setting.kind == "tool"}


def test_the_statistics_match_published_examples():
    assert chance_of_more(Share(3, 4), Share(1, 4)) == pytest.approx(17 / 70)  # Fisher's tea tasting.
    interval = between_shares(Share(48, 80), Share(56, 70), 0.05)  # Newcombe, 1998, table II.
    assert (interval.low, interval.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)
    assert between_means(Mean(21, 0, 20), Mean(21, 1, 1), 0.05).high == pytest.approx(1 + 2.086, abs=0.005)  # t, 20 df.
