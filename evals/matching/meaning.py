"""Decides whether an answer says what was expected, in whatever words."""

import re

from detection.readers.encoder import Encoder
from detection.text.words import is_unspaced, tokenise
from evals.matching.comparison import Comparison
from evals.matching.literal import contains, plain
from evals.matching.vocabulary import NO, YES

# The work grows with the product of the two lengths.
LONGEST_EXPECTED, MOST_FACTS, MOST_CHARACTERS = 1000, 100, 20_000
_SOURCES = re.compile(r"\n\W{0,5}(?:sources?|references?|citations?|context|documents?)\W{0,5}(?::|\n)", re.IGNORECASE)
_BEFORE_THE_ANSWER = re.compile(r"</think(?:ing)?>|<answer>|\bfinal answer\W{0,3}:", re.IGNORECASE)
_CLOSING_STANCE = re.compile(
    r"\b(?:answer(?: is)?|so|therefore|thus|in short)\W{1,5}(yes|no)\W{0,3}(?:[,.!]|$)", re.IGNORECASE
)
_COURTESY = re.compile(r"\W*(?:sure|certainly|absolutely)", re.IGNORECASE)  # Not a yes: "Certainly, we do not ..."
_IDENTIFIER = re.compile(
    r"(?<!\S)(?:--?[a-z]\S*|/\S+|\S*(?:[a-z]_\w|\w\(|[a-z]{2}\.[a-z]{2}|\w@\w|\w\+\+|[a-z]#)\S*)", re.I
)
_STANCE = re.compile(r"\W*(\w+)(?:\s*[,.!:;—–]|\s+-|\W*$)\s*")


def difference(answer: str, expected: str, question: str = "", encoder: Encoder | None = None) -> str | None:
    """Why the answer does not say what was expected, or None if it does."""
    if plain(answer).rstrip(".") == plain(expected).rstrip("."):
        return None
    answer = answer if _SOURCES.search(expected) else _conclusion(answer)
    if len(expected) > LONGEST_EXPECTED or (is_unspaced(expected) and contains(answer, expected)):
        return _literally(answer, expected)
    for written in _IDENTIFIER.findall(expected):
        if not contains(answer, written := written.strip("`'\"“”.,;:")):
            return f"it lacks “{written}”"
    is_courtesy = _COURTESY.match(answer) is not None
    (wanted, rest), (given, answer) = _stance(expected), _stance(answer[:MOST_CHARACTERS])
    comparison = Comparison(answer, rest, question[-LONGEST_EXPECTED:], encoder)
    if len(comparison.facts) > MOST_FACTS or (wanted is None and not comparison.facts):
        return _literally(answer, expected)
    if wanted is not None:
        implied = comparison.implied_stance()
        if given is None or (is_courtesy and implied is False):
            given = implied
        if given is not wanted and (given is not None or not comparison.facts):
            return f"it does not say {'yes' if wanted else 'no'}"
    comparison.agreed = wanted is not None and given is wanted
    return next(comparison.differences(), None)


def _literally(answer: str, expected: str) -> str | None:
    return None if contains(answer, expected) else "it does not hold that text"


def _conclusion(answer: str) -> str:
    """Without a model's thoughts before it, or a list of sources after it."""
    return _SOURCES.split(_BEFORE_THE_ANSWER.split(answer)[-1].partition("</answer>")[0])[0]


def _stance(text: str) -> tuple[bool | None, str]:
    """A plain yes or no, and the rest."""
    opening = _STANCE.match(text)
    word = "".join(tokenise(opening[1])) if opening else ""
    if opening and word in YES | NO:
        return word in YES, text[opening.end() :]
    closing = _CLOSING_STANCE.search(text)
    return (closing[1].lower() in YES, text.replace(closing[0], " ")) if closing else (None, text)
