"""What a name, such as a key in JSON or a variable in a shell, says about its value."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from tracelens_client.redact.markers import MARKER

LONGEST = 200


class Needs(IntEnum):
    """What a value has to look like, to be masked under a name. Each asks for more than the one before."""

    NOTHING = 0
    LITERAL = 1  # Anything but a placeholder, a reference or a help text.
    MIXED = 2  # Letters with digits or signs, as in no word.
    RANDOM = 3  # Long and generated, or a strong password.
    DIGITS = 4


class Name(NamedTuple):
    rule: str
    needs: Needs
    words: str  # In lower case, joined by _.
    is_group: bool = False  # What it holds is secret under any key, as in a cookie jar.
    is_password: bool = False  # Chosen by a person, where a key is generated.

    def at_least(self, needs: Needs) -> "Name":
        return self._replace(needs=max(self.needs, needs))


def either(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# These patterns serve both `re` and RE2, and a _ in them stands for any joint between words.
PASSWORD = either(
    """pass_?(?:word|phrase|code) passwd (?:seed|recovery|secret|enc|encryption|backup)_?phrase access_?code
    mnemonic (?:security|secret)_?answer passwort kennwort contrase[ñn]a senha wachtwoord mot_?de_?passe l[öo]senord
    has[łl]o salasana adgangskode passord jelszó şifre kata_sandi mật_khẩu парол[ья] κωδικός סיסמה
    كلمة_(?:المرور|السر) पासवर्ड รหัสผ่าน"""
    " 密码 密碼 口令 パスワード 暗証番号 비밀번호 암호"
)
SHORT_PASSWORD = either("pass pwd pw pswd? pword psk mdp clave heslo")
KEY = either(
    "(?:api|access|secret|private|priv|subscription|account|signing|encryption|master|auth|licen[sc]e|shared)_?key"
    " (?:access|refresh|auth|api|bearer|session|security|private|secret)_?token masterauth (?:recovery|backup)_?code"
    " 密钥 秘钥 apiキー"
)
VAGUE = either("key token auth credential creds signature salt pepper hmac jwt pat sid")
FOREIGN_KEY = either("schlüssel clé chave jeton ключ токен 令牌 トークン 토큰")
PIN = either("pin otp totp cvv cvc (?:verification|security|mfa|2_?fa)_?code")

_HEAD = re.compile(
    rf"(?P<key>{KEY}|secret(?!ar|[eio]|smanager))|(?P<password>{PASSWORD})|(?P<authorization>authorization)|"
    rf"(?P<cookie>cookie)"
    rf"|(?P<short>(?<![a-z]){SHORT_PASSWORD}|pass|(?<=[a-z]{{2}})pwd?)(?![a-z])"
    rf"|(?<![a-z])(?P<pin>{PIN})(?![a-z])"
    rf"|(?P<vague>(?<![a-z]){VAGUE}|{FOREIGN_KEY}|token|(?:j|php|asp_net_)sess(?:ion)?_?id|^sessionid$|(?<=app)key)"
    rf"(?=s?(?![a-z]))"
)
_JOINT = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


# After the secret's word, these name something about it: `password_file`, `api_key_id`.
_ABOUT = _words(
    """id ids name names file filename path dir url uri endpoint arn ref reference type kind length len size count
    limit min max policy hint prefix suffix format pattern regex expiry expires expiration ttl timeout age at date
    time version algorithm alg method mode scheme source location class model backend fingerprint thumbprint digest
    checksum sha etag alias selector index domain host email scope scopes region preview changed updated created
    link issuer audience"""
)
# These may also hold it: `password_input`.
_MAYBE_ABOUT = _words(
    """label prompt placeholder help text message msg error errors description title field param header env var provider
    required enabled disabled strength status state usage manager store validator validators hasher hashers encoder
    template column user username last reset rate question input form button page owner authentication"""
)
# And these only say which one it is: `API_KEY_PROD`.
_WHICH = _words(
    """prod production dev development staging stage test live qa local old new current previous primary secondary
    backup admin root db value plain plaintext raw base b str string confirm confirmation repeat again v data key"""
)
# Before it, these make a question, an action or a message of the name: `has_password`.
_NOT_HELD = _words(
    """has is use uses require requires need needs show hide allow enable disable forgot forgotten reset change
    enter invalid wrong incorrect missing no with without ask prompt check validate verify remember label error err
    bad msg help hint min max num existing weak rotate generate get read fetch find load prior pre top"""
)
# Keys and tokens that open nothing.
_HARMLESS = _words(
    """public pub publishable site cache idempotency partition sort range hash primary foreign row object s bucket
    routing dedup dedupe deduplication lookup unique component group issue project page next prev previous
    continuation pagination cursor sync resume cancel cancellation lock eos bos pad unk sep cls mask stop start end
    first last host thought method function type file blob shard kms translation message request node item record
    entity contract"""
)
SERVICES = _words("app application client consumer service admin webhook jwt hmac session cookie crypto aes openai")
# After one of these words, as in `boarding_pass`, "pass" does not mean a password.
_OTHER_PASS = _words(
    """on by com encom sur over under tres get ask multi single one two low high band all sub render first second third
    final next last forward backward test tests check checks should must will did can qa fail overall boarding season
    day week annual monthly bus rail ski lift guest mountain battle game free hall compiler"""
)


@lru_cache(maxsize=4096)
def _read(name: str) -> Name | None:
    words = _JOINT.sub("_", name).lower().strip("_")
    known = (_judge(words, head) for head in _HEAD.finditer(words))
    return min(filter(None, known), key=lambda one: one.needs, default=None)


def name_of(name: str) -> Name | None:
    """None if the name says nothing of a secret."""
    return _read(name) if len(name) <= LONGEST and not MARKER.search(name) else None


def _judge(words: str, head: re.Match[str]) -> Name | None:
    kind, rest = head.lastgroup, words[head.end() :]
    before = re.findall(r"[^\W\d_]+", words[: head.start()])
    is_plural = rest[:2] in ("s", "s_")
    after = re.findall(r"[^\W\d_]+", rest[is_plural:])
    if after and after[-1] in _ABOUT:
        return None
    needs: Needs | None = Needs.LITERAL
    if kind == "cookie":
        return None if set(after) - _WHICH - {"jar", "dict"} else Name("cookie", Needs.MIXED, words, is_group=True)
    if kind == "pin":
        return None if set(after) - {"code", "number"} else Name("secret", Needs.DIGITS, words)
    if kind == "vague":
        needs = _vague(head[0], before, after, is_plural)
    elif head[0] == "pass" and _OTHER_PASS.intersection(before[-1:]):
        needs = None
    if needs is None:
        return None
    if _MAYBE_ABOUT.intersection(after[-1:]) or (kind == "short" and set(after) - _WHICH and not before):
        needs = Needs.RANDOM
    if set(after) - _WHICH or (_NOT_HELD.intersection(before[-2:]) and words != "requirepass"):
        needs = max(needs, Needs.MIXED)
    if is_plural and head[0] == "secret":  # `secrets` is just as often a list of secrets' names.
        needs = max(needs, Needs.MIXED)
    if kind == "authorization" and before and not {"proxy", "http", "x", "header", "headers"}.intersection(before):
        needs = Needs.RANDOM
    rule = "authorization" if kind == "authorization" or head[0] == "auth" else "secret"
    is_group = (is_plural and head[0] not in ("key", "signature")) or head[0] == "creds"
    return Name(rule, needs, words, is_group, is_password=kind in ("password", "short"))


def _vague(head: str, before: list[str], after: list[str], is_plural: bool) -> Needs | None:
    if _HARMLESS.intersection(before[-2:]) or (set(after) - _WHICH and not (before and head in ("key", "token"))):
        return None
    if set(after) - _WHICH:
        return Needs.RANDOM
    # Models sign their thoughts, and most things called a SID are only ids.
    if head in ("signature", "sid") and not {"x", "hub", "amz", "webhook", "connect"}.intersection(before):
        return None
    if before and not is_plural and (head == "token" or (head == "key" and SERVICES.intersection(before))):
        return Needs.MIXED
    return Needs.MIXED if head in ("credential", "creds", "auth") else Needs.RANDOM


def within(name: Name, key: str, *, described: bool = False) -> Name | None:
    """What a field inherits from the name of its object. One that is `described` has its secret under "value"."""
    if key.lower() in ("value", "default", "current", "previous", "old", "new", "plain", "secret_value", "stringvalue"):
        return name
    if described or _JOINT.sub("_", key).lower().rpartition("_")[2] in _ABOUT or name.needs == Needs.DIGITS:
        return None
    if name.is_group:
        return name.at_least(Needs.MIXED)
    return name.at_least(Needs.RANDOM) if name.needs == Needs.LITERAL else None
