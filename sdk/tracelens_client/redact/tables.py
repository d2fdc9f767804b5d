"""Finds the secrets in a table, such as CSV, Markdown or an INSERT statement, by the heading of their column."""

import re
from collections.abc import Iterator
from itertools import cycle

from tracelens_client.redact.literals import is_secret
from tracelens_client.redact.markers import Found
from tracelens_client.redact.names import Name, Needs, name_of

_RULER = re.compile(r"[\s|+:=─┼├┤-]*")
_CELLS = {
    sign: re.compile(rf'(?:^|{pattern}) *(?:"([^"]*)"|`([^`]*)`|((?:(?!{pattern}).)*))')
    for sign, pattern in (("|", r"\|"), ("│", "│"), ("\t", "\t"), (",", ","), (";", ";"), ("  ", "  +"))
}
_HEADING = re.compile(r"[\w *.()-]{0,40}")
_INSERT = re.compile(r"""\(([\w\s,"`\[\]]+)\)\s*(?:VALUES|values)\s*\(""")
_SQL_VALUE = re.compile(r"""\s*(?:N?'((?:[^']|'')*)'|[\w.$?:%@-]+(?:\([^()]*\))?)\s*(?:,|\)\s*,\s*\(|(?=\)))""")
LONGEST_HEADER = 500
Cell = tuple[int, int, Name]


def secret_cells(text: str, position: int) -> tuple[list[Found], int]:
    """Those of the table that has a heading at `position`, if one has, and where its rows end."""
    inserted = _INSERT.search(text, max(position - LONGEST_HEADER, 0), position + LONGEST_HEADER)
    is_insert = inserted and inserted.start(1) <= position < inserted.end(1)
    cells = list(_inserted(inserted) if inserted and is_insert else _below(text, position))
    found = [Found(start, end, name.rule) for start, end, name in cells if is_secret(text[start:end], name)]
    return found, cells[-1][1] if cells else position


def _inserted(statement: re.Match[str]) -> Iterator[Cell]:
    names = cycle([name_of(column) for column in statement[1].split(",")])
    position = statement.end()
    while cell := _SQL_VALUE.match(statement.string, position):
        if (name := next(names)) and cell[1]:
            yield *cell.span(1), name
        position = cell.end()


def _below(text: str, position: int) -> Iterator[Cell]:
    start = text.rfind("\n", max(position - LONGEST_HEADER, 0), position) + 1
    end = text.find("\n", position, position + LONGEST_HEADER)
    if end < 0 or end - start > LONGEST_HEADER:
        return
    header = text[start:end].rstrip("\r")
    sign = next((sign for sign in _CELLS if sign in header.strip()), None)
    if not sign:
        return
    headings = [cell[cell.lastindex or 0].strip() for cell in _CELLS[sign].finditer(header)]
    is_code = sign in ",;" and (header[0].isspace() or not headings[-1])
    if is_code or not all(map(_HEADING.fullmatch, headings)) or sum(map(bool, headings)) < 2:
        return
    columns = {index: name for index, heading in enumerate(headings) if (name := name_of(heading.strip("*")))}
    if not columns:
        return
    for line in re.compile(r"\n([^\r\n]*)\r?").finditer(text, end):
        if line[1] and _RULER.fullmatch(line[1]):
            continue
        cells = list(_CELLS[sign].finditer(line[1]))
        if len(cells) != len(headings):
            return
        for index, name in columns.items():
            group = cells[index].lastindex or 0
            value, first = cells[index][group].rstrip(), line.start(1) + cells[index].start(group)
            # Lines of code and prose have commas and spaces too.
            is_plain = sign in ("|", "│") or not re.search(r"\s", line[1].replace(sign, ""))
            yield first, first + len(value), name if is_plain and sign != "  " else name.at_least(Needs.MIXED)
