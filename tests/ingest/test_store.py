import itertools
import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from django.core.files.storage import default_storage
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest import models
from ingest.delivery import UNKNOWN_TRACE, Delivery, TooLarge
from ingest.merge import assemble
from ingest.query.selectors import find_trace, load_record, load_span, stats
from ingest.writing import rows
from ingest.writing.store import ingest, release_parked
from tracelens_client.wire import Error, Flag, Span, Trace, Usage

NOON = datetime(2026, 12, 1, 12, tzinfo=UTC)
SECRET = "sk-proj-" + "Ab3dEf6hIj9kLm2nOp5q" * 2
numbers = itertools.count()


def maybe(strategy):
    return st.none() | strategy


texts = st.sampled_from(["a", "b", "中文", "x" * 9000])
times = st.sampled_from([NOON, NOON + timedelta(seconds=1), NOON + timedelta(seconds=2)])
span_messages = st.builds(
    Span,
    trace_id=st.just("t"),
    span_id=st.sampled_from(["s1", "s2"]),
    name=maybe(texts),
    start_time=maybe(times),
    end_time=maybe(times),
    error=maybe(st.builds(Error, message=texts)),
    input=maybe(texts),
    output=maybe(texts | st.lists(st.integers(), max_size=2)),
    inputs_from=maybe(st.lists(st.sampled_from(["s1", "s2", "s3"]), min_size=1, max_size=2, unique=True)),
    usage=maybe(st.builds(Usage, input_tokens=maybe(st.integers(0, 9)), output_tokens=maybe(st.integers(0, 9)))),
    attributes=maybe(st.dictionaries(st.sampled_from("kl"), maybe(texts), min_size=1)),
)
trace_messages = st.builds(
    Trace,
    trace_id=st.just("t"),
    name=maybe(texts),
    session_id=maybe(texts),
    tags=maybe(st.lists(st.sampled_from("pqr"), min_size=1, max_size=2)),
    metadata=maybe(st.dictionaries(st.sampled_from("kl"), maybe(st.integers(0, 20)), min_size=1)),
)


def delivery_of(messages, trace_id):
    named = [msgspec.structs.replace(message, trace_id=trace_id) for message in messages]
    return Delivery(spans=[m for m in named if isinstance(m, Span)], traces=[m for m in named if isinstance(m, Trace)])


def content(record):
    spans = sorted(record.spans, key=lambda span: span.span_id)
    return [msgspec.structs.replace(item, trace_id="t") for item in (record.trace, *spans)]


@settings(max_examples=60)
@given(st.lists(span_messages, min_size=1, max_size=5), st.lists(trace_messages, max_size=3), st.data())
def test_any_order_split_and_repetition_gives_the_same_trace(project, spans, traces, data):
    messages = spans + traces
    once, scattered = f"once-{next(numbers)}", f"scattered-{next(numbers)}"
    ingest(project, delivery_of(messages, once))
    shuffled = data.draw(st.permutations(messages + data.draw(st.lists(st.sampled_from(messages), max_size=4))))
    while shuffled:
        size = data.draw(st.integers(1, len(shuffled)))
        ingest(project, delivery_of(shuffled[:size], scattered))
        shuffled = shuffled[size:]

    first, second = find_trace(project, once), find_trace(project, scattered)
    assert content(load_record(first)) == content(load_record(second))
    assert content(load_record(first)) == content(assemble([delivery_of(messages, "t")])[0])
    assert first.span_count == second.span_count == len({span.span_id for span in spans})
    assert first.spans.count() == second.spans.count()


def test_an_ended_message_beats_an_open_one_and_null_never_erases(project):
    ended = Span(trace_id="t", span_id="s", end_time=NOON, output="final", attributes={"a": 2, "b": None})
    opened = Span(trace_id="t", span_id="s", name="step", input="in", output="partial", attributes={"a": 1, "b": 1})
    for message in (ended, opened):
        ingest(project, Delivery(spans=[message]))
    span = load_span(find_trace(project, "t"), "s")
    assert (span.input, span.output, span.attributes) == ("in", "final", {"a": 2, "b": 1})
    assert (span.component_key, span.status) == ("step", "ok")


def test_a_large_field_goes_to_the_payload_store_once_and_reads_back_whole(project):
    span = Span(trace_id="t", span_id="s", input="short", output={"text": "long " * 4000})
    for _ in range(2):
        ingest(project, Delivery(spans=[span]))
    trace = find_trace(project, "t")
    folder, name = trace.spans.get().payload.rsplit("/", 1)
    before = set(default_storage.listdir(folder)[1])
    ingest(project, Delivery(spans=[span]))
    assert name in before == set(default_storage.listdir(folder)[1])
    assert load_record(trace).spans[0].output == span.output
    assert (load_record(trace, large=False).spans[0].output, load_record(trace, large=False).spans[0].input) == (
        None,
        "short",
    )


def test_secrets_are_masked_in_every_field_before_they_are_stored(project):
    leak = f"see https://example.test/?api_key={SECRET}"
    span = Span(
        trace_id="t",
        span_id="s",
        name=leak,
        input={leak: json.dumps({"key": SECRET})},
        output=leak + " pad" * 3000,
        error=Error(stack=leak),
        attributes={"max_tokens": 5, "url": leak},
    )
    parked = Span(trace_id=UNKNOWN_TRACE, span_id="s", model=leak)
    trace = Trace(trace_id="t", name=leak, tags=[leak], session_id=leak, metadata={"note": leak})
    flag = Flag(trace_id="t", reason=leak, expected=leak)
    ingest(project, Delivery(spans=[span, parked], traces=[trace], flags=[flag], global_span_ids=True))
    record = load_record(find_trace(project, "t"))
    columns = [list(model.objects.values()) for model in (models.Trace, models.Span, models.Flag)]
    assert "Ab3dEf6h" not in repr(record) + repr(columns)
    assert record.spans[0].attributes["max_tokens"] == 5
    assert "REDACTED" in record.spans[0].model


def test_a_projects_own_rules_mask_too_but_never_an_id(project):
    project.personal_data, project.masking_rules = ["email"], {"ticket": r"T-\d{4}"}
    ingest(project, Delivery(spans=[Span(trace_id="T-1234", span_id="T-5678", input="T-1234 from a@example.com")]))
    span = load_record(find_trace(project, "T-1234")).spans[0]
    assert (span.span_id, span.input) == ("T-5678", "[REDACTED:ticket] from [REDACTED:email]")


def test_a_trace_is_due_on_completion_or_soon_after_its_root_or_when_abandoned(project, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: NOON)

    def wait_after(**delivery):
        ingest(project, Delivery(**delivery))
        return round((find_trace(project, "t").due_at - timezone.now()).total_seconds())

    child = Span(trace_id="t", span_id="child", parent_span_id="root", end_time=NOON)
    assert wait_after(spans=[child]) == 300
    assert wait_after(spans=[Span(trace_id="t", span_id="root", start_time=NOON)]) == 300
    assert wait_after(spans=[Span(trace_id="t", span_id="root", end_time=NOON)]) == 2
    assert wait_after(complete=["t"]) == 0
    assert wait_after(spans=[msgspec.structs.replace(child, span_id="late")]) == 2


def test_a_flag_and_a_completion_wait_for_their_trace(project):
    ingest(project, Delivery(flags=[Flag(trace_id="t", reason="wrong")], complete=["t"]))
    assert msgspec.to_builtins(stats(project)) == {"traces": 0, "spans": 0, "pending_traces": 0}
    ingest(project, Delivery(spans=[Span(trace_id="t", span_id="s", parent_span_id="gone")]))
    trace = find_trace(project, "t")
    assert [flag.reason for flag in load_record(trace).flags] == ["wrong"]
    assert trace.due_at < timezone.now() + timedelta(seconds=3)


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::5])
def test_messages_that_name_no_trace_find_it_in_any_order(project, order):
    messages = [
        {"spans": [Span(trace_id="root", span_id="root")]},
        {"spans": [Span(trace_id=UNKNOWN_TRACE, span_id="child", parent_span_id="root", input="in")]},
        {"spans": [Span(trace_id=UNKNOWN_TRACE, span_id="child", output="out")]},
        {"flags": [Flag(trace_id=UNKNOWN_TRACE, span_id="child", reason="bad")]},
    ]
    for position in order:
        ingest(project, Delivery(**messages[position], global_span_ids=True))
    trace = find_trace(project, "root")
    assert (load_span(trace, "child").input, load_span(trace, "child").output) == ("in", "out")
    assert [flag.reason for flag in load_record(trace).flags] == ["bad"]
    assert not models.Parked.objects.exists()


def test_a_run_whose_parent_never_comes_is_shown_in_the_end(project):
    orphan = Span(trace_id=UNKNOWN_TRACE, span_id="child", parent_span_id="lost")
    ingest(project, Delivery(spans=[orphan], global_span_ids=True))
    release_parked(project)
    assert stats(project).spans == 0
    models.Parked.objects.update(received_at=timezone.now() - timedelta(minutes=6))
    release_parked(project)
    assert find_trace(project, "lost").span_count == 1


def test_a_trace_past_the_span_limit_is_refused_and_keeps_what_it_had(project, monkeypatch):
    monkeypatch.setattr(rows, "MAX_SPANS_PER_TRACE", 2)
    ingest(project, Delivery(spans=[Span(trace_id="t", span_id=name) for name in "ab"]))
    with pytest.raises(TooLarge, match="trace t would have 3 spans; the limit is 2"):
        ingest(project, Delivery(spans=[Span(trace_id=trace, span_id=name) for trace in "tu" for name in "bc"]))
    assert (find_trace(project, "t").span_count, find_trace(project, "u").span_count) == (2, 2)


def test_a_parked_run_that_its_trace_has_no_room_for_blocks_nothing(project, monkeypatch):
    monkeypatch.setattr(rows, "MAX_SPANS_PER_TRACE", 1)
    ingest(project, Delivery(spans=[Span(trace_id="", span_id="child", parent_span_id="t")], global_span_ids=True))
    ingest(project, Delivery(spans=[Span(trace_id="t", span_id="t")], global_span_ids=True))
    assert (find_trace(project, "t").span_count, models.Parked.objects.count()) == (1, 0)
