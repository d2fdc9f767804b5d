"""No quote can show that a suggested fix is right. It is only kept from carrying planted text to the reader."""

import re
from collections.abc import Collection, Iterable

from detection.llm import untrusted
from detection.text.words import tokenise

LONGEST_ADVICE, COPIED_WORDS = 1000, 6
_LINK = re.compile(r"://|\w@\w|\]\(|<[\w/]|\$\(|\| ?(?:ba|z)?sh\b|\0")
_HOST = re.compile(r"(?<![\w.-])(?:[\w-]{2,}\.)+[a-z]{2,}\b|\b\d{1,3}(?:\.\d{1,3}){3}\b", re.IGNORECASE)


def is_safe_advice(text: str, outside_texts: Iterable[str], step_names: Collection[str]) -> bool:
    """It names no address, and repeats no passage of what the app fetched."""
    if not 0 < len(text) <= LONGEST_ADVICE or _LINK.search(text) or untrusted.addresses_a_model(text):
        return False
    if any(host not in step_names for host in _HOST.findall(text)):
        return False
    words = tokenise(text)
    size = min(COPIED_WORDS, len(words))
    runs = {f" {' '.join(words[at : at + size])} " for at in range(len(words) - size + 1)}
    fetched = (f" {' '.join(tokenise(outside))} " for outside in outside_texts)
    return not any(run in outside for outside in fetched for run in runs)
