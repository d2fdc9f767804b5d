"""Tells what writing a value out would cost, before anything is written.

An encoder, like `repr`, writes a part again for each path that leads to it. Ten objects that list each other have
millions of paths.
"""

import dataclasses
import gc
import sys
from collections import UserList, deque
from collections.abc import Callable, Mapping, MappingView
from functools import lru_cache, partial
from types import FrameType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import msgspec

MAX_DEPTH = 100
FREE_BYTES = 2**20  # A value may always take this many bytes when written.
REPEATS = 4  # Beyond that, it may take this many times the size of its distinct parts.
SMALL = 128  # Bytes. A part this small is written as often as it is met.
MAX_CALLS = 2000
_SCALARS = frozenset((int, float, bool, type(None)))
_BUILT_IN = frozenset((str, bytes, bytearray, dict, list, tuple, set, frozenset, deque))
_SHOWN_IN_C = (SimpleNamespace, BaseException, partial, MethodType)  # Nothing interrupts the repr of these.
_OBJECT_BYTES = 128


def _is_data(kind: type) -> bool:
    """Whether it is written out with all that it holds."""
    containers = (Mapping, MappingView, UserList, msgspec.Struct, *_BUILT_IN, *_SHOWN_IN_C)
    return issubclass(kind, containers) or dataclasses.is_dataclass(kind) or hasattr(kind, "__attrs_attrs__")


def _may_show_parts(kind: Any) -> bool:
    """Whether writing it may write what it holds: it is data, or has its own `__repr__` or `to_dict`."""
    is_own = type(kind.__repr__) is FunctionType or hasattr(kind, "to_dict")
    return is_data(kind) or (is_own and not issubclass(kind, type))


is_data: Callable[[type], bool] = lru_cache(maxsize=1024)(_is_data)
may_show_parts: Callable[[type], bool] = lru_cache(maxsize=1024)(_may_show_parts)


def written_size(value: Any, follows: Callable[[type], bool] = may_show_parts) -> int | None:
    """Roughly, in bytes. None if the value has a cycle, is too deep, or repeats its parts out of proportion.

    The garbage collector knows what each object holds, so none of the app's code runs.
    """
    level = [value] if may_show_parts(type(value)) else []
    size, limit = 0, FREE_BYTES
    met: list[Any] = []
    distinct: dict[int, int] = {}
    for _ in range(MAX_DEPTH):
        size += sum(map(_own_size, level))
        met += level
        if size > limit:
            distinct.update(zip(map(id, met), map(_own_size, met), strict=True))
            met, limit = [], FREE_BYTES + REPEATS * sum(distinct.values())
            if size > limit:
                return None
        parts, level = gc.get_referents(*level), []
        for part in parts:
            kind = type(part)
            if len(part) > SMALL if kind is str else kind not in _SCALARS and (kind in _BUILT_IN or follows(kind)):
                level.append(part)
        if not level:
            return size
    return None


def _own_size(value: Any) -> int:
    if type(value) in _BUILT_IN:
        return value.__sizeof__()  # type: ignore[no-any-return]
    return len(value) if isinstance(value, str) else _OBJECT_BYTES + 8 * len(gc.get_referents(value))


class TooManyCalls(BaseException):
    """Not an Exception, so that the code which it interrupts does not catch it."""


def call_briefly(function: Callable[[Any], Any], value: Any) -> Any:
    """Runs code of the app that may follow every path, such as a `__repr__`, and interrupts it if it does."""
    if sys.getprofile():  # A profiler that is taken off cannot always be put back.
        raise TooManyCalls
    left = MAX_CALLS

    def count(frame: FrameType, event: str, argument: Any) -> None:
        nonlocal left
        if event == "call" and (left := left - 1) < 0:
            raise TooManyCalls

    sys.setprofile(count)
    try:
        return function(value)
    finally:
        sys.setprofile(None)
