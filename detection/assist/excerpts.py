"""Finds the words that a model says it quotes. A quote that is not in the span is no evidence."""

import re

from detection.results import Excerpt
from ingest.content import leaves
from tracelens_client.wire import Span

LONGEST_QUOTE = 400


def locate_in_output(span: Span, quote: str) -> Excerpt | None:
    words = quote[:LONGEST_QUOTE].strip(" \n\"'“”.…").split()
    if sum(map(len, words)) < 2:
        return None
    pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    for path, leaf in leaves(span.output):
        if found := pattern.search(str(leaf)):
            start, end = found.span()
            return Excerpt(span_id=span.span_id, field="output", quote=found[0], path=path, start=start, end=end)
    return None
