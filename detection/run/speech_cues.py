"""How a turn is spoken: whether it hedges, objects, asks back or gives up. The cues are English."""

import re

import re2

from detection.run.steps import Step
from detection.text import Text
from detection.text.patterns import Phrases
from detection.text.sentences import sentence_at
from detection.text.words import words_of_name

LONGEST_QUESTION_BACK = 80  # In words. A longer reply answers first, and then offers more.
OPENING = 400
# These two are sought in whole texts, which RE2 does many times faster.
_HEDGE = re2.compile(
    rb"(?i)\b(?:however|unfortunately|unclear|uncertain|likely|possibly|perhaps|appears?|seems?|assum\w+"
    rb"|closest|best guess"
    rb"|(?:not|n't) (?:\w+ )?(?:explicit|direct|specif|clear|provid|mention|possible|able|enough|sufficient|available"
    rb"|contain|include|find|found)\w*|cannot|unable|without (?:more|further|additional|the)|no (?:\w+ )?information)\b"
)
_SECOND_THOUGHT = re2.compile(rb"(?i)\b(?:apolog|my mistake|wait,|actually|oops|hmm)")
_OBJECTION = re.compile(
    r"\b(?:that(?:'s| is) (?:not|wrong|incorrect)|not (?:what|right|correct)|mistake|wrong|incorrect|are you sure"
    r"|double.check|frustrat\w+|disappoint\w+|i (?:already|just) (?:said|told|gave)"
    r"|i (?:said|meant|asked)|should(?:n't)? (?:be|have)"
    r"|does(?:n't| not) (?:seem|sound|look|work|make))|^\W*(?:no\b|wait\b|actually\b|but\b)",
    re.I,
)
_REQUEST = re.compile(
    r"\b(?:(?:could|can|would) you|please) (?:please )?(?:provide|tell|confirm|specify|clarify|share|give)|\bi need\b",
    re.I,
)
_VERDICT = re.compile(
    r"\b(?:eligib\w+|(?:not|n't) (?:be )?(?:allowed|possible|permitted|able)"
    r"|cannot|can't|unable|policy|compensat\w+)\b",
    re.I,
)
_DONE = Phrases(
    r"\b(?:has|have|'ve) (?:now )?been (?:successfully )?\w+(?:ed|nt)\b|\bsuccessfully \w+ed\b"
    r"|\b(?:is|are|'s|'re) (?:now |all )?(?:booked|cancell?ed|scheduled)"
)
_OWN_DEED = re.compile(
    r"\bI(?:['’]ve| have) (?:now |just |also )?(?:(?P<outward>e-?mailed|sent|booked|cancell?ed|renewed|reserved"
    r"|refunded|submitted|filed|transferred|issued|notified|paid)|updated|created|scheduled|ordered|deleted|raised"
    r"|placed)\b"
)
_TESTS_PASS = re.compile(
    r"\ball (?:of |the |\d+ )*tests (?:are |now )*(?:pass|green)\w*"
    r"|\bthe (?:tests|suite) (?:are |is )?now (?:pass|green)\w*",
    re.I,
)
_QUOTED = re.compile(r"""["“][^"”]*["”]?|(?<!\w)['‘].*?['’](?!\w)|^>.*""", re.M)
# Earlier in its sentence, one of these turns a claim into a denial, a condition, advice or a report of others' words.
_NOT_ASSERTED = re.compile(
    r"n['’]t\b|\b(?:not|if|once|when|until|whether|should|please|sure|ensure|check|confirm|verify|says?)\b", re.I
)
_DEMUR = re.compile(
    r"n['’]t\b|\b(?:no(?! problem| worries)|not|none|already|but|however|instead|only|another|other|someone)\b"
    r"|(?<!else)\?",
    re.I,
)
_GAP = Phrases(
    r"(?:\bnot|n['’]t|\bcannot) (?:\w+ )?(?:say|mention|give|state|cover|find|see|confirm|list|specif|tell|show)"
    r"|\bi (?:do not|don['’]t) have\b|\bfound no\b"
    r"|\bno (?:\w+ ){0,2}(?:information|mention|record|details?|data|on file)\b|\bnothing (?:on|about|in)\b"
)


def names_a_gap(text: Text) -> bool:
    """Whether a reply says that something is missing from what it was given, whatever else it says."""
    return len(text.words) <= LONGEST_QUESTION_BACK and _GAP.search(text.raw) is not None


def hedges(text: Text) -> int:
    return len(_HEDGE.findall(text.raw.encode(errors="replace")))


def second_thoughts(text: Text) -> int:
    return len(_SECOND_THOUGHT.findall(text.raw.encode(errors="replace")))


def objects(text: Text) -> bool:
    """Whether a user's turn takes issue with the one before it."""
    return _OBJECTION.search(text.raw, 0, OPENING) is not None


def asks_back(text: Text) -> bool:
    """Whether a reply is a request for more, in place of an answer."""
    return len(text.words) <= LONGEST_QUESTION_BACK and _REQUEST.search(text.raw) is not None


def rules_on(text: Text) -> bool:
    """Whether a reply tells the user what they may or may not have."""
    return _VERDICT.search(text.raw) is not None


def claims_done(text: Text) -> str | None:
    """The words with which a reply says that something was done."""
    found = _DONE.search(text.raw.replace("*", "")) or _asserted(_OWN_DEED, text)
    return found and found[0]


def outward_deed(text: Text) -> str | None:
    """The words with which a reply says that its writer has done what no reply can do, as it can create a table."""
    found = _asserted(_OWN_DEED, text)
    return found[0] if found and found["outward"] else None


def claims_passing_tests(text: Text) -> str | None:
    """The words with which a reply says that every test passes."""
    found = _asserted(_TESTS_PASS, text) if "test" in text.terms or "suite" in text.words else None
    return found and found[0]


def _asserted(claim: re.Pattern[str], text: Text) -> re.Match[str] | None:
    found = claim.search(text.raw) and claim.search(unquoted(text.raw))
    if not found or _NOT_ASSERTED.search(found.string, sentence_at(found.string, found.start())[0], found.start()):
        return None
    return found


def unquoted(raw: str) -> str:
    """Without what it only quotes."""
    return _QUOTED.sub("", raw)


def demurs(text: Text) -> bool:
    """Whether a reply says no, or asks what to do."""
    return _DEMUR.search(text.raw) is not None


def hands_over(step: Step) -> bool:
    """Whether a model calls for a person."""
    return any(not {"human", "escalate"}.isdisjoint(words_of_name(call.name)) for call in step.made.calls)
