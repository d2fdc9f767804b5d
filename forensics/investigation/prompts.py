"""What the investigator is told, and the shape of its reply."""

from typing import Any, Literal

from msgspec import Struct

from detection.llm import untrusted
from detection.llm.decisions import Probability, all_of
from forensics.families import FAMILIES
from forensics.investigation.citations import Quote, QuotedClaim
from forensics.investigation.submission import HOW_TO_CLAIM, Submission

MOST_LOOKS = 6

_READING = f"""You investigate a recorded run of an LLM application for its developer.
{untrusted.WARNING}
Steps are listed as they finished. "from" names the steps whose output it took, and "inside" the step that holds it.
"noticed" is from automatic checks: a "proof" is a fact about that step, and an "alarm" is often false. The checks miss
most faults, so a step without either is as likely to be at fault. Form your own view from the text.

Work out what the user wanted, and what a right outcome would be. Then go through the steps in order. Hold each to the
run's own system prompt and tool descriptions, to what the user said, and to what tools and searches really returned.
Look for what was left undone as well as for what was done wrong."""

_BLAMING = """\
The cause is the first step that made a mistake of its own which led to the bad outcome: with that step put
right, the run would have gone well. It is not a slip that was later made up for, nor a step that only used or repeated
what it was handed. A bad call is the fault of the step that wrote it, not of the tool that carried it out. A step
that only holds others is not the cause if one of those is."""

_DIAGNOSING = "The run is known to have gone wrong. Find the step that caused that."
_JUDGING = """Nobody has said whether this run went well. Decide that first. It failed if the user got a wrong,
unsupported or incomplete result, if something was done that should not have been, or if a stated rule was broken in a
way that changed the outcome. It did not fail for its style, for a detour or an error that it got past, for a right
refusal, or for rightly saying that something could not be found. Check figures and actions yourself, and do not take
the run's word for its success. If it probably failed, name the cause. If not, leave "step", "summary" and "fix" empty,
and give a claim or two that show the outcome to be right."""

_JUDGE_FIELDS = """ "failure_probability": from 0 to 1, the chance that the run failed,
 "false_alarms": the ids of the steps whose alarm is false; a claim must quote each of them,
"""
_REPLY = """Reply with one JSON object and nothing else:
{{"reasoning": your working, in a short paragraph,
{judging} "step": the id of the step that is the cause,
 "family": one of {families},
 "confidence": from 0 to 1, the chance that this step is the cause,
 "claims": two to five of {{"text": "...", "quotes": [{{"step": its id, "quote": "..."}}]}},
 "summary": what the step did wrong, as one more claim that rests on all of those quotes,
 "fix": one or two sentences on what the developer should change, with no link}}"""

_LOOKING = f"""This run is too long to show whole: […] marks a cut, and steps may be left out. To see more, add
"look": up to {MOST_LOOKS} of {{"tool": "...", "argument": "...", "page": 1}}, and you will be asked again.
The tools are "open" (a step's id: all of its text), "search" (words: the steps that hold them), "follow" (a value:
where it came from and went) and "outline" (a line for each step). Leave "look" empty once you have seen enough."""

# Ours, so that no prompt ends in traced text.
LAST_WORD = "Reply with the JSON object."
NO_MORE_LOOKS = 'That is all that you can see. Reply with the JSON object, and leave "look" empty.'
TRY_AGAIN = "That was refused, for the reasons above. Reply with the JSON object again, corrected."


class Look(Struct):
    tool: Literal["open", "search", "follow", "outline"]
    argument: str | int = ""
    page: int = 1


class _Quote(Struct):
    step: str | int
    quote: str


class _Claim(Struct):
    text: str
    quotes: list[_Quote] = []


class Report(Struct):
    """Nothing in it has been checked."""

    look: list[Look] = []
    failure_probability: Probability | None = None
    false_alarms: list[str | int] = []
    step: str | int | None = None
    family: str | None = None
    confidence: Probability | None = None
    claims: list[_Claim] = []
    summary: str | None = None
    fix: str | None = None

    @property
    def quoted_claims(self) -> list[QuotedClaim]:
        return [QuotedClaim(c.text, [Quote(str(q.step), q.quote) for q in c.quotes]) for c in self.claims]

    def submission(self) -> Submission:
        return Submission(
            span_id=str(self.step),
            family=self.family if self.family and self.family in FAMILIES else "unknown",
            claims=self.quoted_claims,
            summary=self.summary or "",
            fix=self.fix or "",
            confidence=0.5 if self.confidence is None else self.confidence,
        )


def instructions(*, judging: bool, looking: bool) -> str:
    reply = _REPLY.format(judging=_JUDGE_FIELDS if judging else "", families=", ".join(FAMILIES))
    parts = [_READING, _JUDGING if judging else _DIAGNOSING, _BLAMING, reply, HOW_TO_CLAIM]
    return "\n\n".join([*parts, _LOOKING] if looking else parts)


def schema(*, judging: bool, looking: bool) -> dict[str, Any]:
    text, number = {"type": "string"}, {"type": "number"}
    fields: dict[str, Any] = {"reasoning": text}
    if looking:
        tool = text | {"enum": ["open", "search", "follow", "outline"]}
        fields["look"] = list_of(all_of({"tool": tool, "argument": text, "page": {"type": "integer"}}))
    if judging:
        fields |= {"failure_probability": number, "false_alarms": list_of(text)}
    claim = all_of({"text": text, "quotes": list_of(all_of({"step": text, "quote": text}))})
    fields |= {"step": text, "family": text | {"enum": list(FAMILIES)}, "confidence": number, "claims": list_of(claim)}
    return all_of(fields | {"summary": text, "fix": text})


def list_of(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}
