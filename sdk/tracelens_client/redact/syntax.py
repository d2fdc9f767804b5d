"""Reads the value at a place in some text: in quotes or without, in brackets, or on the lines below."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from tracelens_client.redact.literals import AUTH_SCHEME, JUDGED, is_mixed, is_secret, is_value, is_variable
from tracelens_client.redact.names import Name, Needs, either, name_of, within

Stretch = tuple[int, int]
NEAR = 256  # No pattern looks further ahead, so the time stays linear.

_NAME_START = re.compile(r"[A-Za-z0-9_.-]*")  # Read backwards.
_NAME_END = re.compile(r"[A-Za-z0-9_]{0,64}(?:[.-][A-Za-z0-9_]{1,32}){0,6}")
_QUOTED = re.compile(
    r"(?:(?:new )?(?:Secret\w*|Some|String(?:::from)?|\[\]byte|Buffer\.from|bytes|Field|[\w.:]*(?:\.of|[.:]new|String"
    r"|Ptr|(?i:md5|sha\d*|crypt|hash\w*)))"
    r"\((?:default=)?|\(\s*|string\(\d+\) )?(?:[bfruLNE@$]|u8|\*b)?"
    r'(?:R"\((.{1,512}?)\)"|"{3}\s*([^"]{1,4096}?)\s*"{3}|"((?:[^"\\\n]|\\.|""(?=\w))*)(?:"|$)'
    r"|'{3}\s*([^']{1,4096}?)\s*'{3}|'((?:[^'\\\n]|\\.|''(?=\w))*)(?:'|$)"
    r"|`([^`\n]*)`|[“„«「‘]([^”“»」’\n]{0,256})[”“»」’]|\*\*([^*\s]+)\*\*|<(?:code|b|strong|td)>([^<\n]*)</"
    r"|\[\[(\w[^\[\]\n]*)\]\]|(?<=[Dd]=)\{(?=[\w.]*[^\w}.])([^\n]{1,128}?)\}(?=;|$))"
)
# A value with no quotes ends at a space, an escape, the next pair, or a quote that closes the text around it.
_BARE = re.compile(
    r"""(?:(?!\\+[nrt"']|[&;,][\w.-]{1,40}[=:]|;[A-Z][\w ]{1,30}=|&amp;|</|<br|\]\]>|["'`](?![A-Za-z0-9]))"""
    rf"[^\s\x1b\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7af\uff00-\uffef]){{1,{JUDGED}}}"
)
_ELEMENT = re.compile(rf"[^\n]{{0,{NEAR}}}?(?=\s*(?:</|\]\]>))")
_SCHEME = re.compile(AUTH_SCHEME)
_JOINT = re.compile(r"""["'](?:[ \t]*(?:\+|->|\.\.?)\s*|[ \t]*\\?\n\s*\+?[ \t]*| )(?=["'])""")
_CODE = re.compile(
    r"[$@&*!]?(?:(?!\d)[A-Za-z\d]*(?:_|\??\.|::|->|-)[\w.:>?-]*|[A-Za-z]{3,})!?[(\[<{]|\w+(?:\(\w*\)|\[\w*\])$"
    r"|=|!\w\b|[A-Za-z]{1,2}[})\];]|(?:\w=)?(?:null|None|true|false)\b|[a-z_]+\)[.\[]|[\w.]+(?:\?\?|&&|\|\||=>|===)"
    r"(?:[\w(!]|$)"
    r"|[(\[{](?![^()\[\]{}]*\d[^()\[\]{}]*[A-Za-z\d]$)"
)
_COMMON = re.compile(
    either(
        """value val input data args? kwargs item line result user name new old current other await async lambda
        function func fn def not self this the a an see use same it if as and or in is for from return raise pass
        [a-z]"""
    )
)
_LINE_START = re.compile(r"""(?:^|\n|\\n)[ \t\d:+>|→#*•-]*(?:[A-Z]\w* |\S+:\d+: *)?["']?$""")
_LINE_END = re.compile(r"[ \t]*(?:$|\r?\n|\\+[rn]| #)")
_MORE_WORDS = re.compile(r"""(?: [^\s"'=;&|#\\-][^\s"'=;&|\\]*){1,23}(?=["']|[ \t]*(?:\r?\n|$)| +#)""")
_COMMAND = re.compile(
    r" (?:\S*/|(?:psql|pg_\w+|mysql\w*|docker\S*|node|np[mx]|yarn|python\d?|make|go|java|\w*sh|sudo|uv)\b)"
)
_LINE = re.compile(r"([ \t]*)(- +)?([^\r\n]*)\r?\n?")
_PAIR = re.compile(r"([\w.-]+): +")
_ITEM = re.compile(r"""[\[{\s]*(?:["':]?([\w.-]+)["']?\s*(?::|=>?)\s*)?""")
_PLAIN_ITEM = re.compile(r"[\w+/=.~-]+(?=\s*[,\]}])")
_BYTES = re.compile(r"[\[{]\s*(?:(?:0x\w\w|\d{1,3}),\s*){15,}\w*\s*[\]}]")
_COMMA = re.compile(r"""["'`]?(?:\s*\})?\s*,""")


class Syntax(Enum):
    SETTING = auto()  # A value needs no quotes here, and is never code.
    ASSIGNMENT = auto()  # A value with no quotes may be code or prose.
    QUOTED = auto()  # Only a value in quotes counts.
    MENTION = auto()  # Only a value that looks the part counts.


class Place(NamedTuple):
    """A name in a text."""

    name: Name
    text: str
    start: int
    end: int

    @property
    def written(self) -> str:
        return self.text[self.start : self.end]

    @property
    def before(self) -> str:
        return self.text[max(self.start - 64, 0) : self.start]

    @property
    def starts_line(self) -> bool:
        return bool(_LINE_START.search(self.before if self.start <= 64 else "." + self.before))

    def needing(self, needs: Needs) -> "Place":
        return self._replace(name=self.name.at_least(needs))


def end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def name_at(text: str, word_start: int, word_end: int) -> tuple[int, Place | None]:
    """The end of the name that holds this word, and its place if it is that of a secret."""
    start = word_start - end_of(_NAME_START, text[max(word_start - 64, 0) : word_start][::-1], 0)
    end = word_end if text[word_end - 1] > "\u3000" else end_of(_NAME_END, text, word_end)  # Chinese has no spaces.
    if text.endswith("\\", 0, start) and text[start] in "nrt":
        start += 1
    name = None if text.endswith("[REDACTED:", 0, start) else name_of(text[start:end])
    if name and (previous := re.search(r"([A-Za-z]+) $", text[max(start - 16, 0) : start])):
        name = name_of(f"{previous[1]} {text[start:end]}") and name  # "The public key" names no secret.
    return end, name and Place(name, text, start, end)


def quoted(text: str, position: int) -> Stretch | None:
    match = _QUOTED.match(text, position)
    return match.span(match.lastindex or 0) if match else None


def value(place: Place, position: int, syntax: Syntax) -> list[Stretch]:
    """The secret that begins at `position`, if there is one."""
    if stretch := quoted(place.text, position):
        return list(_quoted_parts(place, *stretch)) if is_secret(place.text[slice(*stretch)], place.name) else []
    if syntax is Syntax.QUOTED or place.text.startswith("[REDACTED:", position):
        return []
    if place.name.rule == "authorization" and (after := end_of(_SCHEME, place.text, position)) > position:
        place = place._replace(name=place.name._replace(rule="secret", needs=Needs.LITERAL))
        position, syntax = after, Syntax.ASSIGNMENT
    end = _bare_end(place, position, syntax)
    return [(position, end)] if end else []


def _quoted_parts(place: Place, start: int, end: int) -> Iterator[Stretch]:
    """A long literal is often written in parts: "abc" + "def"."""
    text = place.text
    yield end_of(_SCHEME, text, start) if place.name.rule == "authorization" else start, end
    while (joint := _JOINT.match(text, end)) and (part := quoted(text, joint.end())):
        start, end = part
        if not is_mixed(text[start:end]) or text.startswith(":", end + 1):
            return
        yield part


def _bare_end(place: Place, start: int, syntax: Syntax) -> int | None:
    text = place.text
    in_element = syntax is Syntax.SETTING and text.endswith((">", "CDATA["), 0, start)
    end = end_of(_ELEMENT if in_element else _BARE, text, start)
    word = trimmed(text[start:end], in_prose=syntax is Syntax.MENTION or not _LINE_END.match(text, end))
    if not word or not is_value(text[start:end]) or _is_code(word):
        return None
    if end - start == JUDGED and is_secret(word, place.name):
        while (further := end_of(_BARE, text, end)) > end:
            end = further
        return end
    end = start + len(word)
    if syntax is not Syntax.MENTION and (phrase_end := _phrase_end(place, start, end)):
        return phrase_end
    return end if is_secret(word, place.name) and _is_literal(place, start, end, syntax) else None


def trimmed(word: str, in_prose: bool) -> str:
    """Without the punctuation of the text around it."""
    while word:
        last = word[-1]
        opener = {")": "(", "]": "[", "}": "{", ">": "<"}.get(last)
        if not (last in ",;.:" or (in_prose and last == "?") or (opener and word.count(opener) < word.count(last))):
            break
        word = word[:-1]
    return word


def _is_code(word: str) -> bool:
    return bool(_CODE.match(word)) or (word[0] in "<\\!*&" and not is_mixed(word))


def _phrase_end(place: Place, start: int, end: int) -> int | None:
    """Of a password of several words, which fills its line or the quotes around its assignment."""
    text = place.text
    more = _MORE_WORDS.match(text, end, end + NEAR)
    if not more or not re.search("pass|mnemonic|phrase", place.name.words):
        return None
    phrase, opening = text[start : more.end()], place.before[-1:]
    if opening in ("'", '"') and text.startswith(opening, more.end()):
        fills = place.written.isupper() and text[start - 1] == "="
    elif text[place.end : start] == "=":
        fills = place.starts_line and not _COMMAND.match(more[0])
    elif re.search("phrase|mnemonic", place.name.words):
        fills = place.starts_line and not any(map(_COMMON.fullmatch, phrase.split()[:2]))
    else:
        is_words = re.fullmatch(r"[a-z]+(?: [a-z]+){2,}|[A-Za-z]+\d[A-Za-z]\w*(?: [a-z]+){1,2}", phrase)
        fills = place.starts_line and bool(is_words) and not any(map(_COMMON.fullmatch, phrase.split()))
    return more.end() if fills and is_secret(phrase, place.name) else None


def _is_literal(place: Place, start: int, end: int, syntax: Syntax) -> bool:
    """Whether a word with no quotes is the value itself, and not a variable or the beginning of a sentence."""
    word, link, after = place.text[start:end], place.text[place.end : start], place.text[end : end + 8]
    if syntax is Syntax.MENTION or is_mixed(word) or re.fullmatch(r"\d{4,}|[a-z]+\d[a-z]+", word):
        return True
    in_call = after[:1] in (",", ")") or '"value"' in link or bool(re.search(r"\( ?$", place.before))
    if syntax is Syntax.SETTING and not in_call:
        return not re.fullmatch(r"[a-z_]+(?:\.[a-z_]+)+", word)
    ends_line = bool(_LINE_END.match(after))
    if is_variable(word):  # Except in YAML, where a name or a value shows that it is no code.
        is_chosen = place.written.isupper() or re.match(r"secret$|(?:my|super|very|top|change|strong)[_A-Z]", word)
        return bool(":" in link and ends_line and is_chosen and re.fullmatch("[a-z][A-Za-z_]+", word))
    # People choose words as passwords, but not as keys.
    is_named = " = " in link and not place.name.is_password and "secret" not in place.name.words
    if (
        in_call
        or is_named
        or after[:1] == ";"
        or _COMMON.fullmatch(word)
        or re.match(r"(?:self|this)\.", place.written)
    ):
        return False
    return (
        link == "="
        or (link == ":" and place.before[-1:] in "[{")
        or (ends_line and (place.starts_line or "*" in link or "authorization" in place.name.words))
    )


def items(place: Place, position: int) -> Iterator[Stretch]:
    """The secrets in the brackets of a list or a dict, as far as its items are plain."""
    text, is_list = place.text, place.text[position] == "["
    if place.name.needs == Needs.LITERAL and (numbers := _BYTES.match(text, position)):
        yield numbers.span()
        return
    for _ in range(NEAR):
        item = _ITEM.match(text, position, position + NEAR)
        if not item:
            return
        name = within(place.name, item[1], described=is_list) if item[1] else place.name if is_list else None
        stretch = quoted(text, item.end())
        if not stretch and (plain := _PLAIN_ITEM.match(text, item.end(), item.end() + JUDGED)):
            stretch, name = plain.span(), name if plain[0].isdigit() else name and name.at_least(Needs.MIXED)
        if not stretch:
            return
        if name and is_secret(text[slice(*stretch)], name):
            yield stretch
        if (position := end_of(_COMMA, text, stretch[1])) == stretch[1]:
            return


def block(place: Place, position: int, is_scalar: bool) -> Iterator[Stretch]:
    """The secrets on the lines from `position` on: a scalar, a list or a mapping of YAML."""
    text = place.text
    depth = len(place.before.rpartition("\n")[2])
    for number in range(NEAR):
        line = _LINE.match(text, position, position + 16 * JUDGED)
        if not line or not line[3]:
            return
        position, pair = line.end(), _PAIR.match(text, line.start(3))
        if len(line[1]) <= depth and (is_scalar or not line[2]):
            return
        if not (is_scalar or pair or line[2]) and (number or " " in line[3].strip()):  # The body of an `if`.
            return
        if is_scalar:
            if not number and not is_secret(line[3], place.name):
                return
            yield line.span(3)
        elif (
            name := within(place.name, pair[1])
            if pair
            else place.name
            if line[2] and place.name.is_group
            else place.name.at_least(Needs.MIXED)
        ):
            found = value(place._replace(name=name), pair.end() if pair else line.start(3), Syntax.SETTING)
            yield from (stretch for stretch in found if line.end(3) - stretch[1] <= 1)
