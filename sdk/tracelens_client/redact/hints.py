"""Where in a text the name of a secret may stand. One quick scan for these spares most text all other work."""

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
# In RE2, and for any depth of backslash escaping. Most words that may name a secret are common, so it also asks for
# what would have to follow.
HINT = "|".join(
    (
        rf"(?i:{_SURE}|{names.FOREIGN_KEY}|\bpwd?(?: (?:for|as|string) |,? {_QUOTE}\w{{3}}|{_QUOTE} value))",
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
WORD = re.compile(f"{_SURE}|{names.FOREIGN_KEY}|cookie|{_SHORT}|{names.VAGUE}", re.IGNORECASE)
