"""Finds text in an answer as it is written."""

import unicodedata

_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")


def contains(text: str, part: str) -> bool:
    """Ignores case, spacing and a closing full stop, but never finds "4" in "14" or "4.5", or "no" in "not"."""
    text, part = plain(text), plain(part)
    part = part.rstrip(".。") or part
    start = text.find(part)
    while start >= 0:
        before, after = text[max(start - 2, 0) : start][::-1], text[start + len(part) : start + len(part) + 2]
        negated = part[:1].isdigit() and before[:1] == "-" and not before[1:].isalnum()
        if not (negated or _runs_on(part[:1], before) or _runs_on(part[-1:], after)):
            return True
        start = text.find(part, start + 1)
    return False


def _runs_on(edge: str, beyond: str) -> bool:
    """Whether the word or number that ends in `edge` goes on into the characters beyond it."""
    if edge.isdigit():
        return beyond[:1].isdigit() or (beyond[:1] in (".", ",") and beyond[1:].isdigit())
    return bool(edge and beyond) and _in_spaced_word(edge) and _in_spaced_word(beyond[0])


def _in_spaced_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM" and not unicodedata.name(character, "").startswith(
        _UNSPACED_SCRIPTS
    )


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())
