"""Long lists of phrases, which `re` tries one after the other at every character and RE2 all at once."""

import re

import re2

_OTHER_LETTER = re.compile(r"[^\W\x00-\x7f]")


class Phrases:
    """A pattern that ignores case and has no look-around. Only a text that RE2 cannot rule out is searched by `re`."""

    def __init__(self, pattern: str) -> None:
        self._exact, self._quick = re.compile(pattern, re.I), re2.compile(f"(?im){pattern}".encode())

    def search(self, raw: str) -> re.Match[str] | None:
        # For RE2, only ASCII letters and digits make a word.
        if (raw.isascii() or not _OTHER_LETTER.search(raw)) and not self._quick.search(raw.encode(errors="replace")):
            return None
        return self._exact.search(raw)
