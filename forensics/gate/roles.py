"""Which steps a claim speaks of, and whether it gives them the roles that the diagnosis does."""

import re
from typing import NamedTuple

from forensics.gate.cited import Cited, Facts

STEP = "\ue000"  # Stands for a step's name once it has been read.

_KIND_AFTER = re.compile(r"[`*]* (?:step|span|tool|call|component|node|stage|agent)\b")
_KIND_BEFORE = re.compile(r"(?:\b(?:step|span|component|node|stage|cause(?: is| was|:)|caused by) |`|\*\*)$")
_OPENING = re.compile(r"(?:^|[,:;] |\b(?:so|because|then|but|while|when|after|and) )$")
_ID = re.compile(r"\b(?:span|step) `?([\w.:-]*\d(?:[\w.:-]*\w)?)`?")
_ROLE = re.compile(
    r"\b(?:(?P<root_cause>root[ _-]cause|to blame|at fault|culprit|responsible for|originat\w+|(?:real|actual|true) cause"
    r"|(?:cause|source|origin) of the (?:failure|problem|error|fault|bad|wrong)|caused (?:by|the (?:failure|problem|bad|wrong))"
    r"|(?:failure|problem|fault) (?:began|started|lies|comes from|came from)|(?:is|was) the cause)"
    r"|(?P<propagated>propagat\w+|inherit\w+)"
    r"|(?P<degraded>degraded|harmless)"
    r"|(?P<healthy>(?:is|was|are|were)(?: not)? (?:healthy|fine|sound|innocent)|work(?:ed|s)? (?:correctly|properly|fine|as \w+ed)"
    r"|nothing (?:is |was |went )?wrong|no (?:failure|fault|problem)s?\b))"
)
_NEGATED = re.compile(r"(?:\bnot|n't|\bnever)(?: \w+){0,2} $")
_CLAUSE_END = re.compile(r"[,;]| (?:but|so|because|while) ")


class Named(NamedTuple):
    at: int
    name: str
    span_ids: set[str]


def read_steps(prose: str, facts: Facts) -> tuple[str, list[Named]]:
    """The prose with each step's name masked, and the steps in order."""
    lowered = prose.lower() if len(prose.lower()) == len(prose) else prose
    found = [Named(m.start(1), m[1], {m[1]}) for m in _ID.finditer(prose) if m[1] in facts.spans]
    for name in facts.by_name:
        at = lowered.find(name)
        while at >= 0:
            if _is_step(lowered, at, at + len(name)):
                found.append(Named(at, prose[at : at + len(name)], facts.by_name[name]))
            at = lowered.find(name, at + len(name))
    steps: list[Named] = []
    for step in sorted(found, key=lambda step: (step.at, -len(step.name))):
        if prose[step.at] != STEP:
            prose = prose[: step.at] + STEP * len(step.name) + prose[step.at + len(step.name) :]
            steps.append(step)
    return prose, steps


def _is_step(text: str, start: int, end: int) -> bool:
    """A step may be called "answer". The word is then its name only where a name would stand."""
    if re.match(r"\w|[._/-]\w", text[end : end + 2]) or re.search(r"\w[._/-]?$", text[max(start - 2, 0) : start]):
        return False
    if not text[start:end].replace(" ", "").isalpha():
        return True
    reach = max(start - 16, 0)
    return bool(
        _KIND_AFTER.match(text, end) or _KIND_BEFORE.search(text, reach, start) or _OPENING.search(text, reach, start)
    )


def wrong_step(steps: list[Named], cited: Cited) -> str | None:
    """The first step named is what the claim is about. Others may be ones that its evidence mentions or is linked to."""
    for position, step in enumerate(steps):
        if step.span_ids & cited.span_ids:
            continue
        mentioned = any(step.name.lower() in finding.lower() for finding in cited.findings)
        opens_finding = mentioned and any(finding.lower().startswith(step.name.lower()) for finding in cited.findings)
        if opens_finding or (mentioned and position):
            continue
        if not position or not step.span_ids & cited.facts.neighbours(cited.span_ids) & _involved(cited.facts):
            return f"It cites no evidence from {step.name}."
    return None


def _involved(facts: Facts) -> set[str]:
    return {span_id for span_id, role in facts.diagnosis.roles.items() if role != "healthy"}


def wrong_role(prose: str, steps: list[Named], cited: Cited) -> str | None:
    lowered, roles = prose.lower(), cited.facts.diagnosis.roles
    for match in _ROLE.finditer(lowered):
        role = match.lastgroup or ""
        negated = " not " in match[0] or bool(_NEGATED.search(lowered, max(match.start() - 30, 0), match.start()))
        step = _holder(match, steps, lowered)
        span_ids = (step.span_ids & cited.span_ids or step.span_ids) if step else cited.span_ids
        held = {roles.get(span_id, "healthy") for span_id in span_ids}
        agrees = held != {role} if negated else role in held
        if not agrees or (role == "healthy" and not step and not negated):
            subject = step.name if step else "the cited step"
            return f"The diagnosis gives {subject} the role {' and '.join(sorted(held)).replace('_', ' ')}."
    return None


def asserts_cause(prose: str) -> bool:
    return any(match.lastgroup == "root_cause" for match in _ROLE.finditer(prose.lower()))


def without_roles(prose: str) -> str:
    return (
        re.sub(rf"(?i)(?:\bnot (?:\w+ ){{0,2}}?)?{_ROLE.pattern}", " ", prose) if _ROLE.search(prose.lower()) else prose
    )


def _holder(match: re.Match[str], steps: list[Named], text: str) -> Named | None:
    """The step before the role, unless the clause has none there or points ahead, as in "was caused by X"."""
    before = next((step for step in reversed(steps) if step.at < match.start()), None)
    after = next((step for step in steps if step.at >= match.end()), None)
    if not before or not after:
        return before or after
    points_ahead = match[0].endswith(("by", "from")) or text.startswith((" is ", " was ", " in ", ":"), match.end())
    in_clause = not _CLAUSE_END.search(text, match.end(), after.at)
    return after if in_clause and points_ahead and match.lastgroup == "root_cause" else before
