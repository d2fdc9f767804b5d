"""What a secret or a piece of personal data looks like.

Each pattern is RE2 and has to match in text at any depth of JSON escaping, so that one scan of an encoded span tells
whether it needs masking. The first group that takes part in a match is what gets masked.
"""

import base64
import ipaddress
import re
from collections.abc import Callable
from typing import NamedTuple


class Rule(NamedTuple):
    name: str
    pattern: str
    accepts: Callable[[str], object] | None = None  # A second opinion on the matched text, such as a checksum.
    by_shape: bool = False  # Known by its shape alone, which base64 data also takes by chance.
    parts: str | None = None  # Masks each match of this pattern inside the match, and not the whole.


# Where a word starts: also after an escape, such as \n, \u0026 or %3D, which ends in a letter or a digit.
_ESCAPE = r"\\[nrtbf]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}"
_START = rf"(?:^|[^A-Za-z0-9]|{_ESCAPE})"
_NUMBER_START = rf"(?:^|[^A-Za-z0-9._-]|[^0-9]\.|{_ESCAPE})"
_GAP = r"(?:[ \t]|\\+t)*"
_SPACE = r"(?:\s|\\+[nrt])*"
_QUOTE = r"""\\*["']"""
_BARE = r"""([^\s"'`\\&,;<>{}\[\]()]+[(\[]?)"""  # A closing ( or [ shows that it was code, not a value.
_OPAQUE = r"([\w.~+/=-]{16,})"
_QUOTED = (
    r'(?:"((?:[^"\\\n]|\\.)+)"'
    r'|\\"((?:[^"\\]|\\[^"\\]|\\\\(?:\\.|[^"\\]))+)\\"'
    r"|'((?:[^'\\\n]|\\.)+)'"
    rf"""|{_QUOTE}([^"'\\\n]+))"""
)

# The endings of names whose value is a secret, whatever it looks like.
_SECRET_NAME = (
    r"(?i:(?:api|access|secret|private|subscription|account|signing|encryption|master)[_ -]?key"
    r"|(?:access|refresh|auth|api|bearer|session|security|private|[_-]id)[_-]?token"
    r"|secret|password|passwd|passphrase)"
)
# The endings of names whose value is a secret only if it looks like one.
_VAGUE_NAME = r"_KEY|_PASS|_PWD|pwd|idToken|(?:bot|app|user|client|hub|lab|slack)_token|[Cc]redentials?"
_AUTHORIZATION = r"(?i:(?:proxy[_-]|http_|x-|[a-z.]*headers?\.)?authorization)"
# The endings of names under which Docker, npm and others keep a login in base64.
_LOGIN_NAME = r"(?:[Aa]uth|AUTH|[Cc]redentials?|CREDENTIALS?)"
_SESSION_COOKIES = r"JSESSIONID|PHPSESSID|ASP\.NET_SessionId|connect\.sid|csrftoken"
# How the keys of other services begin.
_KEY_PREFIXES = (
    *("nvapi-", "pcsk_", "csk-", "fw_", "jina_", "e2b_", "ABSKQmVk", "sb_secret_", "sbp_", "ntn_", "secret_"),
    *("lin_api_", "ATATT3", "shp(?:at|ss|ca)_", "do[por]_v1_", "glsa_", "dckr_pat_", r"hvs\.", "AGE-SECRET-KEY-"),
    *("tgp_v1_", "wandb_v1_", "llx-", "phx_", "rpa_", "apify_api_", "sntry[su]_", "figd_", "xkeysib-", r"pat-\w\w\d-"),
)
# Ids and words begin like these too, so the rest has to have the key's exact form: Resend, Voyage, Firecrawl,
# ElevenLabs, Modal, Mem0 and Airtable.
_SHORT_PREFIXED = (
    r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}|pa-[\w-]{43}|fc-[0-9a-f]{32}|sk_[A-Za-z0-9]{32,}|a[ks]-[A-Za-z0-9]{22}"
    r"|m0-[A-Za-z0-9]{40}|pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"
)
# How the keys begin that are often kept in base64, as in a Kubernetes secret.
_ENCODED_PREFIXES = ("sk-proj-", "sk-svcacct-", "sk-ant-", "sk-or-", "sk-lf-", "pk-lf-", "sk_live_", "lsv2_", "ghp_")
# Not a plain word, or every "basic idea" would send its span down the slow path.
_BASE64 = r"[A-Za-z0-9][a-z]*[A-Z0-9][A-Za-z0-9+/]{3,}={0,2}"
COOKIE_JAR = r"(?i:cookies?|cookie_?(?:jar|dict))"
_OPENS_JAR = rf"{COOKIE_JAR}(?:{_QUOTE})?{_GAP}[:=]{_GAP}"
_COOKIE_VALUE = rf"""{_QUOTE}{_GAP}:{_GAP}{_QUOTE}([^"'\\]+)"""
_PLACEHOLDER = re.compile(
    r"\$\{?[A-Z_]+\}?|\{+ ?[\w.]+ ?\}+|<[\w -]+>|[*.•$]+|%s|(?i:your)[_ -][A-Za-z_ -]+|None|null|[Tt]rue|[Ff]alse|\s*"
)
_CODE = re.compile(rf"[\w.]*[(\[]|(?:[A-Za-z_]+\.)+[A-Za-z_]+|[A-Za-z_]*_{_SECRET_NAME}|(?i:api_?key|key|token)")


def _is_value(text: str) -> bool:
    return not _PLACEHOLDER.fullmatch(text)


def _is_literal(text: str) -> bool:
    return _is_value(text) and not _CODE.fullmatch(text) and text not in ("password", "secret")


def _is_not_a_word(text: str) -> bool:
    mixed = re.search("[A-Za-z]", text) and re.search(r"[0-9]|[@#$%^*+_!].|[a-z][A-Z].*[a-z][A-Z]", text)
    return len(text) >= 6 and text.isascii() and bool(mixed) and _is_literal(text)


def _is_random(text: str) -> bool:
    return len(text) >= 16 and " " not in text and _is_not_a_word(text)


def is_opaque(text: str) -> bool:
    """Long, and with letters and digits run together as in no name or phrase."""
    return len(text) >= 16 and bool(re.search(r"[0-9][A-Za-z]+[0-9]", text)) and _is_random(text)


def _is_not_a_slug(text: str) -> bool:
    return bool(re.search("[A-Z]|[a-z0-9]{16}", text))


def _is_scrambled(text: str) -> bool:
    """With a long run of hex, or of cases that change more often than in any name."""
    return bool(re.search("[0-9a-f]{32}", text)) or len(re.findall("[a-z][A-Z0-9]|[A-Z][A-Z0-9]", text)) > len(text) / 7


def is_cookie_value(text: str) -> bool:
    """Not a setting such as "dark" or "en-GB", and not a recipe."""
    return len(text) >= 8 and " " not in text and _is_not_a_word(text)


def _decoded(text: str) -> str:
    """The text that base64 holds, or nothing if it holds other data."""
    try:
        decoded = base64.b64decode(text + "==").decode()
    except ValueError:
        return ""
    return decoded if "".join(decoded.split()).isprintable() else ""


def _is_login(text: str) -> bool:
    return len(text) >= 8 and bool(re.fullmatch(r"[\w.@+\\$-]*:.*", _decoded(text)))


def _encoded(*beginnings: str) -> str:
    """A pattern for base64 of a text that begins in one of these ways."""
    known = (base64.b64encode(text.encode())[: len(text) * 4 // 3].decode() for text in beginnings)
    return rf"(?:{'|'.join(map(re.escape, known))})[A-Za-z0-9+/]{{24,}}={{0,2}}"


def _token(name: str, shape: str, accepts: Callable[[str], object] | None = None) -> Rule:
    return Rule(name, f"{_START}({shape})", accepts, by_shape=True)


# Where two rules match the same text, the earlier one names it.
SECRETS = (
    Rule(
        "private_key",
        r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
        r"(?:(?:-?[\w\s+/=\\:,.])*-----END [A-Z ]*-----|(?:(?:\s|\\+[nr])*[A-Za-z0-9+/=]{16,})+))",
    ),
    _token("anthropic_key", r"sk-ant-[\w-]{16,}"),
    # These begin so unmistakably that they need no start of a word.
    Rule("anthropic_key", r"(sk-ant-api\d\d-[\w-]{32,})"),
    Rule("openai_key", r"(sk-(?:proj|svcacct|admin)-[\w-]{32,})", is_opaque),
    _token("langfuse_key", r"sk-lf-[0-9a-f-]{32,}"),
    _token("openai_key", r"sk-[\w-]{20,}", _is_not_a_slug),
    _token("tracelens_key", r"tl_[\w-]{32,}", _is_not_a_slug),
    _token("langsmith_key", r"(?:lsv2_(?:pt|sk)|ls_)_\w{20,}"),
    _token("aws_key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    _token("google_key", r"AIza[\w-]{35,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}"),
    _token("github_token", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"),
    _token("gitlab_token", r"glpat-[\w-]{20,}"),
    _token("slack_token", r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    Rule("slack_webhook", r"hooks\.slack\.com/(?:services|workflows)/([\w/]{20,})"),
    Rule("discord_webhook", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})"),
    Rule("telegram_token", r"\d{6}:(AA[\w-]{30,})"),
    _token("stripe_key", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    _token("sendgrid_key", r"SG\.[\w-]{20,}\.[\w-]{20,}"),
    _token("provider_key", r"(?:hf_|gsk_|r8_|npm_|xai-|pplx-|tvly-(?:dev-)?)[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}"),
    _token("provider_key", r"dapi[0-9a-f]{32}"),
    _token("provider_key", rf"(?:{'|'.join(_KEY_PREFIXES)})[\w-]{{24,}}", is_opaque),
    _token("provider_key", rf"(?:{_SHORT_PREFIXED})\b", _is_scrambled),
    _token("encoded_key", _encoded(*_ENCODED_PREFIXES), _decoded),
    Rule(
        "private_key",
        "({})".format(_encoded("-----BEGIN ", '{"type":"service_a', '{"type": "service_a', '{\n  "type": "service_a')),
        lambda text: "PRIVATE KEY" in _decoded(text),
    ),
    _token("jwt", r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*"),
    Rule("bearer_token", rf"{_START}(?i:bearer) +([\w.~+/-]{{7,}}[\w~+/-]=*)", _is_not_a_word),
    Rule(
        "authorization",
        rf"{_AUTHORIZATION}(?:{_QUOTE})?[:=,]{_GAP}(?:b?{_QUOTE})?(?i:basic|bearer|token|api-?key) +([\w.~+/=-]{{8,}})",
    ),
    Rule("authorization", rf"{_AUTHORIZATION}:{_GAP}{_OPAQUE}", is_opaque),
    Rule("authorization", rf"{_QUOTE}{_AUTHORIZATION}{_QUOTE}{_GAP}:{_GAP}\[?{_QUOTED}", _is_value),
    Rule("authorization", rf"(?i:basic)(?: +|%20)({_BASE64})", _is_login),
    Rule("authorization", rf"{_LOGIN_NAME}(?:{_QUOTE})?{_GAP}[:=]{_GAP}(?:{_QUOTE})?({_BASE64})", _is_login),
    Rule("cookie", rf"""(?i:cookies?)(?:{_QUOTE})?:{_GAP}\[?(?:{_QUOTE})?([\w.-]+=[^\s"'\\;]+(?:; ?[^\s"'\\;]+)*)"""),
    Rule("cookie", rf"{_OPENS_JAR}(\{{[^{{}}]*)", is_cookie_value, parts=_COOKIE_VALUE),
    Rule("cookie", rf"{_OPENS_JAR}\[((?:{_SPACE}\{{[^{{}}]*\}},?)+)", is_cookie_value, parts=f"value{_COOKIE_VALUE}"),
    Rule("cookie", r"<Cookie [\w.-]+=(\S+) for ", is_cookie_value),
    Rule("cookie", r"""Cookie\(version=\d, name='[^']*', value='([^']+)""", is_cookie_value),
    Rule("cookie", rf"(?:{_SESSION_COOKIES})(?:{_QUOTE})?{_GAP}[:=]{_GAP}(?:{_QUOTE})?([\w.~+/%=:-]+)", _is_random),
    Rule("url_password", r"""://[^\s:/@"'\\]*:([^\s/"\\?#]+)@[\w\[]""", _is_value),
    Rule("url_password", r"https?://([\w-]{16,}):?@", is_opaque),
    Rule("url_password", rf" (?:-u|--user) +(?:{_QUOTE})?[\w.@-]+:{_BARE}", _is_not_a_word),
    Rule(
        "url_secret",
        r"(?:[?&]|\\u0026|&amp;)(?i:key|token|auth|sig|appid|code|[\w-]*signature)=([\w.~+/%=-]+)",
        _is_random,
    ),
    Rule("secret", rf"{_SECRET_NAME}(?:{_QUOTE}{_GAP}:|(?:{_QUOTE}\])?{_GAP}=|:){_GAP}\[?b?{_QUOTED}", _is_value),
    Rule("secret", rf"(?:{_SECRET_NAME}|;(?i:pwd))(?:=|%3D){_BARE}", _is_literal),
    Rule("secret", rf"{_SECRET_NAME}(?:{_GAP}[:=]| is:? ){_GAP}{_BARE}", _is_not_a_word),
    Rule("secret", rf"--[a-z-]*(?:{_SECRET_NAME}|token) +(?:{_QUOTE})?([^\s\"'\\-][^\s\"'\\]*)", _is_not_a_word),
    Rule("secret", rf"{_SECRET_NAME}>([^<>\s\"\\]+)</", _is_value),
    # Headers and variables as pairs: ("x-api-key", "...") or {"name": "API_KEY", "value": "..."}.
    Rule(
        "secret",
        rf"{_SECRET_NAME}{_QUOTE},{_GAP}(?:{_QUOTE}value{_QUOTE}:{_GAP})?b?{_QUOTE}{_OPAQUE}",
        is_opaque,
    ),
    Rule("secret", rf"(?:{_VAGUE_NAME})(?:{_QUOTE})?{_GAP}[:=]{_GAP}(?:{_QUOTE})?{_OPAQUE}", is_opaque),
    # A bare "token" is as often a piece of a model's output, so its value has to look the part.
    Rule(
        "secret",
        rf"(?:{_START}[Tt]oken|_TOKEN)(?:{_QUOTE})?{_GAP}[:=]{_GAP}(?:{_QUOTE})?([\w.~+/=-]{{16,}}[(\[]?)",
        _is_random,
    ),
)

# Rules for a string that is the value of a JSON key: the pattern is for the key, and `accepts` for the value.
SECRET_KEYS = (
    Rule("secret", rf"{_SECRET_NAME}$", _is_value),
    Rule("authorization", rf"^{_AUTHORIZATION}$", _is_value),
    Rule("authorization", rf"{_LOGIN_NAME}$", lambda text: re.fullmatch(_BASE64, text) and _is_login(text)),
    Rule("cookie", r"(?i:cookies?)$", re.compile(r"[\w.-]+=\S").match),
    Rule("cookie", rf"(?:{_SESSION_COOKIES})$", _is_random),
    Rule("secret", r"(?:^[Tt]oken|_TOKEN)$", _is_random),
    Rule("secret", rf"(?:{_VAGUE_NAME})$", is_opaque),
)


def _passes_luhn(text: str) -> bool:
    digits = [int(c) for c in reversed(text) if c.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _passes_mod_97(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(c, 36)) for c in compact[4:] + compact[:4])) % 97 == 1


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def _number(name: str, shape: str, accepts: Callable[[str], object] | None = None) -> Rule:
    return Rule(name, rf"{_NUMBER_START}({shape})\b", accepts)


PERSONAL = {
    rule.name: rule
    for rule in (
        Rule("email", r"(?:\\[nrt])?([A-Za-z0-9][\w.%+-]*@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,})"),
        _number(
            "card",
            r"[2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}",
            _passes_luhn,
        ),
        _token("iban", r"[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: \d{1,3})?)\b", _passes_mod_97),
        _number("ssn", r"[0-8]\d\d-\d\d-\d{4}"),
        _number("phone", r"\+[1-9](?:[ .()-]{0,2}\d){7,14}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"),
        _number("ip", r"(?:\d{1,3}\.){3}\d{1,3}|[0-9a-fA-F]{4}(?::[0-9a-fA-F]{0,4}){2,7}", _is_address),
    )
}
