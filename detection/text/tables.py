"""Markdown tables, in which a column's heading is the name of each cell below it."""

import re

REACH = 4000  # How far above a cell its heading is sought, in characters.
_RULE = re.compile(r"\n\|?(?: ?:?-{3,}:? ?\|)+")


def column_at(raw: str, at: int) -> str:
    """The heading of the cell that starts at a place, or "" if none does."""
    if not raw.endswith(("| ", "|", "| $", "| €", "| £"), 0, at):
        return ""
    rules = list(_RULE.finditer(raw, max(at - REACH, 0), at))
    if not rules:
        return ""
    headings = raw[raw.rfind("\n", 0, rules[-1].start()) + 1 : rules[-1].start()].split("|")
    place = raw.count("|", raw.rfind("\n", 0, at), at)
    return headings[place].strip() if place < len(headings) else ""
