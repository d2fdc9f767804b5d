"""Notices when one span's result is handed to another, by the identity of the object."""

import weakref
from contextlib import suppress
from enum import Enum
from itertools import islice
from typing import Any

MAX_VALUES = 1024  # Remembered for one trace; the older half goes when it is full.
MAX_ITEMS = 16  # Looked at in one container.
MIN_TEXT = 4  # Python shares shorter strings between unrelated values, as it does numbers.
_SHARED = (int, float, type(None), Enum, type)


class Lineage:
    __slots__ = ("_made",)

    def __init__(self) -> None:
        # The object is held, weakly where possible, because its id means nothing once it is gone.
        self._made: dict[int, tuple[Any, str, int]] = {}

    def remember(self, value: Any, span_id: str, position: int) -> None:
        """Also remembers a list's items, so that a slice of it, or one of them, is traced back too."""
        if len(self._made) > MAX_VALUES:
            self._made = dict(list(self._made.items())[MAX_VALUES // 2 :])
        made = self._made
        for item in (value, *value[:MAX_ITEMS]) if type(value) in (list, tuple) else (value,):
            kind, held = type(item), item
            if kind is str or kind is tuple:
                if len(item) < (MIN_TEXT if kind is str else 1):
                    continue
            elif kind is not dict and kind is not list:
                if issubclass(kind, _SHARED):
                    continue
                with suppress(TypeError):
                    held = weakref.ref(item)
            # A span that passes on what a span inside it made is not its maker.
            known = made.get(id(item))
            if known is None or known[2] < position or not _holds(known[0], item):
                made[id(item)] = (held, span_id, position)

    def sources(self, value: Any, depth: int = 2) -> list[str]:
        made = self._made
        found: list[str] = []
        level = [value] if made else []
        while level:
            below: list[Any] = []
            for item in level:  # Each container is read in one call, so another thread cannot change it midway.
                known, kind = made.get(id(item)), type(item)
                if known and _holds(known[0], item):
                    found.append(known[1])
                elif depth and (kind is dict or kind is list or kind is tuple):
                    below += islice(item.values() if kind is dict else item, MAX_ITEMS)
            level, depth = below, depth - 1
        return found

    def clear(self) -> None:
        self._made = {}


def _holds(held: Any, value: Any) -> bool:
    return held is value or (type(held) is weakref.ref and held() is value)
