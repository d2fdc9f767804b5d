import dataclasses
import datetime
import enum
import json
from collections import deque
from pathlib import Path

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracelens_client.values import to_json


class Model(pydantic.BaseModel):
    score: float
    key: pydantic.SecretStr = pydantic.SecretStr("hidden")


@dataclasses.dataclass
class Point:
    x: object


class Hostile:
    def __repr__(self):
        raise RuntimeError

    def to_dict(self):
        raise RuntimeError


class Text(str):
    pass


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("a\0b", "a\ufffdb"),
        ({"k\0": "\ud800"}, {"k\ufffd": "\ufffd"}),
        ("\\u0000 as text", "\\u0000 as text"),
        (float("nan"), "NaN"),
        ((1, (float("inf"), -float("inf")), None), [1, ["Infinity", "-Infinity"], None]),
        ([Model(score=float("nan"))], [{"score": "NaN", "key": "SecretStr('**********')"}]),
        (Point(float("nan")), {"x": "NaN"}),
        (deque(["\0"]), ["\ufffd"]),
        ([107505301260286111, 2**64 + 1, 1e308], [107505301260286111, 2**64 + 1, 1e308]),
        ({"fine": 1, "bad": Hostile()}, {"fine": 1, "bad": "<Hostile>"}),
        ({(1, 2): Text("t"), 3: Path("p")}, {"(1, 2)": "t", "3": "p"}),
        ([datetime.date(2026, 1, 2), enum.Enum("E", {"A": "a"}).A, {7}], ["2026-01-02", "a", [7]]),
    ],
)
def test_values_become_json(value, expected):
    assert json.loads(to_json(value)) == expected


def test_a_cycle_degrades_alone_and_a_repeat_is_no_cycle():
    shared, loop = [1], {"name": "loop"}
    loop["self"] = Point(loop)
    assert json.loads(to_json([shared, shared, loop])) == [[1], [1], {"name": "loop", "self": {"x": "<cycle>"}}]


@pytest.mark.parametrize("holder", ["loop", "[loop, loop]", "Point(loop)", "deque([loop])"])
def test_a_cycle_takes_memory_in_proportion_to_its_content(sink, holder):
    """In a process of its own, since tracemalloc sees every thread."""
    done = sink.run(f"""
        import dataclasses, tracemalloc
        from collections import deque
        from tracelens_client.values import to_json
        Point = dataclasses.make_dataclass("Point", ["x"])
        loop = dict(text="x" * 100_000)
        loop["again"] = {holder}
        tracemalloc.start()
        to_json(loop)
        print(tracemalloc.get_traced_memory()[1])
    """)
    assert int(done.stdout) < 1_000_000


def test_endless_depth_is_cut():
    value = []
    for _ in range(100_000):
        value = [value]
    assert b"<too deep>" in to_json(value)


def test_an_iterator_is_not_used_up():
    numbers = iter([1, 2])
    to_json({"numbers": numbers})
    assert list(numbers) == [1, 2]


leaves = st.none() | st.floats() | st.integers() | st.text(st.characters(exclude_categories=()))


@given(st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(leaves, inner), max_leaves=8))
def test_the_result_is_always_strict_storable_json(value):
    decoded = json.loads(to_json(value), parse_constant=pytest.fail)
    assert b"\\u0000" not in json.dumps(decoded, ensure_ascii=False).replace("\\\\", "").encode()
