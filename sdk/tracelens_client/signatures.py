"""What a function's signature tells: the names of its arguments, their JSON Schema, and the type it returns."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, get_type_hints

import msgspec

Parameter = inspect.Parameter
_RECEIVERS = ("self", "cls")
_PLAIN = frozenset((str, int, float, bool, type(None)))


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        try:
            self._parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            self._parameters = []
        self._positional = [p.name for p in self._parameters if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        self._rest = next((p.name for p in self._parameters if p.kind is Parameter.VAR_POSITIONAL), "args")
        self._receiver = next((name for name in self._positional[:1] if name in _RECEIVERS), None)

    def arguments(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments given, by name. `inspect.Signature.bind` would cost as much as the rest of a span."""
        named = dict(zip(self._positional, args))  # noqa: B905 (the keyword makes the call twice as slow)
        if len(args) > len(named):
            named[self._rest] = args[len(named) :]
        named.update(kwargs)
        if self._receiver:
            named.pop(self._receiver, None)
        return named

    def schema(self) -> dict[str, Any]:
        variable = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        fields = [p for p in self._parameters if p.kind not in variable and p.name != self._receiver]
        return {
            "type": "object",
            "properties": {field.name: self._field_schema(field) for field in fields},
            "required": [field.name for field in fields if field.default is Parameter.empty],
        }

    def parameter_types(self) -> dict[str, Any]:
        types = {}
        for parameter in self._parameters:
            with suppress(Exception):
                types[parameter.name] = self._resolve(parameter.annotation)
        return types

    def returns(self) -> Any:
        """The annotated type, or Any."""
        with suppress(Exception):
            return self._resolve(inspect.signature(self._function).return_annotation)
        return Any

    def _field_schema(self, field: Parameter) -> dict[str, Any]:
        with suppress(Exception):
            kind = self._resolve(field.annotation)
            schema = msgspec.json.schema(kind | None if field.default is None else kind)
            # Its references would point outside the place where it is put.
            if "$defs" not in schema:
                return schema
        return {}

    def _resolve(self, annotation: Any) -> Any:
        if annotation is Parameter.empty:
            return Any
        # One at a time, so that a name imported only for type checking spoils no other annotation.
        names = getattr(inspect.unwrap(self._function), "__globals__", {})
        return get_type_hints(SimpleNamespace(__annotations__={"it": annotation}), names)["it"]


def foreign_type(value: Any, depth: int = 3) -> type | None:
    """A type in the value that JSON would not give back. It samples, because it runs on every result."""
    kind = type(value)
    if kind in _PLAIN:
        return None
    if kind is not list and kind is not dict:
        return kind
    for item in (value[:1] if kind is list else tuple(value.values())[:8]) if depth else ():
        if type(item) not in _PLAIN and (found := foreign_type(item, depth - 1)):
            return found
    return None
