"""Writes CSV in which traced text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

# Without the byte order mark, Excel reads UTF-8 as a local code page.
BYTE_ORDER_MARK = "\ufeff".encode()
# A spreadsheet runs a cell that starts like this. A leading apostrophe stops it, and can be taken off again.
FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def csv_line(cells: Iterable[str]) -> bytes:
    line = io.StringIO()
    # Every cell is quoted: a spreadsheet that splits on semicolons would otherwise find formulas inside one.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(f"'{cell}" if FORMULA.match(cell) else cell for cell in cells)
    return line.getvalue().encode()
