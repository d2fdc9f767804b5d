"""Recognises prompt templates: the text that most calls share, with holes where they differ.

A template is a set of phrases, so a prompt whose lines were only reordered shows no change.
"""

import math
import re
from collections import Counter, defaultdict
from itertools import groupby
from typing import NamedTuple

HOLE, SHOWN_HOLE, EDGE = "\ufffc", "{…}", ""
FIXED_SHARE = 0.8  # A phrase belongs to a template if this share of the template's calls has it.
VARIANT_SHARE, FEWEST_CALLS = 0.15, 5  # Of a component's calls, those that make a template of their own.
OPENING_LENGTH, SHORTEST_PHRASE = 24, 4
# Lines that recur whole cost little and are all read. Of the others, this much is read at each end of a prompt.
VARYING_CHARACTERS = 1500
TOKEN = re.compile(r"(?:[\u0e00-\u0e7f\u3040-\u9fff]|\w+|\S)\s*|\s+")
MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
# Today's date is in every prompt of one day and none of the next.
CLOCK = re.compile(
    r"(?=[\dADFJMNOSTW])\b(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?T?(?:\d\d:[\d:.]+)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    rf"|\d\d?:\d\d(?::[\d.]+)?(?: ?[AP]M)?|\d\d?(?:st|nd|rd|th)? {MONTH},? \d{{4}}"
    rf"|{MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:[a-z]{{0,3}}day)?\b)"
)
Trigram = tuple[str, str, str]


class Prompt(NamedTuple):
    system: str
    request: str

    @property
    def text(self) -> str:
        return f"{self.system}\n\n{self.request}" if self.system else self.request

    @property
    def opening(self) -> str:
        return self.system or self.request[:OPENING_LENGTH]


class Template(NamedTuple):
    text: str
    phrases: frozenset[str]  # Its whole lines, and of its other lines each three fixed words in a row.
    calls: int


def without_values(text: str, values: list[str]) -> str:
    for value in values:
        text = text.replace(value, HOLE)
    return CLOCK.sub(HOLE, text)


def templates(prompts: list[Prompt]) -> list[Template]:
    """The most used first. One component can have several, as when every call is named after its client."""
    fewest = max(FEWEST_CALLS, VARIANT_SHARE * len(prompts))
    same = Counter(prompt.system for prompt in prompts if prompt.system)
    alike = Counter(prompt.text[:OPENING_LENGTH] for prompt in prompts)
    variants: defaultdict[str, list[str]] = defaultdict(list)
    for prompt in prompts:
        start = prompt.text[:OPENING_LENGTH]
        key = prompt.system if same[prompt.system] >= fewest else start if alike[start] >= fewest else ""
        variants[key].append(prompt.text)
    found = [_template(texts) for texts in variants.values() if len(texts) >= fewest]
    return sorted((template for template in found if template.phrases), key=lambda template: -template.calls)


def _template(texts: list[str]) -> Template:
    needed, split = math.ceil(FIXED_SHARE * len(texts)), [text.split("\n") for text in texts]
    recurring = Counter(line for lines in split for line in set(lines))
    whole = {line for line, calls in recurring.items() if calls >= needed and HOLE not in line}
    split = [_shortened(lines, whole) for lines in split]
    by_line = {line: set(_trigrams(TOKEN.findall(line))) for line in set().union(*split) - whole}
    by_text = [set[Trigram]().union(*(by_line.get(line, ()) for line in lines)) for lines in split]
    counts = Counter[Trigram]()
    for trigrams in by_text:
        counts.update(trigrams)
    fixed = {trigram for trigram, calls in counts.items() if calls >= needed}
    _, typical = max(zip(by_text, split, strict=True), key=lambda t: len(t[0] & fixed) + len(whole.intersection(t[1])))
    shown, phrases = [], set()
    for line in typical:
        shown.append(line if line in whole else _with_holes(line, fixed))
        if line in whole:
            phrases.add(line)
        elif shown[-1] != HOLE:
            phrases |= {part for trigram in by_line[line] & fixed for part in "".join(trigram).split(HOLE)}
    text = re.sub(rf"{HOLE}(?:\W*{HOLE})+", HOLE, "\n".join(shown)).replace(HOLE, SHOWN_HOLE).strip()
    return Template(text, frozenset(p.strip() for p in phrases if any(map(str.isalnum, p))), len(texts))


def _shortened(lines: list[str], whole: set[str]) -> list[str]:
    tail_from = sum(len(line) for line in lines if line not in whole) - VARYING_CHARACTERS
    if tail_from <= VARYING_CHARACTERS:
        return lines
    kept, at = [], 0
    for line in lines:
        if line in whole:
            kept.append(line)
            continue
        head, tail = max(VARYING_CHARACTERS - at, 0), max(tail_from - at, 0)
        kept.append(line if head >= len(line) or not tail else f"{line[:head]}{HOLE}{line[tail:]}")
        at += len(line)
    return kept


def _trigrams(tokens: list[str]) -> list[Trigram]:
    padded = [EDGE, EDGE, *tokens, EDGE, EDGE]
    return list(zip(padded, padded[1:], padded[2:], strict=False))


def _with_holes(line: str, fixed: set[Trigram]) -> str:
    """Replaces the varying parts of a line. With no label or fixed phrase, all of it is one hole."""
    tokens = TOKEN.findall(line)
    hits = [trigram in fixed for trigram in _trigrams(tokens)]
    marked = groupby(enumerate(tokens), lambda placed: any(hits[placed[0] : placed[0] + 3]))
    runs = [(kept, [token for _, token in run]) for kept, run in marked]
    labelled = bool(runs) and runs[0][0] and any(token.strip() in (":", "：", "=", ">", HOLE) for token in runs[0][1])
    if not labelled and not any(kept and len(run) >= SHORTEST_PHRASE for kept, run in runs):
        return HOLE
    return "".join("".join(run) if kept else HOLE + " " * run[-1].endswith(" ") for kept, run in runs)
