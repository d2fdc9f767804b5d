"""Finds a value that can hardly be anything but a secret, near a word for one, whatever the syntax between them."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum

from tracelens_client.redact.binary import SHORTEST_DATA
from tracelens_client.redact.hints import CUE, GENERATED, SIGNED, SIGNING_IN
from tracelens_client.redact.literals import JUDGED, is_mixed, is_password, is_random
from tracelens_client.redact.markers import Found
from tracelens_client.redact.names import Needs
from tracelens_client.redact.syntax import NEAR, Place, Stretch, end_of, name_at, trimmed

BEFORE = 100
SHORTEST = 6
# The rest of the line, and the next few: a value that was shown once stands below its heading, in a block of code.
_AFTER = re.compile(r"[^\n]{0,140}")
_BELOW = re.compile(r"(?:\s{0,64}\n[^\n]{0,200}){0,3}")
_ALONE = re.compile(r"""(?:^|\n)[ \t>*`"'-]*(?:[\w:>-]{1,12} )?$""")
_LINE_END = re.compile(r"""[`"'*,]*[ \t]*(?:\r?\n|$)""")
_RUN = re.compile(rf"\S{{{SHORTEST},{16 * JUDGED}}}")
_CANDIDATE = re.compile(r"""(?:(?!\\[nrt]|=[^=\s"'`)])[!#-&*+\--9=?-Z^_a-z~]|(?<=\w)[(,>:;](?=\w+[!#$%^&*]))+""")
_MAY_BE_SECRET = re.compile(r"[\d@$]|[a-z][A-Z][a-z]?[A-Z]")
_GENERATED, _SIGNED, _SIGNING_IN = re.compile(GENERATED), re.compile(SIGNED), re.compile(SIGNING_IN, re.IGNORECASE)
_CUE = re.compile(CUE)
# What follows these is the value of something else.
_OTHERS = re.compile(
    r"(?:(?:(?<![a-z])(?i:ids?|uuid|hash|sha\d*|md5|digest|checksum|fingerprint|thumbprint|etag|commit|revision|version"
    r"|user(?:name)?|name|host|model|ref|request|trace|ticket|order|session|account|for|by|of|from|file|ssid|cursor)"
    r"""|[a-z]I[dD])["'*]*(?:(?: is)? | ?[:=-]\** ?)["'`(<]?|[/.@#:]|\?v=|\w\[)\Z"""
)
_AFTER_A_USER = re.compile(r"(?<![\dD])(?<!id):\Z")  # Unlike `sha256:` and `id:`.
_NAMED = re.compile(r"\d\.\d|^0x|^//|^[a-z]+[_-](?![a-z\d]{4}-)|[A-Za-z][a-z]{3}[-_.]|[a-z]{4}/[a-z]{3}|\.[a-z]{1,5}$")
_HEX = re.compile(r"[\da-f-]+")
_WORD_WITH_DIGITS = re.compile(r"[A-Za-z]{4,}\d{2,}")
_LAST_OF_A_PATH = re.compile(r"/([\w-]{20,})/?(?![\w/.])")


class Takes(IntEnum):
    """What a word lets one take for a secret. Each includes those before it."""

    SCRAMBLED = 0  # Generated in mixed case, or a strong password.
    GENERATED = 1  # Also hex and UUIDs, which elsewhere are ids.
    CHOSEN = 2  # Also a word with digits.


def find(text: str, hints: Iterable[Stretch]) -> Iterator[Found]:
    """`hints` are the matches of `hints.NEARBY` and `hints.PASSWORD`."""
    done, judged = 0, dict.fromkeys(Takes, 0)
    for cue in (cue for first, last in hints for cue in _CUE.finditer(text, first, last + 1)):
        start, end = cue.span(cue.lastindex or 0)
        if start < done:
            continue
        if _SIGNING_IN.fullmatch(text, start, end):
            done, takes, rule = end, Takes.SCRAMBLED, "secret"
        else:
            done, place = name_at(text, start, end)
            if not place or (known := _takes(place)) is None:
                continue
            start, takes, rule = place.start, known, place.name.rule
            is_arn = "arn:" in text[max(start - BEFORE, 0) : start].rpartition(" ")[2]
            if is_arn:
                continue
            if takes and (path := _LAST_OF_A_PATH.match(text, done)) and _is_generated(path[1], takes):
                yield Found(*path.span(1), rule)
        yield from (Found(*stretch, rule) for stretch in _around(text, start, done, takes, judged[takes]))
        judged[takes] = end_of(_AFTER, text, done)


def _takes(place: Place) -> Takes | None:
    name = place.name
    if name.rule == "cookie" or name.needs == Needs.DIGITS:
        return None
    if name.words in ("key", "keys") and (place.before.endswith(('"', "'", ".")) or name.words == "keys"):
        return None  # Of a mapping.
    is_verb = name.words == "pass" and not place.before.endswith((", ", "/ ", "("))
    if is_verb or name.words in ("auth", "authorization", "tokens", "pat", "salt", "pepper"):
        return Takes.SCRAMBLED
    return Takes.CHOSEN if name.is_password and name.needs <= Needs.MIXED else Takes.GENERATED


def _around(text: str, start: int, end: int, takes: Takes, judged: int) -> Iterator[Stretch]:
    """The secrets near the name that stands from `start` to `end`. The text up to `judged` was near another."""
    line_start = start - len(text[max(start - BEFORE, 0) : start].rpartition("\n")[2])
    line_end = end_of(_AFTER, text, end)
    stop = end_of(_BELOW, text, line_end) if takes else line_end
    for at, word in _words(text, max(line_start, judged), stop):
        after, before = at + len(word), text[max(at - 24, 0) : at]
        is_alone = _ALONE.search(before) and _LINE_END.match(text, after, after + NEAR)
        if (at < end and after > start) or (at > line_end and not is_alone):
            continue
        if _OTHERS.search(before) and not (_AFTER_A_USER.search(before) and _is_secret(word, Takes.SCRAMBLED)):
            continue
        # A word that is some way ahead of "password" is the user, and a commit's line begins with its id.
        is_far = at < start and (start - after > 16 or (_HEX.fullmatch(word) and text[after + 1].isupper()))
        if _is_secret(word, Takes.SCRAMBLED if is_far else takes):
            yield at, after


def _words(text: str, start: int, stop: int) -> Iterator[tuple[int, str]]:
    """Those that begin in this stretch and may be secrets, each with its place."""
    for run in _RUN.finditer(text, start, stop + NEAR):
        if run.start() >= stop:
            return
        if not _MAY_BE_SECRET.search(run[0]):
            continue
        is_cut = run.start() == start > 0 and not text[start - 1].isspace()
        for candidate in _CANDIDATE.finditer(text, run.start(), end_of(_RUN, text, run.start())):
            if candidate.start() >= stop:
                return
            word = trimmed(candidate[0].strip("*") if candidate[0][:2] == "**" else candidate[0], in_prose=True)
            is_call = text.startswith("(", candidate.end()) and word.replace(".", "_").isidentifier()
            if SHORTEST <= len(word) < SHORTEST_DATA and not is_call and not (is_cut and candidate.start() == start):
                yield candidate.start() + candidate[0].index(word), word


def _is_secret(word: str, takes: Takes) -> bool:
    if _is_generated(word, takes):
        return True
    if takes is Takes.CHOSEN:
        return is_password(word) or bool(_WORD_WITH_DIGITS.fullmatch(word) and is_mixed(word))
    is_strong = _SIGNED.search(word) and re.search("[A-Z]", word) and not re.search(r"%[\dA-F]{2}", word)
    return bool(is_strong) and is_password(word)


def _is_generated(word: str, takes: Takes) -> bool:
    if not (_GENERATED.search(word[:JUDGED]) and is_random(word)):
        return False
    if _HEX.fullmatch(word):
        return takes >= Takes.GENERATED
    return not _NAMED.search(word) and bool(takes or (re.search("[a-z]", word) and re.search("[A-Z]", word)))
