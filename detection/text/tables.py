"""Tables whose cells are set apart by bars, in which a column's heading is the name of each cell below it."""

import re
from itertools import takewhile

REACH = 4000  # How far above a cell its heading is sought, in characters.
_RULE = re.compile(r"\n\|?(?: ?:?-{3,}:? ?\|)+")


def column_at(raw: str, at: int) -> str:
    """The heading of the cell that starts at a place, or "" if none does."""
    if not raw.endswith(("| ", "|", "| $", "| €", "| £"), 0, at):
        return ""
    top, row = max(at - REACH, 0), raw.rfind("\n", 0, at) + 1
    if rules := list(_RULE.finditer(raw, top, at)):
        heading = raw[raw.rfind("\n", 0, rules[-1].start()) + 1 : rules[-1].start()]
    else:  # With no rule under it, it is the first line of the table, if that holds no figure.
        above = list(takewhile(lambda line: "|" in line, reversed(raw[top:row].splitlines())))
        heading = above[-1] if above and not any(map(str.isdigit, above[-1])) else ""
    headings, place = heading.split("|"), raw.count("|", row, at)
    return headings[place].strip() if place < len(headings) else ""
