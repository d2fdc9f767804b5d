"""Which steps a sentence speaks of."""

import re
from typing import NamedTuple

from forensics.gate.facts import Facts

STEP = "\ue000"  # Stands for each character of a step's name once it has been read.

_KINDS = r"(?:step|span|tool|call|component|node|stage|agent)"
_KIND_AFTER = re.compile(rf"[`*]* {_KINDS}\b|'s\b")
_BEFORE = re.compile(
    r"(?:^|[,:;] |`|\*\*|\b(?:step|span|component|node|stage|cause is|cause was|by|so|because|then|but|while|when|after"
    r"|and|that) )$"
)
_CONTINUES = re.compile(r"\w|[._/-]\w")
_CONTINUED = re.compile(r"\w[._/-]?$")
_ID = re.compile(r"(?:span|step) `?([\w.:-]{0,64}\d(?:[\w.:-]{0,64}\w)?)")
_ROLES_BY_TYPE = {
    **dict.fromkeys(("retriever", "retrieval", "search"), ("retriever", "tool", "embedding")),
    **dict.fromkeys(("model", "llm"), ("llm", "agent", "decision")),
    "reranker": ("reranker",),
    "parser": ("parser", "transform"),
    "guardrail": ("guardrail",),
    "tool": ("tool", "retriever"),
}
_TYPED = {kind for kinds in _ROLES_BY_TYPE.values() for kind in kinds} | {"prompt"}
_BY_TYPE = re.compile(rf"the ({'|'.join(_ROLES_BY_TYPE)})\b(?! (?:quer|result|input|output|repl|answer))")


class Named(NamedTuple):
    at: int
    name: str
    span_ids: set[str]


def read(prose: str, facts: Facts) -> tuple[str, list[Named]]:
    """The prose with each step's name masked, and the steps in order."""
    lowered = prose.lower() if prose.isascii() else "".join(char.lower()[0] for char in prose)
    found = [Named(m.start(1), m[1], {m[1]}) for m in _ID.finditer(prose) if m[1] in facts.spans]
    for name in filter(lowered.__contains__, facts.by_name):
        at = -1
        while (at := lowered.find(name, at + 1)) >= 0:
            if _is_step(lowered, at, at + len(name)):
                found.append(Named(at, prose[at : at + len(name)], facts.by_name[name]))
    if not found and (typed := _BY_TYPE.match(lowered)):
        return prose, [Named(typed.start(1), f"the {typed[1]}", _of_type(typed[1], facts))]
    steps: list[Named] = []
    for step in sorted(found, key=lambda step: (step.at, -len(step.name))):
        if prose[step.at] != STEP:
            prose = prose[: step.at] + STEP * len(step.name) + prose[step.at + len(step.name) :]
            steps.append(step)
    return prose, steps


def _of_type(word: str, facts: Facts) -> set[str]:
    """A span of the sender's own type could be anything."""
    spans = facts.record.spans
    typed = {span.span_id for span in spans if span.type in _ROLES_BY_TYPE[word] or span.type not in _TYPED}
    return typed | facts.by_name.get(word, set())


def _is_step(text: str, start: int, end: int) -> bool:
    """A step may be called "answer". The word is then its name only where a name would stand."""
    if _CONTINUES.match(text, end) or _CONTINUED.search(text, max(start - 2, 0), start):
        return False
    if not text[start:end].replace(" ", "").isalpha() or not start:
        return True
    return bool(_KIND_AFTER.match(text, end) or _BEFORE.search(text, max(start - 12, 0), start))
