"""When no step held the expected answer, asks other traces whether it was there to be found."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from detection.findings import WARNING, Finding, quoted
from detection.payload import Doc
from detection.steps import Step
from detection.text import share
from forensics.lineage.bridges import lost_bridge
from forensics.lineage.trail import CHECK, Lineage
from ingest.record import Record

Similar = Callable[[str], Iterable[Record]]
MOST_TRACES = 8
MOST_SPANS = 500
LONGEST_SEARCH = 5  # In words. Other traces must hold them all, and prose is seldom repeated word for word.
RANKED_LOW = (
    "Another trace ({trace}) retrieved a passage with the expected answer, "
    "so it is indexed and was ranked too low or filtered out here."
)
NEVER_SEEN = "No other trace was found to have retrieved the expected answer, so it may never have been indexed."
CHANGED = (
    "Another trace ({trace}) retrieved the same document with the expected answer in it, so the document has changed."
)


class Elsewhere:
    """`notes` holds, for each search, what other traces say of its miss."""

    def __init__(self, lineage: Lineage, similar: Similar) -> None:
        self.lineage, self.view = lineage, lineage.view
        self.findings: list[Finding] = []
        searches = [step for step in lineage.steps if step.kind == "search"]
        self.notes = dict.fromkeys(searches, NEVER_SEEN)
        if not searches:
            return
        found = list(self._sightings(similar))
        if lineage.right.is_short and (bridge := lost_bridge(lineage, [document.text for *_, document in found])):
            self.findings.append(bridge)
            assert bridge.step
            lineage.factors[bridge.step] = 1.0
            lineage.clear((step for step in searches if lineage.doubts.get(step, 0) < WARNING), 0.4)
        # The same words in a passage on another subject are not the expected passage.
        sightings = [(t, step, d.id) for t, step, d in found if share(self.view.subject, d.text.terms) >= 0.25]
        for trace_id, other, document_id in sightings:
            own = [step for step in searches if step.component == other.component]
            for step in own:
                same = next((d for d in step.documents if document_id and d.id == document_id), None)
                if same and self._is_edited(step, other, document_id):
                    self.notes[step] = CHANGED.format(trace=trace_id)
                    message = f"returned another text for document {quoted(document_id)} than in an earlier trace"
                    self.findings.append(
                        Finding(0.8, message, [(step.made, same.text.raw)], step, "bad_source", check=CHECK)
                    )
                elif self.notes[step] is NEVER_SEEN:
                    self.notes[step] = RANKED_LOW.format(trace=trace_id)
        ran = {step.name for step in searches}
        if sightings and not any(
            (other.component, "") in self.view.runs or other.name in ran for _, other, _ in sightings
        ):
            self._blame_router(sightings[0][1])

    def _sightings(self, similar: Similar) -> Iterator[tuple[str, Step, Doc]]:
        right, view = self.lineage.right, self.view
        words = [word for word in right.text.raw.split() if not right.terms.isdisjoint(view.texts[word].terms)]
        query = right.text.raw if right.is_short else " ".join(sorted(words, key=len)[-LONGEST_SEARCH // 2 :])
        for record in islice(similar(query), MOST_TRACES):
            for span in record.spans[:MOST_SPANS]:
                if (other := Step(span, view.texts)).kind != "search":
                    continue
                for document in other.documents:
                    if right.within(document.text) >= 0.6:
                        yield record.trace.trace_id, other, document

    def _is_edited(self, step: Step, other: Step, document_id: str | None) -> bool:
        """Chunks of one file can share its id: the same document is mostly the same words."""
        ours, theirs = (next(d.text for d in each.documents if d.id == document_id) for each in (step, other))
        return share(theirs.terms - self.lineage.right.text.terms, ours.terms) > 0.8

    def _blame_router(self, other: Step) -> None:
        for step in self.lineage.steps:
            if step.kind == "decision" and step.label:
                message = f"did not send the request to {other.name}, which has found the expected answer before"
                self.findings.append(Finding(0.7, message, [(step.made, None)], step, "wrong_route", check=CHECK))
                return
