import dataclasses
import datetime
import enum
import json
import reprlib
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tracelens_client as tl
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


@dataclasses.dataclass
class Member:
    name: str
    others: list


class Peer(pydantic.BaseModel):
    name: str
    others: list
    private: str = pydantic.Field("kept out", exclude=True)


class Shown:
    def __init__(self, name, others):
        self.name, self.others = name, others

    @reprlib.recursive_repr()
    def __repr__(self):
        return f"Shown({self.name}, {self.others})"


class Dumped(Shown):
    def to_dict(self):
        return {"name": self.name, "others": [other.to_dict() for other in self.others]}


class Named(Shown):
    def __repr__(self):
        return f"Named({self.name})"


class Endless:
    def to_dict(self):
        return {"left": Endless(), "right": Endless()}


def clique(kind, count=30):
    members = [kind(name=f"member {number}", others=[]) for number in range(count)]
    for member in members:
        member.others.extend(other for other in members if other is not member)
    return members[0]


def doubled(kind, times=40):
    value = kind(name="leaf", others=[])
    for _ in range(times):
        value = kind(name="pair", others=[value, value])
    return value


@pytest.mark.parametrize("shape", [clique, doubled])
@pytest.mark.parametrize("kind", [Member, Peer, Shown, Dumped, SimpleNamespace])
def test_a_value_with_endless_paths_is_written_in_proportion_to_its_content(shape, kind):
    written = to_json({"before": 1, "value": shape(kind), "after": 2})
    assert len(written) < 2_000_000
    assert (json.loads(written)["before"], json.loads(written)["after"]) == (1, 2)
    assert b"kept out" not in written


@pytest.mark.parametrize("kind", [Member, Peer, SimpleNamespace])
def test_each_of_the_objects_that_list_each_other_is_written_once(kind):
    written = to_json(clique(kind, 10)).decode()
    assert [written.count(f'"member {number}"') for number in range(10)] == [1] * 10


def test_a_short_repr_is_kept_whatever_its_object_refers_to():
    assert json.loads(to_json(clique(Named).others)) == [f"Named(member {number})" for number in range(1, 30)]


@pytest.mark.parametrize("part", ["x" * 100_000, b"x" * 100_000, [0] * 10_000, {"text": "x" * 100_000}], ids=type)
def test_a_large_part_is_repeated_only_so_often(part):
    written = json.loads(to_json([part] * 100_000))
    assert (written[0], written[3], written[-1]) == (*[json.loads(to_json(part))] * 2, "<repeated>")


def test_a_small_part_is_repeated_in_every_row():
    tags = ("new", "sale")
    assert json.loads(to_json([tags] * 50_000)) == [list(tags)] * 50_000


def test_an_object_that_makes_up_parts_without_end_is_cut():
    assert len(to_json(Endless())) < 100_000


def test_an_exception_that_holds_such_a_value_is_recorded():
    with tl.capture() as batch, pytest.raises(ValueError), tl.span("step"):
        raise ValueError("no route", clique(Member))
    assert batch.spans[0].error.message.startswith('["no route",{"name":"member 0"')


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
