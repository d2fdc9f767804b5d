from datetime import UTC, datetime
from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.baselines.learning import learn
from detection.detect import Knowledge, detect
from forensics.diagnose import diagnose
from forensics.families import FAMILIES
from ingest.merge import build_record
from tests.detection.story import Story
from tests.forensics import more_apps  # noqa: F401
from tests.forensics.apps import APPS, article
from tests.forensics.shapes import SHAPES
from tracelens_client.wire import Error, Flag, Span, Trace

FAULTS = [(name, fault) for name, (_, faults) in APPS.items() for fault in faults]


def run(name, fault, seed=0):
    return APPS[name][0](Random(seed), fault)


@cache
def baselines_of(name):
    found = {}
    for seed in range(100, 124):
        learn(found, detect(run(name, None, seed).record()))
    return found


def diagnosed(record, **options):
    detection = detect(record, Knowledge(baselines=options.pop("baselines", {})))
    diagnosis = diagnose(detection, **options)
    assert not any("raised an error" in note for note in diagnosis.notes)
    spans = {span.span_id: span for span in record.spans}
    for excerpt in [*diagnosis.evidence, *(excerpt for signal in diagnosis.signals for excerpt in signal.excerpts)]:
        value = getattr(spans[excerpt.span_id], excerpt.field)
        for key in excerpt.path:
            value = getattr(value, key) if excerpt.field == "error" else value[key]
        assert str(value)[excerpt.start : excerpt.end] == excerpt.quote != ""
    assert diagnosis.roles.keys() == spans.keys()
    assert sum(candidate.confidence for candidate in diagnosis.candidates) <= 1.01
    return diagnosis


def test_the_step_with_the_fault_is_named_and_explained_four_times_in_five():
    """These apps are in no fit."""
    missed = []
    for name, fault in FAULTS:
        story = run(name, fault)
        diagnosis = diagnosed(story.record(expected=story.expected), baselines=baselines_of(name))
        cited = {item.span_id for item in diagnosis.evidence if item.id in diagnosis.claims[0].evidence_ids}
        assert diagnosis.root_cause.family in FAMILIES
        assert diagnosis.root_cause.span_id in cited, (name, fault)
        assert diagnosis.dropped_claims == []
        missed += [(name, fault)] * (diagnosis.root_cause.span_id != story.cause)
    assert len(missed) <= len(FAULTS) / 5, missed


@pytest.mark.parametrize("name", APPS)
def test_healthy_runs_are_not_failed_and_name_no_cause(name):
    for seed in range(5):
        for baselines in ({}, baselines_of(name)):
            diagnosis = diagnosed(run(name, None, seed).record(), baselines=baselines)
            assert diagnosis.health != "failed"
            assert diagnosis.health == "degraded" or diagnosis.root_cause is None


@pytest.mark.parametrize("shape", SHAPES)
def test_the_cause_does_not_depend_on_how_the_run_was_recorded(shape):
    for fault in ("rewrite_swaps_name", "stale_copy", "best_dropped", "budget_cuts", "made_up", "search_down"):
        story = run("chatty_rag", fault)
        shape(story.spans)
        assert diagnosed(story.record(expected=story.expected)).root_cause.span_id == story.cause, fault


def test_the_cause_does_not_depend_on_names():
    for name, fault in FAULTS[::3]:
        story = run(name, fault)
        before = diagnosed(story.record(flag=True)).root_cause.span_id
        for span in story.spans:
            span.name = span.component_key = span.name if span.type == "tool" else f"x{span.name[::-1]}"
        assert diagnosed(story.record(flag=True)).root_cause.span_id == before


def test_roles_follow_the_data():
    story = run("chatty_rag", "budget_cuts")
    roles = diagnosed(story.record(expected=story.expected)).roles
    assert [roles[step] for step in ("search", "render", "answer", "app")] == [
        "healthy",
        "root_cause",
        *["propagated"] * 2,
    ]


def test_another_span_can_be_blamed():
    story = run("chatty_rag", "budget_cuts")
    diagnosis = diagnosed(story.record(flag=True), blame="answer")
    assert diagnosis.root_cause == diagnosis.candidates[0]
    assert (diagnosis.roles["answer"], diagnosis.roles["render"]) == ("root_cause", "degraded")
    assert diagnosis.claims[0].text.startswith("answer ")


def test_a_flag_on_a_span_rules_out_what_came_after_it():
    story = run("chatty_rag", "made_up")
    assert diagnosed(story.record(span_id="rewrite")).root_cause.span_id == "rewrite"


def test_with_no_evidence_the_diagnosis_says_so():
    diagnosis = diagnosed(run("supervised_team", None).record(flag=True))
    assert diagnosis.root_cause.confidence < 0.6
    assert len(diagnosis.candidates) > 2


@pytest.mark.parametrize(("others", "said"), [(1, "ranked too low"), (0, "never have been indexed")])
def test_other_traces_tell_ranked_too_low_from_never_indexed(others, said):
    story, healthy = run("chatty_rag", "wrong_filter"), run("chatty_rag", None).record()
    diagnosis = diagnosed(story.record(expected=story.expected), similar=lambda text: [healthy] * others)
    assert diagnosis.root_cause.family == "retrieval_miss"
    assert said in diagnosis.explanation


def test_other_traces_show_that_a_document_changed():
    story, healthy = run("chatty_rag", "stale_copy"), run("chatty_rag", None).record()
    diagnosis = diagnosed(story.record(expected=story.expected), similar=lambda text: [healthy])
    assert diagnosis.root_cause.family == "bad_source"
    assert "has changed" in diagnosis.explanation


def test_an_expected_answer_in_other_words_is_followed_by_its_source():
    passage, question = article("Family", "roaming")["content"], "What happens when I use up my allowance abroad?"
    s = Story(question)
    s.step("search", "retriever", question, [passage, "An allowance is what you may use abroad before it is used up."])
    s.step("squeeze", "transform", passage, passage.partition(". ")[0] + ".")
    s.end(s.step("write", "llm", f"{passage.partition('. ')[0]}.\n{question}", "Roaming is included each month."))
    expected = "Any further data gets charged at our standard rate, and you are shown that rate before you purchase."
    assert diagnosed(s.record(expected=expected)).root_cause.span_id == "squeeze"


@pytest.mark.parametrize("wording", ["It should have said {}.", "The Senior plan needs {} of notice.", "{}, not 45"])
def test_an_expected_answer_may_be_a_sentence(wording):
    for fault in ("stale_copy", "best_dropped", "neighbour_read", "citation_taken"):
        story = run("chatty_rag", fault)
        assert diagnosed(story.record(expected=wording.format(story.expected))).root_cause.span_id == story.cause


def lose_a_parent(spans):
    spans[3].parent_span_id = "never-sent"


def make_a_cycle(spans):
    spans[0].parent_span_id = spans[2].span_id


def make_a_circle_of_sources(spans):
    spans[1].inputs_from, spans[2].inputs_from = [spans[2].span_id], [spans[1].span_id]


def start_in_year_9999(spans):
    spans[1].start_time = datetime(9999, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("damage", [lose_a_parent, make_a_cycle, make_a_circle_of_sources, start_in_year_9999])
def test_gaps_cycles_and_odd_times_are_noted_and_lower_confidence(damage):
    story = run("chatty_rag", "made_up")
    whole = diagnosed(story.record(expected=story.expected))
    damage(story.spans)
    damaged = diagnosed(story.record(expected=story.expected))
    assert (whole.notes, len(damaged.notes), damaged.root_cause.span_id) == ([], 1, "answer")
    assert damaged.root_cause.confidence < whole.root_cause.confidence


def test_declared_edges_put_spans_with_no_times_in_order():
    spans = [
        Span(trace_id="t", span_id="write", type="llm", input="Why?", output="I don't know.", inputs_from=["search"]),
        Span(trace_id="t", span_id="search", type="retriever", input="Why?", output=[]),
    ]
    record = build_record(Trace(trace_id="t"), spans, [Flag(trace_id="t")])
    assert diagnosed(record).roles == {"search": "root_cause", "write": "propagated"}


def test_a_chain_five_thousand_deep_is_blamed_at_its_end():
    error = Error(type="KeyError", message="price")
    spans = [
        Span(trace_id="t", span_id=f"s{n}", parent_span_id=f"s{n - 1}" if n else None, input="x", error=error)
        for n in range(5000)
    ]
    assert diagnose(detect(build_record(Trace(trace_id="t"), spans))).root_cause.span_id == "s4999"


def test_a_trace_with_no_content_says_that_nothing_was_checked():
    spans = [Span(trace_id="t", span_id="chat", type="llm"), Span(trace_id="t", span_id="search", type="retriever")]
    assert "content" in diagnosed(build_record(Trace(trace_id="t"), spans)).verdict


def test_a_trace_with_no_spans_has_no_cause():
    assert diagnosed(build_record(Trace(trace_id="t"), [], [Flag(trace_id="t")])).root_cause is None


WORDS = [
    "Leeds",
    "12.5",
    "1e999",
    "0",
    "9" * 400,
    "{x}",
    '{"a": [1',
    "[]",
    "I don't know",
    "北京很大",
    "2026-13-45",
    "²",
    "1/0 + 2",
    "error",
    "\n",
    '"',
]
KEYS = [
    "documents",
    "content",
    "id",
    "score",
    "error",
    "role",
    "messages",
    "query",
    "tool_calls",
    "as_of",
    "tools",
    "index",
    "status",
]
texts = st.lists(st.sampled_from(WORDS) | st.text(max_size=6), max_size=9).map(" ".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)
ids = st.sampled_from("abcdef")
types = [
    "llm",
    "retriever",
    "reranker",
    "tool",
    "prompt",
    "parser",
    "decision",
    "guardrail",
    "embedding",
    "agent",
    "chain",
]
any_span = st.builds(
    Span,
    trace_id=st.just("t"),
    span_id=ids,
    parent_span_id=st.none() | ids,
    name=st.none() | st.just("same"),
    type=st.sampled_from(types),
    input=values,
    output=values,
    inputs_from=st.lists(ids, max_size=2),
    error=st.none() | st.none() | st.builds(Error, message=st.none() | texts),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(any_span, min_size=1, max_size=6), st.none() | texts)
def test_any_trace_gets_one_cause_and_exact_quotes(spans, expected):
    record = build_record(Trace(trace_id="t"), spans, [Flag(trace_id="t", expected=expected)])
    baselines = {}
    learn(baselines, detect(record))
    assert list(diagnosed(record, baselines=baselines).roles.values()).count("root_cause") == 1
