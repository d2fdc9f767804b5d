"""Compares one statement with the source, giving named features and the values that it found unsupported."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import log1p

from detection.grounding import denials, names
from detection.grounding.antonyms import has_pole, opposite
from detection.grounding.contradictions import Answered
from detection.grounding.fields import Field
from detection.grounding.findings import Finding, Kind
from detection.grounding.lexicon import FRAMING, GENERAL
from detection.grounding.names import CALENDAR, Name
from detection.grounding.remarks import is_remark, is_verdict
from detection.grounding.source import Source
from detection.grounding.timetable import DAY_WORDS, misstated
from detection.lazy import lazy
from detection.text import Text
from detection.text.dates import NO_YEAR, calendar_names, months
from detection.text.figures import MISSING
from detection.text.lexicon import NEGATORS
from detection.text.units import SCALES
from detection.text.values import YEAR_AND_MONTH, Value
from detection.text.words import NOT, is_unspaced, locate, stem, stems, stems_of, tokenise

LONGEST_BARE_ANSWER = 4  # In terms.
PASSAGE = 12  # The terms on either side of a match that count as the same place in the source.
VERBATIM = 0.7  # The share of its pairs of terms that a statement takes from the source, when it quotes.
FOREIGN_WEIGHT = 0.5  # Only English has lists of the words that paraphrase brings along.
UNSPACED_WEIGHT = 0.3  # A new word there makes about two new pairs of characters.
# The new words that a statement may have and still be a turn of phrase.
SPARE_IN_A_REMARK, SPARE_BESIDE_A_VALUE = 4, 2
CLEAR = 3  # This much doubt, counted in new words, is no accident of phrasing.

_KINDS: dict[str, Kind] = {"number": "number", "date": "time", "time": "time", "code": "name"}
_LATELY = re.compile(r"\b(?:last|this|next) (?:year|quarter|month)\b", re.I)  # The model knows what year that is.
_AFTER_A_NAME = re.compile(r"\b(?:in|at|to|from|near|for|of) [A-Z]\w+(?: [A-Z]\w+)?, $")
_ABSTRACT = (
    "ly",
    "ed",
    "ing",
    "tion",
    "tions",
    "ive",
    "ful",
    "ity",
    "ness",
    "able",
    "ous",
    "ment",
    "ize",
    "ate",
    "ates",
)


class Statement:
    """Figures are compared first, then words. Only a statement in doubt is weighed."""

    def __init__(self, start: int, text: str, plain: list[str], source: Source, answer: Answered | None = None) -> None:
        self.start, self.text, self.words, self.source = start, text, plain, source
        self.answer = answer or Answered(Text(text), source)
        self.sequence = stems(plain)
        self.content = set(self.sequence) - FRAMING
        self.features: dict[str, float] = {}
        self.findings: list[Finding] = []
        self.bare = False  # It is the whole answer, and a few words long.
        self.weight = 1.0  # Of each new word.
        self.has_value = False  # A figure of its own is the source's, or follows from it.
        self.suspicion = 0  # The doubt that its findings raise.

    @lazy
    def is_remark(self) -> bool:
        return is_remark(self.text, self.words) or self._is_heading

    @property
    def _is_heading(self) -> bool:
        before = self.answer.text.raw[max(self.start - 4, 0) : self.start]
        return "# " in before or (self.text.istitle() and not self.bare and not self.text.endswith("."))

    def doubt(self, spare: int) -> float:
        """How many new words it has beyond those that its kind of sentence brings along, with what else was found."""
        words = len(self.novel - GENERAL) * self.weight
        new = words - (SPARE_BESIDE_A_VALUE if self.has_value else spare)
        if new > 0 and self.is_remark:
            new = words - SPARE_IN_A_REMARK
        return max(new, 0) + self.suspicion

    def compare_words(self, language: str) -> None:
        if self.bare and is_verdict(self.text, self.sequence):
            self.bare, self.is_remark = False, True
        if language != "en":
            self.weight = UNSPACED_WEIGHT if is_unspaced(self.text) else FOREIGN_WEIGHT
        if self.novel:
            self.compare_names(language)
        if self.novel <= GENERAL and (NOT in self.sequence or not NEGATORS.isdisjoint(self.source.vocabulary)):
            self._compare_negation()
        may_overrule = self.answer.says_yes and "flipped_negation" not in self.features
        if may_overrule and (denial := denials.overruled(Text(self.text), self.source)):
            stretches = locate(self.text, denial.terms)
            place, rival = (stretches[0][0], stretches[-1][1]), ("", denial.sentence)
            self._find("flipped_negation", *place, "negation", "is denied", hard=self.source.is_fresh, rival=rival)
        if has_pole(self.words, self.sequence) and (found := opposite(Text(self.text), self.answer.text, self.source)):
            [stretch, *_] = locate(self.text, {found.term}) or [(0, len(self.text))]
            self._find(
                "opposite", *stretch, "opposite", "is the opposite of the input", hard=True, rival=("", found.instead)
            )
        if (fields := self.source.fields.by_word) and not fields.keys().isdisjoint(self.words):
            self._compare_fields()
        table = not DAY_WORDS.isdisjoint(self.words) and self.source.timetable
        if table and (hours := misstated(self.text, table)):
            self._find("wrong_hours", *hours, "time", "differs from the hours in the input")
        is_new = self.bare and not self.findings and self.content and self.content == self.novel - GENERAL
        if is_new and not self.is_remark and (places := locate(self.text, self.novel)):
            self._find("missing_name", places[0][0], places[-1][1], "content", "is not in the input", hard=True)

    def unsupported_words(self) -> Iterator[Finding]:
        for start, end in locate(self.text, self.novel - GENERAL or self.novel):
            start, end = self.start + start, self.start + end
            if not any(found.start < end and start < found.end for found in self.findings):
                yield Finding(start, end, "content", "is not in the input")

    def _find(
        self,
        feature: str,
        start: int,
        end: int,
        kind: Kind,
        reason: str,
        *,
        hard: bool = False,
        doubt: int = CLEAR,
        rival: tuple[str, str] = ("", ""),
    ) -> None:
        self.features[feature] = 1
        self.suspicion += doubt
        if hard:
            self.features["hard"] = 1
        self.findings.append(Finding(self.start + start, self.start + end, kind, reason, hard, *rival))

    @lazy
    def novel(self) -> set[str]:
        """The terms that the source lacks, but for those of figures."""
        source = self.source
        if source.vocabulary.issuperset(self.words):
            return set()
        novel = {term for term in self.content - source.terms if term >= "a"}  # Digits sort before letters.
        for value in self.values if novel else ():
            novel.difference_update(stems_of(value.phrase if value.unit else value.written))
        if not novel:
            return novel
        if "-" in self.text:  # Wi-Fi is WiFi.
            for first, second in pairwise(self.words):
                if first + second in source.vocabulary:
                    novel -= {stem(first), stem(second)}
        if not novel.isdisjoint(CALENDAR):
            novel.difference_update(stems_of(" ".join(self._calendar_words())))
        if is_unspaced(self.text):  # A pair of characters may only straddle two words that the source has.
            padded = ["", *self.sequence, ""]
            for before, term, after in zip(padded, padded[1:], padded[2:], strict=False):
                if is_unspaced(term) and (term[0] in SCALES or (before in source.terms and after in source.terms)):
                    novel.discard(term)
        return novel

    def _calendar_words(self) -> Iterator[str]:
        """The months and weekdays that the source names, or that its dates and this statement's fall on."""
        month_names, day_names = calendar_names()
        days = self.source.figures.days.union(*(value.days for value in self.values))
        found = [month_names[day.month - 1] for day in days]
        found += (day_names[day.weekday()] for day in days if day.year != NO_YEAR)
        found += (month_names[months()[word] - 1] for word in self.source.vocabulary & months().keys())
        found += (
            month_names[int(v.written[5:]) - 1]
            for v in self.source.figures.of_kind("code")
            if YEAR_AND_MONTH.fullmatch(v.written)
        )
        found += (name for name in day_names if not self.source.vocabulary.isdisjoint((name, name[:3])))
        return (form for name in found for form in (name, name[:3]))

    @lazy
    def values(self) -> list[Value]:
        """Those of the answer that stand in it, and were not blanked as pointers to a passage or a scale."""
        start, end = self.start, self.start + len(self.text)
        return [
            v for v in self.answer.text.values if start <= v.start < end and not self.text[v.start - start].isspace()
        ]

    def compare_figures(self) -> None:
        for value in self.values:
            self.features["has_number"] = 1
            support, place = self.answer.supports[value], (value.start - self.start, value.end - self.start)
            kind = _KINDS[value.kind]
            if original := self.answer.garbled(value) or self.answer.loss_told_as_gain(value):
                self._contradict(value, original)
            elif support is not MISSING and not self.answer.is_coincidence(value):
                self.has_value = True
                if support.how == "derived":
                    self.features["derived_number"] = 1
                elif mixed := self.answer.mix_up(value):
                    named = mixed[1]
                    self._find(
                        "mix_up",
                        *place,
                        "mix_up",
                        "belongs to something else in the input",
                        hard=named,
                        doubt=CLEAR * named,
                        rival=(value.phrase, mixed[0].phrase),
                    )
            elif slip := self.answer.miscalculation(value):
                right = f"{slip[0]:,.2f}".removesuffix(".00")
                self._find(
                    "contradicted",
                    *place,
                    "sum",
                    f"should be {right}, going by {' and '.join(each.phrase for each in slip[1])}",
                    hard=True,
                )
            elif rival := self.answer.contradiction(value):
                self._contradict(value, rival)
            elif (value.is_count or (value.is_year and _LATELY.search(self.source.question.raw))) and not self.bare:
                self.features["missing_count"] = 1
            else:
                self._find(f"missing_{kind}", *place, kind, "is not in the input", doubt=CLEAR if self.bare else 1)

    def _contradict(self, value: Value, rival: Value) -> None:
        # The same digits differ only by what their field says of them.
        is_same = rival.key and rival.kind == "number" and rival.unscaled == value.unscaled
        sign = "-" * rival.raw.endswith((":-", " -"), 0, rival.start)
        instead = sign + (f"{rival.phrase} under {'_'.join(rival.key)}" if is_same else rival.phrase)
        place, reason = (value.start - self.start, value.end - self.start), f"is not what the input says: “{instead}”"
        self._find("contradicted", *place, _KINDS[value.kind], reason, hard=True, rival=(value.phrase, instead))

    def compare_names(self, language: str = "en") -> None:
        if not self.bare and self.text[1:].islower():
            return
        for name in names.new_names(self.text, self.novel, self.source, bare=self.bare):
            start, _, own, missing = name
            if not missing or (self.has_value and names.is_assumed_unit(name, self.source)):
                self.novel -= own
                continue
            if language != "en" and not self.bare and names.starts_afresh(self.text, start):
                # Only English has lists of ordinary words, and any word takes a capital at the start of a sentence.
                missing = missing - set(stems_of(self.text[start : name.end].partition(" ")[0]))
            # In German every noun has a capital.
            if len(missing) > (language == "de") or (self.bare and len(self.words) <= LONGEST_BARE_ANSWER):
                self._judge_name(name._replace(missing=missing))

    def _judge_name(self, name: Name) -> None:
        """A well-known name may be added. One that half matches the source's, or is the whole answer, is wrong."""
        start, end, own, missing = name
        kind: Kind = "time" if missing <= CALENDAR else "name"
        if missing <= GENERAL or (kind == "name" and self._is_incidental(name)):
            hard, doubt = False, 0
        else:
            hard = self.bare or names.is_altered(self.text, name, self.source)
            doubt = CLEAR if hard else 1 + (missing == own)
        self._find("missing_name", start, end, kind, "is not named in the input", hard=hard, doubt=doubt)

    def _is_incidental(self, name: Name) -> bool:
        """A heading, a place to turn to for more, or the France of "Paris, France"."""
        if self._is_heading or (self.is_remark and names.is_referral(self.text, name)):
            return True
        return _AFTER_A_NAME.search(self.text, max(name.start - 30, 0), name.start) is not None

    @lazy
    def _places(self) -> list[int]:
        """Where the source has each of its pairs of terms."""
        return list(filter(None, map(self.source.pairs.get, pairwise(self.sequence))))

    def weigh(self) -> dict[str, float]:
        """Its features, with those of its wording."""
        source, own, places, weight = self.source, self.sequence, self._places, self.weight
        specific = self.novel - GENERAL
        size = len(self.content) + 1
        features = self.features
        features["specific_terms"] = log1p(len(specific) * weight)
        features["specific_share"] = len(specific) * weight / size
        if self.content:  # Fields have no word order for a sentence to keep.
            name = "new_pairs_from_data" if source.fields.by_word else "new_pairs"
            features[name] = (len(own) - 1 - len(places)) / len(own)
        if places:
            middle = sorted(places)[len(places) // 2]
            nearby = self.content.intersection(source.sequence[max(middle - PASSAGE, 0) : middle + PASSAGE])
            features["one_passage"] = len(nearby) / size
        if source.fields.by_word:
            features["structured"] = 1
            if specific:
                things = {word for word in self.words if stem(word) in specific and not word.endswith(_ABSTRACT)}
                features["things_beyond_data"] = log1p(weight * sum(word[:4] not in source.roots for word in things))
        return features

    def _compare_negation(self) -> None:
        """For a statement that follows the source nearly word for word. A zero is rightly told with a negator."""
        source, own = self.source, self.sequence
        if len(own) < 2 or (NOT not in own and source.negated.isdisjoint(pairwise(own))):
            return
        if len(self._places) < max(VERBATIM * (len(own) - 1) - 1 - (NOT in own), 1):  # A negator breaks pairs.
            return
        if NOT not in own:
            for pair in sorted(source.negated.intersection(pairwise(own))):
                if source.denies(*pair) and not source.asserts(*pair):
                    self._find_negation(set(pair), "states what the input denies")
            return
        for before, term, after in zip(own, own[1:], own[2:], strict=False) if "0" not in source.vocabulary else ():
            is_a_field = any(stem(word) == after for word in source.fields.by_word)  # Which may be false.
            if term == NOT and after not in source.denied and not is_a_field and source.asserts(before, after):
                self._find_negation({NOT, after}, "denies what the input states")

    def _find_negation(self, wanted: set[str], reason: str) -> None:
        for stretch in locate(self.text, wanted)[-1:]:
            self._find("flipped_negation", *stretch, "negation", reason, hard=self.source.is_fresh)

    def _affirms(self, field: Field, word: str) -> bool:
        """Whether the answer is a yes to the question of that very field."""
        return field.state is False and word in self.source.question.words and self.answer.says_yes

    def _compare_fields(self) -> None:
        for field, word, in_group in self.source.fields.disputes(self.text, set(self.sequence)):
            # Prose beside the fields, such as a review or a note, may rightly say otherwise than they do.
            if self.source.counts[word] > tokenise(field.key).count(word) and not self._affirms(field, word):
                feature = "field_against_prose" if in_group else ""
            else:
                feature = "wrong_field"
            state = {True: "true", False: "false", None: "null"}[field.state]
            reason = f"is at odds with the input, where {field.key} is {state}"
            hard = feature == "wrong_field" and in_group and field.state is not None and self.source.is_fresh
            hard = hard and (word not in self.source.question.words or self._affirms(field, word) or not self.has_value)
            hard = hard and self.answer.text.words.count(word) <= self.words.count(word)  # Elsewhere it may agree.
            for stretch in locate(self.text, set(stems([word, *field.name])))[:1] if feature else ():
                self._find(feature, *stretch, "field", reason, hard=hard)
