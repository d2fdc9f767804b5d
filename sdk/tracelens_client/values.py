"""Turns any Python value into JSON. A part that JSON cannot hold degrades alone, and nothing here raises."""

import dataclasses
import math
import re
from collections import UserList, deque
from collections.abc import Callable, Mapping, MappingView
from contextlib import suppress
from os import PathLike, fspath
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec

from tracelens_client import sizes
from tracelens_client.sizes import SMALL

MAX_REPR = 2000
MAX_CELLS = 10**7  # Of an array, which can be far larger than its memory.
MAX_EFFORT = 16 * sizes.FREE_BYTES
_EXACT = frozenset((int, bool, type(None)))
_UNSTORABLE = "[\0\ud800-\udfff]"


def to_json(value: Any) -> bytes:
    """NUL and lone surrogates become U+FFFD, NaN and Infinity become strings, and integers keep every digit."""
    is_tangled = True
    try:
        if _is_plain(value):
            return _encode(value)
        is_tangled = sizes.written_size(value) is None
        if not is_tangled:
            return _encode_sound(value)
    except Exception:  # `suppress` would cost as much as encoding a kilobyte.
        pass
    try:
        return _encode(_Repair(is_tangled).of(value))
    except Exception:  # As when the app is itself at the recursion limit.
        return b'"<unreadable>"'


def convert(value: Any, kind: Any) -> Any:
    """The way back: a copy of a recorded value, as the given type. Raises if it does not fit."""
    return msgspec.json.decode(to_json(value), type=kind, dec_hook=_from_plain)


def _from_plain(kind: Any, value: Any) -> Any:
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    raise NotImplementedError


def clean_text(text: str) -> str:
    return re.sub(_UNSTORABLE, "\ufffd", text)


def _is_plain(value: Any) -> bool:
    """Text, or a few named texts and integers, as most arguments are. These need no measuring and no repair."""
    if type(value) is not dict:
        return type(value) is str and "\0" not in value
    if len(value) > sizes.REPEATS:
        return False
    for key, item in value.items():
        kind = type(item)
        if type(key) is not str or "\0" in key or ("\0" in item if kind is str else kind not in _EXACT):
            return False
    return True


def _encode_sound(value: Any) -> bytes:
    """The fast path. Raises ValueError where msgspec would write something that has to be repaired."""
    if type(value) is str:
        if "\0" in value:
            raise ValueError("NUL")
        return _encode(value)
    encoded = _encode(value)
    # JSON hides NaN and Infinity as null. They show in MessagePack, which copies text without reading it.
    # A search for one byte is many times faster than one for several, and usually settles the matter.
    packed = _pack(value)
    if 0xCB in packed and (b"\xcb\x7f" in packed or b"\xcb\xff" in packed) and b"null" in encoded:
        raise ValueError("not finite")
    if 0 in packed and b"\\u0000" in encoded:
        raise ValueError("NUL")
    return encoded


def _encode_unknown(value: Any) -> msgspec.Raw:
    if type(value) is msgspec.Raw:  # For a dict key, msgspec would call this hook on its own result for ever.
        raise TypeError("not a key")
    plain = _stand_in(value)
    if type(plain) is not str and sizes.written_size(plain) is None:
        raise ValueError("tangled")
    return msgspec.Raw(_encode_sound(plain))


def _stand_in(value: Any) -> Any:
    """Plain data for an object that msgspec does not know. An iterator is never read: that would use it up."""
    kind: Any = type(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if hasattr(kind, "model_dump"):
        return value.model_dump(warnings=False) if hasattr(kind, "model_fields") else value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, deque | UserList | MappingView):
        return list(value)  # type: ignore[arg-type]
    if isinstance(value, PathLike):
        return fspath(value)
    if hasattr(kind, "tolist"):
        return value.tolist() if math.prod(getattr(value, "shape", ())) <= MAX_CELLS else _describe(value)
    return value.to_dict() if hasattr(kind, "to_dict") else _describe(value)


def _describe(value: Any) -> str:
    # The default repr holds an address, which would make equal calls look different.
    kind: Any = type(value)
    if kind.__repr__ is not object.__repr__:
        with suppress(Exception):
            text = repr(value)
            # Cut between words: half of a secret would no longer be recognised as one.
            return text if len(text) <= MAX_REPR else text[:MAX_REPR].rpartition(" ")[0] + " …"
    return f"<{kind.__qualname__}>"


class _Written(NamedTuple):
    value: Any  # Held, so that its id stays its own.
    plain: Any
    size: int
    height: float  # Infinite if a cycle was cut in it: elsewhere the cut would fall in another place.


class _Repair:
    """The slow path. It reads each object once, however many paths lead to it."""

    def __init__(self, is_tangled: bool) -> None:
        self._is_tangled = is_tangled
        self._tangled_kinds: set[type] = set()
        self._ancestors: set[int] = set()
        self._written: dict[int, _Written] = {}
        self._size = self._repeated = self._effort = 0
        self._deepest: float = 0

    def of(self, value: Any) -> Any:
        kind, depth = type(value), len(self._ancestors)
        self._size += 8
        if value is None or kind is bool or kind is msgspec.Raw or (kind is int and value.bit_length() <= 64):
            return value
        if kind is float:
            return value if math.isfinite(value) else "NaN" if math.isnan(value) else "-" * (value < 0) + "Infinity"
        if kind is str and len(value) <= SMALL:
            self._size += len(value)
            return clean_text(value)
        if id(value) in self._ancestors:
            self._deepest = math.inf
            return "<cycle>"
        if known := self._written.get(id(value)):
            return self._again(known, depth)
        if depth >= sizes.MAX_DEPTH:
            self._effort += MAX_EFFORT // 100  # Objects may make up new parts without end.
            return "<too deep>"
        size, deepest, self._deepest = self._size, self._deepest, depth
        self._ancestors.add(id(value))
        try:
            plain = self._parts(value)
        except Exception:
            plain = clean_text(self._ask(_describe, value))
        self._ancestors.discard(id(value))
        if isinstance(plain, str | msgspec.Raw):
            self._size += len(plain)
        self._written[id(value)] = _Written(value, plain, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return plain

    def _again(self, known: _Written, depth: int) -> Any:
        allowed = sizes.FREE_BYTES + sizes.REPEATS * (self._size - self._repeated)
        if depth + known.height > sizes.MAX_DEPTH or (known.size > SMALL and self._repeated + known.size > allowed):
            return "<repeated>"
        self._size += known.size
        self._repeated += known.size
        self._deepest = max(self._deepest, depth + known.height)
        return known.plain

    def _parts(self, value: Any) -> Any:
        if type(value) is str:
            return clean_text(value)
        if isinstance(value, dict):
            return {self._key(key): self.of(item) for key, item in list(value.items())}
        if isinstance(value, list | tuple | set | frozenset | deque | UserList | MappingView):
            return [self.of(item) for item in list(value)]  # type: ignore[arg-type]
        if isinstance(value, Mapping):
            return self._parts(dict(value))
        if (fields := self._fields(value)) is not None:
            return self._parts(fields)
        try:
            return msgspec.Raw(msgspec.json.encode(value))
        except TypeError:
            return self.of(self._ask(_stand_in, value))

    def _key(self, key: Any) -> str:
        text = clean_text(str.__str__(key) if isinstance(key, str) else self._ask(_describe, key))
        self._size += len(text)
        return text

    def _fields(self, value: Any) -> dict[str, Any] | None:
        kind = type(value)
        if isinstance(value, msgspec.Struct):
            fields = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
            return {
                name: item for name, item in fields if item is not None or not value.__struct_config__.omit_defaults
            }
        if dataclasses.is_dataclass(kind):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if hasattr(kind, "__attrs_attrs__"):
            return {field.name: getattr(value, field.name) for field in kind.__attrs_attrs__}
        if kind is SimpleNamespace and not self._may_write_itself(value):
            return vars(value)  # type: ignore[no-any-return]
        if hasattr(kind, "model_fields") and not self._may_write_itself(value):
            # A serializer of the model's own may be there to leave something out.
            own = kind.__pydantic_decorators__
            hidden = {name for one in own.field_serializers.values() for name in one.info.fields}
            shown = {} if own.model_serializers or "*" in hidden else kind.model_fields
            return {name: getattr(value, name) for name, it in shown.items() if not it.exclude and name not in hidden}
        return None

    def _may_write_itself(self, value: Any) -> bool:
        if type(value) not in self._tangled_kinds and not self._affords(value, sizes.may_show_parts):
            self._tangled_kinds.add(type(value))
        return type(value) not in self._tangled_kinds

    def _affords(self, value: Any, follows: Callable[[type], bool]) -> bool:
        if self._effort > MAX_EFFORT:
            return False
        if not self._is_tangled:
            return True
        size = sizes.written_size(value, follows)
        self._effort += sizes.FREE_BYTES if size is None else size if size > 32 * SMALL else 0
        return size is not None

    def _ask(self, function: Callable[[Any], Any], value: Any) -> Any:
        """What code of the value's own makes of it, unless that would cost too much."""
        if not sizes.may_show_parts(type(value)):
            return function(value)
        if self._affords(value, sizes.is_data):
            try:
                return sizes.call_briefly(function, value) if self._is_tangled else function(value)
            except sizes.TooManyCalls:
                self._effort += sizes.FREE_BYTES
        return f"<{type(value).__qualname__}>"


_encode = msgspec.json.Encoder(enc_hook=_encode_unknown).encode
_pack = msgspec.msgpack.Encoder(enc_hook=lambda value: None).encode  # `_encode_unknown` checks unknown types.
