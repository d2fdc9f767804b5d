"""Weighs the statements of an answer into one score and a decision."""

from itertools import chain, islice
from math import log, log1p
from typing import Any, NamedTuple

from detection.grounding.compare import CLEAR, LONGEST_BARE_ANSWER, Statement
from detection.grounding.contradictions import Answered
from detection.grounding.findings import Finding, Grounding
from detection.grounding.lexicon import GENERAL
from detection.grounding.source import Source
from detection.grounding.statements import Answer
from detection.grounding.tasks import holds_material, sets_another_task
from detection.scoring.weights import chance, shipped
from detection.text import Text
from detection.text.languages import LATIN
from detection.text.lexicon import ENGLISH
from detection.text.words import is_unspaced

# F1 is level from 0.3 to 0.4. Prose takes the lower end, as unsupported claims are rarer there and harder to see.
THRESHOLD, THRESHOLD_FOR_DATA = 0.33, 0.38
HARD_SCORE = 0.8  # At least this, where the source is contradicted.
THIN_SCORE = 0.4  # At most this, where a few new words are all that speaks against an answer.
SURE = 0.7  # The score from which no other evidence is asked for.
LONGEST_SHORT_ANSWER = 300  # Characters.
MOST_STATEMENTS = 80
BRIEF = 3  # Statements. A longer answer has more chances to trip a rule.
FEWEST_WORDS_OF_A_LANGUAGE = 3  # Up to this many show only their script.
FEWEST_NEW_WORDS = 3
MOST_FINDINGS = 6
SUSPECT_SHARE = 0.5  # Words are marked in the statements that are at least this share as risky as the worst.
AVERAGED = ("things_beyond_data", "specific_terms", "new_pairs")  # The statements' features that the answer shares.


class Compared(NamedTuple):
    statements: list[Statement]
    copied: int = 0  # The other sentences, which are in the source to the letter and so carry no risk.


def check(answer: str, given: Any, *, sourced: bool | None = None) -> Grounding:
    """Whether `answer` says something that `given`, a model's whole input, does not support.

    `sourced` says whether the input holds source material, where the caller knows.
    """
    if sourced is False or given is None:
        return Grounding()
    return ground(Text(answer), Source.of(given), sourced=sourced)


def ground(answer: Text, source: Source, *, sourced: bool | None = None) -> Grounding:
    compared = compare(answer, source, sourced=sourced)
    result = _judge(compared)
    if result.findings and sets_another_task(source):  # Asked last, as few answers get this far.
        return Grounding()
    result.statements = [each.text for each in compared.statements if each.novel and not each.is_remark]
    for first in result.findings[:1]:
        result.message = f"“{answer.raw[first.start : first.end]}” {first.reason}."
    return result


def compare(answer: Text, source: Source, *, sourced: bool | None = None) -> Compared:
    """Each statement of the answer with its features, or none where there is nothing to be faithful to."""
    said = Answer(answer.raw, source.text)
    stated = said.statements()
    first = list(islice(stated, 2))
    if not first or not (sourced or holds_material(source)):
        return Compared([])
    alone = len(first) == 1 and not (said.copied or said.declines) and len(answer.raw) <= LONGEST_SHORT_ANSWER
    answered, found = Answered(answer if said.text == answer.raw else Text(said.text), source), []
    for start, text, plain in islice(chain(first, stated), MOST_STATEMENTS):
        found.append(each := Statement(start, text, plain, source, answered))
        each.bare = alone and len(each.sequence) <= LONGEST_BARE_ANSWER
        each.compare_figures()
    spoken = _language_of(found, answered.text) if any(each.novel for each in found) else "en"
    for each in found:
        if spoken:
            each.compare_words(spoken)
        else:
            each.novel = set()
    return Compared(found, len(said.copied))


def _judge(compared: Compared) -> Grounding:
    found = compared.statements
    values = [finding for each in found for finding in each.findings]
    doubt = _doubt(compared)
    if not (doubt or values):
        return Grounding()
    weights = shipped()
    risks = [chance(weights.statement, each.weigh()) for each in found]
    score = chance(weights.answer, answer_features(compared, risks))
    is_brief = len(found) + compared.copied <= BRIEF
    hard = any(finding.hard for finding in values) and (is_brief or score >= THRESHOLD)
    if hard:
        score = max(score, HARD_SCORE)
    elif doubt < CLEAR:
        score = min(score, THIN_SCORE if doubt and _is_enough(found, score) else THRESHOLD / 2)
    threshold = THRESHOLD_FOR_DATA if found[0].source.fields.by_word else THRESHOLD
    findings = _findings(found, risks, hard=hard) if score >= threshold else []
    return Grounding(score=score, ungrounded=bool(findings), hard=hard, findings=findings, doubts=values)


def _language_of(found: list[Statement], answer: Text) -> str | None:
    """None where it is not that of the source."""
    source, spoken = found[0].source, answer.language
    size = len([term for each in found for term in each.content if term >= "a"])  # Digits sort before letters.
    mostly_new = 2 * sum(len(each.novel) for each in found) > size
    if mostly_new and _is_translated(found, spoken, source.language):
        return None
    if spoken == "en" and not found[0].bare and all(ENGLISH.isdisjoint(each.words) for each in found):
        return source.language  # Nothing in so short an answer shows its language.
    return spoken


def _is_translated(found: list[Statement], spoken: str, of_source: str) -> bool:
    if sum(len(each.words) for each in found) > FEWEST_WORDS_OF_A_LANGUAGE:
        return spoken != of_source
    return (spoken in LATIN) != (of_source in LATIN) and not (spoken not in LATIN and is_unspaced(found[0].source.text))


def answer_features(compared: Compared, risks: list[float]) -> dict[str, float]:
    found = compared.statements
    size = max(len(found) + compared.copied, BRIEF)
    features = {"risk": log(0.01 - sum([log1p(-risk) for risk in risks])), "statements": log(size)}
    return features | {name: sum([each.features.get(name, 0) for each in found]) / size for name in AVERAGED}


def _doubt(compared: Compared) -> float:
    """The weights were fitted to long answers. In a short one, a new word or two is far more often a turn of phrase."""
    found = compared.statements
    if not any(each.novel or each.findings for each in found):
        return 0
    # Once the question is answered from the source, the sentences around the answer are mostly manner.
    answered = compared.copied or any(each.has_value or (each.content and not each.novel) for each in found)
    doubt = sum([each.doubt(1 if answered else 0) for each in found])
    return max(doubt, len(found[0].answer.text.raw) > LONGEST_SHORT_ANSWER)


def _is_enough(found: list[Statement], score: float) -> bool:
    new_words = sum([len(each.novel - GENERAL) * each.weight for each in found])
    return score >= SURE or new_words >= FEWEST_NEW_WORDS or any(each.findings for each in found)


def _findings(found: list[Statement], risks: list[float], *, hard: bool) -> list[Finding]:
    """Values first. New words fill the places that are left, unless a contradiction has settled the matter."""
    ranked = sorted(zip(risks, found, strict=True), key=lambda pair: -pair[0])
    findings = [finding for _, each in ranked for finding in each.findings]
    findings.sort(key=lambda finding: (not finding.hard, finding.kind == "content", finding.kind != "number"))
    least = SUSPECT_SHARE * max(risks)
    for risk, each in () if hard else ranked:
        if len(findings) < MOST_FINDINGS and (risk >= least or not findings):
            findings += each.unsupported_words()
    return findings[:MOST_FINDINGS]
