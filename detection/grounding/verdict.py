"""Weighs the statements of an answer into one score and a decision."""

from collections.abc import Mapping
from itertools import chain, filterfalse, islice, pairwise
from math import exp, log, log1p
from typing import Any, NamedTuple

from detection.grounding import weights
from detection.grounding.compare import CLEAR, LONGEST_BARE_ANSWER, Statement
from detection.grounding.findings import Finding, Grounding
from detection.grounding.languages import LATIN, language
from detection.grounding.lexicon import ENGLISH, NEGATORS
from detection.grounding.source import Source
from detection.grounding.statements import Answer
from detection.grounding.tasks import holds_material, sets_another_task
from detection.grounding.timetable import DAY_WORDS
from detection.grounding.values import Working, are_repeated
from detection.grounding.words import FRAMING, GENERAL, is_unspaced, stem, stems
from detection.text import Text
from ingest.content.shapes import Message

# F1 is level from 0.3 to 0.4. Prose takes the lower end, as unsupported claims are rarer there and harder to see.
THRESHOLD, THRESHOLD_FOR_DATA = 0.33, 0.38
HARD_SCORE = 0.8  # At least this, where a value is plainly missing or contradicted.
THIN_SCORE = 0.4  # At most this, where a few new words are all that speaks against an answer.
LONGEST_SHORT_ANSWER = 300  # Characters.
SETTLED, SETTLED_SCORE = 2, 0.99  # After this many missing numbers, the rest of an answer is not read.
BRIEF = 3  # Statements. A longer answer has more chances to trip a rule, so there only a number decides alone.
FEWEST_WORDS_OF_A_LANGUAGE = 3  # Up to this many show only their script.
FEWEST_NEW_WORDS = 3
MOST_FINDINGS = 6
SUSPECT_SHARE = 0.5  # Words are marked in the statements that are at least this share as risky as the worst.

_EMPTY = FRAMING | {""}
_NEED_A_LOOK = NEGATORS | DAY_WORDS


class Compared(NamedTuple):
    statements: list[Statement]
    copied: int = 0  # The other sentences, which are in the source to the letter and so carry no risk.
    settled: bool = False  # Only their figures were compared.


def check(
    answer: str,
    given: Any,
    *,
    sourced: bool | None = None,
    texts: Mapping[str, Text] | None = None,
    chat: list[Message] | None = None,
) -> Grounding:
    """Whether `answer` says something that `given`, a model's whole input, does not support.

    `sourced` says whether the input holds source material, where the caller knows. `texts` are the trace's, and
    `chat` is the messages in `given`: what the caller has read already is not read again.
    """
    if sourced is False or given is None:
        return Grounding()
    source = Source(given, texts, chat)
    compared = compare(answer, source, sourced=sourced)
    result = _judge(compared)
    if not result.findings:
        return result
    if sets_another_task(source):  # Asked last, as few answers get this far.
        return Grounding()
    first = result.findings[0]
    result.message = f"“{answer[first.start : first.end]}” {first.reason}."
    return result


def _judge(compared: Compared) -> Grounding:
    found = compared.statements
    values = [finding for each in found for finding in each.findings]
    if compared.settled:
        worst = [finding for finding in values if finding.hard][:MOST_FINDINGS]
        return Grounding(score=SETTLED_SCORE, ungrounded=True, hard=True, findings=worst)
    doubt = _doubt(compared)
    if not (doubt or values):
        return Grounding()
    risks = [chance(weights.STATEMENT, each.weigh()) for each in found]
    score = chance(weights.ANSWER, answer_features(compared, risks))
    hard_kinds = {finding.kind for finding in values if finding.hard}
    is_brief = len(found) + compared.copied <= BRIEF
    hard = "number" in hard_kinds or (bool(hard_kinds) and (is_brief or score >= weights.SURE))
    if hard:
        score = max(score, HARD_SCORE)
    elif doubt < CLEAR:
        score = min(score, THIN_SCORE if doubt and _is_enough(found, score) else THRESHOLD / 2)
    threshold = THRESHOLD_FOR_DATA if found[0].source.fields.by_word else THRESHOLD
    findings = _findings(found, risks, hard=hard) if score >= threshold else []
    return Grounding(score=score, ungrounded=bool(findings), hard=hard, findings=findings)


def compare(answer: str, source: Source, *, sourced: bool | None = None, whole: bool = False) -> Compared:
    """Each statement of the answer with its features, or none where there is nothing to be faithful to.

    `whole` reads on after the matter is settled, as fitting needs the answers with the most to learn from.
    """
    if _only_repeats(answer, source):
        return Compared([])
    said = Answer(answer, source.text)
    stated = said.statements()
    first = list(islice(stated, 2))
    if not first or not (sourced or holds_material(source)):
        return Compared([])
    alone = len(first) == 1 and not (said.copied or said.declines)
    working, found, missing = Working(said.text, source), [], 0
    for start, text, plain in chain(first, stated):
        found.append(each := Statement(start, text, plain, source, working))
        each.bare = alone and len(each.sequence) <= LONGEST_BARE_ANSWER
        each.compare_figures()
        missing += sum([finding.hard and finding.kind == "number" for finding in each.findings])
        if missing >= SETTLED and not whole:
            return Compared(found, len(said.copied), settled=True)
    spoken = _language_of(found, said) if any(each.novel for each in found) else "English"
    for each in found:
        if spoken:
            each.compare_words(spoken)
        else:
            each.novel = set()
    return Compared(found, len(said.copied))


def _only_repeats(answer: str, source: Source) -> bool:
    """Whether it has the source's own words and numbers, and nothing that they could be turned against."""
    if len(answer) > LONGEST_SHORT_ANSWER:
        return False
    own = source.words_of(answer)
    if not _EMPTY.issuperset(map(stem, filterfalse(source.vocabulary.__contains__, own))):
        return False
    if not (_NEED_A_LOOK.isdisjoint(own) and are_repeated(answer, own, source)):
        return False
    is_denied = not NEGATORS.isdisjoint(source.vocabulary) and not source.negated.isdisjoint(pairwise(stems(own)))
    return not is_denied and source.fields.by_word.keys().isdisjoint(own)


def _language_of(found: list[Statement], said: Answer) -> str | None:
    """None where it is not that of the source."""
    source = found[0].source
    spoken = language(source.words_of(said.text))
    size = sum(term >= "a" for each in found for term in each.content)  # Digits sort before letters.
    mostly_new = 2 * sum(len(each.novel) for each in found) > size
    if mostly_new and _is_translated(found, spoken, source.language):
        return None
    if spoken == "English" and not found[0].bare and all(ENGLISH.isdisjoint(each.words) for each in found):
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
    for name in weights.AVERAGED:
        features[name] = sum([each.features.get(name, 0) for each in found]) / size
    return features


def chance(fitted: dict[str, float], features: dict[str, float]) -> float:
    odds = fitted["bias"] + sum([fitted.get(name, 0) * value for name, value in features.items()])
    return 1 / (1 + exp(-min(odds, 20)))


def _doubt(compared: Compared) -> float:
    """The weights were fitted to long answers. In a short one, a new word or two is far more often a turn of phrase."""
    found = compared.statements
    if not any(each.novel or each.findings for each in found):
        return 0
    # Once the question is answered from the source, the sentences around the answer are mostly manner.
    answered = compared.copied or any(each.has_value or (each.content and not each.novel) for each in found)
    doubt = sum([each.doubt(1 if answered else 0) for each in found])
    return max(doubt, len(found[0].working.answer) > LONGEST_SHORT_ANSWER)


def _is_enough(found: list[Statement], score: float) -> bool:
    new_words = sum([len(each.novel - GENERAL) * each.weight for each in found])
    return score >= weights.SURE or new_words >= FEWEST_NEW_WORDS or any(each.findings for each in found)


def _findings(found: list[Statement], risks: list[float], *, hard: bool) -> list[Finding]:
    """Values first. New words fill the places that are left, unless a value has settled the matter."""
    ranked = sorted(zip(risks, found, strict=True), key=lambda pair: -pair[0])
    findings = [finding for _, each in ranked for finding in each.findings]
    findings.sort(key=lambda finding: (not finding.hard, finding.kind == "content", finding.kind != "number"))
    least = SUSPECT_SHARE * max(risks)
    for risk, each in () if hard else ranked:
        if len(findings) < MOST_FINDINGS and (risk >= least or not findings):
            findings += each.unsupported_words()
    return findings[:MOST_FINDINGS]
