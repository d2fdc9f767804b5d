"""Masking gives the same result however a text is nested or encoded."""

import html
import json
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracelens_client.redact import MARKER, Redactor

from .corpus import is_masked_whole, plain, read

pytestmark = pytest.mark.once
seeded = settings(derandomize=True, deadline=None, database=None)  # Also where the SDK is tested by itself.
SECRETS, LOOKALIKES = read("secrets.txt"), read("lookalikes.txt")
defaults = Redactor()
own_rules = Redactor(["card", "email"], {"member": r"\b77\d{6}\b", "name": "José Müller"})


def stored(value, redactor=defaults):
    return json.loads(redactor.json(msgspec.json.encode(value)))


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def escaped(text):
    units = text.encode("utf-16-be")
    return '"' + "".join(f"\\u{units[at : at + 2].hex()}" for at in range(0, len(units), 2)) + '"'


# Each with its inverse.
JSON_LAYERS = [
    (json.dumps, json.loads),
    (escaped, json.loads),
    (lambda text: json.dumps(text).replace("/", "\\/"), json.loads),
    (lambda text: json.dumps({"arguments": [text]}, indent=2), lambda text: json.loads(text)["arguments"][0]),
]
TEXT_LAYERS = [
    (lambda text: quote(text, safe=""), unquote),
    (lambda text: "q=" + quote_plus(text), lambda text: unquote_plus(text[2:])),
    (html.escape, html.unescape),
    (lambda text: "Sent " + json.dumps(text), lambda text: json.loads(text[5:])),
]


def through(layers, text, redactor):
    for encode, _ in layers:
        text = encode(text)
    text = stored(text, redactor)
    for _, decode in reversed(layers):
        text = decode(text)
    return text


def test_every_secret_of_the_corpus_is_masked_whole_and_once():
    results = {marked: stored(plain(marked)) for marked in SECRETS}
    assert [result for marked, result in results.items() if not is_masked_whole(marked, result)] == []
    assert [result for result in results.values() if stored(result) != result] == []


def test_every_lookalike_of_the_corpus_is_untouched():
    assert [stored(text) for text in LOOKALIKES if stored(text) != text] == []


def test_the_scan_of_encoded_json_misses_nothing_that_the_rules_find():
    unscanned = Redactor(custom={"absent": "no such text"})
    for text in map(plain, SECRETS + LOOKALIKES):
        for value in (text, dumps([f"first\n{text}\nlast"]), dumps(dumps(text))):
            assert stored(value) == stored(value, unscanned)


def test_json_is_masked_alike_as_a_value_and_as_text():
    documents = []
    for text in map(plain, SECRETS + LOOKALIKES):
        with suppress(ValueError):
            documents.append((json.loads(text), text))
    assert len(documents) > 30
    assert [stored(value) for value, _ in documents] == [json.loads(stored(text)) for _, text in documents]


@seeded
@given(st.sampled_from(SECRETS + LOOKALIKES).map(plain), st.lists(st.sampled_from(JSON_LAYERS), max_size=3))
def test_json_around_a_text_changes_nothing(text, layers):
    assert through(layers, text, defaults) == stored(text)


@seeded
@given(
    st.sampled_from(["⟦José Müller⟧", "⟦4111 1111 1111 1111⟧", "⟦ann@example.org⟧", 'password="⟦o p&<n😀⟧"']),
    st.text("aé😀 \n<'", max_size=4),
    st.lists(st.sampled_from(JSON_LAYERS + TEXT_LAYERS), max_size=3),
)
def test_a_secret_is_masked_under_any_mix_of_encodings(secret, around, layers):
    marked = f"{around}\n{secret}\n{around}"
    result = through(layers, plain(marked), own_rules)
    assert is_masked_whole(marked, result)
    assert MARKER.sub("", result).startswith(around)


@pytest.mark.parametrize(("number", "rule"), [(4111111111111111, "card"), (77123456, "member")])
def test_a_number_is_masked_and_json_stays_json(number, rule):
    value = {"n": number, "all": [1.5, number], "other": 7712345}
    clean = {"n": f"[REDACTED:{rule}]", "all": [1.5, f"[REDACTED:{rule}]"], "other": 7712345}
    assert stored(value, own_rules) == json.loads(stored(json.dumps(value), own_rules)) == clean
    assert json.loads(stored(f"Result: {json.dumps(value)}", own_rules).removeprefix("Result: ")) == clean


def test_the_rest_of_a_document_stays_as_it_was_written():
    sent = '{ "a" : 1.10,\n "b":"\\u00e9", "password" :1234, "a": 1e999 }'
    assert stored(sent) == sent.replace("1234", '"[REDACTED:secret]"')


def test_a_history_that_was_seen_before_hides_no_new_secret():
    history = [{"role": "user", "content": "Which password rules apply? " * 200}]
    secret = {"role": "user", "content": "password=tiger"}
    for _ in range(2):
        assert stored(history) == history
        assert stored([*history, secret])[1]["content"] == "password=[REDACTED:secret]"


def test_a_rule_may_spell_out_a_key_with_its_value():
    redactor = Redactor(custom={"member": r'"member": \d+'})
    assert stored('{"member": 12, "age": 40}', redactor) == '{"member": "[REDACTED:member]", "age": 40}'


scalars = st.sampled_from(SECRETS).map(plain) | st.text(max_size=4) | st.integers(77000000, 78999999) | st.none()
keys = st.sampled_from(
    ["password", "name", "value", "cookies", "a", "José Müller", "ann@example.org", "bo@example.org"]
)


def outline(value):
    if isinstance(value, dict | list):
        return [outline(item) for item in (value.values() if isinstance(value, dict) else value)]
    return value is None


@seeded
@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6))
def test_a_document_keeps_its_outline_and_a_second_pass_changes_nothing(value):
    once = stored(json.dumps([value]), own_rules)
    assert outline(json.loads(once)) == outline([value])
    assert stored(once, own_rules) == once
