"""Finds secrets in text by a name beside them: in code, configuration, commands, tables and sentences."""

import re
from collections.abc import Iterable, Iterator

from tracelens_client.redact import syntax, tables
from tracelens_client.redact.hints import WORD
from tracelens_client.redact.links import linked_secrets
from tracelens_client.redact.literals import is_password, is_random
from tracelens_client.redact.markers import Found
from tracelens_client.redact.names import Needs, name_of
from tracelens_client.redact.syntax import NEAR, Place, Stretch, end_of

_NAME_START = re.compile(r"[A-Za-z0-9_.-]*")  # Read backwards.
_NAME_END = re.compile(r"[A-Za-z0-9_]{0,64}(?:[.-][A-Za-z0-9_]{1,32}){0,6}")
_AFTER = re.compile(r"[^\n]{0,120}(?:\n\s{0,64}(?:```\w*\s*|[\w:>-]{1,12} )?\S{1,512}(?=[ \t]*(?:\r?\n|$)))?")
_CANDIDATE = re.compile(r"""(?:(?!\\[nrt])[!#-&*+\--;=?-Z^_a-z~]|(?<=\w)[(,>](?=\w+[^\w\s"')]))+""")
_MAY_BE_SECRET = re.compile(r"[\d@$]|[a-z][A-Z][a-z]?[A-Z]")
# What follows these is the value of something else.
_OTHERS = re.compile(
    r"(?:=|(?:(?<![a-z])|_)(?i:id|hash|sha\d*|commit|version|user(?:name)?|name|host|model|ref|request|ticket|order"
    r"""|session|for|by|file|ssid)["'*]*:?\**) ?["'`(]?$"""
)


def find(text: str, hints: Iterable[Stretch], *, is_decoded: bool) -> Iterator[Found]:
    """`hints` are the matches of `HINT`. Until a text is decoded, any word with an escape looks like a password."""
    done = table_end = 0
    for hint in hints:
        for word in WORD.finditer(text, *hint):
            if word.start() < done:
                continue
            done, place = _name_at(text, word)
            if not place:
                continue
            if place.start >= table_end:
                cells, table_end = tables.secret_cells(text, place.start)
                yield from cells
            for start, end in linked_secrets(place) or (_nearby(place) if is_decoded else ()):
                done = max(done, end)
                yield Found(start, end, place.name.rule)


def _name_at(text: str, word: re.Match[str]) -> tuple[int, Place | None]:
    start = word.start() - end_of(_NAME_START, text[max(word.start() - 64, 0) : word.start()][::-1], 0)
    end = word.end() if word[0][-1] > "\u3000" else end_of(_NAME_END, text, word.end())  # Chinese has no spaces.
    if text.endswith("\\", 0, start) and text[start] in "nrt":
        start += 1
    name = None if text.endswith("[REDACTED:", 0, start) else name_of(text[start:end])
    if name and (previous := re.search(r"([A-Za-z]+) $", text[max(start - 16, 0) : start])):
        name = name_of(f"{previous[1]} {text[start:end]}") and name  # "The public key" names no secret.
    return end, name and Place(name, text, start, end)


def _nearby(place: Place) -> list[Stretch]:
    """The fallback for unknown syntax: values that are clearly secrets, on the name's line or alone on the next."""
    name, text = place.name, place.text
    if (
        name.rule == "cookie"
        or name.needs == Needs.DIGITS
        or (name.words in ("key", "keys") and place.before[-1:] in "\"'")
    ):
        return []
    takes_password = name.needs == Needs.LITERAL and name.is_password
    behind = (
        len(text[max(place.start - 100, 0) : place.start].rpartition("\n")[2]) if name.needs == Needs.LITERAL else 0
    )
    stop = end_of(_AFTER, text, place.end)
    for start, end in ((place.end, stop), (place.start - behind, place.start)):
        for candidate in _CANDIDATE.finditer(text, start, end + NEAR):
            if candidate.start() >= end:
                break
            if not _MAY_BE_SECRET.search(candidate[0]) or text.startswith("(", candidate.end()):
                continue
            word = syntax.trimmed(candidate[0], in_prose=True)
            is_whole = candidate.start() > start or not start or text[start - 1].isspace()
            is_other = _OTHERS.search(text, max(candidate.start() - 24, 0), candidate.start())
            if not is_whole or (is_other and not (is_other[0][0] == "=" and takes_password and is_password(word))):
                continue
            is_generated = (
                is_random(word)
                and (start == place.end or re.search("[A-Z]", word))
                and not re.search(r"[=:]\w|\d\.\d|^0x|^[a-z]+[_-]|[A-Za-z][a-z]{3}[-/_.]", word)
            )
            if is_generated or (takes_password and is_password(word)):
                return [(candidate.start(), candidate.start() + len(word))]
    return []
