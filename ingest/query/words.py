"""The words by which a trace is found. Both databases index these, so a search means the same on each.

SQLite removes a trace from its index by being told the same words again. A release that changes what this module
returns must therefore rebuild the index in a migration.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from ingest.content.media import without_media
from tracelens_client.wire import Span

LONGEST = 64
# Scripts written without spaces: Thai, kana and Han, and Hangul, whose particles cling to the word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
_RUN = re.compile(f"[{_UNSPACED}]+")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_ACCENT = re.compile("[\u0300-\u036f]")
_NOT_A_WORD = re.compile(r"[^\w\x00-\x7f\u0900-\u0963\u0966-\u0dff]")  # Indic vowel signs are not \w.
_FOLD = bytes(c if c > 127 else ord(chr(c).lower()) if chr(c).isalnum() else 32 for c in range(256))
_SHAPE, _TOO_LONG = b"x" * 32 + b" " + b"x" * 223, b"x" * (LONGEST + 1)  # A table that keeps only the spaces.


def of_spans(spans: Iterable[Span]) -> set[bytes]:
    """The words of some span messages, in UTF-8."""
    values = [[s.name, s.input, s.output, s.error and [s.error.type, s.error.message]] for s in spans]
    return _split(map(without_media, _texts(values)), single_characters=True)


def _texts(values: list[Any]) -> set[str]:
    """Every scalar. A message that many calls share is one object, and is read once."""
    found: set[str] = set()
    while values:
        level, values = dict(zip(map(id, values), values, strict=True)), []
        for value in level.values():
            if isinstance(value, dict | list | tuple):
                values += value.values() if isinstance(value, dict) else value
            elif value is not None:
                found.add(str(value))
    return found


def of_query(query: str) -> list[str]:
    """Operators and punctuation are not syntax: a query is only its words."""
    return sorted(word.decode() for word in _split([query], single_characters=False))


def _split(texts: Iterable[str], *, single_characters: bool) -> set[bytes]:
    plain = " ".join(
        text if text.isascii() and "\\" not in text else _simplify(text, single_characters) for text in texts
    )
    folded = plain.encode().translate(_FOLD)
    found = set(folded.split())
    if _TOO_LONG not in folded.translate(_SHAPE):
        return found
    return {word if len(word) <= LONGEST else word[:LONGEST].decode(errors="ignore").encode() for word in found}


def _simplify(text: str, single_characters: bool) -> str:
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
    runs = _RUN.findall(text)
    pairs = [run[i : i + 2] for run in runs for i in range(max(len(run) - 1, 1))]
    singles = set("".join(runs)) if single_characters else ()
    return " ".join([_NOT_A_WORD.sub(" ", _RUN.sub(" ", text)), *pairs, *singles])
