"""Tells a secret from what else stands in its place: a placeholder, a reference, a piece of code or a help text."""

import base64
import re

from tracelens_client.redact.markers import MARKER
from tracelens_client.redact.names import PASSWORD, Name, Needs, either, name_of

JUDGED = 512  # So many characters of a value tell what it is.
# Somewhere in every generated key. It is also part of a hint, so it serves both `re` and RE2.
SCRAMBLE = r"(?:\d[A-Za-z]|[a-z][A-Z][a-z]?[A-Z])"
AUTH_SCHEME = r"(?i:basic|bearer|token|api-?key|key|bot|ssws|oauth|negotiate|ntlm|splunk|[a-z]+-auth-key) +"

_NO_VALUE = either(
    """none null nil undefined true false yes no on off ok n/?a nan empty unset not[_\\x20-]\\w+ missing required
    optional enabled disabled hidden masked redacted removed omitted filtered sensitive encrypted unknown invalid
    valid expired present absent set unchanged changed updated reset incorrect correct wrong denied granted approved
    pending failed passed fail error success auto default include omit same-origin todo tbd dummy placeholder
    example str string text bytes int integer number bool boolean any object secretstr varchar bearer basic
    required\\|\\S+"""
)
_PLACEHOLDER = re.compile(
    rf"(?i:{_NO_VALUE})|[\W_]{{0,3}}|[\s*.•●…#_-]*|[xX][xX_-]{{2,}}|[a-z]{{2,4}}[_-]"
    r"|\$\{?(?:[A-Z_][A-Z\d_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)\}?|\$(?:env:|\()(?s:.*)|%\w+%|%(?:\(\w+\))?[-\d]*[srdvq]"
    r"|:[a-z_]+|@[A-Za-z_]+|\$\d+::\w+|<\w+>:<\w+>|string\?"
    r"|[A-Za-z :/_-]*(?:[$#]?\{[A-Za-z_][\w.]*[}(\[]|\$\([a-z]+ ).*"
    r"|[$#%]?\{[{%].*|[$#]?\{[A-Za-z_\d][^{}]*\}|\$\{.*|<%.*|<+[\w .:/'-]+>+|\[[A-Za-z _-]+\]|\([A-Za-z ]+\)"
    r"|__[A-Z_]+__"
    r"|(?i:(?:[a-z]+[_-])?(?:your|insert|enter|paste|replace|put|add)[_ -][a-z_ -]+|your[a-z]+|[a-z_ -]+[_ -]here)"
    r"|[\w-]{0,12}(?:\.\.\.|…|\*{3,}|[xX]{4,})[*xX_-]*\w{0,4}"
)
_REFERENCE = re.compile(
    r"[a-z][a-z\d+]*://\S*|(?i:sha\d+|md5)[:-]\S+|[au]rn:\S+|(?:env|file|vault|ssm|secretsmanager|os\.environ)[:/]\S+"
    r"|projects/\S+"
    r"|(?:~|\.{1,2})?(?:/[a-z_.][\w.-]*)+/?|[A-Z]:\\.*|/(?:Users|Library)/.*"
    r"|[\w./-]+\.(?:pem|key|crt|p12|jks|json|ya?ml|txt|env|pdf|png|jpe?g|csv|html?|py|js|ts|md|log|gz|zip|parquet)"
    r"|(?:process\.env|os|self|this|var|local|data|config|settings|secrets|env)(?:\.[A-Za-z_]\w*)+"
    r"|[\w.+-]+@[a-z\d-]+\.(?:com|org|net|io|test|example)"
)
_SENTENCE = re.compile(
    r"(?i:\b(?:must|should|cannot|can't|required|invalid|incorrect|missing|please|enter|your|too|least|not|don't)\b)"
    r"|^[A-Z][^\W\d]+(?: \w+)* \d+(?: [^\W\d]+){2}|^\d+ of \d"
    r"|^[A-Z].*\b(?:the|a|an|to|of|for|is|are|with|in|or|and|if|from|when|that)\b|^\w+,? \w+.*[^\W\d][.?:。]$|:\s*$"
)
_PASSWORD = re.compile(PASSWORD.replace("_", "[ _-]"), re.IGNORECASE)
_WORD = either(
    r"[A-Za-z]+ (?:[bB]|[bB]ase)64[a-z]* [sS]ha\d+ [mM]d5 [oO][aA]uth2 [sSvV]\d [kK]8s [uU]tf8 [aA]es\d+"
    r" (?:[eE]d(?:25519|448)|[xX]509)[A-Za-z]* \d{1,4}(?=_[a-z]+) [A-Z]{3,}\d+(?=_[A-Z])"
)
_VARIABLE = re.compile(rf"[$@&*!]?_*{_WORD}(?:(?:_+|\??\.|::|->){_WORD}){{0,12}}_?\d?")
_ATTRIBUTE_OR_CLASS = re.compile(
    r"[a-z_]{2,}\d*(?:\.[A-Za-z_]+\d?)*\._*[A-Za-z][a-z]{2}[A-Za-z_]*|[A-Z]\w*(?:(?:Private|Public)Key[A-Za-z]*|Auth)"
)
_SECRET_WORD = re.compile(
    r"(?:api|new|old|raw|user|db|auth)?(?:key|token|secret|pass(?:w(?:or)?d|phrase)?|pwd?|creds?|auth|hash(?:ed)?)",
    re.I,
)
_TERM = re.compile(
    r"(?i:(?:utf|sha|md|aes|rsa|hs|rs|es|base|oauth|ipv|tls|ssl|x|iso|rfc|pbkdf|argon|u?int|float|python|kerberos|v)"
    r"-?[\d.]+(?:id|-[a-z\d]+)?|\d+[\d.+-]*-?(?:[a-z]{1,3}|bits?|bytes?|days?|hours?|chars?|characters?|digits?))"
    r"|(?:[a-z]+-)+sha-?\d+|b64\w+|[a-z_]+=(?:%s|[\"'].*)"
)
_CODE_WORD = re.compile(
    r"(?i:b(?:ase)?(?:32|64)|sha\d|md5|[a-z]2[a-z]|i18n|l10n|k8s|utf8|win32|int\d|sqlite3|boto3|v\d)"
)
_NO_PASSWORD = r"^[@#$%]|[=/:]|@[\d.]+$|@\w+\.|#[a-z]+-|^(?i:issue|order|ticket|case|bug|invoice|pr)#"
_CHANGE = re.compile(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})")
_IDENTIFIER = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-|[A-Za-z][a-z]{2,}[-_:/][a-z]{3,}[-_:/]|[a-z]+[:/]")


def is_value(text: str) -> bool:
    return not (_PLACEHOLDER.fullmatch(text[:JUDGED]) or MARKER.fullmatch(text))


def is_variable(text: str) -> bool:
    """Words joined as in code, such as `openai_key`, `self.pw` or `dbPassword`. One plain word could be anything."""
    if _ATTRIBUTE_OR_CLASS.fullmatch(text):
        return True
    if not _VARIABLE.fullmatch(text) or len(_CHANGE.findall(text)) > 2:
        return False
    if text[-1].isdigit() and not re.search(r"[._]", text):
        return bool(re.fullmatch(r"(?:key|token|secret|pwd?|[a-z]+(?:Key|Token|Password|Pwd?))\d", text))
    return bool(re.search(r"[_.:>$&*]|[a-z][A-Z]", text) or _SECRET_WORD.fullmatch(text))


def is_mixed(text: str) -> bool:
    """Letters run together with digits or signs, as in no word, name or technical term."""
    text = text[:JUDGED]
    if len(text) < 6 or re.search(r"\s", text) or not re.search(r"[A-Za-z]", text) or not is_value(text):
        return False
    if not re.search(r"\d|\w[&!?~=]\w|[@#$%]\w|\w[@#$%^*+]", text) and len(_CHANGE.findall(text)) < 3:
        return False
    return not (is_variable(text) or _TERM.fullmatch(text) or _is_reference(text))


def is_random(text: str) -> bool:
    """Long, and changing between digits and cases more often than any name does."""
    text = text[:JUDGED]
    if len(text) < 16 or len(_CHANGE.findall(text)) < 3 or not re.search(SCRAMBLE, text):
        return False
    words = re.findall(r"[A-Z][a-z]{2,}|[a-z]{4,}", text)
    is_name = sum(len(word) for word in words if re.search("[aeiou]", word[1:-1])) > 0.55 * len(text)
    return is_mixed(text) and not (is_name and not re.fullmatch(r"[\da-f-]+", text) and _SECRET_WORD.search(text))


def is_password(text: str) -> bool:
    """Mixed as the rules for passwords demand, and unlike an id, a version or a name in code."""
    if not 7 <= len(text) <= 40 or not re.search("[a-z]", text) or not re.search(r"\d|[A-Za-z][@$][a-z]+!", text):
        return False
    has_sign = re.search(r"[@#$%^&*!]", text) and not re.search(_NO_PASSWORD, text)
    is_word_with_digits = re.fullmatch(r"(?:[A-Z][a-z]{2,})+\d{2,}|[A-Za-z]*[a-z]\d+[a-z][A-Za-z\d]*", text)
    is_hex = re.fullmatch(r"[\da-f]+", text)
    return bool(has_sign or (is_word_with_digits and not is_hex and not _CODE_WORD.search(text))) and is_mixed(text)


def _is_reference(text: str) -> bool:
    """Base64 may begin with a slash, as a path does."""
    return bool(_REFERENCE.fullmatch(text)) and not (
        re.fullmatch(r"/[A-Za-z\d/]+", text) and len(_CHANGE.findall(text)) > 5
    )


def _is_label(text: str, name: Name) -> bool:
    """A help text, or the name of a field or a variable."""
    if " " in text and _SENTENCE.search(text):
        return True
    if re.search(r"\d", text):
        return False
    if re.search(r"\bAPI\b", text):
        return True
    if _PASSWORD.search(text) and (
        not text.isascii() or (text[0].isupper() and re.fullmatch(r"[A-Z][a-z]+( \w+)*", text))
    ):
        return True
    other = name_of(text)
    return bool(other and (name.words.endswith(other.words) or re.fullmatch(r"[A-Z]+(_[A-Z]+)+|[Xx]-[A-Za-z-]+", text)))


def decoded(text: str) -> str:
    """The text that base64 holds, or nothing if it holds other data."""
    try:
        held = base64.b64decode(text + "==").decode()
    except ValueError:
        return ""
    return held if "".join(held.split()).isprintable() else ""


def is_login(text: str) -> bool:
    is_base64 = re.fullmatch(r"[A-Za-z0-9+/]{7,}={0,2}", text)
    return bool(is_base64 and re.fullmatch(r"[\w.@+\\$-]*:.*", decoded(text)))


def is_secret(text: str, name: Name) -> bool:
    """Whether a literal value under this name is one."""
    text = text[:JUDGED]
    if name.needs == Needs.DIGITS:
        return bool(re.fullmatch(r"\d{3,8}" if re.search("cv|security", name.words) else r"\d{4,8}", text))
    if name.rule == "cookie":
        return bool(re.match(r"[\w.-]+=[^\s;]", text)) or (len(text) >= 8 and is_mixed(text))
    if name.rule == "authorization":
        if scheme := re.match(AUTH_SCHEME, text):
            text, name = text[scheme.end() :], name._replace(needs=Needs.LITERAL)
        if is_login(text):
            return True
        if not scheme and re.match(r"(?i:pending|required|approved|granted|denied|not|no|signed|given) ", text):
            return False
    if name.needs == Needs.NOTHING:
        return not MARKER.fullmatch(text)
    if name.needs > Needs.LITERAL and len(set(re.findall(r"[!#$%&*+<>?@^`|~;\]]", text))) > 4:  # As WordPress's salts.
        text = re.sub(r"\W", "", text) if text.count(" ") * 8 < len(text) else text
    if name.needs == Needs.RANDOM:
        is_identifier = name.words in ("key", "keys") and _IDENTIFIER.match(text)
        is_wallet = text[:2] == "0x" and len(text) == 42
        return (is_random(text) and not is_identifier and not is_wallet) or (
            is_password(text) and (name.is_password or bool(re.search("[!$&*]", text)))
        )
    if name.needs == Needs.MIXED:
        return is_mixed(text)
    if re.fullmatch(r"-?[\d.]{1,3}", text):
        return False
    return is_value(text) and not _is_reference(text) and not _is_label(text, name)
