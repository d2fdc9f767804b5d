"""Finds the words that a model says it quotes. A quote that is not in the span is no evidence."""

import re

from detection.results import Excerpt
from detection.run.payload import Payload
from detection.run.steps import Step

LONGEST_QUOTE = 2000
# What a copy may differ in: spacing, quotation marks, emphasis and escapes.
_LOOSE = r"(?:\\[nt]|[\s\"'“”‘’`*\\])"
_PART = re.compile(rf"{_LOOSE}+|(\w+|.)", re.DOTALL)


def pattern_of(quote: str) -> re.Pattern[str] | None:
    """None for a quote that says nothing. A match neither starts nor ends inside a word or a number."""
    parts = list(filter(None, _PART.findall(quote.strip().rstrip(".…"))))
    if not any(map(str.isalnum, "".join(parts))) or len(quote) > LONGEST_QUOTE:
        return None
    body = f"{_LOOSE}*+".join(map(re.escape, parts))
    opening = (
        r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?<!\d[.,](?=\d))" if parts[0][0].isascii() and parts[0][0].isalnum() else ""
    )
    closing = r"(?![A-Za-z0-9]|(?<=\d)[.,]\d)" if parts[-1][-1].isascii() and parts[-1][-1].isalnum() else ""
    return re.compile(opening + body + closing, re.IGNORECASE)


def locate(payload: Payload, quote: str) -> Excerpt | None:
    pattern = pattern_of(quote)
    found = pattern and next(filter(None, (pattern.search(piece.text.raw) for piece in payload.pieces)), None)
    return payload.locate(found.string, *found.span()) or payload.excerpt(found[0]) if found else None


def locate_in_output(step: Step, quote: str) -> Excerpt | None:
    return locate(step.output, quote)
