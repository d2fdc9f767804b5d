"""When no step held the right value, it had to be fetched or worked out."""

from detection.checks.arguments import caller_of
from detection.checks.retrieval import is_schema_search, query_of, relevance
from detection.checks.tools import adds_up, runs_a_program
from detection.findings import family_of, quoted
from detection.matching import script
from detection.outcomes import went_wrong
from detection.steps import Step
from detection.text import share
from detection.view import downstream, makers, upstream
from forensics.lineage.sums import miscalculation
from forensics.lineage.trail import MOST_PASSAGES, Lineage

MOST_SOURCES = 20
FEW_NUMBERS = 8


def explain_absence(lineage: Lineage, *, in_part: bool) -> bool:
    """Whether that settles it, so that the wrong value need not be followed."""
    if _blame_sum(lineage):
        return True
    view, sources = lineage.view, _sources(lineage)
    lineage.never_present, lineage.never_sought = bool(sources), not sources
    if not sources:
        return False
    last, origin = sources[-1], lineage.origin
    invented = origin and not origin.fetches and origin.kind != "wrapper"
    looked_up_a_number = bool(lineage.right.numbers) and any(step.kind == "tool" for step in sources)
    computed = looked_up_a_number or _is_worked_out(lineage, last)
    # A search that got all that it asked for, which was only part of the question, may not have been meant as the last.
    asked = query_of(last, view).terms if last.kind == "search" else set()
    partial = share(view.subject, asked) < 0.7 or (lineage.no_answer and len(view.runs_of(last)) > 1)
    midway = bool(asked) and partial and (relevance(last, view) or 0) >= 0.8
    blame_sources(lineage, 0.25 if computed else 0.35 if midway or in_part else 0.6)
    if not (computed and (invented or lineage.no_answer)):
        certain = lineage.right.is_short and not computed and not in_part
        lineage.clear(downstream([last]) - {last}, 0.6 if midway and lineage.no_answer else 0.12 if certain else 0.3)
    return False


def _is_worked_out(lineage: Lineage, source: Step) -> bool:
    """A step that made the wrong value, and drew no objection by it, is there to compute or translate such values."""
    origin = lineage.origin
    if not origin or origin.fetches or origin.kind == "wrapper" or lineage.doubts.get(origin, 0) >= 0.3:
        return False
    return bool(lineage.wrong.numbers) or origin.kind == "code" or script(lineage.answer) != script(source.made.main)


def _blame_sum(lineage: Lineage) -> bool:
    # Among the numbers of a few documents some sum gives most values, so there the wrong one must be a sum too.
    origin = lineage.origin
    if not origin or (origin.kind == "search" and len(origin.made.numbers) > FEW_NUMBERS):
        return False
    if not (finding := miscalculation(lineage)) or not finding.step:
        return False
    before = upstream(makers(finding.step))
    if lineage.plain & before:  # Whatever came after a plain fault may have gone by it.
        finding.score *= 0.4
    else:
        lineage.clear(before, 0.3)
    lineage.findings.append(finding)
    return True


def _sources(lineage: Lineage) -> list[Step]:
    return [step for step in lineage.steps if step.fetches and lineage.view.bearing(step) >= 0.5][-MOST_SOURCES:]


def blame_sources(lineage: Lineage, total: float) -> None:
    """Share `total` among the sources. One that looks wrong in itself is the likeliest to have had the value."""
    doubts = {step: lineage.doubts.get(step, 0) for step in _sources(lineage) if not adds_up(step)}
    sources = [step for step, doubt in doubts.items() if doubt >= 0.3 or not went_wrong(step)]
    weights = {s: (2.0 if s is lineage.origin else 1.1 if s is sources[-1] else 1.0) + 10 * doubts[s] for s in sources}
    weights |= {step: weights[step] / 5 for step in sources if is_schema_search(step) and doubts[step] < 0.3}
    whole = sum(weights.values())
    for step, weight in weights.items():
        family, message = family_of(step), "returned nothing that holds the expected answer"
        if step is lineage.origin and _answers_query(lineage, step):
            family = "bad_source" if step.kind == "search" else family
            message = f"returned {lineage.wrong_in(step)} where {quoted(lineage.right.text.raw)} was expected"
        # A database or an interpreter seldom errs. What it was told to do is more often wrong.
        if runs_a_program(step) and doubts[step] < 0.5 and (writer := caller_of(step)) and writer.kind == "model":
            weight /= 3
            wrote = f"wrote what {step.name} ran, which did not give the expected answer"
            lineage.accuse(writer, total * 2 * weight / whole, "bad_arguments", wrote, (step.input, None))
        if not step.failed:
            shown = (step.made, lineage.wrong.terms | lineage.view.subject)
            lineage.accuse(step, total * weight / whole, family, message, shown, (step.input, None))


def _answers_query(lineage: Lineage, step: Step) -> bool:
    asked = query_of(step, lineage.view).terms
    stating = (passage for passage in step.made.passages[:MOST_PASSAGES] if lineage.wrong.is_among(passage.terms))
    return step.kind == "tool" or any(share(asked, passage.terms) >= 0.6 for passage in stating)
