"""Cuts a file into its JSON values, holding one at a time: lines, indented values in a row, or an array's items."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ingest.adapters.jsontext import REPLACEMENT, TOO_DEEP
from ingest.delivery import BadInput, TooLarge

CHUNK_BYTES = 2**20
MOST_CHARACTERS = 256 * 2**20  # In one value.
LONGEST_TOKEN = 16  # An error this near the end of what has been read may only be a literal that was cut.
_CONTENT = re.compile(r"[^\s,\ufeff]")
_NEXT_OBJECT = re.compile(r"\n(?=\{)")
_measure = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode


class Piece(NamedTuple):
    line: int
    text: str = ""
    problem: str | None = None
    array: int = 0  # Which of the file's arrays it is an item of, counted from 1.


class Cursor:
    def __init__(self, stream: BinaryIO) -> None:
        head = stream.read(4)
        # Bytes that are not text become surrogates, so that only the value that holds them is refused.
        self.decoder = codecs.getincrementaldecoder(json.detect_encoding(head))("surrogateescape")
        self.stream, self.text, self.position, self.line = stream, "", 0, 1
        self._append(head)

    def more(self) -> bool:
        """Doubles what is held, so that a long value is scanned a few times and not once for each chunk."""
        held = len(self.text) - self.position
        if held > MOST_CHARACTERS:
            raise TooLarge(f"line {self.line}: one value is over {MOST_CHARACTERS // 2**20} MiB; use JSON Lines")
        chunk = self.stream.read(max(CHUNK_BYTES, min(held, MOST_CHARACTERS + 1 - held)))
        self._append(chunk)
        return bool(chunk)

    def _append(self, chunk: bytes) -> None:
        try:
            text = self.decoder.decode(chunk, not chunk)
        except UnicodeError as error:
            raise BadInput(f"line {self.line}: the text cannot be decoded: {error}") from None
        self.text, self.position = self.text[self.position :] + text.replace("\0", REPLACEMENT), 0

    def move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def seek(self, pattern: re.Pattern[str]) -> str:
        """Moves to the next match and returns its first character: "" at the end of the file."""
        while not (found := pattern.search(self.text, self.position)):
            self.move_to(max(len(self.text) - 1, self.position))
            if not self.more():
                return ""
        self.move_to(found.start())
        return self.text[self.position]

    def take(self) -> Piece:
        while True:
            try:
                end = _measure(self.text, self.position)[1]
            except RecursionError:
                return Piece(self.line, problem=TOO_DEEP)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self.text) - LONGEST_TOKEN
                line = self.line + self.text.count("\n", self.position, error.pos)
                place = f"line {line}, column {error.colno}" if line > self.line else f"column {error.colno}"
                if not (cut and self.more()):
                    return Piece(self.line, problem=f"not valid JSON: {error.msg.removesuffix(' at')} at {place}")
            else:
                piece = Piece(self.line, self.text[self.position : end])
                self.move_to(end)
                return piece


def pieces(stream: BinaryIO) -> Iterator[Piece]:
    """After a broken value, reading goes on from the next line that begins with `{`."""
    cursor, opened_at, arrays = Cursor(stream), 0, 0
    while first := cursor.seek(_CONTENT):
        if first == ("]" if opened_at else "["):
            opened_at, arrays = (0, arrays) if opened_at else (cursor.line, arrays + 1)
            cursor.move_to(cursor.position + 1)
            continue
        piece = cursor.take()
        if piece.problem and not cursor.seek(_NEXT_OBJECT):
            raise BadInput(f"line {piece.line}: {piece.problem}")
        yield piece._replace(array=arrays) if opened_at else piece
    if opened_at:
        raise BadInput(f"line {opened_at}: the file ends before this array does")
