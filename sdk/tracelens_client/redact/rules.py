"""Secrets and personal data that are known by their shape, or by the command or address around them.

Patterns are RE2. The first group that takes part in a match is what gets masked.
"""

import ipaddress
import re
from collections.abc import Callable
from typing import NamedTuple

from tracelens_client.redact.literals import is_login, is_mixed, is_password, is_random, is_value, is_variable
from tracelens_client.redact.names import either


class Rule(NamedTuple):
    name: str
    pattern: str
    accepts: Callable[[str], object] | None = None  # A second opinion on the matched text, such as a checksum.
    by_shape: bool = False  # Known by its shape alone, which base64 data also takes by chance.
    parts: str | None = None  # Masks each match of this pattern inside the match, and not the whole.
    # One scan of an encoded span tells whether it needs masking, so a pattern that would not match behind backslash
    # escapes has a hint that does. So has one that begins with no fixed text, which would make that scan slow.
    hint: str | None = None


# Where a word starts: also after an escape, such as \n, which ends in a letter.
_START = r"(?:^|[^A-Za-z0-9]|\\[nrtbf])"
_NUMBER_START = r"(?:^|[^A-Za-z0-9._-]|[^0-9]\.|\\[nrtbf])"
_QUOTED = r"""(?:"([^"\n]+)"|'([^'\n]+)')"""
_ARGUMENT = rf"""(?:{_QUOTED}|([^\s"'`\\-][^\s"'`\\]*))"""
_OPTIONS = r"(?: (?:[^\n|;&]|\\\n)*?)?"
_TAKES_SECRET = (
    r"(?:[cC]onnect(?:ion)?|[lL]ogin|[aA]uth|Credentials?|Client|Session|Fernet|[cC]rypt"
    r"|(?i:hmac|aes)(?:\.new)?|KeySpec|bind(?:_s)?)\("
)
_SIGN_AND_DIGIT = r"(?:[a-z][!@#$]\d\d\d|\d+[a-z]*[@#$][A-Za-z]|\d+[a-z]*!|[@$][a-z]+\d)"
_PHRASE = "(?i:mnemonic|(?:seed|recovery|secret|backup) (?:phrase|words))"
_KEY_LINE = r"[A-Za-z0-9+/]{16,}={0,2}"
# Between the lines of a key: line numbers, a diff's signs, quotes, a log's prefix.
_NEXT_LINE = r"""(?:(?:[^\nA-Za-z]|\\+[nr])*|[^\nA-Za-z]*(?:\\n[^\nA-Za-z]*)?\n(?:[^\n]*?[^A-Za-z0-9+/\n])??)"""
_BEGIN, _END = (rf"-{{4,5}} ?{word} [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-{{4,5}}" for word in ("BEGIN", "END"))
# How the keys of other services begin.
_KEY_PREFIXES = either(
    r"""nvapi- pcsk_ csk- fw_ jina_ e2b_ ABSKQmVk sb_secret_ sbp_ ntn_ secret_ lin_api_ ATATT3 shp(?:at|ss|ca)_
    do[por]_v1_ glsa_ dckr_pat_ hvs\. AGE-SECRET-KEY- tgp_v1_ wandb_v1_ llx- phx_ rpa_ apify_api_ sntry[su]_
    figd_ xkeysib- pat-\w\w\d- gl(?:rt|dt|ptt|cbt)- glc_ hvb\. dp\.(?:st|pt|sa)\. PMAK- NRAK- sq0(?:atp|csp)-
    pul- sqp_ rubygems_ pscale_(?:tkn|pw|oauth)_ tskey- nfp_ rnd_ fo1_ ops_eyJ CFPAT- AKCp cio_ bkua_ CCIPAT_
    squ_ dt0c01\. 1//0 EAA[A-Z] HRKU- napi_ esecret_ pk_prod_ sl\.u\. ABSK bedrock-api-key- da2- dnkey-
    dp\.(?:ct|scim|audit)\. IGQVJ v[1-4]\.local\. k[1-4]\.(?:local|secret)\. CLOJARS_ shp(?:pa|tka)_ cmVmdGtuO
    ATBB ATCTT3 BBDC- dos_v1_ GR1348941 gl(?:agent|soat|ffct|oas|imt|ft)- NR(?:II|AA|IQ)- cf(?:at|ut|k)_ hvr\.
    dckr_oat_ SWM(?:TKN|KEY)-1- sqa_ nyk_v0_ waka_ RGAPI- sgp_ tfp_ vc[piark]_ ph[ars]_ PMAT-
    shippo_(?:live|test)_ duffel_(?:live|test)_ EZ[AT]K p8e- rdme_ pnu_ fm2_ cosmo_ sha256~ api_org_ A3-"""
)
# Ids and words begin like these too, so the rest has to have the key's exact form: Resend, Voyage, Firecrawl,
# ElevenLabs, Modal, Mailgun, NuGet, Mem0 and Airtable.
_SHORT_PREFIXED = (
    r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}|pa-[\w-]{43}|fc-[0-9a-f]{32}|sk_[A-Za-z0-9]{32,}|a[ks]-[A-Za-z0-9]{22}"
    r"|key-[0-9a-f]{32}|oy2[a-z0-9]{43}|m0-[A-Za-z0-9]{40}|pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"
)
_LABELLED = r"[_-](?:live|prod|sk|pat|secret|api|token)[_-][A-Za-z0-9]{20,}"  # After the name of any service.
# Not a plain word, or every "basic idea" would send its span down the slow path.
_BASE64 = r"[A-Za-z0-9][a-z]*[A-Z0-9][A-Za-z0-9+/]{3,}={0,2}"


def _is_not_a_slug(text: str) -> bool:
    return bool(re.search("[A-Z]|[a-z0-9]{16}", text))


def _is_scrambled(text: str) -> bool:
    """With a long run of hex, or of cases that change more often than in any name."""
    return bool(re.search("[0-9a-f]{32}", text)) or len(re.findall("[a-z][A-Z0-9]|[A-Z][A-Z0-9]", text)) > len(text) / 7


def _token(name: str, shape: str, accepts: Callable[[str], object] | None = None, hint: str | None = None) -> Rule:
    return Rule(name, f"{_START}({shape})", accepts, by_shape=True, hint=hint)


def _is_literal(text: str) -> bool:
    return is_value(text) and not re.fullmatch(r"(?i:pass(?:word|wd)?|pwd?)|[A-Z_]+|\$?\{.*\}", text)


def _is_not_public(text: str) -> bool:
    return not text.startswith(("pk_", "cs_", "pub_")) and is_random(text)


def _is_url_password(text: str) -> bool:
    """Not a port with a path or a query after it."""
    return _is_literal(text) and not re.match(r"\d+[/?#]|\$\{|\{", text)


def _is_password_of_user(text: str) -> bool:
    """Not a group, as in `docker run -u app:app`, nor a format, as in `date -u %H:%M`."""
    return is_mixed(text) and not is_variable(text) and not re.match(r"\w?[-:%]|\$\(", text)


def _command(command: str, option: str) -> Rule:
    """A password that is given to a command under an option that only this command uses for one."""
    return Rule("secret", rf"\b(?:{command}){_OPTIONS} (?:{option}){_ARGUMENT}", _is_literal, hint=f"(?:{command}) ")


PRIVATE_KEY = Rule(
    "private_key",
    rf"({_BEGIN}(?:[^\n]*\n?[^\n]*(?:Proc-Type|DEK-Info|Version|Comment):[^\n]*)*(?:[^\n]*\n)?"
    rf"(?:{_NEXT_LINE}{_KEY_LINE})+(?:(?:{_NEXT_LINE}[A-Za-z0-9+/=]+){{0,2}}{_NEXT_LINE}{_END}|\s+[A-Za-z0-9+/]+=+)?"
    rf"|(?:[A-Za-z0-9+/]{{60,}}{_NEXT_LINE})+(?:[A-Za-z0-9+/=]+{_NEXT_LINE})?{_END})",
    re.compile(r"END|[A-Za-z0-9+/]{32}").search,  # Not a long name in the code below a mention of the header.
    hint="PRIVATE KEY[A-Z ]*----",
)

# These need no start of a word, and count even inside data.
UNMISTAKABLE = (
    Rule("anthropic_key", r"(sk-ant-api\d\d-[\w-]{32,})"),
    Rule("openai_key", r"(sk-(?:proj|svcacct|admin)-[\w-]{32,})", is_random),
)

# Where two rules match the same text, the earlier one names it.
SECRETS = (
    PRIVATE_KEY,
    Rule("private_key", r"Private-Lines: \d+\s+((?:[A-Za-z0-9+/=]+\r?\n)+)", hint="Private-Lines: "),
    _token("anthropic_key", r"sk-ant-[\w-]{16,}"),
    *UNMISTAKABLE,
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
    _token("provider_key", rf"{_KEY_PREFIXES}[\w-]{{22,}}", is_random),
    _token("provider_key", rf"(?:{_SHORT_PREFIXED})\b", _is_scrambled),
    Rule("provider_key", r"(\w{14}\.atlasv1\.[\w=-]{60,})", hint=r"\.atlasv1\."),
    Rule("provider_key", r"\b([0-9a-f]{32}-us\d\d?)\b", hint=r"[0-9a-f]-us\d"),
    Rule("azure_key", r"([A-Za-z0-9]{52}JQQJ9[A-Za-z0-9]{27,31}=*)", hint="JQQJ9"),
    _token("jwt", r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*"),
    _token("provider_key", f"[a-z]{{2,12}}{_LABELLED}", _is_not_public, hint=_LABELLED),
    _token(
        "password_hash", r"\$(?:2[aby]|argon2i?d?|[156y]|apr1|scrypt)\$[\w$./+=,-]{20,}|pbkdf2_sha256\$[\w$./+=]{20,}"
    ),
    Rule("azure_key", r"([\w.~-]{3}\dQ~[\w.~-]{31,34})", is_random, hint="Q~"),
    _token("discord_token", r"[MNO][A-Za-z0-9]{23,27}\.[\w-]{6}\.[\w-]{27,}", is_random, hint=r"\.[GXY][\w-]{5}\."),
    Rule("webhook", r"(?:webhook\.office\.com/webhookb2|hooks\.zapier\.com/hooks/catch)/([\w@/-]{12,})"),
    Rule("url_secret", r"(?:infura\.io/v3|alchemy\.com/v2)/([\w-]{20,})", is_random),
    Rule("bearer_token", rf"{_START}(?i:bearer) +([\w.~+/|:-]{{7,}}[\w~+/-]=*)", is_mixed),
    Rule("authorization", rf"(?i:basic) +({_BASE64})", is_login),
    Rule("cookie", r"<Cookie [\w.-]+=(\S+) for ", is_mixed),
    Rule("cookie", r"""Cookie\(version=\d, name='[^']*', value='([^']+)""", is_mixed, hint=r"Cookie\(version"),
    Rule("cookie", r"\t(?:TRUE|FALSE)\t\d+\t\S+\t(\S+)", is_mixed, hint=r"(?:TRUE|FALSE)(?:\t|\\+t)\d"),
    Rule("url_password", r"""://[^\s:/"']*:([^\s/"\\]+)@[\w\[$/{<]""", _is_url_password),
    # With a slash in it. After a host with a dot, that would be a path.
    Rule("url_password", r"""://[\w.%-]*:([^\s/"\\.,']+/[^\s"\\@,']*)@\w""", _is_url_password),
    Rule("url_password", r"https?://([\w-]{16,}):?(?:x-oauth-basic)?@", is_random),
    Rule("url_password", r"""\w:([^\s:"'\\]+)@(?:tcp|unix)\(""", _is_literal, hint=r"@(?:tcp|unix)\("),
    Rule("url_password", r"""(?:jdbc:oracle:\w+:|(?:sqlplus|expdp|impdp) (?:-\w+ )?)\w+/([^\s"'\\]+)@""", _is_literal),
    Rule(
        "url_secret",
        r"(?:[?&]|&amp;)(?i:key|token|auth|sig|appid|code|sessionid|[\w-]*signature)=([\w.~+/%=-]+)",
        is_random,
    ),
    Rule(
        "secret",
        r"(?m)^[\w.*-]+:(?:\d{4,5}|\*):[\w*-]+:[\w.-]+:(\S+)$",
        is_mixed,
        hint=r":(?:\d{4,5}|\*):[\w*-]+:[\w.-]+:",
    ),
    Rule(
        "secret",
        r"""(?: -[uUa] ?| --(?:proxy-)?(?:user|auth)[ =])(?:"[\w.@\\-]*[:%]([^"\n]+)"|'[\w.@\\-]*[:%]([^'\n]+)'"""
        r"""|[\w.@\\-]*[:%]([^\s"'`\\]+))""",
        _is_password_of_user,
        hint=r""" (?:-[uUa] ?|--(?:proxy-)?(?:user|auth)[ =])[\\"']*[\w.@\\-]*[:%]""",
    ),
    _command(r"mysql(?:dump|admin|import|sh)?|mariadb(?:-dump)?|7za?|unrar", "-p"),
    _command(r"(?:docker|podman|az|oc|cf|registry) login|mongo(?:sh|dump|restore|export|import)?", "-p +"),
    Rule("secret", rf"sshpass +-p *{_ARGUMENT}", _is_literal, hint="sshpass "),
    _command("redis-cli", "-a +"),
    _command(r"sqlcmd|bcp|isql|(?:un)?zip|ipmitool|mosquitto_[ps]ub", "-P +"),
    _command(r"ldap(?:search|add|modify|delete|whoami)", "-w +"),
    _command("ssh-keygen", "-[NP] +"),
    _command("openssl", "-k +|-pass(?:in|out)? +pass:"),
    _command("htpasswd", r"-\w*b\w* (?:-\w+ )*(?:\S*[./]\S* )?[\w.@-]+ "),
    _command("rabbitmqctl", r"(?:add_user|change_password) \S+ "),
    _command("net user", r"[\w.-]+ "),
    Rule("secret", rf"ConvertTo-SecureString +(?:-String +)?{_ARGUMENT}", _is_literal, hint="ConvertTo-SecureString"),
    Rule(
        "secret",
        rf"(?:echo|printf) +(?:-n +)?{_ARGUMENT} *\|[^\n|]*(?:sudo -S|chpasswd|-stdin|--with-token|secret (?:put|set"
        rf"|create))",
        _is_literal,
        hint=r"sudo -S|chpasswd|-stdin|--with-token|secret (?:put|set|create)",
    ),
    Rule(
        "secret",
        rf"(?i:identified (?:with \w+ )?by) +(?:{_QUOTED}|(\w*\d\w*))",
        _is_literal,
        hint=r"(?i:identified (?:with \w+ )?by) ",
    ),
    # A user and a password as the arguments of a call.
    Rule(
        "secret",
        rf"""(?:auth ?= ?|(?i:basic|digest|ntlm)Auth|[cC]redentials?|\blogin|[aA]uthenticate|\.auth"""
        rf"""|AuthenticationToken|basic)\( *"""
        rf"""(?:"[^"\n]*"|'[^'\n]*'|[\w.]+), *{_QUOTED}""",
        _is_literal,
        hint=r"""(?:auth ?= ?|(?i:basic|digest|ntlm)Auth|[cC]redentials?|\blogin|[aA]uthenticate|\.auth"""
        r"""|AuthenticationToken"""
        r"""|basic)\([^,()]*, *\\*["']""",
    ),
    Rule(
        "secret",
        rf"(?:(?:getConnection|mysqli?(?:_connect)?|PDO)\([^,()]+,|jwt\.(?:sign|verify|encode|decode)\(|createHmac\()"
        rf" *(?:[^,(){{}}]+|\{{[^{{}}]*\}}), *{_QUOTED}",
        _is_literal,
        hint=r"(?:getConnection|mysqli?(?:_connect)?|PDO|jwt\.\w+|createHmac)\(",
    ),
    # Any argument that looks the part, in a call that is known to take a secret.
    Rule(
        "secret",
        rf"{_TAKES_SECRET}([^()\n]*)",
        lambda text: is_password(text) or (is_random(text) and not re.match(r"[a-z]+[_-]|[\da-f-]+$", text)),
        parts=r"""(?:^|, *)b?["']([^\s"']+)["']""",
        hint=rf"""{_TAKES_SECRET}(?:[\w.]+, *)?b?\\*["']""",
    ),
    Rule("secret", r'"kty"[^{}]*?"[dk]": ?"([\w-]{16,})"', hint=r'kty\\*"'),
    Rule("secret", r"^-p(\S+)$", is_password, hint=r'(?:^|")-p\w'),  # An item of a command's arguments.
    Rule("secret", r"WIFI:[^\n]*?P:((?:[^;\\\n]|\\.)+);", _is_literal, hint="WIFI:"),
    Rule("secret", r"login[ =]([\w-]{32,})", is_random),
    # A word that can hardly be anything but a password, on a line about logging in.
    Rule(
        "secret",
        r"((?i:\b(?:user|admin|root|log ?in|sign ?in|account|l?ftp|ssh|smtp|wi-?fi|vpn|bcrypt|cred|u:))[^\n]*)",
        lambda text: is_password(text) and re.search("[A-Z]", text),
        parts=rf"""(?:[\s"'`,:]|^)([A-Za-z\d]+{_SIGN_AND_DIGIT}[A-Za-z\d!@#$%&*]*)(?:[\s"'`,)]|\.?$|\. )""",
        hint=r"[A-Za-z](?:[a-z][!@#$]\d\d\d|\d+[a-z]*(?:[!#$]|@[A-Za-z\d]+(?:[^A-Za-z\d.]|\.[^a-z]|\.?$))|[@$][a-z]+\d)",
    ),
    Rule("secret", rf" -[uU] ?\S+ -[pP] ?{_ARGUMENT}", is_password, hint=r" -[uU] ?[\w.@$-]+ -[pP]"),
    # Whatever a variable of the environment is called, a generated value in mixed case is a key.
    Rule(
        "secret",
        r"""\b([A-Z][A-Z\d_]*_[A-Z\d]+=["']?[A-Za-z\d+/_-]{28,}=*)""",
        lambda text: is_random(text) and re.search("[a-z][A-Z]", text) and re.search("[A-Z]{2}", text),
        parts=r"""^\w+(?:_ID|_SHA|_HASH|_DIGEST|_UUID|_VERSION|_NAME)=.*()|PUB\w*=.*()|=["']?(.+)""",
        hint=r"""[A-Z]=(?:\\*["'])?[A-Za-z\d+/_-]{12}""",
    ),
    Rule(
        "aws_key",
        r"(?s)AKIA[A-Z0-9]{16}.{0,80}?[^A-Za-z0-9+/]([A-Za-z0-9+/]{40})(?:[^A-Za-z0-9+/]|$)",
        is_random,
        hint="AKIA[A-Z0-9]{4}",
    ),
    Rule("secret", rf"(?i:pragma (?:re)?key) ?= ?{_QUOTED}", _is_literal, hint="(?i:pragma (?:re)?key)"),
    Rule(
        "secret",
        r"""(?:_HEADERS=["']?[\w-]+=|Digest [^\n]*response=")([\w+/=.~-]+)""",
        is_random,
        hint="_HEADERS=|Digest username",
    ),
    Rule("secret", rf"WiFi\.(?:begin|softAP)\([^,()]+, *{_QUOTED}", _is_literal, hint=r"WiFi\.(?:begin|softAP)\("),
    # A wallet's recovery phrase.
    Rule(
        "secret",
        rf"{_PHRASE}(?: is| are)?:?\s+((?:[a-z]{{3,8}} ){{11,23}}[a-z]{{3,8}})\b",
        lambda words: not re.search(r"\b(?:the|and|with|your|for|are|from)\b", words),
        hint=_PHRASE,
    ),
    Rule("secret", r"::add-mask::(\S+)", _is_literal),
    _command("snmp-server", "community "),
    Rule(
        "password_hash",
        r"\b(md5[0-9a-f]{32}\b|SCRAM-SHA-256\$[\w$:+/=]+|\{S?SHA\}[\w+/=]{20,})",
        hint=r"md5[0-9a-f]{8}|SCRAM-SHA-256\$|SHA\}",
    ),
    Rule(
        "secret",
        r"""(?i:login|cred(?:ential)?s|log in with|sign in with)(?: for(?: \w+){1,3})?(?: is| are)?:? +[\w.@-]+"""
        r"""(?: / |[/:])([^\s"'`\\]*[^\s"'`\\.,)])""",
        is_mixed,
        hint=r"(?i:login|cred(?:ential)?s|log in with|sign in with)(?: (?:is|are|for) |:? +[\w.@-]+(?: / |[/:]))",
    ),
    Rule(
        "secret",
        r"kind: Secret\r?\n(?:[^-\n][^\n]*\n)*?(?:data|stringData):((?:\r?\n[ \t]+[^\n]*)+)|(?m:^)data:("
        r"(?:\r?\n[ \t]+[^\n]*)+)\nkind: Secret\b",
        is_value,
        parts=r"""(?m)^[ \t]+[\w.-]+: +["']?([^\s"'|>][^\r\n"']*)""",
        hint="kind: Secret",
    ),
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
