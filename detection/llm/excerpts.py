"""Finds the words that a model says it quotes. A quote that is not in the span is no evidence."""

import re

from detection.results import Excerpt
from detection.run.steps import Step

LONGEST_QUOTE = 400


def locate_in_output(step: Step, quote: str) -> Excerpt | None:
    words = quote[:LONGEST_QUOTE].strip(" \n\"'“”.…").split()
    if sum(map(len, words)) < 2:
        return None
    pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    found = next(filter(None, (pattern.search(piece.text.raw) for piece in step.output.pieces)), None)
    return step.output.excerpt(found[0]) if found else None
