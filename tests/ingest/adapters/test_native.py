import json
from datetime import UTC, datetime

import pytest

from ingest.adapters import native
from ingest.delivery import BadInput
from tests.ingest.adapters.bodies import encode
from tracelens_client.wire import Error, Usage

IDS = {"trace_id": "t", "span_id": "s"}


def read(**fields):
    [span] = native.read(encode({"spans": [IDS | fields]})).spans
    return span


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ({"trace_id": "t"}, "span_id"),
        (IDS | {"span_id": "has space"}, "span_id: Expected an id of 1 to 128"),
        (IDS | {"start_time": "yesterday"}, "start_time: Invalid RFC3339"),
        (IDS | {"usage": {"input_tokens": -1}}, "usage.input_tokens"),
        (IDS | {"input": json.loads("[" * 300 + "]" * 300)}, "nested more than 200"),
        ("span", "Expected `object`"),
    ],
)
def test_a_malformed_span_is_rejected_alone(item, reason):
    delivery = native.read(encode({"spans": [IDS, item, IDS]}))
    [rejection] = delivery.rejected
    assert (len(delivery.spans), rejection.index) == (2, 1)
    assert reason in rejection.reason


@pytest.mark.parametrize("batch", [[IDS], IDS, {"spans": IDS}])
def test_a_body_that_is_not_a_batch_is_refused(batch):
    with pytest.raises(BadInput, match="spans"):
        native.read(encode(batch))


def test_an_error_may_be_a_string_and_implies_its_status():
    span = read(error="timed out", type="my-own")
    assert (span.error, span.status, span.type) == (Error(message="timed out"), "error", "my-own")


def test_times_are_utc():
    span = read(start_time="2026-12-01T10:00:00", end_time="2026-12-01T12:00:00+02:00")
    assert span.start_time == span.end_time == datetime(2026, 12, 1, 10, tzinfo=UTC)
    assert read(start_time="9999-12-31T23:00:00-05:00").start_time.year == 9999


def test_unknown_fields_are_kept_as_attributes():
    span = read(region="eu", usage={"prompt_tokens": 5}, error={"code": 504})
    assert span.attributes == {"region": "eu", "usage.prompt_tokens": 5, "error.code": 504}
    assert (span.usage.input_tokens, span.status) == (5, "error")


def test_usage_from_a_data_frame_costs_no_span():
    span = read(usage={"input_tokens": 12.0, "output_tokens": "3", "cost": float("nan")})
    assert (span.usage, span.attributes) == (Usage(input_tokens=12, output_tokens=3), {"usage.cost": "NaN"})


def test_an_expected_answer_may_be_a_number():
    assert native.read(encode({"flags": [{"trace_id": "t", "expected": 42}]})).flags[0].expected == "42"


def test_a_user_session_or_version_may_be_a_whole_number():
    trace = native.read_trace({"trace_id": "t", "user_id": 2**64 + 1, "session_id": 0, "pipeline_version": 2})
    assert (trace.user_id, trace.session_id, trace.pipeline_version) == ("18446744073709551617", "0", "2")
