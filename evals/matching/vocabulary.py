"""What words mean the same, which exclude each other, and which say too little to be missed."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from detection.text.words import stem

LONGEST_PHRASE = 4


class Sense(NamedTuple):
    """A place in thesaurus.txt."""

    line: int
    group: int
    groups: int


def key_of(word: str) -> str:
    """A word's stem. A stop word has none, and is its own key."""
    return stem(word) if stem(word).isalpha() else word


@cache
def senses() -> dict[tuple[str, ...], tuple[str, Sense]]:
    """The thesaurus: from a phrase's keys to its last word and its sense."""
    found = {}
    for number, line in enumerate(files(__package__).joinpath("thesaurus.txt").read_text().splitlines()):
        groups = [] if line.startswith("#") else line.split("/")
        for place, group in enumerate(groups):
            for words in (phrase.split("_") for phrase in group.split()):
                found[tuple(map(key_of, words))] = words[-1], Sense(number, place, len(groups))
    return found


def _keys(words: str) -> frozenset[str]:
    return frozenset(map(key_of, words.split()))


# Verbs and fillers that a paraphrase changes or leaves out at will.
LIGHT = _keys("""
able actually amount answer apply approximately based become bring button charge come contain cost currently exactly fee
get give go happen include information let located look make number offer old one please price provide put really result
roughly say see set simply sorry still sure take team tell thank thing time total turn type unfortunately usage use way
""")
# "It excludes floods" denies floods.
DENYING = ("exclude", "absent", "prohibit")
YES = frozenset(("yes", "yeah", "yep", "sure", "absolutely", "certainly", "correct", "ja", "oui", "si", "sim"))
NO = frozenset(("no", "nope", "nein", "non", "nao"))
AUXILIARIES = _keys("am is are was were do does did can could will would shall should may must has have had")
ARTICLES = frozenset(("a", "an", "the"))
# Between two things, these leave their order free.
SYMMETRIC = AUXILIARIES | ARTICLES | {"s", "or", "plus", "with", "at", "on", "in", "for", "of", "that", "it"}
