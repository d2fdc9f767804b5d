"""Whether a claim cites the steps that it names, and gives them the roles that the diagnosis does."""

import re

from detection.text.lexicon import listed
from forensics.gate.facts import Cited
from forensics.gate.step_mentions import Named
from forensics.gate.wording import Wording

# The pattern below is tried only where one of these stands.
_CUES = listed("""
caus blame fault culprit responsib origin failure problem source propagat inherit degraded harmless healthy fine
sound innocent work wrong
""")
_ROLE = re.compile(
    r"\b(?:(?P<root_cause>root[ _-]cause|to blame|at fault|culprit|responsible for the (?:failure|problem"
    r"|error|bad|wrong)|originat\w+|(?:real|actual|true) cause"
    r"|(?:cause|source|origin) of the (?:failure|problem|error|fault|bad|wrong)|caused (?:by|the (?:failure"
    r"|problem|bad|wrong))"
    r"|(?:failure|problem|fault) (?:began|started|lies|comes from|came from)|(?:is|was) the cause)"
    r"|(?P<propagated>propagat\w+|inherit\w+)"
    r"|(?P<degraded>degraded|harmless)"
    r"|(?P<healthy>(?:is|was|are|were)(?: not)? (?:healthy|fine|sound|innocent)|work(?:ed|s)? (?:correctly"
    r"|properly|fine|as \w+ed)"
    r"|nothing (?:is |was |went )?wrong|no (?:failure|fault|problem)s?\b))"
)
_ROLE_PHRASE = re.compile(rf"(?:\bnot (?:\w+ ){{0,2}}?)?{_ROLE.pattern}", re.IGNORECASE)
_NEGATED = re.compile(r"(?:\bnot|n't|\bnever)(?: \w+){0,2} $")
_CLAUSE_END = re.compile(r"[,;]| (?:but|so|because|while) ")


def wrong_step(claim: Wording, cited: Cited) -> str | None:
    """The first step named is what the claim is about. Its evidence must mention, or link to, any other."""
    for position, step in enumerate(claim.steps):
        if step.span_ids & cited.span_ids:
            continue
        others_cited = any(other.span_ids & cited.span_ids for other in claim.steps)
        mentioned = any(step.name.lower() in finding.lower() for finding in cited.findings)
        linked = position and step.span_ids & cited.facts.involved_with(cited.span_ids)
        if not (others_cited and (mentioned or linked)):
            return f"It cites no evidence from {step.name}."
    return None


def wrong_role(claim: Wording, cited: Cited) -> str | None:
    lowered, roles = claim.prose.lower(), cited.facts.diagnosis.roles
    for match in _roles_in(lowered):
        role = match.lastgroup or ""
        negated = " not " in match[0] or bool(_NEGATED.search(lowered, max(match.start() - 30, 0), match.start()))
        step = _holder(match, claim.steps, lowered)
        span_ids = (step.span_ids & cited.span_ids or step.span_ids) if step else cited.span_ids
        held = {roles.get(span_id, "healthy") for span_id in span_ids}
        agrees = held != {role} if negated else role in held
        if not agrees or (role == "healthy" and not step and not negated):
            subject = step.name if step else "the cited step"
            return f"The diagnosis gives {subject} the role {' and '.join(sorted(held)).replace('_', ' ')}."
    return None


def asserts_cause(prose: str) -> bool:
    return any(match.lastgroup == "root_cause" for match in _roles_in(prose.lower()))


def without_roles(prose: str) -> str:
    """What is left to compare with the evidence, once the roles have been compared with the diagnosis."""
    return _ROLE_PHRASE.sub(", ", prose) if _roles_in(prose.lower()) else prose


def _roles_in(lowered: str) -> list[re.Match[str]]:
    return list(_ROLE.finditer(lowered)) if any(map(lowered.__contains__, _CUES)) else []


def _holder(match: re.Match[str], steps: list[Named], text: str) -> Named | None:
    """The step before the role, unless the clause has none there or points ahead, as in "was caused by X"."""
    before = next((step for step in reversed(steps) if step.at < match.start()), None)
    after = next((step for step in steps if step.at >= match.end()), None)
    if not before or not after:
        return before or after
    points_ahead = match[0].endswith(("by", "from")) or text.startswith((" is ", " was ", " in ", ":"), match.end())
    in_clause = not _CLAUSE_END.search(text, match.end(), after.at)
    return after if in_clause and points_ahead and match.lastgroup == "root_cause" else before
