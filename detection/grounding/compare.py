"""Compares one statement with the source, giving named features and the values that it found unsupported."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import log1p

from detection.grounding.figures import SPELLED_WORDS, Figure, figures, unit_after
from detection.grounding.findings import Finding, Kind
from detection.grounding.lexicon import SCALES
from detection.grounding.names import CALENDAR, new_names
from detection.grounding.source import Source
from detection.grounding.timetable import misstated
from detection.grounding.words import FRAMING, GENERAL, NOT, is_unspaced, locate, stem, stems, terms_of, words

LONGEST_BARE_ANSWER = 4  # In terms.
PASSAGE = 12  # The terms on either side of a match that count as the same place in the source.
VERBATIM = 0.7  # The share of its pairs of terms that a statement takes from the source, when it quotes.
FOREIGN_WEIGHT = 0.5  # Only English has lists of the words that paraphrase brings along.

_AFTER_A_NAME = re.compile(r"\b(?:in|at|to|from|near|for|of) [A-Z]\w+(?: [A-Z]\w+)?, $")
_DIGIT = re.compile(r"\d")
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
    def __init__(self, start: int, text: str, plain: list[str], source: Source) -> None:
        self.start, self.text, self.source = start, text, source
        self.features: dict[str, float] = {}
        self.findings: list[Finding] = []
        self.words = plain
        self.sequence = stems(self.words)
        self.present = set(self.sequence)
        self.content = self.present - FRAMING
        self.novel = self._novel()
        self.bare = False

    def compare(self, *, alone: bool = False, language: str = "English") -> None:
        """`alone`: this statement is the whole answer."""
        self.bare = alone and len(self.sequence) <= LONGEST_BARE_ANSWER
        self.compare_figures()
        if self.novel:
            self.compare_names(language)
        self._compare_wording(1 if language == "English" else FOREIGN_WEIGHT)
        if not self.source.fields.by_word.keys().isdisjoint(self.words):
            self._compare_fields()
        if self.source.timetable and (stretch := misstated(self.text, self.words, self.source.timetable)):
            self._find("wrong_hours", *stretch, "time", "differs from the hours in the input")
        if self.bare and not self.findings and self.content and self.content == self.novel - GENERAL:
            for stretch in locate(self.text, self.novel):
                self._find("missing_name", *stretch, "content", "is not in the input", hard=True)

    def unsupported_words(self) -> Iterator[Finding]:
        for start, end in locate(self.text, self.novel - GENERAL or self.novel):
            start, end = self.start + start, self.start + end
            if not any(found.start < end and start < found.end for found in self.findings):
                yield Finding(start, end, "content", "is not in the input")

    def _find(self, feature: str, start: int, end: int, kind: Kind, reason: str, *, hard: bool = False) -> None:
        self.features[feature] = 1
        if hard:
            self.features["hard"] = 1
        self.findings.append(Finding(self.start + start, self.start + end, kind, reason, hard))

    def _novel(self) -> set[str]:
        source = self.source
        novel = {term for term in self.content - source.terms if not term[0].isdigit()}
        if not novel:
            return novel
        if "-" in self.text:  # Wi-Fi is WiFi.
            for first, second in pairwise(self.words):
                if first + second in source.vocabulary:
                    novel -= {stem(first), stem(second)}
        if not novel.isdisjoint(CALENDAR):
            novel -= set(stems(list(source.figures.calendar)))
        if is_unspaced(self.text):  # A pair of characters may only straddle two words that the source has.
            padded = ["", *self.sequence, ""]
            for before, term, after in zip(padded, padded[1:], padded[2:], strict=False):
                if is_unspaced(term) and (term[0] in SCALES or (before in source.terms and after in source.terms)):
                    novel.discard(term)
        return novel

    def compare_figures(self) -> None:
        spelled = not SPELLED_WORDS.isdisjoint(self.words)
        if spelled or _DIGIT.search(self.text):
            for figure in figures(self.text, spelled=spelled):
                self.features["has_number"] = 1
                if not (self.source.figures.states(figure, self.text) or self._is_whole_week(figure)):
                    self._judge_figure(figure)
                self.novel.difference_update(terms_of(self.text[figure.start : figure.end]))

    def _is_whole_week(self, figure: Figure) -> bool:
        """The 7 of "7 days a week", which the timetable is left to judge."""
        return bool(self.source.timetable) and figure.reading.values == (7,) and unit_after(self.text, figure) == "day"

    def _judge_figure(self, figure: Figure) -> None:
        known, span = self.source.figures, (figure.start, figure.end)
        if figure.reading.is_time:
            self._find("missing_number", *span, "time", "is not a time in the input", hard=True)
        elif known.yields(figure, self.text):
            self.features["derived_number"] = 1
            self.novel.difference_update(terms_of(unit_after(self.text, figure)))
        elif figure.is_count and not self.bare and unit_after(self.text, figure) not in known.counted:
            self._find("missing_count", *span, "number", "is not a number in the input")
        else:
            self._find("missing_number", *span, "number", "is not a number in the input", hard=True)

    def compare_names(self, language: str = "English") -> None:
        if not self.bare and self.text[1:].islower():
            return
        for start, end, own, missing in new_names(self.text, self.novel, self.source, bare=self.bare):
            if not missing:
                self.novel -= own
                continue
            if language != "English" and not self.bare and not self.text[:start].strip(" *\"'“(¡¿«„"):
                # Only English has lists of ordinary words, and any word takes a capital at the start of a sentence.
                missing = missing - set(terms_of(self.text[start:end].partition(" ")[0]))
            if self.bare or len(missing) > (language == "German"):  # There every noun has a capital.
                kind: Kind = "time" if missing <= CALENDAR else "name"
                hard = not missing <= GENERAL and (self.bare or missing == own or len(missing) > 1)
                hard = hard and not (kind == "name" and self._is_incidental(start))
                self._find("missing_name", start, end, kind, "is not named in the input", hard=hard)

    def _is_incidental(self, start: int) -> bool:
        """A heading or a signature, or the France of "Paris, France"."""
        if not self.bare and self.text.istitle() and not self.text.endswith("."):
            return True
        return _AFTER_A_NAME.search(self.text, max(start - 30, 0), start) is not None

    def _compare_wording(self, weight: float) -> None:
        source, own = self.source, self.sequence
        places = list(filter(None, map(source.pairs.get, pairwise(own))))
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
            if (
                not specific
                and (source.negated or NOT in self.present)
                and len(places) >= VERBATIM * (len(own) - 1) - 2
            ):
                self._compare_negation()
        if source.fields.by_word:
            features["structured"] = 1
            if specific:
                things = {word for word in self.words if stem(word) in specific and not word.endswith(_ABSTRACT)}
                features["things_beyond_data"] = log1p(weight * sum(word[:4] not in source.roots for word in things))

    def _compare_negation(self) -> None:
        """For a statement that follows the source nearly word for word."""
        source, own = self.source, self.sequence
        if NOT not in self.present:
            for pair in sorted(source.negated.intersection(pairwise(own))):
                if not source.asserts(*pair):
                    self._find_negation(set(pair), "states what the input denies")
            return
        for before, term, after in zip(own, own[1:], own[2:], strict=False):
            if term == NOT and after not in source.denied and source.asserts(before, after):
                self._find_negation({NOT, after}, "denies what the input states")

    def _find_negation(self, wanted: set[str], reason: str) -> None:
        for stretch in locate(self.text, wanted)[-1:]:
            self._find("flipped_negation", *stretch, "negation", reason, hard=True)

    def _compare_fields(self) -> None:
        for field, word, in_group in self.source.fields.disputes(self.text, self.present):
            # Prose beside the fields, such as a review or a note, may rightly say otherwise than they do.
            if self.source.counts[word] > words(field.key).count(word):
                feature = "field_against_prose" if in_group else ""
            else:
                feature = "wrong_field"
            state = {True: "true", False: "false", None: "null"}[field.state]
            reason = f"is at odds with the input, where {field.key} is {state}"
            hard = feature == "wrong_field" and in_group and field.state is not None
            for stretch in locate(self.text, set(stems([word, *field.name])))[:1] if feature else ():
                self._find(feature, *stretch, "field", reason, hard=hard)
