"""Follows what links a name to its value: an assignment, a second field, an option of a command, or a sentence."""

import re

from tracelens_client.redact import syntax
from tracelens_client.redact.hints import GLUED
from tracelens_client.redact.literals import is_variable
from tracelens_client.redact.markers import MARKER
from tracelens_client.redact.names import Needs, either
from tracelens_client.redact.syntax import NEAR, Place, Stretch, Syntax, end_of

_IS = either("is was be to as are ist lautet es est é è это är er adalah là jest je now")
_CLOSE = r"""(?:["'`]|\*{1,3}|__|</(?:b|strong|code)>)?\]{0,2}"""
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
            r"""["']?[ \t]+--(?:value|body|secret-string)[ =]|:[-=](?=[^{}\s]+\})|"\r?\n\r?\n(?=.+\r?\n--)""",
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
        (r"(?:: [&\w]*\[[^\n]{0,80}\]|, \w+| FOR \S+) = ", Syntax.QUOTED),
        # A comparison, or a default.
        (rf"{_CLOSE}\)?[ \t]*(?:[=!]==?|\|\|=?|\?\?=?|\?:|(?<![\"'`]) or |\.equals\()[ \t]*", Syntax.QUOTED),
        (
            rf"{_CLOSE}[ \t]*(?:=>|[:?]?=|<-|->|→|:(?!:)|：)(?:\*\*|__|[*_](?= )|</(?:b|strong)>)?[ \t]*",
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
    r"(?i:\w+(?:ed|ing|(?<!f)ly|ble|ive|ful|less|ent|ant|ary|ory|al|ous|ic|ete|en|own|ank)|strong|short|secure|insecure"
    r"|private|public|unique|right|there|above|below|simple|complex|random|different|similar|false|ready|unsafe|stale"
    r"|\w*where|again|yours|known|reset|login|continue|proceed|use|default|plaintext|ASCII|unicode)"
)
_ONE_WORD = re.compile(r"\S{1,128}[ \t]*(?:\r?\n|$)")
_IS_FIELD_BELOW = re.compile(r"\r?\n[^{}]*(?:value|default)")
_NAMES_A_FIELD = re.compile(r"(?i:name|key): $")
_SAYS = re.compile(rf"\b{_IS}\b|[^\x00-\x7f]")
_DIGITS = re.compile(r"\d{4,}(?![A-Za-z\d_-]|[.,:]\d| (?:char|bit|byte|day))")
_BLOCK = re.compile(r"([|>][+-]?)?[ \t]*\r?\n")
_COOKIES = re.compile(r"""["']?([\w.-]+=(?:"[^\s";]+"|[^\s"'\\;,()]+)(?:; ?(?:[\w.-]+="[^\s";]+"|[^\s"'\\;]+))*)""")
_NO_OPTION_VALUE = re.compile(r"-|[A-Z_]+\b|(?:option|flag|argument|parameter|requires|and)\b|[a-z]+(?: [a-z]+){3}")
_SETTER = re.compile(r"""(?i:put|set|add|define|env|get|header|fetch|fill|property|config|option)\w*\(\s*["'][#\w]?$""")


_ARGUMENT = re.compile(r"""-|"?[a-z]+(?:-[a-z]{2,}-|:\w)|["']?[a-z_]+\d["'\s]""")


def linked_secrets(place: Place) -> list[Stretch]:
    if place.before.endswith("name: ") and (
        above := _VALUE_ABOVE.search(place.text, max(place.start - NEAR, 0), place.start)
    ):
        return syntax.value(place, above.start(1), Syntax.SETTING)
    for link, kind in _LINKS:
        match = link.match(place.text, place.end, place.end + NEAR)
        if not match or (_IS_FIELD_BELOW.match(match[0]) and not _NAMES_A_FIELD.search(place.before)):
            continue
        if kind is Syntax.ASSIGNMENT:  # What follows is the value, secret or not.
            return _assigned(place, match)
        if kind is Syntax.SETTING and (block := _BLOCK.match(place.text, match.end())) and block[1]:
            found = list(syntax.block(place._replace(start=match.end() - len("value: ")), block.end(), is_scalar=True))
        elif kind is Syntax.MENTION and _is_directive(place, match):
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
    is_set = re.search(
        r"(?:(?:^|\n|; )\s*(?:ENV|setx?|(?i:setenv))|config(?:ure)? set|\b(?:machine \S+|default)\s+login \S+\s*) $",
        place.before,
    )
    is_line = place.starts_line and re.fullmatch(r"(?:[A-Z]\w+)Password", place.written)
    return bool(
        is_set
        or (is_line and _ONE_WORD.match(place.text, link.end()))
        or re.fullmatch(f"{GLUED}|masterauth", place.written)
    )


def _takes_a_literal(place: Place, link: str) -> bool:
    """Whether any quoted text after this link is the value. After `read_password(` it would be a prompt or a path."""
    if "," in link and "=" not in link:
        return bool(_SETTER.search(place.before)) or place.before.endswith("{")
    if link.strip() == "(":
        return bool(re.search(r"(?:\.|\b[sS]et_?|\b[wW]ith_?)(?i:password|api_?key|secret)$|PASSWORD$", place.written))
    if place.written == "Secret" and not link.strip():  # Kubernetes names one so.
        return False
    is_word = place.written.isalpha() and place.written[1:].islower() and not place.before.endswith(":")
    is_given = place.name.is_password and re.search(r"(?:with|and|new|my|using|mon|,) $", place.before)
    return bool(link.strip() or not is_word or place.starts_line or is_given)


def _mentioned(place: Place, link: re.Match[str]) -> list[Stretch]:
    name, text, position = place.name, place.text, link.end()
    if (
        name.rule == "cookie"
        or (name.words == "pass" and link[0] != " is ")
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
    is_sure = name.needs == Needs.LITERAL or name.is_password or place.written == "AUTH"
    needs = Needs.MIXED if is_sure and "(" not in link[0][-2:] else Needs.RANDOM
    return syntax.value(place.needing(needs), position, Syntax.MENTION)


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
