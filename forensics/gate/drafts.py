"""Splits prose with citations such as [E1] into claims."""

import re

from detection.text.sentences import sentences
from forensics.results import Claim

_CITATION = re.compile(r"\s?[\[(](E\d{1,6}(?:(?:[,;] ?| and | )E\d{1,6})*)[\])]")
_QUOTATION = re.compile(r'"[^"\n]{1,2000}"|“[^“”\n]{1,2000}”|`[^`\n]{1,200}`')
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s+")
# A step's name may open a sentence in lower case.
_LOWER_OPENING = re.compile(r"(?:\d[\])][.!?]|[.!?](?: ?\[E[E\d, ]{1,40}\]){1,9}) [a-z]")


def split_claims(draft: str) -> list[Claim]:
    """One claim for each sentence. A stop or a citation inside a quotation belongs to the traced text."""
    masked = _QUOTATION.sub(lambda quotation: "Q" * len(quotation[0]), draft)
    breakable = _CITATION.sub(
        lambda cited: " " * len(cited[0]), _LOWER_OPENING.sub(lambda stop: stop[0].upper(), masked)
    )
    starts = [start for start, _ in sentences(breakable)]
    claims = []
    for start, end in zip(starts, [*starts[1:], len(draft)], strict=False):
        if bullet := _BULLET.match(draft, start, end):
            start = bullet.end()
        parts, ids = [], []
        for citation in _CITATION.finditer(masked, start, end):
            parts.append(draft[start : citation.start()])
            ids += re.findall(r"E\d+", citation[1])
            start = citation.end()
        text = "".join([*parts, draft[start:end]]).strip()
        if any(map(str.isalpha, text)):
            claims.append(Claim(text=text, evidence_ids=list(dict.fromkeys(ids))))
    return claims
