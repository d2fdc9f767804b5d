"""Reads the model-written texts beside this file, one to a line.

⟦ ⟧ enclose a secret. ⏎ is a line break, ⇥ a tab and ␛ the escape character. Keys are made here, so that no file holds
anything that a secret scanner would report: ‹20› is 20 letters and digits, ‹h32› hex, ‹b64› base64 and ‹U16› capitals.
"""

import random
import re
import string
from pathlib import Path

from tracelens_client.redact import MARKER

ALPHABETS = {
    "": string.ascii_letters + string.digits,
    "h": "0123456789abcdef",
    "b": string.ascii_letters + string.digits + "+/",
    "U": string.ascii_uppercase + string.digits,
}


def read(path):
    def key(match):
        return "".join(generator.choices(ALPHABETS[match[1]], k=int(match[2])))

    texts = []
    for line in (Path(__file__).parent / path).read_text(encoding="utf-8").splitlines():
        generator = random.Random(line)
        if line and not line.startswith("## "):
            texts.append(re.sub(r"‹([hbU]?)(\d+)›", key, line).translate(str.maketrans("⏎⇥␛", "\n\t\x1b")))
    return texts


def plain(marked):
    return re.sub("[⟦⟧]", "", marked)


def is_masked_whole(marked, result):
    """Whether `result` is the text with markers over every character of its secrets."""
    kept = re.split(rf'"{MARKER.pattern}"|{MARKER.pattern}', result)
    match = re.fullmatch("(.+?)".join(map(re.escape, kept)), plain(marked), re.DOTALL)
    hidden = {place for group in range(1, len(kept)) for place in range(*match.span(group))} if match else set()
    secrets = [(len(plain(marked[: one.start()])), len(one[1])) for one in re.finditer("⟦([^⟧]*)⟧", marked)]
    return all(hidden.issuperset(range(start, start + length)) for start, length in secrets)
