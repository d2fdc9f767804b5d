"""Tells base64 images, audio and files from text, so that they are never indexed, compared or shown to a model."""

import re

SHORTEST = 1024  # Of base64 with no `data:` prefix. Shorter runs are more often keys, hashes or ids.
SURELY_NOT_TEXT = 65536
_DATA_URL = re.compile(r"data:[\w.+/;=-]{0,100};base64,[A-Za-z0-9+/_-]*={0,2}")
_RUN = re.compile(r"(?<![A-Za-z0-9+/_-])(?:[A-Za-z0-9+/_-]{60,}+(?:\r?\n|\\n)?)++[A-Za-z0-9+/_-]*+={0,2}")


def without_media(text: str) -> str:
    """The text without the media in it: empty if it holds nothing else."""
    if ";base64," in text:
        text = _DATA_URL.sub("", text)
    if len(text) < SHORTEST:
        return text
    # A long run covers one of these windows; prose has a space or a non-ASCII letter in each, so it is not scanned.
    window = SHORTEST // 2
    for start in range(0, len(text) - window + 1, window):
        if text.find(" ", start, start + window) < 0 and text[start : start + window].isascii():
            return _RUN.sub(_unless_media, text)
    return text


def _unless_media(match: re.Match[str]) -> str:
    run = match[0]
    mixed_case = len(run) >= SHORTEST and not (run.islower() or run.isupper() or run.isdigit())
    return "" if mixed_case or len(run) >= SURELY_NOT_TEXT else run
