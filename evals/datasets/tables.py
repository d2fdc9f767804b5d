"""Reads JSON, CSV and Excel files as rows of named values."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import Any, NamedTuple

import charset_normalizer

from evals.datasets.columns import INPUT_NAMES, KNOWN_NAMES, plain_name
from ingest.adapters import jsontext
from ingest.delivery import BadInput, TooLarge
from ingest.spreadsheet import FORMULA

MOST_BYTES, MOST_UNZIPPED_BYTES = 64 * 2**20, 256 * 2**20
MOST_TITLE_ROWS, MOST_COLUMNS = 20, 500
# The first is for a file of one column, whose commas Excel leaves unquoted wherever it separates with semicolons.
DELIMITERS = "\0,;\t|"
# What Excel saves as “CSV UTF-8”, “Unicode Text” and, in western languages, “CSV”.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
csv.field_size_limit(MOST_BYTES)
Line = tuple[str, list[str]]  # Its place in the file, and its cells.


class Table(NamedTuple):
    rows: Iterator[tuple[str, dict[str, Any]]]  # Each with its place in the file.
    labels: list[str] | None = None  # Of a spreadsheet, whose values are all text. JSON's are in each row.
    sheet: str | None = None


def read(data: bytes) -> Table:
    if len(data) > MOST_BYTES:
        raise TooLarge(f"the file is over {MOST_BYTES // 2**20} MiB; split it")
    if data.startswith(OLD_EXCEL):
        raise BadInput("this is an .xls file, or has a password; save it as .xlsx without one, or as CSV")
    if data.startswith(ZIP):
        return _workbook(data)
    decoded = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not decoded:
        raise BadInput("the file is not text that can be read; save it as .xlsx, or as “CSV UTF-8”")
    # Its own ranking can put Windows-1252 above valid UTF-8.
    likeliest = min(decoded, key=lambda match: "utf" not in " ".join(match.could_be_from_charset))
    # A file that was copied out of a chat. Its lines keep their numbers.
    text = re.sub(r"\A\s*```\w*(.*?)```\s*\Z", r"\1", str(likeliest), flags=re.DOTALL)
    if not text.strip():
        raise BadInput("the file is empty")
    return Table(_json_rows(text)) if re.match(r"\s*(\{|\[\s*[{\]])", text) else _table(_csv_lines(text))


def parsed(text: str, place: str) -> Any:
    try:
        return jsontext.loads(text.encode())
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from error


def _json_rows(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    lines = [(f"line {number}", line) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()]
    if lines[0][1].strip().startswith("{") and lines[0][1].strip() != "{":
        items = ((place, parsed(line, place)) for place, line in lines)
    else:
        whole = parsed(text, "the file")
        items = ((f"item {n}", item) for n, item in enumerate(whole if isinstance(whole, list) else [whole], 1))
    for place, item in items:
        if not isinstance(item, dict):
            raise BadInput(f"{place}: a case is a JSON object")
        yield place, item


def _csv_lines(text: str) -> Iterator[Line]:
    """From the header on."""
    lines = io.StringIO(text.replace("\0", "\ufffd"), newline=None).readlines()
    ways = [(number, delimiter) for number in range(len(lines[:MOST_TITLE_ROWS])) for delimiter in DELIMITERS]
    splits = [next(csv.reader([lines[n]], delimiter=delimiter, skipinitialspace=True)) for n, delimiter in ways]
    skipped, delimiter = ways[_header([(n, cells) for (n, _), cells in zip(ways, splits, strict=True)])]
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"line {skipped + 1}"
    try:
        for cells in reader:
            yield (
                place,
                [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in map(str.strip, cells)],
            )
            place = f"line {skipped + reader.line_num + 1}"
    except csv.Error as error:
        raise BadInput(f"{place}: a quote is not closed, or text follows a closing one ({error})") from error


def _header(rows: list[tuple[int, list[str]]]) -> int:
    """The index of the likeliest header: the earliest row that names an input column, else the earliest with text."""

    def fit(index: int) -> tuple[bool, bool, int, int, int]:
        number, cells = rows[index]
        names = {plain_name(cell) for cell in cells if any(map(str.isalnum, cell))}
        return bool(names & INPUT_NAMES), bool(names), -number, len(names & KNOWN_NAMES), len(names)

    return max(range(len(rows)), key=fit)


def _workbook(data: bytes) -> Table:
    """Its first visible sheet that names an input column, else its first with anything in it."""
    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MOST_UNZIPPED_BYTES:
            raise TooLarge(f"the workbook unpacks to over {MOST_UNZIPPED_BYTES // 2**20} MiB; split it")
        sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    except TooLarge:
        raise
    except Exception as error:  # A damaged file can raise nearly anything in the XML and ZIP readers.
        raise BadInput(f"the file is not an .xlsx workbook ({error})") from error
    tables = []
    for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
        lines = _sheet_lines(sheet)
        if first := list(islice(lines, MOST_TITLE_ROWS)):
            header = _header([(number, cells) for number, (_, cells) in enumerate(first)])
            tables.append(_table(chain(first[header:], lines), sheet.title))
    if not tables:
        raise BadInput("the file is empty")
    return max(tables, key=lambda table: not INPUT_NAMES.isdisjoint(map(plain_name, table.labels or ())))


def _sheet_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs write a size that leaves rows out.
    try:
        for number, row in enumerate(sheet.iter_rows(), 1):
            if any(cells := [_shown(cell) for cell in row[:MOST_COLUMNS]]):
                yield f"row {number}", cells
    except Exception as error:
        raise BadInput(f"the sheet “{sheet.title}” is damaged ({error})") from error


def _shown(cell: Any) -> str:
    """As it was typed: Excel keeps 15% as 0.15, and a date as its midnight."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        if re.fullmatch("00+", cell.number_format):
            return f"{value:0{len(cell.number_format)}.0f}"
        return f"{value * 100:.15g}%" if "%" in cell.number_format else f"{value:.15g}"
    return "" if value is None else str(value).strip()


def _table(lines: Iterator[Line], sheet: str | None = None) -> Table:
    place, header = next(lines)
    if len(header) > MOST_COLUMNS:
        raise TooLarge(f"{place}: more than {MOST_COLUMNS} columns")
    labels: list[str] = []
    for number, cell in enumerate(header, 1):
        if plain_name(cell) in KNOWN_NAMES and cell in labels:
            raise BadInput(f"{place}: `{cell}` is named twice")
        labels.append(f"column {number}" if not cell else f"{cell} ({number})" if cell in labels else cell)
    return Table(_named(lines, header, labels, open_ended=sheet is not None), labels, sheet)


def _named(
    lines: Iterable[Line], header: list[str], labels: list[str], *, open_ended: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, cells in lines:
        if any(cells[len(labels) :]) and not open_ended:
            raise BadInput(f"{place}: more cells than the header has; put quotes around text that holds the delimiter")
        if any(cells) and cells != header:
            yield place, {labels[n] if n < len(labels) else f"column {n + 1}": c for n, c in enumerate(cells) if c}
