"""Tells languages apart just well enough to read their number words, and to know a translation from an invention."""

from functools import cache
from itertools import filterfalse

from babel import Locale

from detection.text.lexicon import ENGLISH, FUNCTION_WORDS

SAMPLE = 200  # Words, from the middle: a prompt's instructions stand at its ends, often in English.
LATIN = ("en", "es", "pt", "fr", "it", "de", "nl")
_ONLY_ENGLISH = ENGLISH - {"a", "am", "an", "in", "me", "so"}
_OTHERS = {code: FUNCTION_WORDS[code] - ENGLISH for code in LATIN[1:]}
_FOREIGN = frozenset().union(*_OTHERS.values())


def language(words: list[str]) -> str:
    """One of `LATIN`, else a name for the script. English where nothing speaks for another."""
    start = max(len(words) - SAMPLE, 0) // 2
    sample = words[start : start + SAMPLE]
    if _FOREIGN.isdisjoint(sample) and "".join(sample).isascii():
        return "en"
    english = sum(map(_ONLY_ENGLISH.__contains__, sample))
    if 4 * english > len(sample):
        return "en"
    foreign = [word for word in filterfalse(str.isascii, sample) if word[0] > "\u036f"]
    if 3 * len(foreign) > len(sample):
        return _script(foreign)
    telling = list(filter(_FOREIGN.__contains__, sample))
    if len(telling) <= max(english, 1):
        return "en"
    count, code = max((sum(map(known.__contains__, telling)), code) for code, known in _OTHERS.items())
    return code if count > max(english, 1) else "en"


def _script(words: list[str]) -> str:
    codes = sorted(ord(word[0]) for word in words)
    middle = codes[len(codes) // 2]
    if middle < 0x3040:
        return f"script {middle >> 7}"
    return "ko" if middle >= 0xAC00 else "ja" if codes[len(codes) // 10] < 0x3100 else "zh"


@cache
def language_codes() -> dict[str, str]:
    """By each language's English name."""
    return {name: code for code, name in Locale("en").languages.items()}
