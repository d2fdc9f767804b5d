"""What a trace repeats is stored once, and reads back as it was sent."""

import itertools
import json
import random

import msgspec
import pytest
from django.core.files.storage import default_storage
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest import models
from ingest.delivery import Delivery
from ingest.query.selectors import find_trace, load_record, load_span
from ingest.record import CONTENT_DROPPED
from ingest.storage import messages, parts
from ingest.storage.packing import pack
from ingest.writing.store import ingest
from tracelens_client.wire import Error, Span

numbers = itertools.count()
WORDS = ["".join(random.Random(n).choices("etaoinshrdlu", k=6)) for n in range(3000)] + ["中文", 'a"\\b']


def prose(seed, size, separator="\n"):
    rng = random.Random(seed)
    return separator.join(" ".join(rng.choices(WORDS, k=8)) for _ in range(size // 56 + 1))


def history(count, size=500):
    return [{"role": ("user", "assistant")[n % 2], "content": prose(n, size)} for n in range(count)]


def call(number, given, trace_id="t"):
    return Span(trace_id=trace_id, span_id=f"s{number:03}", input=given)


def inputs(project, trace_id="t"):
    return [span.input for span in load_record(find_trace(project, trace_id)).spans]


texts = st.builds(prose, st.integers(0, 3), st.sampled_from([0, 300, 5000, 12000]), st.sampled_from(["\n", ". ", " "]))
# Some of these are equal to Python and differ in JSON, and some look like stored nodes.
scalars = texts | st.sampled_from([None, True, 1, 1.0, 0, -0.0, 2**70, "", [0, 5], [2], {}])
values = st.recursive(
    scalars | st.builds(history, st.integers(0, 40), st.sampled_from([0, 300])),
    lambda inner: st.lists(inner, max_size=10) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=12,
)
contents = st.fixed_dictionaries(
    {"input": values, "output": values},
    optional={"attributes": st.dictionaries(st.just("k"), values), "error": st.builds(Error, stack=texts)},
)


@settings(max_examples=25)
@given(st.lists(contents, min_size=1, max_size=4), st.data())
def test_spans_read_back_byte_for_byte_however_they_were_batched(project, drawn, data):
    trace_id = f"t{next(numbers)}"
    sent = [Span(trace_id=trace_id, span_id=f"s{n}", **fields) for n, fields in enumerate(drawn)]
    waiting = data.draw(st.permutations([*sent, sent[0]]))
    while waiting:
        size = data.draw(st.integers(1, len(waiting)))
        ingest(project, Delivery(spans=waiting[:size]))
        waiting = waiting[size:]
    trace = find_trace(project, trace_id)
    together = {span.span_id: span for span in load_record(trace).spans}
    for span in sent:
        for read in (together[span.span_id], load_span(trace, span.span_id)):
            for field in messages.CONTENT_FIELDS:
                assert msgspec.json.encode(getattr(read, field)) == msgspec.json.encode(getattr(span, field))


SHAPES = {
    "a chat": lambda past: {"messages": past},
    "a batch of one chat": lambda past: {"args": [{"messages": [past]}]},
    "a window": lambda past: past[:1] + past[-40:],
    "a changing start": lambda past: [{"role": "system", "content": "Step " + "9" * len(past)}, *past],
    "one text": lambda past: f"{len(past)} steps\n" + "\n".join(m["content"] for m in past) + "\nThought:",
    "JSON in a string": json.dumps,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_history_takes_the_room_of_its_distinct_text(project, shape):
    past = history(120)
    sent = [SHAPES[shape](past[:end]) for end in range(1, len(past), 3)]
    for first in range(0, len(sent), 4):
        ingest(project, Delivery(spans=[call(n, sent[n]) for n in range(first, first + 4)]))
    assert inputs(project) == sent
    # Apart, they would take 12 to 20 times as much. The ends of a text are stored again with each call.
    assert find_trace(project, "t").stored_bytes < (4 if isinstance(sent[0], str) else 2.5) * len(pack(past))


def test_a_repeated_message_is_read_once(project):
    ingest(project, Delivery(spans=[call(n, history(20 + n)) for n in range(2)]))
    first, second = inputs(project)
    assert all(one is other for one, other in zip(first, second, strict=False))


def test_traces_share_nothing(project):
    for trace_id in "ab":
        ingest(project, Delivery(spans=[call(0, history(30), trace_id)]))
    find_trace(project, "a").delete()
    assert inputs(project, "b") == [history(30)]


def test_a_trace_deleted_while_a_delivery_is_packed_starts_again_whole(project, monkeypatch):
    ingest(project, Delivery(spans=[call(0, history(10))]))
    real = messages.known_parts

    def then_deleted(*arguments):
        known = real(*arguments)
        models.Trace.objects.all().delete()
        return known

    monkeypatch.setattr(messages, "known_parts", then_deleted)
    ingest(project, Delivery(spans=[call(1, history(12))]))
    assert inputs(project) == [history(12)]


def test_a_message_that_an_earlier_release_stored_whole_can_be_sent_again(project, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(messages, "LARGEST_WHOLE_CHAT", 10**9)
        ingest(project, Delivery(spans=[call(0, history(10))]))
    ingest(project, Delivery(spans=[call(0, history(10)), call(1, history(12))]))
    assert (inputs(project), models.Span.objects.count()) == ([history(10), history(12)], 2)


def test_parts_too_old_to_be_recalled_are_stored_again(project, monkeypatch):
    monkeypatch.setattr(messages, "MOST_ROWS_RECALLED", 1)
    monkeypatch.setattr(messages, "ROWS_FETCHED_AT_ONCE", 1)
    for n in range(4):
        ingest(project, Delivery(spans=[call(n, history(10 + 5 * n))]))
    assert inputs(project) == [history(10 + 5 * n) for n in range(4)]
    assert load_span(find_trace(project, "t"), "s003").input == history(25)


def test_a_lost_payload_takes_only_the_fields_that_need_it(project):
    later = Span(trace_id="t", span_id="s001", input=history(32), output="Done")
    ingest(project, Delivery(spans=[call(0, history(30)), later]))
    default_storage.delete(models.Span.objects.get(span_id="s000").payload)
    span = load_span(find_trace(project, "t"), "s001")
    assert (span.input, span.output, span.attributes) == (None, "Done", {CONTENT_DROPPED: True})


@pytest.mark.once
@pytest.mark.parametrize("item", ["x\n", "ab\n", {"a": 1}, {"b": "c" * 300}])
def test_one_item_repeated_many_times_reads_back(item):
    value = item * 20_000 if isinstance(item, str) else [item] * 5000
    node, new = msgspec.json.decode(msgspec.json.encode(parts.Splitter({0}).split(value)))
    assert parts.Joiner(lambda name: new[str(name)], {}).join(node) == value
