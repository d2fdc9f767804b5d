"""The true, false and null fields of a structured source, and whether a sentence agrees with them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from detection.grounding.words import FRAMING, NOT, stem, stems, terms, words

_VALUE = r"""(?:[Tt]rue|[Ff]alse|null|None)\b|\\?"?u?\\?['"](?:[Nn]o|none|[Yy]es)\\?['"]"""
_ANY_VALUE = re.compile(rf": ?(?:{_VALUE})")
_QUOTED = re.compile(rf"""['"]([\w -]{{1,60}})\\?['"]: ?("?\{{|{_VALUE})|\}}""")
_UNQUOTED = re.compile(r"^[ \t*-]{0,20}(\w[\w -]{0,60}): ([Tt]rue|[Ff]alse|null|None)[ ,]*$", re.MULTILINE)
_STATES = {"true": True, "yes": True, "false": False, "no": False, "none": False, "null": None, "None": None}
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CLAUSE = re.compile(
    r";|\b(?:but|however|although|though|while|whereas|yet|except)\b|(?:,| and) (?=(?:it|they|there|the|is|has|does|offers)\b)",
    re.I,
)
_DENIALS = frozenset((NOT, *terms("lack unavailable absence false closed disabled non")))
_UNKNOWN = frozenset(terms("information specified unspecified unknown unclear mentioned listed data details null"))
_TRAILING = frozenset(terms("available offered provided allowed accepted supported included enabled"))
SHARED_PREFIX = 2  # A first word that this many keys share is a namespace, not a part of their meaning.


class Field(NamedTuple):
    key: str
    state: bool | None
    name: tuple[str, ...]  # The terms that a sentence must hold to speak of it.
    group: tuple[str, ...]  # Those of the object that holds it.


class Mention(NamedTuple):
    field: Field
    terms: set[str]
    denied: bool
    in_group: bool  # The sentence names the object too: "street parking", not "State Street".


class Fields:
    def __init__(self, text: str) -> None:
        self.by_term: dict[str, list[Field]] = {}
        self.terms: frozenset[str] = frozenset()
        if _ANY_VALUE.search(text):
            self.by_term, self.terms = _index(_QUOTED.findall(text) + _UNQUOTED.findall(text))

    def disputed(self, sentence: str, present: set[str]) -> Iterator[Mention]:
        """The fields of which the sentence says what the source does not."""
        if self.by_term.keys().isdisjoint(present):
            return
        for clause in _CLAUSE.split(sentence):
            plain = words(clause)
            own = stems(plain)
            for at, term in enumerate(own):
                for field in self.by_term.get(term, ()):
                    if not (term not in field.name or _names(field, own, plain)):
                        continue
                    denied = _is_denied(own, at)
                    if denied and not _UNKNOWN.isdisjoint(own):
                        continue
                    if field.state is None or field.state == denied:
                        in_group = not field.group or field.group[-1] in present
                        yield Mention(field, {term, *field.name}, denied, in_group)


def _names(field: Field, own: list[str], plain: list[str]) -> bool:
    if field.name[-1] in FRAMING:  # "Take out", "opt in": only the phrase itself will do.
        return " ".join(_key_words(field.key)[-2:]) in " ".join(plain)
    return all(term in own for term in field.name if term not in FRAMING)


def _is_denied(own: list[str], at: int) -> bool:
    if not _DENIALS.isdisjoint(own[:at]):
        return True
    after = own[at + 1 :]
    if _DENIALS.isdisjoint(after):
        return False
    denial = next(index for index, term in enumerate(after) if term in _DENIALS)
    return denial <= 1 or denial == len(after) - 1 or after[denial + 1] in _TRAILING | _UNKNOWN


def _index(entries: list[tuple[str, str]]) -> tuple[dict[str, list[Field]], frozenset[str]]:
    keys = {key for key, _ in entries if key}
    prefixes = Counter(parts[0] for parts in map(_key_words, keys) if len(parts) > 1)
    states: dict[tuple[str, str], set[bool | None]] = {}
    holders: list[str] = []
    for key, value in entries:
        if not key:
            del holders[-1:]
        elif value.endswith("{"):
            holders.append(key)
        else:
            state = _STATES.get(value, _STATES[value.strip("\\\"'").removeprefix("u'").lower()])
            states.setdefault((holders[-1] if len(holders) > 1 else "", key), set()).add(state)
    by_term: dict[str, list[Field]] = {}
    for (holder, key), seen in states.items():
        parts = _key_words(key)
        if len(seen) == 1 and parts:  # Records that differ cannot be told apart here.
            field, triggers = _field(holder, key, seen.pop(), len(parts) > 1 and prefixes[parts[0]] >= SHARED_PREFIX)
            for trigger in triggers:
                by_term.setdefault(trigger, []).append(field)
    return by_term, frozenset(term for key in keys for term in _key_terms(key))


@lru_cache(maxsize=1 << 12)
def _field(holder: str, key: str, state: bool | None, prefixed: bool) -> tuple[Field, set[str]]:
    parts = _key_words(key)[prefixed:]
    name = tuple(stems(list(parts)))
    triggers = {name[-1], stem("".join(parts[-2:]))} - {""} if name and NOT not in name else set()
    return Field(key, state, name, tuple(stems(list(_key_words(holder))))), triggers


@lru_cache(maxsize=1 << 12)
def _key_words(key: str) -> tuple[str, ...]:
    return tuple(words(_HUMP.sub(" ", key)))


@lru_cache(maxsize=1 << 12)
def _key_terms(key: str) -> tuple[str, ...]:
    parts = list(_key_words(key))
    return tuple(stems([*parts, "".join(parts[-2:])]))
