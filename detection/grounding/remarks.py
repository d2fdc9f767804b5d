"""Tells what an answer says to its reader, and about itself, from what it says about the world.

These go by grammar and layout (person, mood, place in a letter), and so hold for wording that no list could name.
"""

import re

from detection.text.lexicon import ENGLISH, listed
from detection.text.words import NOT

LONGEST_LINE_OF_A_LETTER = 60  # A salutation, or a line of a signature.
MOST_SIGNATURE_LINES = 4

_PERSONS = listed("""
i me we us ich wir ihnen bitte dir dich je nous vous veuillez usted ustedes favor te puedes prego вы вам пожалуиста
""")
_MODALS = listed("""
may might can could should would please hope maybe perhaps sollten konnen kannst kann puede pueden peut peuvent
""")
# A verb that is followed by one of these, and has no subject before it, gives an order.
_OBJECTS = listed("a an the your yours it them this that these those some any out up to in on with for sure yourself")
_BEFORE_AN_ORDER = listed("just so also do not then and but simply always never now")
_UNSPACED = re.compile("[请您你我祝]|建议|可能|为准|注意|ください|ましょう|おすすめ|세요|십시오")
_EMOJI = re.compile("[\u2600-\u27bf\U0001f300-\U0001faff]")
_SIGN_OFF = re.compile(
    r"[*_]*(?:(?:[^\W\d]+ ){0,3}[^\W\d]+,|--|.{0,20}\b(?:regards|wishes|sincerely|gr(?:ü|u)(?:ß|ss)\w*|saludos"
    r"|cordialement)\b.{0,12})[*_]*",
    re.I,
)
_VERDICT = re.compile(r"\W*[A-Za-z]{5,}(?:ed|ED)(?:\W*|, [a-z].*)")
# A guess, an example or a remark on how things usually are claims nothing of the source.
ASIDE = re.compile(
    r"\b(?:typical|usual|general|often|common|normal|most\b|many\b|some\b|tend|e\.g|example|instance|such as|say,"
    r"|something like|looks? like|thumb|if\b|unless|suppose|assum|could|would|might|try\b|recommend|suggest|tip\b)",
    re.I,
)
_ATTRIBUTION = ("—", "–", "-- ", "~ ")


def is_remark(text: str, plain: list[str]) -> bool:
    """Advice, an offer, a caveat, an exclamation, a salutation or a lead-in."""
    if text.rstrip("*_ ").endswith(("!", "！", ":", "：", ",")) or not _PERSONS.isdisjoint(plain):
        return True
    if not _MODALS.isdisjoint(plain) or ("if" in plain and "you" in plain) or _is_order(plain):
        return True
    return not text.isascii() and bool(_UNSPACED.search(text) or _EMOJI.search(text))


def is_verdict(text: str, terms: list[str]) -> bool:
    """A bare answer names something in the source, where "Approved" and "Fine, nothing to add." judge it."""
    return NOT in terms or _VERDICT.fullmatch(text) is not None


def _is_order(plain: list[str]) -> bool:
    start = next((at for at, word in enumerate(plain) if word not in _BEFORE_AN_ORDER), 0)
    verb, after = [*plain[start : start + 2], "", ""][:2]
    if verb in ("have", "be") or plain[:2] == ["do", "not"]:
        return True
    return after in _OBJECTS and verb.isalpha() and verb not in ENGLISH and not verb.endswith(("s", "ed", "ing", "ly"))


def signature_start(answer: str) -> int:
    """Where the short lines begin that sign a letter, or its length if it has none."""
    lines = answer.rstrip().split("\n")
    greets = len(lines[0]) <= LONGEST_LINE_OF_A_LETTER and lines[0].rstrip().endswith((",", "，"))
    start = len(answer)
    at = len(answer.rstrip()) + 1
    for line in lines[: -MOST_SIGNATURE_LINES - 2 : -1][: len(lines) - 1]:
        at, line = at - len(line) - 1, line.strip()
        if _SIGN_OFF.fullmatch(line) and at + len(line) < len(answer.rstrip()):
            return at
        if line.endswith((".", "!", "?", "。", ":")) or len(line) > LONGEST_LINE_OF_A_LETTER or ":" in line:
            break
        if line.startswith(("- ", "* ", "|")) or any(map(str.isdigit, line)):
            break
        if (greets and not line) or line.startswith(_ATTRIBUTION):
            start = at
    return start if not answer[:start].rstrip().endswith((":", ",")) else len(answer)
