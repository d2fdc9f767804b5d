"""Finds secrets in text by a name beside them: in code, configuration, commands, tables and sentences."""

import re
from collections.abc import Iterable, Iterator

from tracelens_client.redact import names, syntax, tables
from tracelens_client.redact.literals import SCRAMBLE, is_password, is_random, is_variable
from tracelens_client.redact.markers import MARKER, Found
from tracelens_client.redact.names import Needs, either, name_of
from tracelens_client.redact.syntax import NEAR, Place, Stretch, Syntax, end_of

_SURE = f"{names.PASSWORD}|{names.KEY}|secret|authorization|sess(?:ion)?id".replace("_", "[ _.-]")
_SHORT = f"{names.SHORT_PASSWORD}|{names.PIN}|auth|credentials?|creds".replace("_", "[ _.-]")
_SIGNS = r"(?:[^\w\\]|\\+[nrt]?)+"
_QUOTE = r"""\\*["']"""
_IS = either("is was be to as are ist lautet es est é è это är er adalah là jest je now")
_GLUED = "(?:store|key|require)pass|(?:root|bind)pw"
_ENDS = rf"(?:[_\d]\w*)?(?:[\s:=>\\\"'*|,]|\({_QUOTE})"
_SUFFIX = r"(?:[_\d-][\w-]*|[A-Z][a-z]\w*|'s)?"
_BETWEEN = rf"(?:(?i:value|&?str|string|base64|hex){_SIGNS})?"
# In RE2, and for any depth of backslash escaping. Most words that may name a secret are common, so it also asks for
# what would have to follow.
HINT = "|".join(
    (
        rf"(?i:{_SURE}|{names.FOREIGN_KEY}|\bpwd?\b)",
        rf"(?i:cookie(?:s|_?jar|_?dict)?)(?:{_QUOTE}\]?)? *[:=,] *(?:[\[{{]|{_QUOTE}|[\w.-]+=|\\+n|\n)",
        rf"(?i:{_SHORT})(?:[_\d-]\w*)?(?:[\\\"'`*\] ]*[:=：>|]|{_QUOTE}, *{_QUOTE}| (?:is|was|ist|es|est) "
        rf"| [A-Za-z]*[\d@])",
        rf"(?:[_-](?i:pass|pwd?|psk|token)|[a-z](?:Pass|Pwd|Token|token|PASS|TOKEN)|{_GLUED}){_ENDS}",
        rf"(?i:tokens)(?:{_QUOTE})?: *(?:\{{|\\+n|\n)",
        rf"(?i:{'|'.join(sorted(names.SERVICES))})[_.-]?(?i:key){_ENDS}",
        rf"(?i:{names.VAGUE}s?)(?:{_SUFFIX}(?: \w+){{0,3}}{_SIGNS}{_BETWEEN}[\w+/=.~-]*{SCRAMBLE}| for )",
    )
)
_WORD = re.compile(f"{_SURE}|{names.FOREIGN_KEY}|cookie|{_SHORT}|{names.VAGUE}", re.IGNORECASE)
_NAME_START = re.compile(r"[A-Za-z0-9_.-]*")  # Read backwards.
_NAME_END = re.compile(r"[A-Za-z0-9_]{0,64}(?:[.-][A-Za-z0-9_]{1,32}){0,6}")

_CLOSE = r"""(?:["'`]|\*\*?|__|</(?:b|strong|code)>)?\]{0,2}"""
_TYPE = r"[&*]?[A-Za-z][\w.]*(?:[\[<][\w., |\[\]<>]{0,40}[\]>]|\(\d+\))?\??"
_MORE_WORDS = r"(?: \(?[\w'@./-]+\)?){0,6}?"
# What may stand between a name and its value. The first that leads to a secret counts.
_LINKS = [
    (re.compile(pattern), kind)
    for pattern, kind in (
        # The name and the value are two fields, as in Kubernetes, XML, Terraform or the text of a dict.
        (
            r"""["']?(?:[ \t]*[,{]?(?:(?:\r?\n +(?!name|key)\w+: .*){0,2}[ \t]*\r?\n[ \t\d:+>|→-]*)?"""
            r"""|[ \t]*\{[^{}]{0,160}?\s)[ \t]*["']?"""
            r"""(?i:(?:parameter)?value|default|content(?==))["']?[ \t]*[:=][ \t]*""",
            Syntax.SETTING,
        ),
        (
            r"""["']?[ \t]+--(?:value|body|secret-string)[ =]|:-(?=[^{}\s]+\})|"\r?\n\r?\n(?=.+\r?\n--)""",
            Syntax.SETTING,
        ),
        (
            r"""(?:</(?:key|name|td|th)>\s*<(?:string|value|td)|["']?(?: [\w:]+="[^"]*")*)>\s*(?:<!\[CDATA\[)?"""
            r"(?:(?<=\[)|(?=[^<>]+</))",
            Syntax.SETTING,
        ),
        # A declaration with a type.
        (
            rf"(?:\??:[ \t]*(?:&'static )?{_TYPE}(?: ?\| ?{_TYPE})*| +(?:As |CONSTANT )?{_TYPE}|\[\d*\]| \{{[\w; ]+\}})"
            r"[ \t]*:?=\s*",
            Syntax.QUOTED,
        ),
        (r"(?:: \w+\[[^\n]{0,80}\]|, \w+| FOR \S+) = ", Syntax.QUOTED),
        # A comparison, or a default.
        (rf"{_CLOSE}\)?[ \t]*(?:[=!]==?|\|\|=?|\?\?=?|\?:| or |\.equals\()[ \t]*", Syntax.QUOTED),
        (
            rf"{_CLOSE}[ \t]*(?:=>|[:?]?=|<-|->|→|:(?!:)|：)(?:\*\*|__|\*(?= )|</(?:b|strong)>)?[ \t]*",
            Syntax.ASSIGNMENT,
        ),
        (
            r"""[ \t]*\(?[ \t]*(?=(?:[bNE@]|new String\()?["'])(?!["'][\s,)\]}]|'s )|["']?[ \t]*,\s*(?=b?["'])| """
            r"""(?=[`“«])""",
            Syntax.QUOTED,
        ),
        (r"""["'\]]*\)+\.(?:fill|type|send_?[kK]eys|setValue)\(""", Syntax.QUOTED),
        # A sentence: "the password for the staging box is ...".
        (rf"{_CLOSE}{_MORE_WORDS} {_IS}(?: now| still| just)?:?\s+", Syntax.MENTION),
        (rf"{_CLOSE}{_MORE_WORDS}(?:[:：]\s+| [=–—-] )", Syntax.MENTION),
        (r"[^\x00-\x7f]{0,6}?[是为為は는은成][:：]?[ \t]*|(?<=[^\x00-\x7f])(?=\w)", Syntax.MENTION),
        (rf"{_CLOSE}(?:[ \t]*\|)?[ \t]+(?:[057] )?", Syntax.MENTION),
    )
]
_VALUE_ABOVE = re.compile(r"- value: (.+)\n +name: $")
_LAST_WORD = re.compile(r"[A-Za-z]{5,}(?=[ \t]*(?:$|\n)|[.,] *(?:$|\n|please|thanks|can ))")
_DESCRIBES = re.compile(
    r"(?i:\w+(?:ed|ing|ly|ble|ive|ful|less|ent|ant|ary|ory|al|ous|ic|ete|en|own|ank)|strong|short|secure|insecure"
    r"|private|public|unique|right|there|above|below|simple|complex|random|different|similar|false|ready|unsafe|stale"
    r"|\w*where|again|yours|known|reset|login|continue|proceed|use|default|plaintext|ASCII|unicode)"
)
_SAYS = re.compile(rf"\b{_IS}\b|[^\x00-\x7f]")
_DIGITS = re.compile(r"\d{4,}(?![A-Za-z\d_-]|[.,:]\d| (?:char|bit|byte|day))")
_BLOCK = re.compile(r"([|>][+-]?)?[ \t]*\r?\n")
_COOKIES = re.compile(r"""["']?([\w.-]+=(?:"[^\s";]+"|[^\s"'\\;,()]+)(?:; ?(?:[\w.-]+="[^\s";]+"|[^\s"'\\;]+))*)""")
_NO_OPTION_VALUE = re.compile(r"-|[A-Z_]+\b|(?:option|flag|argument|parameter|requires|and)\b|[a-z]+(?: [a-z]+){3}")
_SETTER = re.compile(r"""(?i:put|set|add|define|env|get|header|fetch|fill|property|config|option)\w*\(\s*["'][#\w]?$""")

_AFTER = re.compile(r"[^\n]{0,120}(?:\n\s{0,64}(?:```\w*\s*|[\w:>-]{1,12} )?\S{1,512}(?=[ \t]*(?:\r?\n|$)))?")
_CANDIDATE = re.compile(r"""(?:(?!\\[nrt])[!#-&*+\--;=?-Z^_a-z~]|(?<=\w)[(,>](?=\w+[^\w\s"')]))+""")
_MAY_BE_SECRET = re.compile(r"[\d@$]|[a-z][A-Z][a-z]?[A-Z]")
# What follows these is the value of something else.
_OTHERS = re.compile(
    r"(?:=|(?:(?<![a-z])|_)(?i:id|hash|sha\d*|commit|version|user(?:name)?|name|host|model|ref|request|ticket|order"
    r"""|session|for|by|file|ssid)["'*]*:?\**) ?["'`(]?$"""
)
_ARGUMENT = re.compile(r"""-|[a-z]+(?:-[a-z]{2,}-|:\w)|["']?[a-z_]+\d["'\s]""")


def find(text: str, hints: Iterable[Stretch], *, is_decoded: bool) -> Iterator[Found]:
    """`hints` are the matches of `HINT`. Until a text is decoded, any word with an escape looks like a password."""
    done = table_end = 0
    for hint in hints:
        for word in _WORD.finditer(text, *hint):
            if word.start() < done:
                continue
            done, place = _name_at(text, word)
            if not place:
                continue
            if place.start >= table_end:
                cells, table_end = tables.secret_cells(text, place.start)
                yield from cells
            for start, end in _linked(place) or (_nearby(place) if is_decoded else ()):
                done = max(done, end)
                yield Found(start, end, place.name.rule)


def _name_at(text: str, word: re.Match[str]) -> tuple[int, Place | None]:
    start = word.start() - end_of(_NAME_START, text[max(word.start() - 64, 0) : word.start()][::-1], 0)
    end = word.end() if word[0][-1] > "\u3000" else end_of(_NAME_END, text, word.end())  # Chinese has no spaces.
    if text.endswith("\\", 0, start) and text[start] in "nrt":
        start += 1
    name = None if text.endswith("[REDACTED:", 0, start) else name_of(text[start:end])
    if name and (previous := re.search(r"([A-Za-z]+) $", text[max(start - 16, 0) : start])):
        name = name_of(f"{previous[1]} {text[start:end]}") and name  # "The public key" is none.
    return end, name and Place(name, text, start, end)


def _linked(place: Place) -> list[Stretch]:
    if place.before.endswith("name: ") and (
        above := _VALUE_ABOVE.search(place.text, max(place.start - NEAR, 0), place.start)
    ):
        return syntax.value(place, above.start(1), Syntax.SETTING)
    for link, kind in _LINKS:
        match = link.match(place.text, place.end, place.end + NEAR)
        if not match:
            continue
        if kind is Syntax.ASSIGNMENT:  # What follows is the value, secret or not.
            return _assigned(place, match)
        if kind is Syntax.MENTION and _is_directive(place, match):
            found = syntax.value(place, match.end(), Syntax.SETTING)
        elif kind is Syntax.MENTION or (kind is Syntax.QUOTED and not _takes_a_literal(place, match[0])):
            found = _mentioned(place, match)
        else:
            found = syntax.value(place, match.end(), kind)
        if found:
            return found
    return []


def _is_directive(place: Place, link: re.Match[str]) -> bool:
    """A name and its value with only a space between: an option of a command, or a line of some configuration."""
    if link[0].strip():
        return False
    if place.written.startswith("-"):
        return not _NO_OPTION_VALUE.match(place.text, link.end())
    is_set = re.search(r"(?:(?:^|\n|; )\s*(?:ENV|setx?|(?i:setenv))|config(?:ure)? set|\blogin \S+\s*) $", place.before)
    return bool(is_set or re.fullmatch(f"{_GLUED}|masterauth", place.written))


def _takes_a_literal(place: Place, link: str) -> bool:
    """Whether any quoted text after this link is the value. After `read_password(` it would be a prompt or a path."""
    if "," in link and "=" not in link:
        return bool(_SETTER.search(place.before)) or place.before.endswith("{")
    if link.strip() == "(":
        return bool(re.search(r"(?:\.|\b[sS]et_?|\b[wW]ith_?)(?i:password|api_?key|secret)$|PASSWORD$", place.written))
    is_word = place.written.isalpha() and place.written[1:].islower() and not place.before.endswith(":")
    is_given = place.name.is_password and re.search(r"(?:with|and|new|my|using|mon|,) $", place.before)
    return bool(link.strip() or not is_word or place.starts_line or is_given)


def _mentioned(place: Place, link: re.Match[str]) -> list[Stretch]:
    name, text, position = place.name, place.text, link.end()
    if (
        name.rule == "cookie"
        or name.words == "pass"
        or (link[0].endswith(": ") and re.search(r"(?i:\bid|hash|fingerprint): $", link[0]))
    ):
        return []
    # With no word or sign between, it may be the next argument of a command, or the next item of a list.
    if not re.search(r"[^\s,\"']", link[0]) and _ARGUMENT.match(text, position):
        return []
    if name.needs == Needs.LITERAL and name.words != "secret" and _SAYS.search(link[0]):
        stretch = syntax.quoted(text, position)
        if stretch and not is_variable(text[slice(*stretch)]):
            return syntax.value(place, position, Syntax.QUOTED)
        if digits := _DIGITS.match(text, position):
            return [digits.span()]
        # "My password is sunflower", unlike "my password is forgotten".
        word = _LAST_WORD.match(text, position) if name.is_password and link[0] in (" is ", " is: ") else None
        if word and not _DESCRIBES.fullmatch(word[0]):
            return syntax.value(place, position, Syntax.MENTION)
    return syntax.value(place.needing(Needs.MIXED), position, Syntax.MENTION)


def _assigned(place: Place, link: re.Match[str]) -> list[Stretch]:
    text, position = place.text, link.end()
    if _closes_a_string(place, link) or (place.written == "PASS" and ":" in link[0]):
        return []
    if block := _BLOCK.match(text, position):
        continued = (
            syntax.value(place, end_of(re.compile(r"\s*"), text, position), Syntax.QUOTED) if "=" in link[0] else []
        )
        return continued or list(syntax.block(place, block.end(), is_scalar=bool(block[1])))
    in_brackets = text.startswith(("[", "{"), position) and not MARKER.match(text, position)
    if in_brackets and not syntax.quoted(text, position) and (items := list(syntax.items(place, position))):
        return items
    if place.name.rule == "cookie":
        header = _COOKIES.match(text, position)
        return [header.span(1)] if header else syntax.value(place, position, Syntax.MENTION)
    in_setting = place.written.isupper() or place.written[0] == "-" or place.before[-1:] in ("?", "&", ";")
    return syntax.value(place, position, Syntax.SETTING if link[0] == "=" and in_setting else Syntax.ASSIGNMENT)


def _closes_a_string(place: Place, link: re.Match[str]) -> bool:
    """Whether the name ends a string, as in getpass("Password: "), so that the quote after it opens nothing."""
    quote, following = place.text[link.end() : link.end() + 1], place.text[link.end() + 1 : link.end() + 2]
    if quote not in ("'", '"') or link[0][0] in "\"'" or following.isalnum():
        return False
    return place.text[max(place.start - NEAR, 0) : place.start].rpartition("\n")[2].count(quote) % 2 == 1


def _nearby(place: Place) -> list[Stretch]:
    """In a syntax that no link knows: what can hardly be anything else, on the name's line or alone on the next."""
    name, text = place.name, place.text
    if (
        name.rule == "cookie"
        or name.needs == Needs.DIGITS
        or (name.words in ("key", "keys") and place.before[-1:] in "\"'")
    ):
        return []
    takes_password = name.needs == Needs.LITERAL and name.is_password
    behind = (
        len(text[max(place.start - 100, 0) : place.start].rpartition("\n")[2]) if name.needs == Needs.LITERAL else 0
    )
    stop = end_of(_AFTER, text, place.end)
    for start, end in ((place.end, stop), (place.start - behind, place.start)):
        for candidate in _CANDIDATE.finditer(text, start, end + NEAR):
            if candidate.start() >= end:
                break
            if not _MAY_BE_SECRET.search(candidate[0]):
                continue
            word = syntax.trimmed(candidate[0], in_prose=True)
            is_whole = candidate.start() > start or not start or text[start - 1].isspace()
            is_other = _OTHERS.search(text, max(candidate.start() - 24, 0), candidate.start())
            if not is_whole or (is_other and not (is_other[0][0] == "=" and takes_password and is_password(word))):
                continue
            is_generated = (
                is_random(word)
                and (start == place.end or re.search("[A-Z]", word))
                and not re.search(r"[=:]\w|\d\.\d|^0x|^[a-z]+[_-]|[A-Za-z][a-z]{3}[-/_.]", word)
            )
            if is_generated or (takes_password and is_password(word)):
                return [(candidate.start(), candidate.start() + len(word))]
    return []
