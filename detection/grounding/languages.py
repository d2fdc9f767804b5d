"""Tells languages apart just well enough to know a translation from an invention."""

from itertools import filterfalse

from detection.grounding.lexicon import ENGLISH, FOREIGN, FUNCTION_WORDS

SAMPLE = 200  # Words, from the middle: a prompt's instructions stand at its ends, often in English.
LATIN = {"English", *FUNCTION_WORDS} - {"Russian", "Chinese"}
_ONLY_ENGLISH = ENGLISH - {"a", "am", "an", "in", "me", "so"}
_OTHERS = {name: words - ENGLISH for name, words in FUNCTION_WORDS.items()}


def language(words: list[str]) -> str:
    """A language with a list of function words, else the script. English where nothing speaks for another."""
    start = max(len(words) - SAMPLE, 0) // 2
    sample = words[start : start + SAMPLE]
    english = sum(map(_ONLY_ENGLISH.__contains__, sample))
    if 4 * english > len(sample):
        return "English"
    foreign = [word for word in filterfalse(str.isascii, sample) if word[0] > "\u036f"]
    if 3 * len(foreign) > len(sample):
        return _script(foreign)
    telling = list(filter(FOREIGN.__contains__, sample))
    if len(telling) <= max(english, 1):
        return "English"
    count, name = max((sum(map(known.__contains__, telling)), name) for name, known in _OTHERS.items())
    return name if count > max(english, 1) else "English"


def _script(words: list[str]) -> str:
    codes = sorted(ord(word[0]) for word in words)
    middle = codes[len(codes) // 2]
    if middle < 0x3040:
        return f"script {middle >> 7}"
    return "Korean" if middle >= 0xAC00 else "Japanese" if codes[len(codes) // 10] < 0x3100 else "Chinese"
