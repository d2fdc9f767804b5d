"""The true, false and null fields of a structured source, and whether a sentence agrees with them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from detection.grounding.lexicon import FRAMING
from detection.text.words import stem, stems, tokenise, words_of_name

DENIAL_REACH = 4  # Words. A negator further back is too likely to be about something else to contradict a true field.
MOST_NAMESAKES = 8  # Fields that one word may stand for.
SHARED_PREFIX = 2  # A first word that this many keys share is a namespace, not a part of their meaning.

_VALUE = r"""(?:[Tt]rue|[Ff]alse|null|None)\b|\\?"?u?\\?['"](?:[Nn]o|none|[Yy]es)\\?['"]"""
_ANY_VALUE = re.compile(rf"[:=] ?(?:{_VALUE})")
_QUOTED = re.compile(rf"""(?:['"]([\w -]{{1,60}}+)\\?['"]: ?("?\{{|{_VALUE})|\}})""")
_UNQUOTED = re.compile(
    r"(?:\n[ \t*-]{0,20}+|[,:] (?=\w+=))(\w[\w -]{0,60}+)(?:: |=)([Tt]rue|[Ff]alse|null|None)\b(?! \w)"
)
_STATES = {"true": True, "yes": True, "false": False, "no": False, "none": False, "null": None, "None": None}
_CONTRAST = re.compile(
    r";|\b(?:but|however|although|though|while|whereas|yet|except|with(?= no\b)"
    r"|as(?<!described as)(?<!listed as)(?<!known as))\b"
)
_NEW_SUBJECT = re.compile(
    r"(?:,| and) (?=(?:it|its|they|their|there|the|is|has|have|does|do|offers|provides|accepts|not|no)\b"
    r"|(?:[\w-]+ ){1,2}(?:is|are) )"
)
_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had|no|not|offers?|provides?|accepts?|takes?|lacks?)\b|n't")
_DENIALS = frozenset(("not", "no", "never", "cannot", "without", "neither", "nor", "non", "lack", "lacks", "lacking"))
_DENIED_AFTER = re.compile(
    r"(?:\w+ )?(?:no|none|false)$|(?:\w+ ){0,6}?(?:(?:is|are|was|were) (?:\w+ly )?not|not \w+$|unavailable)"
)
_DENIED_LIST = re.compile(r"\bnot (?:offer|provide|have|accept|include|support)\b")  # "Does not offer A, B or C".
_UNREAL = frozenset(("will", "ll", "would", "if", "once", "until", "when", "be", "get"))  # "It will be delivered".
_FLAG_WORDS = ("allowed", "available", "enabled", "included", "supported", "offered", "accepted", "flag", "option")
_UNKNOWN = re.compile(r"information|specif|unknown|unclear|mention|listed|details|null|whether")


class Field(NamedTuple):
    key: str
    state: bool | None
    name: tuple[str, ...]  # The words of the key that a sentence must hold to speak of it.
    group: str  # The last term in the key of the object that holds it.


class Dispute(NamedTuple):
    field: Field
    word: str
    in_group: bool  # The sentence names the object too: "street parking", not "State Street".


class Fields:
    def __init__(self, text: str) -> None:
        self.by_word: dict[str, list[Field]] = {}
        self.terms: frozenset[str] = frozenset()
        if _ANY_VALUE.search(text):
            self.by_word, self.terms = _index(_QUOTED.findall(text) or _UNQUOTED.findall(f"\n{text}"))

    def disputes(self, sentence: str, present: set[str]) -> Iterator[Dispute]:
        """The fields of which the sentence says what the source does not."""
        lowered = sentence.lower()
        unsure = _UNKNOWN.search(lowered) and not _DENIALS.isdisjoint(tokenise(lowered))
        for clause in _clauses(lowered):
            plain = tokenise(clause)
            for at, word in enumerate(plain):
                for field in self.by_word.get(word, ()):
                    if (
                        _is_named(field, plain, at)
                        and _differs(field, plain, at)
                        and not (unsure and field.state is None)
                    ):
                        yield Dispute(field, word, not field.group or field.group in present)


def _clauses(sentence: str) -> Iterator[str]:
    """A piece with no verb is the start of a list, as in "A, B, and C are not offered"."""
    for part in _CONTRAST.split(sentence):
        clause = ""
        for piece in _NEW_SUBJECT.split(part):
            clause += f" {piece}"
            if _VERB.search(piece):
                yield clause
                clause = ""
        yield clause


def _is_named(field: Field, plain: list[str], at: int) -> bool:
    *qualifiers, last = field.name
    if field.state is None and plain[at] != last and at and plain[at - 1].isdigit():
        return False  # The "hour" of "24-hour" is a unit, and says nothing of `hours`.
    if not qualifiers or plain[at].startswith(qualifiers[-1] + last):
        return True
    if not stem(last) or stem(last) in FRAMING:  # "Take out", "opt in": only the phrase itself will do.
        return plain[at - 1 : at] == qualifiers[-1:]
    return set(stems(qualifiers)) - FRAMING <= set(stems(plain))


def _differs(field: Field, plain: list[str], at: int) -> bool:
    before = plain[:at]
    if not _UNREAL.isdisjoint(before):
        return False
    is_listed = "or" in plain[max(at - DENIAL_REACH, 0) :] and _DENIED_LIST.search(" ".join(before))
    reach = before[-DENIAL_REACH:] if field.state and not is_listed else before
    denied = not _DENIALS.isdisjoint(reach) or before[-2:] == ["out", "of"]
    denied = denied or _DENIED_AFTER.match(" ".join(plain[at + 1 :])) is not None
    if field.state is not None and field.state != denied:
        return False
    return not ((denied or field.state is None) and _UNKNOWN.search(" ".join(plain)))


def _index(entries: list[tuple[str, str]]) -> tuple[dict[str, list[Field]], frozenset[str]]:
    values: dict[tuple[str, str], str | None] = {}
    holders: list[str] = []
    for key, value in entries:
        if not key:
            del holders[-1:]
        elif value[-1] == "{":
            holders.append(key)
        elif values.setdefault(place := (holders[-1] if len(holders) > 1 else "", key), value) != value:
            values[place] = None  # Records that differ cannot be told apart here.
    namespaces, key_terms = _read_keys(frozenset([key for key, _ in entries]))
    by_word: dict[str, list[Field]] = {}
    for (holder, key), written in values.items():
        if written and (parts := words_of_name(key)):
            field, triggers = _field(holder, key, written, len(parts) > 1 and parts[0] in namespaces)
            for trigger in triggers:
                if len(namesakes := by_word.setdefault(trigger, [])) < MOST_NAMESAKES:
                    namesakes.append(field)
    return by_word, key_terms


@lru_cache(maxsize=64)
def _read_keys(keys: frozenset[str]) -> tuple[set[str], frozenset[str]]:
    """The namespaces among some keys, and all of their terms. A component's keys are the same on every call."""
    split = [words_of_name(key) for key in keys]
    prefixes = Counter(parts[0] for parts in split if len(parts) > 1)
    key_terms = frozenset(term for parts in split for term in stems([*parts, "".join(parts[-2:])]))
    return {word for word, count in prefixes.items() if count >= SHARED_PREFIX}, key_terms


@lru_cache(maxsize=1 << 12)
def _field(holder: str, key: str, written: str, prefixed: bool) -> tuple[Field, set[str]]:
    state = _STATES.get(written, _STATES[written.strip("\\\"'u").lower()])
    name = words_of_name(key)[prefixed:]
    name = name[:-1] if len(name) > 1 and name[-1] in _FLAG_WORDS else name
    triggers = {name[-1], "".join(name[-2:])}
    triggers |= {word.removesuffix("s") if word.endswith("s") else f"{word}s" for word in triggers}
    meaningful = _DENIALS.isdisjoint(name) and (len(name) > 1 or stem(name[0]) not in ("", *FRAMING))
    group = stems(list(words_of_name(holder)))
    return Field(key, state, name, group[-1] if group else ""), triggers if meaningful else set()
