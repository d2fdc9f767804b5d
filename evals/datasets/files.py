"""A dataset as a file: JSON Lines, or CSV for spreadsheets. What is exported imports back as the same cases."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, get_args

import msgspec
from msgspec.structs import asdict

from evals.specs import CaseSpec, CheckKind, Diagnosed
from ingest.adapters import jsontext
from ingest.delivery import BadInput, TooLarge
from ingest.spreadsheet import BYTE_ORDER_MARK, FORMULA, csv_line

Format = Literal["jsonl", "csv"]
MOST_BYTES = 64 * 2**20
MOST_ROWS = 20_000
COLUMNS = (
    *("key", "input", "input_json", "expected", "checks"),
    *("component_key", "family", "confirmed", "trace_id", "metadata"),
)
# What other tools and people call the same fields. A field's own name always wins.
ALIASES = {
    "key": ("id", "case_id"),
    "input": ("inputs", "question", "query", "prompt", "user_input"),
    "expected": (
        *("expected_output", "expected_answer", "ideal", "ground_truth", "reference", "reference_answer"),
        *("correct_answer", "gold_answer", "gold", "target"),
        *("answer", "output", "outputs"),
    ),
    "component_key": ("component",),
}
BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
DELIMITERS, MOST_TITLE_ROWS = ",;\t|", 20
_NO_INPUT = f"`input`, or one of {', '.join(ALIASES['input'])}"
csv.field_size_limit(MOST_BYTES)


class Row(NamedTuple):
    place: str
    spec: CaseSpec
    trace: Diagnosed | None


def read(data: bytes) -> Iterator[Row]:
    if len(data) > MOST_BYTES:
        raise TooLarge(f"the file is over {MOST_BYTES // 2**20} MiB; split it")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"line {line}: not UTF-8 text; save the file as UTF-8 (in Excel: “CSV UTF-8”)") from error
    # A file that was copied out of a chat. Its lines keep their numbers.
    text = re.sub(r"\A\s*```\w*(.*?)```\s*\Z", r"\1", text, flags=re.DOTALL)
    if not text.strip():
        raise BadInput("the file is empty")
    rows = _json_rows(text) if re.match(r"\s*(\{|\[\s*[{\]])", text) else _csv_rows(text)
    for count, (place, fields) in enumerate(rows):
        if count == MOST_ROWS:
            raise TooLarge(f"the file has more than {MOST_ROWS:,} cases; split it")
        try:
            yield _row(place, fields)
        except (BadInput, msgspec.ValidationError) as error:
            kinds = f"; the kinds are {', '.join(get_args(CheckKind))}" if str(error).endswith(".kind`") else ""
            raise BadInput(f"{place}: {error}{kinds}") from error


def _json_rows(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    lines = [(f"line {number}", line) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()]
    if lines[0][1].strip().startswith("{") and lines[0][1].strip() != "{":
        items = ((place, _parsed(line, place)) for place, line in lines)
    else:
        whole = _parsed(text, "the file")
        items = ((f"item {n}", item) for n, item in enumerate(whole if isinstance(whole, list) else [whole], 1))
    for place, item in items:
        if not isinstance(item, dict):
            raise BadInput(f"{place}: a case is a JSON object")
        names = _field_names(list(item), place)
        yield place, dict(zip(names, item.values(), strict=True))


def _parsed(text: str, place: str) -> Any:
    try:
        return jsontext.loads(text.encode())
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from error


def _csv_rows(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    lines = io.StringIO(text.replace("\0", "\ufffd"), newline=None).readlines()
    skipped, delimiter = _find_header(lines)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"line {skipped + 1}"
    try:
        header = [cell.strip() for cell in next(reader)]
        names = _field_names(header, place)
        place = f"line {skipped + reader.line_num + 1}"
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and cells != header:
                yield place, _csv_fields(names, cells, place)
            place = f"line {skipped + reader.line_num + 1}"
    except csv.Error as error:
        raise BadInput(f"{place}: a quote is not closed, or text follows a closing one ({error})") from error


def _find_header(lines: list[str]) -> tuple[int, str]:
    """Its line and delimiter: the first line that names an input column, and the way to split it that names most."""
    inputs = {"input", "input_json", *ALIASES["input"]}
    known = {*COLUMNS, *(alias for aliases in ALIASES.values() for alias in aliases)}
    for number, line in enumerate(lines[:MOST_TITLE_ROWS]):
        splits = {
            d: {_name(c) for c in next(csv.reader([line], delimiter=d, skipinitialspace=True))} for d in DELIMITERS
        }
        if fitting := [delimiter for delimiter, names in splits.items() if names & inputs]:
            return number, max(fitting, key=lambda delimiter: len(splits[delimiter] & known))
    raise BadInput(f"not JSON, and no header row names a column {_NO_INPUT}")


def _csv_fields(names: list[str], cells: list[str], place: str) -> dict[str, Any]:
    if any(cells[len(names) :]):
        raise BadInput(f"{place}: more cells than the header has; put quotes around text that holds the delimiter")
    fields: dict[str, Any] = {}
    for number, (name, cell) in enumerate(zip(names, cells, strict=False), 1):
        if not cell:
            continue
        cell = cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
        if name in ("input_json", "checks", "metadata"):
            fields[name] = _parsed(cell, f"{place}, column {name}")
        else:
            fields[name or f"column {number}"] = structured(cell) if name == "input" else cell
    if "input_json" in fields:
        if "input" in fields:
            raise BadInput(f"{place}: fill in `input` or `input_json`, not both")
        fields["input"] = fields.pop("input_json")
    return fields


def structured(text: str) -> Any:
    """Text that is a JSON object or list stands for it."""
    return jsontext.embedded(text) if text.startswith(("{", "[")) else text


def _name(label: str) -> str:
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", label.strip())).lower()


def _field_names(labels: list[str], place: str) -> list[str]:
    """Each label as the field that it stands for, or as it is."""
    plain = [_name(label) for label in labels]
    names = [name if name in (*COLUMNS, "trace") else label for name, label in zip(plain, labels, strict=True)]
    for field, aliases in ALIASES.items():
        found = [index for index, name in enumerate(plain) if name in aliases]
        if field in names or not found:
            continue
        # Beside `expected_output`, a plain `output` or `answer` is what the app once said.
        found = [index for index in found if plain[index] not in ("answer", "output", "outputs")] or found
        if len(found) > 1:
            rivals = " and ".join(f"“{labels[index]}”" for index in found)
            raise BadInput(f"{place}: {rivals} could each be `{field}`; rename the right one to `{field}`")
        names[found[0]] = field
    if twice := next((name for name in COLUMNS if names.count(name) > 1), None):
        raise BadInput(f"{place}: `{twice}` is named twice")
    taken: set[str] = set()
    for index, name in enumerate(names):
        names[index] = f"{name} ({index + 1})" if name and name in taken else name
        taken.add(name)
    return names


def _row(place: str, fields: dict[str, Any]) -> Row:
    if "input" not in fields:
        raise BadInput(f"the case has no input ({_NO_INPUT})")
    trace = fields.pop("trace") if isinstance(fields.get("trace"), dict) and "record" in fields["trace"] else None
    own = {name: value for name in CaseSpec.__struct_fields__ if (value := fields.pop(name, None)) is not None}
    if isinstance(own.get("metadata", {}), dict):
        own["metadata"] = own.get("metadata", {}) | fields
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
    spec = msgspec.convert({"input": None} | own, CaseSpec)
    return Row(place, spec, trace and msgspec.convert(trace, Diagnosed))


def write_jsonl(contents: Iterable[tuple[CaseSpec, Diagnosed | None]]) -> Iterator[bytes]:
    for spec, trace in contents:
        yield msgspec.json.encode(asdict(spec) | ({"trace": trace} if trace else {})) + b"\n"


def write_csv(contents: Iterable[tuple[CaseSpec, Diagnosed | None]]) -> Iterator[bytes]:
    yield BYTE_ORDER_MARK + csv_line(COLUMNS)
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
        yield csv_line(cells[name] or "" for name in COLUMNS)


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
