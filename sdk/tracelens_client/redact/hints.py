"""Where in a text the name of a secret may stand. One quick scan for these spares most text all other work.

The patterns are RE2, and hold for any depth of backslash escaping.
"""

import re

from tracelens_client.redact import names
from tracelens_client.redact.literals import SCRAMBLE

_SURE = f"{names.PASSWORD}|{names.KEY}|secret|authorization|sess(?:ion)?id".replace("_", "[ _.-]")
_PIN = names.PIN.replace("_", "[ _.-]")
_SHORT = f"{names.SHORT_PASSWORD}|{_PIN}|auth|credentials?|creds"
_SIGNS = r"(?:[^\w\\]|\\+[nrt]?)+"
_QUOTE = r"""\\*["']"""
GLUED = "(?:store|key|require)pass|(?:root|bind)pw"
_ENDS = rf"(?:[_\d]\w*)?(?:[\s:=>\\\"'*|,]|\({_QUOTE})"
_SUFFIX = r"(?:[_\d-][\w-]*|[A-Z][a-z]\w*|'s)?"
_BETWEEN = rf"(?:(?i:value|&?str|string|base64|hex){_SIGNS})?"
_NOT_COUNTED = names.VAGUE.replace("|token", "")
SIGNING_IN = (
    "(?:log|sign)(?:ged|ed)?[ -]?(?:in|on)|authenticat(?:e|es|ed|ing|ion)|(?:en|de)crypt(?:ed|ing)?|unlock|unseal"
)
# Somewhere in every generated key, and in every strong password. They serve `re` too.
GENERATED = r"(?:(?:\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z][a-z]?[A-Z\d])[\w+/-]*){3}"
SIGNED = r"\d[A-Za-z]*[!#$%^&*]|[A-Za-z][!#$%^&*@][A-Za-z]*\d|\d@[A-Z]"

_SHORT_PASSWORD = rf"(?i:, pass [a-z]+\d)|(?:\b|_|\\[nrt])(?i:pwd?|pswd?|pword|psk|mdp|clave|heslo|{GLUED})\b"
PASSWORD = f"(?i:{names.PASSWORD.replace('_', '[ _.-]')})|{_SHORT_PASSWORD}"
# A word that is worth a closer look wherever it stands.
SURE = f"(?i:{_SURE}|{names.FOREIGN_KEY})|{_SHORT_PASSWORD}"
# Most words that may name a secret are common, so they only call for a second scan, which asks for what has to follow.
COMMON = "|".join(
    (
        rf"(?i:cookie)|(?i:(?:{_NOT_COUNTED}|{SIGNING_IN})s?|token|pwd?|psk)(?:[^A-Za-z]|$)",
        r"(?:[kK]ey|[tT]oken|[pP]wd?|[aA]uth|[cC]redential|[sS]alt|[hH]mac|[jJ]wt)s?[A-Z]",
        r"""(?i:tokens)(?:[^a-z"\\]|\\+[^"\\]|\\*"(?:[^:]|: *[^ \dn])|$)""",  # Not a count of them.
        rf"(?i:pass|{_PIN})(?:[^A-Za-z .\\]|\\+[^n\\]| [^a-z]| (?:is|was|ist|es|est):? [^a-z]| [a-z]+[\d@])",
        r"(?i:pass) (?:is|was) |[a-z_-](?i:pass)[ \\]",
    )
)
NAME = "|".join(
    (
        SURE,
        rf"(?i:\b{_PIN}) \d{{3}}",
        rf"(?i:cookie(?:s|_?jar|_?dict)?)(?:{_QUOTE}\]?)? *[:=,] *(?:[\[{{]|{_QUOTE}|[\w.-]+=|\w*{SCRAMBLE}|\\+n|\n)",
        rf"(?i:{_SHORT})(?:[_\d-]\w*)?(?:[\\\"'`*\] ]*[:=：>|]|{_QUOTE}, *{_QUOTE}| (?:is|was|ist|es|est) "
        rf"| \d*[A-Za-z]+[\d@])",
        rf"(?:[_-](?i:pass|pwd?|psk|token)|[a-z](?:Pass|Pwd|Token|token|PASS|TOKEN)|{GLUED}){_ENDS}",
        rf"(?i:tokens)(?:{_QUOTE})?: *(?:\{{|\\+n|\n)",
        rf"(?i:{'|'.join(sorted(names.SERVICES))})[_.-]?(?i:key){_ENDS}",
        rf"(?i:{names.VAGUE}s?)(?:{_SUFFIX}(?: \w+){{0,3}}{_SIGNS}{_BETWEEN}[\w+/=.~-]*{SCRAMBLE}| for )",
    )
)
_WORDS = f"{_SURE}|{names.FOREIGN_KEY}|cookie|{_SHORT}|{names.VAGUE}"
WORD = re.compile(_WORDS, re.IGNORECASE)

# For `nearby`. These serve `re` too.
_CUE = (
    rf"(?:\b|_|\\[nrt])((?i:{names.SHORT_PASSWORD}|{GLUED}|{names.VAGUE}|{SIGNING_IN}))(?:s?\b|_|[A-Z])"
    r"|[a-z](Key|Token|Pass|Pwd)"
)
CUE = rf"((?i:{_SURE}|{names.FOREIGN_KEY}))|{_CUE}"


def _with_value(cue: str, line: str, line_break: str) -> str:
    """A word with a value on its line, or on one of the next three."""
    cue, value = re.sub(r"\((?!\?)", "(?:", cue), f"{GENERATED}|{SIGNED}"  # Groups are slow to find.
    return rf"(?:{cue})(?:{line}(?:{line_break}[ \t]*)+){{0,3}}{line}(?:{value})|(?:{value}){line}(?:{cue})"


NEARBY_IN_JSON = _with_value(_CUE, r'(?:[^"\\]|\\+[^n\\])*', r"\\+n")
NEARBY = _with_value(CUE, r"[^\n]*", r"\r?\n")
