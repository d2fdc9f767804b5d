"""Reads JSON as the list of its keys, strings and numbers, and writes changed ones back in place.

All else stays as it was written: spacing, digits, escapes and repeated keys.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from typing import Any

from tracelens_client import wire
from tracelens_client.redact.names import Name, Needs, name_of, within

SCALAR = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*')
# No rule, however broad, may change the shape of a message, or what ties it to its trace.
_WIRE_KEYS = frozenset(
    name for kind in (wire.Span, wire.Trace, wire.Flag, wire.Error, wire.Usage) for name in kind.__struct_fields__
)
_WIRE_VALUES = frozenset(
    ("trace_id", "span_id", "parent_span_id", "inputs_from", "start_time", "end_time", "status", "usage")
)
_NAME_FIELDS = (
    *("name", "key", "Name", "Key", "ParameterKey", "id"),
    *("field", "label", "header", "selector", "element", "target"),
)
_KEY_PARTS = ("d", "p", "q", "dp", "dq", "qi", "k")  # The private ones of a JSON Web Key.
_VALUE_FIELDS = ("value", "Value", "val", "ParameterValue", "values", "stringValue", "text", "SecretString")
_CONTROL = re.compile(r"[ _-](?:field|input|box)$")  # As a browsing agent calls it.
_SECRET_DATA = Name("secret", Needs.LITERAL, "data", is_group=True)

# Objects become tuples of pairs, and numbers their digits.
_parse = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, strict=False).decode


class Role:
    """Marks a scalar that is not a maskable value. A maskable one carries its field's name instead, or None."""


class Rows(Role):
    """The rows of a table, or one of them."""

    def __init__(self, headings: list[Any]) -> None:
        self.names = [name_of(heading) if type(heading) is str else None for heading in headings]


KEY, KEPT = Role(), Role()
Scalar = tuple[str, Name | Role | None]


def scalars(document: str, *, is_message: bool = False) -> list[Scalar]:
    """In the order of the text. Raises ValueError if it is not JSON."""
    root = _parse(document)
    stack: list[tuple[Any, Any]] = [(root, None)]
    if is_message and type(root) is tuple and any(key == "trace_id" for key, _ in root):
        stack = list(_fields(root, None, kept=_WIRE_VALUES))
    found: list[Scalar] = []
    while stack:
        node, role = entry = stack.pop()
        kind = type(node)
        if kind is str:
            found.append(entry)
        elif kind is tuple:
            stack += _fields(node, role)
        elif kind is list:
            stack += reversed(list(_items(node, role)))
    return found


def _fields(pairs: Any, outer: Any, kept: frozenset[str] = frozenset()) -> Iterator[tuple[Any, Any]]:
    """Last first, for the stack."""
    for key, value in reversed(pairs):
        role: Name | Role | None
        if outer is KEPT or key in kept:
            role = KEPT
        elif outer is _SECRET_DATA:
            role = name_of("password")
        else:
            role = name_of(key) or (_inherited(pairs, key, outer) if outer or key in _SET_BESIDE else None)
        yield value, role
        yield key, KEPT if key in _WIRE_KEYS else KEY


_SET_BESIDE = frozenset((*_VALUE_FIELDS, *_KEY_PARTS, "data", "stringData", "rows"))


def _inherited(pairs: Any, key: str, outer: Name | Role | None) -> Name | Role | None:
    """The name that a field gets from one beside it, as in {"name": "API_KEY", "value": ...}, or from its object."""
    fields = dict(pairs[:16])
    if key in ("data", "stringData") and fields.get("kind") == "Secret":
        return _SECRET_DATA
    if key in ("rows", "data", "values") and type(headings := fields.get("columns") or fields.get("headers")) is list:
        return Rows(headings)
    if key in _KEY_PARTS and "kty" in fields:
        return name_of("private_key")
    if key in _VALUE_FIELDS:
        for field in _NAME_FIELDS:
            if type(fields.get(field)) is str and (name := name_of(_CONTROL.sub("", fields[field]))):
                return name.at_least(Needs.MIXED) if key == "text" else name
    return within(outer, key, described="value" in fields) if isinstance(outer, Name) else None


def _items(items: list[Any], outer: Any) -> Iterator[tuple[Any, Any]]:
    if type(outer) is Rows:
        names = chain(outer.names, repeat(None))
        yield from ((item, outer if type(item) is list else name) for item, name in zip(items, names, strict=False))
        return
    if type(outer) is Name and outer.needs == Needs.LITERAL and len(items) >= 16 and all(map(_is_byte, items)):
        outer = outer._replace(needs=Needs.NOTHING)
    previous: Any = None
    is_login = isinstance(outer, Name) and outer.words.endswith("auth") and len(items) == 2
    for item in items:
        role = outer
        if is_login:  # A user and a password.
            role = None if previous is None else outer
        elif not outer and type(previous) is str and (len(items) == 2 or previous.startswith("--")):
            # A header as a pair, or an option of a command. A list of two field names has the same shape.
            name = name_of(previous)
            role = name and (name if previous[0] == "-" and str(item)[:1] != "-" else name.at_least(Needs.MIXED))
        yield item, role
        previous = item


def _is_byte(item: Any) -> bool:
    return type(item) is str and len(item) <= 3 and item.isdigit()


def rewritten(document: str, found: list[Scalar], changes: Mapping[int, str]) -> str:
    """With the scalars at these indexes replaced by strings."""
    pieces: list[str] = []
    done, last = 0, max(changes)
    keys: dict[str, dict[str, int]] = {}
    for index, token in enumerate(SCALAR.finditer(document)):
        if (text := changes.get(index)) is not None:
            if found[index][1] is KEY:
                # Two masked keys would read the same, and neither value may be lost.
                originals = keys.setdefault(text, {})
                if number := originals.setdefault(found[index][0], len(originals)):
                    text = f"{text}#{number}"
            written = json.dumps(text, ensure_ascii=token[0].isascii() and "\\u" in token[0])
            pieces += (document[done : token.start()], written.encode(errors="backslashreplace").decode())
            done = token.end()
        if index == last:
            break
    return "".join((*pieces, document[done:]))
