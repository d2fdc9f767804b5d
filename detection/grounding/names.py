"""Finds the names in a statement that its source does not hold in any form."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from detection.grounding import lexicon
from detection.grounding.source import Source
from detection.grounding.words import terms, terms_of, words

LONGEST_HEADING = 60
CALENDAR = frozenset(terms(" ".join(lexicon.DAYS + lexicon.MONTHS)))
_STATE_CODES = {name: code for code, name in lexicon.STATES.items()}
_NAME = re.compile(r"[A-ZÀ-ÞΑ-ΩА-Я](?<!\w.)[^\W_]+(?:[ -][A-ZÀ-ÞΑ-ΩА-Я][^\W_]+){0,8}")
_NOT_NAMES = frozenset(
    terms("mr mrs ms doctor president senator fahrenheit celsius am pm ai id ids json tv diy faq pdf")
    # How the reader is addressed.
    + terms("dear customer guest sir madam morning afternoon evening usted cliente client gentile вы вас вам ваш ваша")
)


class Name(NamedTuple):
    start: int
    end: int
    terms: set[str]
    missing: set[str]  # Empty where the source has the name in another form.


def new_names(text: str, novel: set[str], source: Source, *, bare: bool) -> Iterator[Name]:
    """`bare`: the text is a whole answer of a few words, so a capital at its start may well be a name's."""
    begin = text.find(":", 0, LONGEST_HEADING) + 1
    for match in _NAME.finditer(text, begin):
        own = terms_of(match[0])
        missing = novel.intersection(own) - _NOT_NAMES
        if not missing:
            continue
        opens = not (bare and text.istitle()) and not text[begin : match.start()].strip(" *\"'“(¡¿«„")
        if not (opens and not match[0].isupper() and missing == {own[0]} and not _is_subject(text, match.end())):
            known = _is_another_form(match[0], missing, source, bare=bare)
            yield Name(*match.span(), set(own), set() if known else missing)


def _is_subject(text: str, end: int) -> bool:
    """Any word takes a capital at the start of a sentence. Few but names go on like this."""
    return text.startswith((" was born ", " said ", " wrote ", " won ", " founded ", " invented ", " died "), end)


def _is_another_form(name: str, missing: set[str], source: Source, *, bare: bool) -> bool:
    if name.isupper():
        return name in source.initials or lexicon.STATES.get(name, "").lower() in source.vocabulary
    if not bare and all(len(term) > 3 and term[:4] in source.roots for term in missing):
        return True
    initials = "".join(filter(str.isupper, name))
    if len(initials) > 1:
        # The United Nations Security Council, of the UN Security Council.
        shortened = initials in source.capitals or (len(missing) == 2 and initials[:2] in source.capitals)
        return shortened or "".join(words(name)) in source.vocabulary
    return _STATE_CODES.get(name) in source.capitals
