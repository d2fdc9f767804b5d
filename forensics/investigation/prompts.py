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
Names and types are the application's own, so go by the text: a "user" step may hold the output of a command.

Work out what the user wanted, and what a right outcome would be. Then go through the steps in order. Hold each to what
the user said, to what tools and searches really returned, and to any instructions or tool descriptions that the run
recorded. Look for what was left undone as well as for what was done wrong."""

_NOTICED = """\
"noticed" is from automatic checks: a "proof" is a fact about that step, and an "alarm" is often false. The checks miss
most faults, so a step without either is as likely to be at fault. Form your own view from the text."""

_BLAMING = """\
The cause is the earliest mistake that was never put right and that led to the bad outcome: where the run left the path
to a right result. That is often not the most glaring mistake. To choose:
- A mistake is what a competent worker in that step's place would not have done: a wrong fact, method, query, call or
  piece of code, a broken rule, a guess given as fact, a needed action skipped, or giving up with ways still open.
- If a mistake left the run without what it needed, and later steps guessed, made things up or gave up, the cause is
  that first mistake. A slip that was made up for is not the cause, and nor is a failure to catch an earlier mistake.
- A sensible attempt that happened to find nothing is no mistake. Where a model could have tried another way, the cause
  is its first poor choice after that: repeating the attempt, following a wrong lead, guessing or stopping.
- A tool or a search is the cause if it broke on a proper call, if it returned something false, stale or cut, or if it
  missed in a fixed pipeline where no step could try again. A bad call is the fault of the step that wrote it.
- A step that was given a workable job, and did it wrongly, in part or not at all, is the cause, not the step that gave
  the job. A plan or brief is the cause if it brought in the wrong fact, data or method that the others then relied on.
- A step that only passed on what it was handed is not the cause, nor is one that only holds the step at fault."""

_DIAGNOSING = "The run is known to have gone wrong. Find the step that caused that."
_JUDGING = """\
Nobody has said whether this run went well. Decide that first, by how things stand at its end: what the user was left
with, and what was changed. Check figures and actions yourself, and do not take the run's word for its success.
- It failed if the result is wrong, unsupported or lacks a part that was asked for, if an action took effect that was
  wrong, unwanted or forbidden by the run's rules, or if one that was wanted and allowed was never taken.
- It did not fail for its style, for a detour or an error that it got past, for a right refusal or handover, or for
  rightly saying that something could not be found. Nor did it fail for a lapse in procedure, a remark or an offer, even
  against its rules, if a flawless run would have ended with the same result and the same changes.
Give a chance of 0.8 or more when you can point to the wrong or missing result itself. Stay below that when it turns on
one of two fair readings of a rule or request, or on what the run does not show.
From 0.5, name the cause. Below that, give a claim or two that show the outcome to be right, leave "step", "summary" and
"fix" empty, and give "unknown" as the family and 0 as the confidence."""

_JUDGE_FIELDS = """ "failure_probability": from 0 to 1, the chance that the run failed,
 "false_alarms": the ids of any steps with an alarm that is false; a claim must quote each of them,
"""
_REPLY = """Reply with one JSON object and nothing else:
{{"reasoning": in brief, the right outcome, then each mistake in order and whether it was put right, then your choice,
{judging} "step": the id of the step that is the cause,
 "family": the kind of its mistake, from the list below,
 "confidence": from 0 to 1, the chance that this step is the cause,
 "claims": two to five of {{"text": "...", "quotes": [{{"step": its id, "quote": "..."}}]}},
 "summary": what the step did wrong, as one more claim that rests on all of those quotes,
 "fix": one or two sentences on what the developer should change, with no link}}"""

_FAMILIES = "\n".join(
    [
        "Choose the family after the step. A search that missed is a bad_query in the step that wrote a poor query,",
        "and a retrieval_miss in the search only if the query was good.",
        *(f"- {name}: {family.description}" for name, family in FAMILIES.items()),
    ]
)

_LOOKING = f"""This run is too long to show whole: […] marks a cut, and steps may be left out. To see more, add
"look": up to {MOST_LOOKS} of {{"tool": "...", "argument": "...", "page": 1}}, and you will be asked again.
The tools are "open" (a step's id: all of its text), "search" (words: the steps that hold them), "follow" (a value:
where it came from and went) and "outline" (a line for each step). Put what matters most first. Each round's results
replace the last, so note in "reasoning" what you will quote. Leave "look" empty once you have seen enough."""

# Ours, so that no prompt ends in traced text.
LAST_WORD = "Reply with the JSON object."
NO_MORE_LOOKS = 'That is all that you can see. Reply with the JSON object, and leave "look" empty.'
NO_ROOM = "There was no room for this one. Ask for it first, or search instead."
LOOKS_LEFT_OUT = "(What you looked at here is left out, to make room.)"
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


def instructions(*, judging: bool, looking: bool, noticed: bool) -> str:
    parts = [
        _READING,
        _NOTICED if noticed else "",
        _JUDGING if judging else _DIAGNOSING,
        _BLAMING,
        _REPLY.format(judging=_JUDGE_FIELDS if judging else ""),
        _FAMILIES,
        HOW_TO_CLAIM,
        _LOOKING if looking else "",
    ]
    return "\n\n".join(filter(None, parts))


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
