"""Finds secrets in text by a name that leads to them: in code, configuration, commands, tables and sentences."""

from collections.abc import Iterable, Iterator

from tracelens_client.redact import tables
from tracelens_client.redact.hints import WORD
from tracelens_client.redact.links import linked_secrets
from tracelens_client.redact.markers import Found
from tracelens_client.redact.syntax import Stretch, name_at


def find(text: str, hints: Iterable[Stretch]) -> Iterator[Found]:
    """`hints` are the matches of `hints.NAME`."""
    done = table_end = 0
    for hint in hints:
        for word in WORD.finditer(text, *hint):
            if word.start() < done:
                continue
            done, place = name_at(text, *word.span())
            if not place:
                continue
            if place.start >= table_end:
                cells, table_end = tables.secret_cells(text, place.start)
                yield from cells
            for start, end in linked_secrets(place):
                done = max(done, end)
                yield Found(start, end, place.name.rule)
