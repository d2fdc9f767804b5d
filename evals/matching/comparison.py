"""Looks for each fact of an expected answer in an answer: affirmed or denied alike, with no rival in its place.

The encoder only offers synonyms. To it "rose 12%" and "fell 12%" are nearly one sentence, so it never decides alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, islice

from detection.readers.encoder import Encoder
from detection.text import Text
from detection.text.units import SCALES, unit_of
from detection.text.words import stems_of
from evals.matching import amounts
from evals.matching.clauses import Clause, Word, are_forms_of_one, read
from evals.matching.relations import (
    are_hyphenated,
    are_rivals,
    content,
    is_ruled_out,
    is_two_sided,
    joined,
    meaning,
    role,
    share_a_root,
    side,
)
from evals.matching.vocabulary import ARTICLES, AUXILIARIES, SYMMETRIC

# Cosines, chosen on benchmarks/answer_pairs/tuning.txt.
SAME_WORD, RELATED_WORD, SAME_PASSAGE = 0.8, 0.55, 0.8
WORDS_PER_OMISSION = 6  # A long answer may omit one plain word in this many, if the encoder finds the rest similar.
MOST_ENCODED, MOST_MENTIONS, MOST_RIVALS, LONGEST_SWAP = 100, 20, 100, 5
BOUNDS = ("after", "beyond", "past", "until")
RATES = ("per", "a", "each")


def _words(clauses: Iterable[Clause]) -> list[Word]:
    return [word for clause in clauses for word in clause.words]


class Comparison:
    def __init__(self, answer: str, expected: str, question: str, encoder: Encoder | None) -> None:
        self.answer, self.expected, self.encoder = answer, expected, encoder
        language = Text(f"{question} {expected} {answer}").language
        self.clauses, self.asked = read(expected, language), _words(read(question, language))
        doubts = any(clause.doubts for clause in self.clauses)
        self.said = _words(clause for clause in read(answer, language) if doubts or not clause.doubts)
        self.facts = [word for word in _words(self.clauses) if word.sense or not word.is_filler]
        self.topic = {meaning(word) for word in self.asked if not word.is_light}
        self.known = self.topic | set(map(meaning, self.facts))
        self.asks_yes_or_no = bool(self.asked) and self.asked[0].key in AUXILIARIES
        self.scale = max((SCALES.get(word.text.removesuffix("s"), 1) for word in self.asked), default=1)
        self.offers_a_choice = any(word.key == "or" for word in self.asked)
        self.agreed = False  # Both say yes, or both say no.
        self.index: defaultdict[object, list[Word]] = defaultdict(list)
        seen = Counter[str]()
        for word in self.said:
            seen[word.key] += 1
            if seen[word.key] > MOST_MENTIONS:
                continue
            for name in ("value",) if word.value else (word.key, word.sense and word.sense.line):
                self.index[name].append(word)

    def implied_stance(self) -> bool | None:
        """Of an answer to a yes-or-no question that says neither word: whether it affirms what was asked."""
        about = [word for word in self.asked if not word.is_filler]
        for asked in about:
            if is_two_sided(asked) and asked.sense and (echoes := self.index[asked.sense.line]):
                return side(echoes[0]) == side(asked)
        echoes = [word for asked in about for word in self._mentions(asked)]
        if not (echoes and self.asks_yes_or_no):
            return None
        # Speaking of the subject is not yet a yes. The question's last word is what it asks about it.
        point = self._mentions(about[-1])
        clause = max((word.clause for word in point or echoes), key=lambda clause: len(content(clause) & self.topic))
        if any(word.denied for word in clause.words):
            return False
        return True if point else None

    def differences(self) -> Iterator[str]:
        required, missing = self._required(), []
        for fact in self.facts:
            mentions = self._mentions(fact) or (self._synonyms(fact) if fact in required else [])
            alike = list(islice((word for word in mentions if self._agrees(fact, word)), MOST_MENTIONS))
            if rival := self._rival(fact, alike):
                yield f"it has “{rival.text}” where “{fact.text}” belongs"
            elif fact in required and mentions and not alike:
                yield f"it says otherwise of “{fact.text}”"
            elif fact in required and not mentions and not self._is_first_name(fact):
                missing.append(fact)
        if missing and not self._may_omit(missing, len(required)):
            yield f"it lacks “{missing[0].text}”"
        yield from self._swaps()
        yield from self._other_choices()

    def _other_choices(self) -> Iterator[str]:
        """Asked "A or B?", an answer may well speak of both. It has chosen the one that it affirms first."""
        facts = set(map(meaning, self.facts))
        for at in (at for at, word in enumerate(self.asked) if word.key == "or"):
            sides = self.asked[:at][::-1], self.asked[at:]
            options = {meaning(word) for side in sides for word in [w for w in side if not w.is_light][:1]}
            named = (word for word in self.said if meaning(word) in options and not word.denied)
            first = next((word for word in named if role(word) != "than"), None)
            if first and options & facts and meaning(first) not in facts:
                yield f"it chooses “{first.text}”"

    def _required(self) -> set[Word]:
        """What the question already said need not be said again, unless a clause has nothing else."""
        found: set[Word] = set()
        for clause in self.clauses:
            own = [word for word in clause.words if not word.is_filler]
            telling = [word for word in own if not word.is_light and not self._is_label(word)]
            new = [word for word in telling if self.offers_a_choice or meaning(word) not in self.topic]
            if self.agreed:
                found.update(new)
            elif new:
                found.update(new, (word for word in telling if is_two_sided(word) and self.asks_yes_or_no))
            elif not found or clause.denies:
                found.update(telling or (own if clause.denies else ()))
        return found or set(() if self.agreed else self.facts)

    def _is_label(self, word: Word) -> bool:
        """Whether the word only labels a value, as "port" does in "port 5432", and "units" in "42 units"."""
        before, after = word.beside(-1), word.beside(1)
        if word.value or (word.sense and word.sense.groups > 1) or (before and before.key in RATES):
            return False
        counts = before and before.value and before.value.kind == "number" and not before.value.unit
        return bool(
            counts or (after and after.value and not after.value.unit and after.value.kind in ("number", "code"))
        )

    def _mentions(self, fact: Word) -> list[Word]:
        if value := fact.value:
            found = [
                word for word in self.index["value"] if word.value and amounts.are_equal(value, word.value, self.scale)
            ]
            if value.unit and any(are_rivals(fact, word) for word in self.index["value"]):
                found = [word for word in found if word.value and word.value.unit]  # Not the 6 of "section 6".
            if value.amount == 1:  # As in "a month".
                ones = (w for w in self.said if w.key == "one" or w.key_beside(-1) in ("a", "an"))
                found += [
                    word for word in ones if (word.key == "one" if not value.unit else unit_of(word.text) == value.unit)
                ]
            return found
        found = [word for word in self.index[fact.key] if are_forms_of_one(fact.text, word.text)]
        found += self._compounds(fact) if not found else []
        if len(self.facts) == 1 and unit_of(fact.text):  # The unit is what was asked for.
            found += [word for word in self.index["value"] if fact.key in stems_of(word.text)]
        if fact.sense:
            found += [word for word in self.index[fact.sense.line] if word.sense == fact.sense or is_two_sided(fact)]
        return found

    def _synonyms(self, fact: Word) -> list[Word]:
        if not self.encoder or fact.value or fact.is_name or (fact.sense and fact.sense.groups > 1):
            return []
        new = [word for word in self.said if self._is_new(word) and not word.is_name][:MOST_ENCODED]
        (cosines,) = self.encoder.similarities([fact.text], [word.text for word in new])
        least = [RELATED_WORD if share_a_root(fact.text, word.text) else SAME_WORD for word in new]
        return [word for word, needed, cosine in zip(new, least, cosines, strict=True) if cosine >= needed]

    def _compounds(self, fact: Word) -> list[Word]:
        """The answer's words that spell the fact otherwise: "honeybees" for "honey bees", or "volts" for "230 V"."""
        is_symbol = len(fact.text) == 1 and fact.key_beside(-1).startswith("number")
        return [
            word
            for word in self.said
            if word.text in joined(fact)
            or fact.text in joined(word)
            or (is_symbol and word.text.startswith(fact.text) and word.key_beside(-1) == fact.key_beside(-1))
        ]

    def _is_first_name(self, fact: Word) -> bool:
        """Whether the fact is the first name of somebody whom the answer calls by their surname alone."""
        after = fact.beside(1)
        if not (self.asked and self.asked[0].key == "who" and after and after.is_name and fact.text.isalpha()):
            return False
        return not any((before := word.beside(-1)) and self._is_new(before) for word in self._mentions(after))

    def _is_new(self, word: Word) -> bool:
        return not (word.is_light or word.value or meaning(word) in self.known)

    def _agrees(self, fact: Word, word: Word) -> bool:
        roles = {role(fact), role(word)}
        is_ranked = (fact.is_name or self.offers_a_choice) and not fact.value
        if roles == {"from", "to"} or (is_ranked and roles == {"than", ""}):
            return False
        if word.value and word.denied and word.key_beside(-1) in BOUNDS and fact.key_beside(-1) not in BOUNDS:
            return True  # "No refunds after 30 days" still gives the 30 days.
        if side(fact) and side(word):
            return side(fact) == side(word)
        sides = set(map(side, fact.clause.words)) & set(map(side, word.clause.words)) - {None}
        # "Images that are not compressed" are "uncompressed images".
        for one, other in ((fact.clause, word.clause), (word.clause, fact.clause)):
            reversed_ones = {(each.key, each.denied) for each in one.words if each.is_reversed}
            if any((each.key, each.denied) in reversed_ones and other.denies for each in other.words):
                return True
        if sides and fact.denied != word.denied:  # "The shop is not open" agrees with "the shop is closed".
            return fact.is_reversed == word.is_reversed
        return is_ruled_out(fact) == is_ruled_out(word)

    def _rival(self, fact: Word, alike: list[Word]) -> Word | None:
        """What the answer has in the fact's place: a value of its kind, its opposite, or another word in its slot."""
        pool = self.index["value"] if fact.value else self.index[fact.sense.line] if fact.sense else []
        rivals = [word for word in pool if are_rivals(fact, word) and (not fact.value or word.denied == fact.denied)]
        rivals = [word for word in rivals if word not in alike]
        if not alike:
            stray = (word for word in rivals if meaning(word) not in self.known or meaning(word) in self.topic)
            near = (word for word in stray if fact.value or content(word.clause) & content(fact.clause))
            return next(near, None) or self._in_slot(fact)
        if fact.is_name and not pool:
            rivals = [word for word in self.said if word.is_name and self._is_new(word) and not word.denied]
        context = content(fact.clause) - {meaning(fact)} - set(map(meaning, rivals))
        own = max(len(content(word.clause) & context) for word in alike)
        for rival in rivals[:MOST_RIVALS]:
            fit = len(content(rival.clause) & context)
            if fit > own and (pool or not own) and fit > self._expected_fit(rival):
                return rival
            if meaning(rival) not in self.known and all(self._displaces(rival, word) for word in alike):
                return rival
        return None

    def _expected_fit(self, word: Word) -> int:
        """How many other words of its clause also share a clause with it in the expected answer."""
        around = content(word.clause) - {meaning(word)}
        return max((len(content(f.clause) & around) for f in self.facts if meaning(f) == meaning(word)), default=0)

    def _displaces(self, rival: Word, word: Word) -> bool:
        """Whether `rival` is given as an alternative to `word`, or answers the question while `word` does not."""
        if rival.clause is word.clause:
            first, second = sorted((rival, word), key=lambda each: each.place)
            between = [each.key for each in word.clause.words[first.place + 1 : second.place]]
            is_range = bool(word.value) and between in ([], ["to"], ["and"]) and role(first) != "from"
            return between == ["or"] or (is_range and (between != [] or are_hyphenated(first, second)))
        if any(are_rivals(asked, near) for asked in self.asked if asked.sense for near in word.clause.words):
            # Asked for the end, and given the start.
            return bool(content(rival.clause) & self.topic - content(word.clause))
        elsewhere = not content(word.clause) & self.topic and any(map(self._is_new, word.clause.words))
        answers = bool(content(rival.clause) & self.topic)
        return answers and elsewhere and (self.said.index(rival) < self.said.index(word) or bool(word.sense))

    def _in_slot(self, fact: Word) -> Word | None:
        if fact.is_light or self._mentions(fact) or self._synonyms(fact):
            return None
        slot = fact.key_beside(-1), fact.key_beside(1)
        if self._is_label(fact) and slot[0].startswith("number"):  # Five dogs are not five cats.
            counted = (word for word in self.said if word.key_beside(-1) == slot[0] and not word.sense)
            return next(filter(self._is_new, counted), None)
        beside = fact.beside(-1), fact.beside(1), fact.beside(-2) if slot[0] in RATES else None
        anchored = all(slot) or any(word and not word.is_filler for word in beside)
        others = (word for word in self.said if (word.key_beside(-1), word.key_beside(1)) == slot)
        is_rate = slot[0] in RATES and bool(beside[2] and beside[2].value)
        return next((word for word in others if is_rate or (anchored and self._is_new(word))), None)

    def _may_omit(self, missing: list[Word], required: int) -> bool:
        is_firm = any(
            w.value or w.is_name or (w.sense and w.sense.groups > 1) or len(content(w.clause)) < 3 for w in missing
        )
        if is_firm or not self.encoder or len(missing) > required // WORDS_PER_OMISSION:
            return False
        return self.encoder.similarities([self.expected], [self.answer])[0][0] >= SAME_PASSAGE

    def _swaps(self) -> Iterator[str]:
        """Where "A sued B" is told as "B sued A", or as "A was sued by B"."""
        said = f" {' '.join(word.key for word in self.said if word.key not in ARTICLES)} "

        def holds(keys: Iterable[str]) -> bool:
            return f" {' '.join(key for key in keys if key not in ARTICLES)} " in said

        for clause in self.clauses:
            for first, second in combinations([word for word in clause.words if not word.is_filler], 2):
                between = [word.key for word in clause.words[first.place + 1 : second.place][: LONGEST_SWAP + 1]]
                if len(between) > LONGEST_SWAP or SYMMETRIC.issuperset(between):
                    continue
                verb = [key for key in between if key not in (*AUXILIARIES, *ARTICLES, "been", "by")]
                voices = (
                    [verb] if "by" in between else [[be, *verb, "by"] for be in ("is", "are", "was", "were", "been")]
                )
                swapped = [(second.key, *between, first.key), *((first.key, *v, second.key) for v in voices if verb)]
                if not holds((first.key, *between, second.key)) and any(map(holds, swapped)):
                    yield f"it has “{first.text}” and “{second.text}” the other way round"
