"""The words that the search and the reader match on."""

import re

_STOP = "a an and are at be can do does for from how i in is it long many much my of on should the to what when with"
STOP_WORDS = frozenset(_STOP.split())


def keywords(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in STOP_WORDS]


def stems(text: str) -> list[str]:
    return [re.sub(r"(ing|ed|es|e|s)$", "", word) if len(word) > 3 else word for word in keywords(text)]


def overlap(question: str, text: str) -> float:
    """The share of the question's words that the text has."""
    asked = set(stems(question))
    return len(asked.intersection(stems(text))) / max(len(asked), 1)


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.?!])\s+", text.strip())
