"""Turns any Python value into JSON. A part that JSON cannot hold degrades alone, and nothing here raises."""

import dataclasses
import gc
import math
import re
from collections import UserList, deque
from collections.abc import Callable, Collection, Mapping, MappingView
from contextlib import suppress
from functools import lru_cache
from os import PathLike, fspath
from typing import Any

import msgspec

MAX_DEPTH = 100
MAX_REPR = 2000
_UNSTORABLE = "[\0\ud800-\udfff]"


def to_json(value: Any) -> bytes:
    """NUL and lone surrogates become U+FFFD, NaN and Infinity become strings, and integers keep every digit."""
    try:
        return _encode_sound(value)
    except Exception:
        pass
    try:
        return _encode(_repair(value, set()))
    except Exception:  # As when the app is itself at the recursion limit.
        return b'"<unreadable>"'


def clean_text(text: str) -> str:
    return re.sub(_UNSTORABLE, "\ufffd", text)


def _encode_sound(value: Any) -> bytes:
    """The fast path. Raises ValueError where msgspec would write something that has to be repaired."""
    if type(value) is str:
        if "\0" in value:
            raise ValueError("NUL")
        return _encode(value)
    _check_depth(value)
    encoded = _encode(value)
    # JSON hides NaN and Infinity as null. They show in MessagePack, which copies text without reading it.
    # A search for one byte is many times faster than one for several, and usually settles the matter.
    packed = _pack(value)
    if 0xCB in packed and (b"\xcb\x7f" in packed or b"\xcb\xff" in packed):
        raise ValueError("not finite")
    if 0 in packed and b"\\u0000" in encoded:
        raise ValueError("NUL")
    return encoded


def _check_depth(value: Any) -> None:
    """On a cycle msgspec writes its content again and again until the stack runs out, which can take gigabytes.

    The garbage collector knows what each object holds, and passes over text and numbers at the speed of C.
    """
    level: Collection[Any] = (value,) if type(value) is dict or _is_container(type(value)) else ()
    for _ in range(MAX_DEPTH):
        inner = {}
        for item in filter(gc.is_tracked, gc.get_referents(*level)):
            if _is_container(type(item)):
                inner[id(item)] = item
        if not inner:
            return
        level = inner.values()
    raise ValueError("too deep")


def _holds_values(kind: type) -> bool:
    containers = (Mapping, list, tuple, set, frozenset, deque, UserList, msgspec.Struct)
    return issubclass(kind, containers) or dataclasses.is_dataclass(kind) or hasattr(kind, "__attrs_attrs__")


def _encode_unknown(value: Any) -> msgspec.Raw:
    if type(value) is msgspec.Raw:  # msgspec hands back what it got from here for a key, and would do so for ever.
        raise TypeError("not a key")
    return msgspec.Raw(_encode_sound(_stand_in(value)))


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
    for method in ("tolist", "to_dict"):
        if hasattr(kind, method):
            return getattr(value, method)()
    return _describe(value)


def _describe(value: Any) -> str:
    # The default repr holds an address, which would make equal calls look different.
    kind: Any = type(value)
    if kind.__repr__ is not object.__repr__:
        with suppress(Exception):
            text = repr(value)
            # Cut between words: half of a secret would no longer be recognised as one.
            return text if len(text) <= MAX_REPR else text[:MAX_REPR].rpartition(" ")[0] + " …"
    return f"<{kind.__qualname__}>"


def _repair(value: Any, ancestors: set[int]) -> Any:
    if type(value) is str:
        return clean_text(value)
    if value is None or isinstance(value, bool | msgspec.Raw):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else "NaN" if math.isnan(value) else "-" * (value < 0) + "Infinity"
    if id(value) in ancestors:
        return "<cycle>"
    if len(ancestors) >= MAX_DEPTH:
        return "<too deep>"
    ancestors.add(id(value))
    try:
        return _repair_parts(value, ancestors)
    except Exception:
        return clean_text(_describe(value))
    finally:
        ancestors.discard(id(value))


def _repair_parts(value: Any, ancestors: set[int]) -> Any:
    if isinstance(value, dict):
        return {_repair_key(key): _repair(item, ancestors) for key, item in list(value.items())}
    if isinstance(value, list | tuple | set | frozenset):
        return [_repair(item, ancestors) for item in list(value)]
    if isinstance(value, msgspec.Struct):
        fields = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        omit = value.__struct_config__.omit_defaults
        return {name: _repair(item, ancestors) for name, item in fields if item is not None or not omit}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: _repair(getattr(value, field.name), ancestors) for field in dataclasses.fields(value)}
    if hasattr(value, "__attrs_attrs__") and not isinstance(value, type):
        return {field.name: _repair(getattr(value, field.name), ancestors) for field in value.__attrs_attrs__}
    try:
        return msgspec.Raw(msgspec.json.encode(value))
    except TypeError:
        return _repair(_stand_in(value), ancestors)


def _repair_key(key: Any) -> str:
    return clean_text(str.__str__(key) if isinstance(key, str) else _describe(key))


_is_container: Callable[[type], bool] = lru_cache(maxsize=1024)(_holds_values)
_encode = msgspec.json.Encoder(enc_hook=_encode_unknown).encode
_pack = msgspec.msgpack.Encoder(enc_hook=lambda value: None).encode  # The hook above checks those.
