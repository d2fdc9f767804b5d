"""Weighs the statements of an answer into one score and a decision."""

from math import exp, log, log1p
from typing import Any

from detection.grounding import weights
from detection.grounding.compare import LONGEST_BARE_ANSWER, Statement
from detection.grounding.findings import Finding, Grounding
from detection.grounding.languages import LATIN, language
from detection.grounding.lexicon import ENGLISH
from detection.grounding.source import Source
from detection.grounding.statements import statements
from detection.grounding.tasks import holds_material, sets_another_task
from detection.grounding.words import GENERAL, is_unspaced

THRESHOLD = 0.33  # F1 is level from 0.3 to 0.38. The lower end finds more in prose, where unsupported claims are rarer.
HARD_SCORE = 0.8  # At least this, where a value is plainly missing or contradicted.
BRIEF = 3  # Statements. A longer answer has more chances to trip a rule, so there only a number decides alone.
FEWEST_WORDS_OF_A_LANGUAGE = 3  # Up to this many show only their script.
FEWEST_NEW_WORDS = 3
MOST_FINDINGS = 6
SUSPECT_SHARE = 0.5  # Words are marked in the statements that are at least this share as risky as the worst.


def check(answer: str, given: Any, *, sourced: bool | None = None) -> Grounding:
    """Whether `answer` says something that `given`, a model's whole input, does not support.

    `sourced` says whether the input holds source material, where the caller knows.
    """
    found = compare(answer, given, sourced=sourced)
    if not found:
        return Grounding()
    risks = [chance(weights.STATEMENT, each.features) for each in found]
    score = chance(weights.ANSWER, answer_features(found, risks))
    hard_kinds = {finding.kind for each in found for finding in each.findings if finding.hard}
    hard = "number" in hard_kinds or (bool(hard_kinds) and (len(found) <= BRIEF or score >= weights.SURE))
    score = max(score, HARD_SCORE) if hard else score
    findings = _findings(found, risks) if score >= THRESHOLD and _is_enough(found, score) else []
    if not findings:
        return Grounding(score=score)
    first = findings[0]
    message = f"“{answer[first.start : first.end]}” {first.reason}."
    return Grounding(score=score, ungrounded=True, hard=hard, findings=findings, message=message)


def compare(answer: str, given: Any, *, sourced: bool | None = None) -> list[Statement]:
    """Each statement of the answer with its features, or none where there is nothing to be faithful to."""
    stated = [] if sourced is False or given is None else list(statements(answer))
    if not stated:
        return []
    source = Source(given)
    if sets_another_task(source) or not (sourced or holds_material(source)):
        return []
    found = [Statement(*each, source) for each in stated]
    spoken = language([word for each in found for word in each.words])
    mostly_new = 2 * sum(len(each.novel) for each in found) > sum(len(each.content) for each in found)
    translated = mostly_new and _is_translated(found, spoken, language(source.words))
    is_bare = len(found) == 1 and len(found[0].sequence) <= LONGEST_BARE_ANSWER
    if spoken == "English" and not (translated or is_bare) and all(ENGLISH.isdisjoint(each.words) for each in found):
        spoken = language(source.words)  # Nothing in so short an answer shows its language.
    for each in found:
        if translated:
            each.novel = set()
            each.compare_figures()
        else:
            each.compare(alone=len(found) == 1, language=spoken)
    return found


def _is_translated(found: list[Statement], spoken: str, of_source: str) -> bool:
    if sum(len(each.words) for each in found) > FEWEST_WORDS_OF_A_LANGUAGE:
        return spoken != of_source
    return (spoken in LATIN) != (of_source in LATIN) and not (spoken not in LATIN and is_unspaced(found[0].source.text))


def answer_features(found: list[Statement], risks: list[float]) -> dict[str, float]:
    features = {
        "risk": log(0.01 - sum(log1p(-risk) for risk in risks)),
        "statements": log(max(len(found), BRIEF)),
    }
    for name in weights.AVERAGED:
        features[name] = sum(each.features.get(name, 0) for each in found) / max(len(found), BRIEF)
    return features


def chance(fitted: dict[str, float], features: dict[str, float]) -> float:
    odds = fitted["bias"] + sum([fitted.get(name, 0) * value for name, value in features.items()])
    return 1 / (1 + exp(-min(odds, 20)))


def _is_enough(found: list[Statement], score: float) -> bool:
    """One new word in a short reply is far more often a turn of phrase than a fact."""
    new_words = sum(len(each.novel - GENERAL) for each in found)
    return score >= weights.SURE or new_words >= FEWEST_NEW_WORDS or any(each.findings for each in found)


def _findings(found: list[Statement], risks: list[float]) -> list[Finding]:
    """Values first. New words take longer to locate, so they only fill the places that are left."""
    ranked = sorted(zip(risks, found, strict=True), key=lambda pair: -pair[0])
    findings = [finding for _, each in ranked for finding in each.findings]
    findings.sort(key=lambda finding: (not finding.hard, finding.kind == "content", finding.kind != "number"))
    least = SUSPECT_SHARE * max(risks)
    for risk, each in ranked:
        if len(findings) < MOST_FINDINGS and (risk >= least or not findings):
            findings += each.unsupported_words()
    return findings[:MOST_FINDINGS]
