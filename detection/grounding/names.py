"""Finds the names in a statement that its source does not hold in any form."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from detection.grounding import lexicon
from detection.grounding.lexicon import FRAMING, GENERAL
from detection.grounding.source import Source
from detection.text.dates import calendar_names
from detection.text.languages import language_codes
from detection.text.words import stems_of, tokenise

LONGEST_HEADING = 60
LONGEST_SHORT_FORM = 3
CALENDAR = frozenset(stems_of(" ".join(name + " " + name[:3] for names in calendar_names() for name in names)))
_STATE_CODES = {name: code for code, name in lexicon.STATES.items()}
_NAME = re.compile(r"[A-ZÀ-ÞΑ-ΩА-Я](?<!\w.)[^\W_]+(?:[ -][A-ZÀ-ÞΑ-ΩА-Я][^\W_]+){0,8}")
_NOT_NAMES = frozenset(
    stems_of("mr mrs ms doctor president senator fahrenheit celsius am pm ai id ids json tv diy faq pdf")
    + stems_of("asap btw fyi tl eta utc gmt url sms sku vat pto ytd yoy")
    # How the reader is addressed.
    + stems_of(
        "dear customer guest sir madam morning afternoon evening usted cliente client gentile вы вас вам ваш ваша"
    )
)
# What sends the reader somewhere, and the last word in the name of a part of any organisation.
_REFERRAL = re.compile(
    r"\b(?:contact|call|e-?mail|ask|visit|see|check|open|to|with|via|an)(?: (?:the|our|your|den|die|das))? \**$", re.I
)
_UNITS = frozenset(
    stems_of("team desk helpdesk department support service office center centre portal care resources page")
)
_CONTINENTS = ("Africa", "America", "Asia", "Europe", "Oceania")
_REGIONS = frozenset(
    stems_of(f"{' '.join(_CONTINENTS)} north south east west central northern southern eastern western")
)
_CURRENCIES = frozenset(stems_of("dollar euro pound yen rupee chf cad aud cny sek nok dkk pln"))
# A capital after one of these starts a new sentence, though no stop came before.
_FRESH_START = re.compile(r"(?:^|[-–—:!>•] |[–—]|[^\x00-\u25ff] ?)[\s*_\"'“(¡¿«„|]*$")


class Name(NamedTuple):
    start: int
    end: int
    terms: set[str]
    missing: set[str]  # Empty where the source has the name in another form.


def new_names(text: str, novel: set[str], source: Source, *, bare: bool) -> Iterator[Name]:
    """`bare`: the text is a whole answer of a few words, so a capital at its start may well be a name's."""
    begin = text.find(":", 0, LONGEST_HEADING) + 1
    for match in _NAME.finditer(text, begin):
        own = stems_of(match[0])
        missing = novel.intersection(own) - _NOT_NAMES
        if not missing:
            continue
        opens = not (bare and text.istitle()) and starts_afresh(text, match.start())
        if not (opens and not match[0].isupper() and missing == {own[0]} and not _is_subject(text, match.end())):
            known = _is_another_form(match[0], missing, source, bare=bare)
            yield Name(*match.span(), set(own), set() if known else missing)


def starts_afresh(text: str, at: int) -> bool:
    return not at or _FRESH_START.search(text, max(at - 12, 0), at) is not None


def is_referral(text: str, name: Name) -> bool:
    """A desk, a team or a page, whose name is ordinary words: "ask Accounts Payable", but not "ask Anna Fischer"."""
    if not _UNITS.isdisjoint(name.terms):
        return True
    written, after = text[name.start : name.end], text[name.end :]
    if " " in written and text.endswith(("our ", "our **"), 0, name.start) and not after.strip("*.!"):
        return True
    ordinary = len(written) <= LONGEST_SHORT_FORM and written.isupper()
    ordinary = ordinary or not (FRAMING.isdisjoint(name.terms) and GENERAL.isdisjoint(name.terms))
    return ordinary and _REFERRAL.search(text, max(name.start - 20, 0), name.start) is not None


def is_assumed_unit(name: Name, source: Source) -> bool:
    """The EUR of "60 EUR", where the source gives no currency to contradict it."""
    return name.terms <= _CURRENCIES and source.terms.isdisjoint(_CURRENCIES)


def is_altered(text: str, name: Name, source: Source) -> bool:
    """Whether the source has a name that starts or ends as this one does: Maria Keller, for Anna Keller."""
    first, _, rest = text[name.start : name.end].partition(" ")
    return bool(rest) and (first in source.name_starts or rest in source.name_ends)


def _is_subject(text: str, end: int) -> bool:
    """Any word takes a capital at the start of a sentence. Few but names go on like this."""
    return text.startswith((" was born ", " said ", " wrote ", " won ", " founded ", " invented ", " died "), end)


def _is_another_form(name: str, missing: set[str], source: Source, *, bare: bool) -> bool:
    if name.isupper():
        return name in source.initials or lexicon.STATES.get(name, "").lower() in source.vocabulary
    if not bare and all(len(term) > 3 and term[:4] in source.roots for term in missing):
        return True
    if (code := language_codes().get(name)) and f'"{code}"' in source.text:
        return True
    if missing <= _REGIONS:  # Everybody knows where a country lies.
        return not any(name in source.text for name in _CONTINENTS)
    initials = "".join(filter(str.isupper, name))
    if len(initials) > 1:
        # The United Nations Security Council, of the UN Security Council.
        shortened = initials in source.capitals or (len(missing) == 2 and initials[:2] in source.capitals)
        return shortened or "".join(tokenise(name)) in source.vocabulary
    # France, of FR; Lisbon, of LIS; and Amazon, of AMZN.
    codes = (code for code in source.capitals if code[0] == name[0] and len(code) > 2)
    is_contracted = any(re.match(".*?".join(code), name.upper()) for code in codes if len(name) <= LONGEST_HEADING)
    return is_contracted or not source.capitals.isdisjoint((_STATE_CODES.get(name), name[:2].upper()))
