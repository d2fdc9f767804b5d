"""A dataset as a file. What is exported imports back as the same cases."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, get_args

import msgspec
from msgspec.structs import asdict

from evals.datasets import columns, tables
from evals.datasets.columns import FIELDS, Use
from evals.specs import CaseSpec, CheckKind, Diagnosed
from ingest.adapters import jsontext
from ingest.delivery import BadInput, TooLarge
from ingest.spreadsheet import BYTE_ORDER_MARK, csv_line

Format = Literal["jsonl", "csv"]
MOST_ROWS = 20_000
BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


class Row(NamedTuple):
    place: str
    spec: CaseSpec
    trace: Diagnosed | None


def read(data: bytes, chosen: Mapping[str, Use] = MappingProxyType({})) -> Iterator[Row]:
    """`chosen` says what some columns are, by their names."""
    table, decide = tables.read(data), lru_cache(partial(columns.decide, chosen=chosen))
    if table.labels and {"input", "input_json"}.isdisjoint(decide(tuple(table.labels)).values()):
        raise BadInput(f"no header row names a column {columns.NO_INPUT}; choose the column that is the input")
    unseen = chosen.keys() - set(table.labels or ())
    for count, (place, values) in enumerate(table.rows):
        if count == MOST_ROWS:
            raise TooLarge(f"the file has more than {MOST_ROWS:,} cases; split it")
        unseen -= values.keys()
        try:
            trace = msgspec.convert(values.pop("trace"), Diagnosed) if holds_trace(values) else None
            uses = decide(tuple(dict.fromkeys([*(table.labels or ()), *values])))
            own: dict[str, Any] = {uses[label]: value for label, value in values.items()}
            extra = {label: value for label, value in values.items() if uses[label] == "extra"}
            yield Row(place, _spec(_from_cells(own) if table.labels else own, extra), trace)
        except (BadInput, msgspec.ValidationError) as error:
            kinds = f"; the kinds are {', '.join(get_args(CheckKind))}" if str(error).endswith(".kind`") else ""
            raise BadInput(f"{place}: {error}{kinds}") from error
    if unseen:
        raise BadInput(f"columns: the file has no column “{min(unseen)[:100]}”")


def holds_trace(values: Mapping[str, Any]) -> bool:
    return isinstance(values.get("trace"), dict) and "record" in values["trace"]


def _from_cells(cells: dict[str, Any]) -> dict[str, Any]:
    for name in cells.keys() & {"input_json", "checks", "metadata"}:
        cells[name] = tables.parsed(cells[name], f"column {name}")
    if "input" in cells and "input_json" in cells:
        raise BadInput("fill in `input` or `input_json`, not both")
    if "input" in cells:
        cells["input"] = structured(cells["input"])
    elif "input_json" in cells:
        cells["input"] = cells["input_json"]
    return cells


def structured(text: str) -> Any:
    """Text that is a JSON object or list stands for it."""
    return jsontext.embedded(text) if text.startswith(("{", "[")) else text


def _spec(fields: dict[str, Any], extra: dict[str, Any]) -> CaseSpec:
    if "input" not in fields:
        raise BadInput(f"the case has no input ({columns.NO_INPUT})")
    own = {name: value for name in CaseSpec.__struct_fields__ if (value := fields.get(name)) is not None}
    if isinstance(own.get("metadata", {}), dict):
        own["metadata"] = own.get("metadata", {}) | extra
    # A reference output is often an object with the answer as its one value.
    while isinstance(own.get("expected"), dict | list) and len(inner := own["expected"]) == 1:
        own["expected"] = next(iter(inner.values() if isinstance(inner, dict) else inner))
    if isinstance(own.get("expected"), dict | list):
        own.setdefault("checks", [{"kind": "exact", "value": own.pop("expected")}])
    for name in ("key", "expected"):
        if isinstance(own.get(name), int | float):
            own[name] = msgspec.json.encode(own[name]).decode()
    if isinstance(said := own.get("confirmed"), str | int):
        if (confirmed := BOOLEANS.get(str(said).lower())) is None:
            raise BadInput(f"confirmed: “{str(said)[:40]}” is not true or false")
        own["confirmed"] = confirmed
    return msgspec.convert({"input": None} | own, CaseSpec)


def write_jsonl(contents: Iterable[tuple[CaseSpec, Diagnosed | None]]) -> Iterator[bytes]:
    for spec, trace in contents:
        yield msgspec.json.encode(asdict(spec) | ({"trace": trace} if trace else {})) + b"\n"


def write_csv(contents: Iterable[tuple[CaseSpec, Diagnosed | None]]) -> Iterator[bytes]:
    yield BYTE_ORDER_MARK + csv_line(FIELDS)
    for spec, _ in contents:
        text = spec.input
        as_text = isinstance(text, str) and text and text == text.strip() == structured(text) and "\r" not in text
        cells = asdict(spec) | {
            "input": text if as_text else "",
            "input_json": "" if as_text else _json(text),
            "checks": spec.checks and _json(spec.checks),
            "confirmed": str(spec.confirmed).lower(),
            "metadata": spec.metadata and _json(spec.metadata),
        }
        yield csv_line(cells[name] or "" for name in FIELDS)


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
