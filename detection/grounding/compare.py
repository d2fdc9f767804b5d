"""Compares one statement with the source, giving named features and the values that it found unsupported."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import log1p

from detection.grounding import lexicon
from detection.grounding.figures import SPELLED_WORDS, figures, unit_after
from detection.grounding.findings import Finding, Kind
from detection.grounding.source import Source
from detection.grounding.timetable import misstated
from detection.grounding.words import FRAMING, NOT, is_unspaced, locate, stems, terms, words

_NAME = re.compile(r"[^\W\d_a-z][^\W_]+(?:[ -][^\W\d_a-z][^\W_]+)*")
_DIGIT = re.compile(r"\d")
_CALENDAR = frozenset(terms(" ".join(lexicon.DAYS + lexicon.MONTHS)))
_TITLES = frozenset(terms("mr mrs ms doctor president senator fahrenheit celsius am pm ai id"))
LONGEST_BARE_ANSWER = 4  # In terms.


class Comparison:
    def __init__(self, start: int, text: str, source: Source, *, alone: bool = False, translated: bool = False) -> None:
        """`alone`: this is the whole answer. `translated`: it is in another language than the source."""
        self.start, self.text, self.source = start, text, source
        self.features: dict[str, float] = {}
        self.findings: list[Finding] = []
        self.words = words(text)
        self.sequence = stems(self.words)
        self.present = set(self.sequence)
        self.content = self.present - FRAMING
        self.bare = alone and len(self.sequence) <= LONGEST_BARE_ANSWER
        self.novel = set() if translated else self._novel()
        self._check_figures()
        if translated:
            return
        if self.novel:
            self._check_names()
        self._check_wording()
        self._check_negation()
        if source.fields.by_term:
            self._check_fields()
        if source.timetable and (stretch := misstated(text, source.timetable)):
            self._find("wrong_hours", *stretch, "time", "differs from the hours in the input")

    def unsupported_words(self) -> Iterator[Finding]:
        for start, end in locate(self.text, self.novel):
            if not any(found.start < self.start + end and self.start + start < found.end for found in self.findings):
                yield Finding(self.start + start, self.start + end, "content", "is not in the input")

    def _find(self, feature: str, start: int, end: int, kind: Kind, reason: str, *, hard: bool = False) -> None:
        self.features[feature] = 1
        self.findings.append(Finding(self.start + start, self.start + end, kind, reason, hard))

    def _novel(self) -> set[str]:
        novel = {term for term in self.content - self.source.terms if not term[0].isdigit()}
        if not novel.isdisjoint(_CALENDAR):
            novel -= set(stems(list(self.source.figures.months)))
        return novel

    def _check_wording(self) -> None:
        if not self.content:
            self.features["no_content"] = 1
            return
        pairs = list(pairwise(self.sequence))
        loose = len(pairs) - sum(map(self.source.pairs.__contains__, pairs))
        weight = 0.4 if is_unspaced(self.text) else 1  # A new word there makes two or three new pairs of characters.
        novel = len(self.novel) * weight
        self.features |= {
            "novel_terms": log1p(novel),
            "novel_share": novel / (len(self.content) * weight + 1),
            "new_pairs": log1p(loose * weight),
            "new_pair_share": loose / (len(pairs) + 1),
        }

    def _check_figures(self) -> None:
        spelled = not SPELLED_WORDS.isdisjoint(self.words)
        if not spelled and not _DIGIT.search(self.text):
            return
        known = self.source.figures
        for figure in figures(self.text, spelled=spelled):
            if known.states(figure, self.text):
                continue
            span = figure.start, figure.end
            if figure.reading.is_time:
                self._find("missing_time", *span, "time", "is not a time in the input", hard=True)
            elif known.yields(figure, self.text):
                self.features["derived_number"] = 1
            elif figure.is_count and not self.bare and not self._is_counted_otherwise(unit_after(self.text, figure)):
                self._find("missing_count", *span, "number", "is not a number in the input")
            else:
                self._find("missing_number", *span, "number", "is not a number in the input", hard=True)

    def _is_counted_otherwise(self, unit: str) -> bool:
        """Whether the source puts a number of its own before this word."""
        own = terms(unit)
        return bool(own) and any(after == own[0] and before.isdigit() for before, after in self.source.pairs)

    def _check_names(self) -> None:
        text = self.text
        if text[1:].islower() and not self.bare:
            return
        heading = text.find(":", 0, 60) if not self.bare else -1
        for match in _NAME.finditer(text, heading + 1):
            name = match[0]
            if not name[0].isupper() or (match.start() and text[match.start() - 1].isalpha()):
                continue
            own = terms(name)
            missing = self.novel.intersection(own) - _TITLES
            opens = not text[heading + 1 : match.start()].strip(" *\"'“(")
            if opens and not self.bare and len(own) < 2:
                continue
            if not missing or self._is_another_form(name, missing):
                continue
            partly = len(missing) < len(own)
            if opens and partly and missing == {own[0]} and not self.bare:
                continue
            hard = self.source.is_english or self.bare or len(missing) > 1
            feature = "partly_missing_name" if partly else "missing_name"
            kind: Kind = "time" if missing <= _CALENDAR else "name"
            self._find(
                feature, *match.span(), kind, "is not named in the input", hard=hard and (self.bare or not partly)
            )

    def _is_another_form(self, name: str, missing: set[str]) -> bool:
        source = self.source
        if name.isupper() and len(name) > 1 and name in source.initials:
            return True
        if len(name) > 4 and not self.bare and all(term[:4] in source.roots for term in missing):
            return True
        initials = "".join(filter(str.isupper, name))
        if len(initials) > 1:
            return initials in source.capitals or "".join(words(name)) in source.vocabulary
        return any(short[0] == name[0] and re.match(".*".join(short), name.upper()) for short in source.capitals)

    def _check_negation(self) -> None:
        """A statement that follows the source word for word, but for a negator."""
        source, own = self.source, self.sequence
        if NOT in self.present:
            for before, term, after, then in zip(["", *own], own, own[1:], [*own[2:], ""], strict=False):
                follows = (before, after) in source.pairs or (after, then) in source.pairs
                if term == NOT and follows and after not in source.denied and before not in source.denied:
                    self._find_negation("added_negation", {NOT, after}, "denies what the input states")
        elif NOT in source.terms:
            for before, after in pairwise(own):
                if (
                    (before, NOT) in source.pairs
                    and (NOT, after) in source.pairs
                    and (before, after) not in source.pairs
                ):
                    self._find_negation("dropped_negation", {before, after}, "states what the input denies")

    def _find_negation(self, feature: str, wanted: set[str], reason: str) -> None:
        for stretch in locate(self.text, wanted)[:1]:
            self._find(feature, *stretch, "negation", reason)

    def _check_fields(self) -> None:
        for field, wanted, denied, in_group in self.source.fields.disputed(self.text, self.present):
            # The key itself is one use of the word. Another is prose, which may say otherwise than the field.
            in_prose = self.source.sequence.count(field.name[-1]) > (
                len(field.name) == 1 and field.key.lower().startswith(field.name[-1][:3])
            )
            state = {True: "true", False: "false", None: "null"}[field.state]
            feature = (
                f"{state}_field"
                + ("_denied" if denied and state == "null" else "")
                + ("_in_prose" if in_prose else "")
                + ("" if in_group else "_loose")
            )
            for stretch in locate(self.text, wanted)[:1]:
                self._find(feature, *stretch, "field", f"is at odds with the input, where {field.key} is {state}")
