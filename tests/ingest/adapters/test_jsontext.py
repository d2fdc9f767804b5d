import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.adapters import jsontext
from ingest.delivery import BadInput, TooLarge


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (b"[NaN, Infinity, -Infinity, 1e999, 0.5]", ["NaN", "Infinity", "-Infinity", "1e999", 0.5]),
        (b"[107505301260286111, 18446744073709551617]", [107505301260286111, 2**64 + 1]),
        (b"9" * 5000, "9" * 5000),
        (rb'{"a\u0000": "\ud83d \ud83d\ude00 \\u0000"}', {"a\ufffd": "\ufffd 😀 \\u0000"}),
        (b'\xef\xbb\xbf"\x00 \xed\xa0\x80 \xff"', "\ufffd \ufffd \ufffd"),
    ],
)
def test_awkward_values_are_kept(body, value):
    assert jsontext.loads(body) == value


@given(st.text(st.sampled_from('\\u0d8"\0\ud83d\ude00😀')))
def test_only_nul_and_lone_surrogates_change(text):
    body = json.dumps(text)
    assert jsontext.loads(body.encode()) == re.sub("[\0\ud800-\udfff]", "\ufffd", json.loads(body))


@pytest.mark.parametrize("depth", [jsontext.MOST_DEPTH + 1, 100_000])
def test_nesting_has_a_limit(depth):
    assert jsontext.loads(b"[" * jsontext.MOST_DEPTH + b"1" + b"]" * jsontext.MOST_DEPTH)
    with pytest.raises(TooLarge, match="200 levels"):
        jsontext.loads(b'{"a":' * depth + b"1" + b"}" * depth)


def test_a_body_that_would_swell_in_memory_is_refused():
    with pytest.raises(TooLarge, match="lists and objects"):
        jsontext.loads(b"[" + b"[]," * jsontext.MOST_CONTAINERS + b"1]")


def test_broken_json_is_located():
    with pytest.raises(BadInput, match="line 2 column 6"):
        jsontext.loads(b'{\n"a": oops}')
