"""Describes msgspec types in the OpenAPI schema, so that each is declared once for parsing and for the reference."""

from typing import Any

import msgspec
from drf_spectacular.utils import OpenApiParameter

_components: list[tuple[str, Any]] = []


def schema_of(kind: Any) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    _components.extend(item for item in components.items() if item not in _components)
    return schema


def query_parameters(kind: type[msgspec.Struct]) -> list[OpenApiParameter]:
    described = msgspec.json.schema(kind)["$defs"][kind.__name__]
    return [
        OpenApiParameter(name, _without_null(schema), required=name in described["required"])
        for name, schema in described["properties"].items()
    ]


def add_struct_components(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    schemas = result.setdefault("components", {}).setdefault("schemas", {})
    for name, component in _components:
        if schemas.setdefault(name, component) != component:
            raise TypeError(f"two different types in the API are named {name}")
    return result


def _without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A query string says null by leaving the parameter out."""
    return next((option for option in schema.get("anyOf", ()) if option != {"type": "null"}), schema)
