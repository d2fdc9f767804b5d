"""Checks each claim against the evidence that it cites."""

import re
from collections.abc import Callable

from detection.grounding.compare import Statement
from detection.grounding.source import Source
from detection.grounding.words import terms, words
from forensics.gate import polarity, roles
from forensics.gate.cited import DIRECTIVE, Cited, Facts, squeezed
from forensics.results import Claim, Diagnosis, DroppedClaim
from ingest.record import Record

# Given a claim and its evidence: whether the claim follows, or None if no model answered.
Entails = Callable[[str, list[str]], bool | None]

LONGEST_CLAIM = 2000
MOST_UNSUPPORTED = 0.5  # The share of a claim's content words that its evidence may lack.
QUOTE = "\ue001"  # Stands for a quotation once it has been matched.

_MARK = re.compile(r"""["“”`]|(?<!\w)['‘](?=\S)|(?<=\S)['’](?!\w)""")
_ELLIPSIS = re.compile(r"…|\.\.\.")
_ADDRESS = re.compile(r"://|\bwww\.|\w@\w+\.\w|\]\(|<\w")
_IDENTIFIER = re.compile(r"\b[^\W\d]\w*(?:[._]\w\w+)+|\b[A-Za-z]+-?\d\w*")
_PARTS = frozenset(
    terms("""
    agent answer argument call chunk context document evidence input model output parser passage prompt query question
    reply request reranker response result retrieval retriever search source span step template text tool trace
    """)
)
# How anyone would speak of a run. These words need no evidence; what is said with them does.
_TRADE = _PARTS | frozenset(
    terms("""
    absent bad carry contradict cut downstream drop earlier empty error expected fabricate fail failure fault fetch
    generate hallucinate hold incorrect invent lack later llm lose match miss omit pass pipeline problem produce raise read
    rely repeat retrieve return right run send support unsupported upstream user value wrong
    """)
)


def check_claims(
    claims: list[Claim], diagnosis: Diagnosis, record: Record, *, entails: Entails | None = None
) -> tuple[list[Claim], list[DroppedClaim]]:
    """The claims that stand, and the others with reasons. A model can drop a claim, and never save one."""
    facts = Facts(diagnosis, record)
    kept, dropped = [], []
    for claim in claims:
        if reason := _objection(claim, facts, entails):
            dropped.append(DroppedClaim(text=claim.text, evidence_ids=claim.evidence_ids, reason=reason))
        else:
            kept.append(claim)
    return kept, dropped


def _objection(claim: Claim, facts: Facts, entails: Entails | None) -> str | None:
    if not claim.evidence_ids:
        return "It cites no evidence."
    if unknown := [name for name in claim.evidence_ids if name not in facts.evidence]:
        return f"There is no evidence {unknown[0]}."
    if len(claim.text) > LONGEST_CLAIM:
        return f"It is longer than {LONGEST_CLAIM} characters."
    cited = Cited([facts.evidence[name] for name in claim.evidence_ids], facts)
    prose, misquoted = _without_quotations(claim.text, cited)
    if misquoted:
        return f"The cited evidence does not hold the quotation {misquoted}."
    prose, steps = roles.read_steps(prose, facts)
    reason = (
        roles.wrong_step(steps, cited)
        or roles.wrong_role(prose, steps, cited)
        or _instruction(prose, cited)
        or _unsupported(prose, cited, names_step=bool(steps))
    )
    if not reason and entails and entails(claim.text, cited.findings + cited.traced) is False:
        return "The model found that it does not follow from the cited evidence."
    return reason


def _without_quotations(text: str, cited: Cited) -> tuple[str, str | None]:
    """The claim's own words, and the first quotation that is not in its evidence.

    Traced text has quotation marks of its own, so a quotation runs to the last mark up to which it matches.
    """
    marks = [mark.start() for mark in _MARK.finditer(text)]
    parts, done = [], 0
    for index, start in enumerate(marks):
        if start < done or text[start] in "”’":
            continue
        closing = {"“": "”", "‘": "’"}.get(text[start], text[start])
        ends = [end for end in marks[index + 1 :] if text[end] == closing]
        if not ends:
            continue
        if text[start + 1 : ends[0]].lower() in cited.facts.by_name and text[start] != "“":
            parts.append(f"{text[done:start]}`{text[start + 1 : ends[0]]}`")
            done = ends[0] + 1
            continue
        nested = [end for end in ends[1:] if _is_quoted(text[start + 1 : end], cited, cited.traced)]
        if not nested and not _is_quoted(text[start + 1 : ends[0]], cited):
            if text[start] == "'" and text[start - 1 : start].isalnum():
                continue
            return text, text[start : ends[0] + 1]
        parts.append(text[done:start] + QUOTE)
        done = (nested or ends[:1])[-1] + 1
    return "".join([*parts, text[done:]]), None


def _is_quoted(quotation: str, cited: Cited, among: list[str] | None = None) -> bool:
    known = cited.quotable if among is None else squeezed("\0".join(among))
    at = 0
    for piece in _ELLIPSIS.split(squeezed(quotation)):
        if piece := piece.strip(" .,"):
            at = _find_whole(piece, known, at, cut=quotation.endswith(("…", "...")) or quotation.startswith("…"))
            if at < 0:
                return False
    return True


def _find_whole(piece: str, text: str, start: int, *, cut: bool) -> int:
    """Where the piece ends in the text. "30 days" is not in "130 days"."""
    while (at := text.find(piece, start)) >= 0:
        end = at + len(piece)
        if cut or not (_is_number(text[max(at - 1, 0) : at + 1], at > 0) or _is_number(text[end - 1 : end + 1], True)):
            return end
        start = at + 1
    return -1


def _is_number(pair: str, inside: bool) -> bool:
    return inside and len(pair) == 2 and pair.isdigit()


def _instruction(prose: str, cited: Cited) -> str | None:
    if DIRECTIVE.search(prose.lower()) or _ADDRESS.search(prose):
        return "It addresses the reader, or holds a link or markup, outside a quotation."
    return None


def _compared(text: str, source: Source) -> Statement:
    statement = Statement(0, text, words(text), source)
    statement.compare_figures()
    statement.compare_names()
    return statement


def _unsupported(prose: str, cited: Cited, *, names_step: bool) -> str | None:
    plain = roles.without_roles(prose)
    own = _compared(plain, cited.found)
    if own.findings or own.novel - _TRADE:
        own = _compared(plain, cited.everything)
    for found in own.findings:
        if found.kind in ("number", "time", "name"):
            return f"“{plain[found.start : found.end]}” is not in the cited evidence."
    for identifier in _IDENTIFIER.findall(plain):
        if identifier.lower() not in cited.quotable and identifier not in cited.labels:
            return f"“{identifier}” is not in the cited evidence."
    content = own.content - _TRADE
    if len(own.novel - _TRADE) > max(1, MOST_UNSUPPORTED * len(content)):
        return "Most of what it says is not in the cited evidence."
    if content - cited.own_terms and not names_step and (roles.asserts_cause(prose) or _PARTS.isdisjoint(own.present)):
        return "It gives traced text as fact, and names no step that holds it."
    if polarity.flipped(plain, cited.findings + cited.stated):
        return "It denies what the cited evidence states, or states what it denies."
    return None
