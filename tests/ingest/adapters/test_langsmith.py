from datetime import UTC, datetime

import pytest

from ingest.adapters.failures import parse_error
from ingest.adapters.langsmith import bodies as langsmith
from ingest.adapters.tokens import read_usage
from ingest.content.scores import flag_of
from ingest.delivery import UNKNOWN_TRACE, BadInput
from tests.ingest.adapters.bodies import MULTIPART, encode, multipart
from tracelens_client.wire import Error, Usage

RUN = {"id": "r", "name": "step", "run_type": "chain"}


def read(**fields):
    [span] = langsmith.read_run(encode(RUN | fields)).spans
    return span


def test_only_a_posted_run_with_no_parent_is_its_own_trace():
    assert (read().trace_id, read(parent_run_id="p").trace_id) == ("r", UNKNOWN_TRACE)
    [patch] = langsmith.read_run(b'{"outputs": {"a": 1}, "inputs": null}', run_id="r").spans
    assert (patch.trace_id, patch.span_id, patch.input, patch.output) == (UNKNOWN_TRACE, "r", None, {"a": 1})


def test_the_order_names_a_parent_only_when_nothing_else_does():
    placed = {"trace_id": "t", "dotted_order": "20261201T100000000000Zt.20261201T100001000000Zr"}
    assert (read(**placed).parent_span_id, read(**placed, parent_run_id="p").parent_span_id) == ("t", "p")


def test_javascripts_end_time_is_in_milliseconds():
    assert read(end_time=1796119200123).end_time == datetime(2026, 12, 1, 10, 0, 0, 123000, UTC)


def test_hidden_content_is_not_recorded_rather_than_empty():
    span = read(inputs={}, outputs={})
    assert (span.input, span.output) == (None, None)


def test_a_chain_does_not_take_the_model_or_usage_that_it_inherited():
    extra = {"metadata": {"ls_model_name": "m", "usage_metadata": {"input_tokens": 5, "input_cost": 0.5}}}
    chain, call = read(extra=extra), read(extra=extra, run_type="llm")
    assert (chain.model, chain.usage) == (None, None)
    assert (call.model, call.usage) == ("m", Usage(input_tokens=5, cost=0.5))


def test_a_tool_message_gives_the_call_id_and_a_handled_failure():
    span = read(
        run_type="tool", outputs={"output": {"content": "No such order", "tool_call_id": "c", "status": "error"}}
    )
    assert (span.attributes["tool_call_id"], span.error) == ("c", Error(message="No such order"))


def test_a_recursion_limit_is_a_failure():
    assert read(error="GraphRecursionError('limit')Traceback (most recent call last):\n").status == "error"


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("KeyError('a')\n\nTraceback (most recent call last):\n  File x", "KeyError", "a"),
        ("Traceback (most recent call last):\n  File x\nshop.Gone: no stock\n", "shop.Gone", "no stock"),
        ("TypeError: no carrier\n    at track (app.js:1)", "TypeError", "no carrier"),
        ("timeout: after 3 s", None, "timeout: after 3 s"),
    ],
)
def test_an_error_string_is_taken_apart(text, kind, message):
    assert (parse_error(text).type, parse_error(text).message) == (kind, message)


@pytest.mark.parametrize(
    "sent",
    [
        {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 40}},
        {"input_tokens": 100, "input_token_details": {"cache_read": 40}},
        {"input_tokens": 60, "cache_read_input_tokens": 40},
        {"input_tokens": 100, "cache_read_input_tokens": 40, "total_tokens": 100},
        {"input": 60, "input_cached_tokens": 40},
    ],
)
def test_input_tokens_include_the_cached_ones_however_they_were_counted(sent):
    assert read_usage(sent) == Usage(input_tokens=100, cache_read_tokens=40)


def test_a_multipart_body_reads_as_the_same_batch_would():
    post, patch = RUN | {"inputs": {"q": "--b0und"}}, {"id": "r", "trace_id": "r", "error": "boom"}
    parts = [("post.r.inputs", post["inputs"]), ("post.r", RUN), ("patch.r", patch), ("patch.r.error", "boom")]
    batch = langsmith.read_batch(encode({"post": [post], "patch": [patch]}))
    assert langsmith.read_multipart(multipart(*parts), MULTIPART) == batch


def test_two_patches_of_one_run_are_two_messages():
    body = multipart(("patch.r", {"outputs": None}), ("patch.r", {"outputs": {"a": 1}}))
    assert [span.output for span in langsmith.read_multipart(body, MULTIPART).spans] == [None, {"a": 1}]


def test_a_broken_part_costs_its_run_only():
    body = multipart(("post.a", RUN | {"id": "a"}), ("post.a.inputs", b"{oops"), ("post.r", RUN))
    delivery = langsmith.read_multipart(body, MULTIPART)
    assert [span.span_id for span in delivery.spans] == ["r"]
    assert delivery.rejected[0].reason.startswith("runs[0]: post.a.inputs: not valid JSON")


def test_a_multipart_body_that_was_cut_is_refused():
    with pytest.raises(BadInput, match="does not end"):
        langsmith.read_multipart(multipart(("post.r", RUN))[:-8], MULTIPART)


@pytest.mark.parametrize(
    ("said", "flagged"),
    [
        ({"score": -1}, True),
        ({"score": 0}, True),
        ({"score": False}, True),
        ({"value": "thumbs_down"}, True),
        ({"correction": {"output": "42"}}, True),
        ({"score": 1}, False),
        ({"score": True}, False),
        ({"score": 0.4}, False),
        ({"comment": "Hm"}, False),
        ({"key": "Toxicity", "score": 0}, False),
        ({"key": "escalated_to_human", "score": 0}, False),
        ({"key": "sentiment", "value": "negative"}, False),
        ({"key": "thumbsDown", "score": 0}, False),
        ({"key": "thumbsDown", "score": 1}, True),
        ({"key": "User-Feedback", "value": "Bad"}, True),
    ],
)
def test_all_feedback_is_a_score_and_only_a_plain_complaint_flags(said, flagged):
    [score] = langsmith.read_feedback(encode({"trace_id": "r", "key": "thumbs"} | said)).scores
    assert bool(flag_of(score, {})) is flagged
    assert score.value == said.get("score", said.get("value", next(iter(said))))
