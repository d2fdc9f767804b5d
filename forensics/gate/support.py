"""Whether a claim, in words of its own, says what its evidence says. Each check gives an objection or None."""

import re

from detection.grounding.compare import Statement
from detection.grounding.lexicon import FRAMING, GENERAL
from detection.text.lexicon import listed
from detection.text.words import stem, stems_of, tokenise
from forensics.gate import roles
from forensics.gate.facts import Cited
from forensics.gate.quotations import holds
from forensics.gate.wording import Clause, Wording, clauses

ATTRIBUTION_REACH = 8  # In words. "The retrieved passage says" comes first.
MOST_UNSUPPORTED = 0.5  # The share of a claim's content words that its evidence may lack.
# The share of a clause's terms that another must exceed to be about the same thing.
LIKE_TRACED_TEXT, LIKE_A_FINDING = 0.7, 0.3

_IDENTIFIER = re.compile(r"\b[^\W\d]\w{0,60}(?:[._]\w\w+){1,6}|\b[A-Za-z]{1,20}-?\d\w*")
_UNKNOWN_STEP = re.compile(r"\b[Tt]he ([\w.-]+) (?:step|span)\b")
_PARTS = frozenset(
    stems_of("""
    agent answer argument call chunk context document evidence input model output parser passage prompt query
    question reply request reranker response result retrieval retriever search source span step template text
    tool trace
    """)
)
# How anyone would speak of a run. These words need no evidence; what is said with them does.
_TRADE = (_PARTS | FRAMING | GENERAL).union(
    stems_of("""
    absent alter back carry contradict downstream drop earlier empty entry error expected fabricate failure
    fault fetch figure forward generate hallucinate healthy invent llm lose match normal nowhere omit pass
    pipeline produce read repeat retrieve run send unsupported upstream user zero
    """)
)
# Things that happen to a step. A claim may name one only if the evidence does, in any of these words.
_EVENTS = [
    frozenset(stems_of(group))
    for group in (
        "timeout timed deadline",
        "error exception crash raise fail reject",
        "refuse decline block",
        "truncate cut incomplete",
        "loop repeat retry",
        "stale outdated older",
    )
]
_EVENT_WORDS = listed("timeout timed exception crashed refused truncated looped retried stale outdated")
_OPPOSITES = [
    (listed(one), listed(other))
    for one, other in (("more higher longer larger greater", "less fewer lower shorter smaller"), ("older", "newer"))
]


class Comparison:
    def __init__(self, claim: Wording, cited: Cited) -> None:
        self.claim, self.cited = claim, cited
        self.plain = roles.without_roles(claim.prose)
        self.words = tokenise(self.plain)
        self.findings = [Wording(text, cited.facts) for text in cited.findings]
        self.own_terms = set(stems_of(" ".join(cited.labels))).union(*(finding.terms for finding in self.findings))
        # What it says beyond the rules' own words, and so must take from traced text.
        self.borrowed = set(stems_of(self.plain)) - self.own_terms - _TRADE
        self.statement = Statement(0, self.plain.replace(" zero ", " no "), self.words, cited.everything)
        self.statement.compare_figures()
        self.statement.compare_names()
        self.novel = self.statement.novel - _TRADE

    def objection(self) -> str | None:
        return (
            self._values() or self._content() or self._subject() or self._sides() or self._events() or self._polarity()
        )

    def _values(self) -> str | None:
        text, statement = self.statement.text, self.statement
        missing = [text[found.start : found.end] for found in statement.findings]
        if "derived_number" in statement.features:
            return "It gives a number that is not in the cited evidence."
        known = self.cited.everything.text.lower()
        missing += [name for name in _IDENTIFIER.findall(text) if name.lower() not in known]
        missing += [name for name in _UNKNOWN_STEP.findall(text) if stem(name.lower()) in self.novel]
        return f"“{missing[0]}” is not in the cited evidence." if missing else None

    def _content(self) -> str | None:
        content = set(stems_of(self.plain)) - _TRADE
        if len(self.novel) > MOST_UNSUPPORTED * (len(content) + bool(self.claim.quotations)):
            return "Most of what it says is not in the cited evidence."
        if self.claim.steps or not (self.borrowed or self.claim.quotations):
            return None
        if roles.asserts_cause(self.claim.prose) or _PARTS.isdisjoint(
            stems_of(" ".join(self.words[:ATTRIBUTION_REACH]))
        ):
            return "It gives traced text as fact, and does not say which step holds it."
        return None

    def _subject(self) -> str | None:
        """A finding retold about another step, or with its values in each other's places."""
        claim = self.claim
        named = [step.name.lower() for step in claim.steps]
        same = [finding for finding in self.findings if finding.skeleton == claim.skeleton]
        if same and all([step.name.lower() for step in finding.steps] != named for finding in same):
            about = same[0].steps[0].span_ids if same[0].steps else set()
            if len(named) != 1 or not about & claim.steps[0].span_ids:
                return "The cited evidence says this of another step."
        for finding in same:
            if finding.quotations != claim.quotations and sorted(finding.quotations) == sorted(claim.quotations):
                return "The cited evidence has these values the other way round."
        told = [finding for finding in self.findings if finding.steps and finding.steps[0].at <= 1]
        likeness = [self._likeness(finding) for finding in told]
        if not claim.steps or max(likeness, default=0) < 2:
            return None
        closest = [finding for finding, shared in zip(told, likeness, strict=True) if shared == max(likeness)]
        spoken_of = set().union(*(step.span_ids for step in claim.steps))
        if any(finding.steps[0].span_ids & spoken_of for finding in closest) or self._quotes_its_own():
            return None
        return "The cited evidence says this of another step."

    def _likeness(self, finding: Wording) -> int:
        return len(self.claim.terms & finding.terms) + len({*self.claim.quotations} & {*finding.quotations})

    def _quotes_its_own(self) -> bool:
        own = [item for item in self.cited.evidence if item.span_id in self.claim.steps[0].span_ids]
        sides = self.claim.sides
        return bool(sides) and all(
            any(item.field == side and holds(item.quote, quotation) for item in own) for quotation, side in sides
        )

    def _sides(self) -> str | None:
        for quotation, side in self.claim.sides:
            known = {said for finding in self.findings for other, said in finding.sides if other == quotation}
            known |= {item.field for item in self.cited.evidence if holds(item.quote, quotation)}
            # One step's output is the next one's input.
            if side and known and known <= {"input", "output"} - {side} and len(self.cited.span_ids) == 1:
                return f"The cited evidence has “{quotation}” in the {known.pop()}, not the {side}."
        return None

    def _events(self) -> str | None:
        known, own = self.cited.everything, set(self.words)
        for word in sorted(own & _EVENT_WORDS):
            if not any(stem(word) in group and group & known.terms for group in _EVENTS):
                return (
                    f"The cited evidence does not show that anything {word}."
                    if word.endswith("ed")
                    else f"“{word}” is not in the cited evidence."
                )
        for pair in _OPPOSITES if "than" in own else ():
            for one, other in (pair, pair[::-1]):
                if one & own and not one & known.vocabulary and other & known.vocabulary:
                    return "The cited evidence has this the other way round."
        return None

    def _polarity(self) -> str | None:
        known = [(self._likeness(each), own) for each in self.findings for own in clauses(each.prose, each.quotations)]
        if self.borrowed or not known:
            known += [(0, clause) for sentence in self.cited.stated for clause in clauses(sentence)]
        empty = any(not any(map(str.isalnum, item.quote)) for item in self.cited.evidence)
        for clause in clauses(self.plain, self.claim.quotations):
            if not (clause.negative and empty) and _is_flipped(
                clause, known, LIKE_TRACED_TEXT if self.borrowed else LIKE_A_FINDING
            ):
                return "It denies what the cited evidence states, or states what it denies."
        return None


def _is_flipped(clause: Clause, known: list[tuple[int, Clause]], alike: float) -> bool:
    """Each known clause comes with how like the whole claim its sentence is, which settles ties."""
    ranks = [(len(clause.terms & other.terms), likeness) for likeness, other in known]
    best = max(ranks, default=(0, 0))
    most, closest = best[0], [other for (_, other), rank in zip(known, ranks, strict=True) if rank == best]
    if clause.negators:  # A denial needs one like it in the evidence.
        if most and clause.negators + clause.lacks > max(other.negators + other.lacks for other in closest):
            return True
        return clause.negative and not any(other.negative for other in closest)
    return most > alike * len(clause.terms) and all(other.negative != clause.negative for other in closest)
