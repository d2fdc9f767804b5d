"""When no step held the expected answer, asks other traces whether it was there to be found."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from detection.findings import quoted
from detection.run.payload import Doc
from detection.run.steps import Step
from detection.text import share
from forensics.clues import Clue, hint, told
from forensics.lineage.following import PRESENT, Lineage
from ingest.record import Record

Similar = Callable[[str], Iterable[Record]]
MOST_TRACES, MOST_SPANS = 8, 500
SEARCHED_WORDS = 3  # Other traces must hold them all, and prose is seldom repeated word for word.
ON_SUBJECT, SAME_TEXT = 0.25, 0.8
RANKED_LOW = (
    "Another trace ({trace}) retrieved a passage with the expected answer, "
    "so it is indexed and was ranked too low or filtered out here."
)
NEVER_SEEN = "No other trace was found to have retrieved the expected answer, so it may never have been indexed."
CHANGED = (
    "Another trace ({trace}) retrieved the same document with the expected answer in it, so the document has changed."
)


class OtherTraces:
    """`notes` holds, for each search, what other traces say of its miss."""

    def __init__(self, lineage: Lineage, similar: Similar) -> None:
        self.lineage, self.view = lineage, lineage.view
        self.clues: list[Clue] = []
        searches = [step for step in lineage.steps if step.kind == "search" and not step.failed]
        self.notes = dict.fromkeys(searches, NEVER_SEEN)
        for trace_id, other, document in self._sightings(similar) if searches else ():
            for step in (
                step for step in searches if step.component == other.component and self.notes[step] is NEVER_SEEN
            ):
                same = next((d for d in step.documents if document.id and d.id == document.id), None)
                # Chunks of one file can share its id: the same document is mostly the same words.
                if same and share(document.text.terms - lineage.right.text.terms, same.text.terms) > SAME_TEXT:
                    self.notes[step] = CHANGED.format(trace=trace_id)
                    message = f"returned another text for document {quoted(document.id)} than in an earlier trace"
                    self.clues.append(
                        told(
                            step, "document differs elsewhere", message, (step.made, same.text.raw), family="bad_source"
                        )
                    )
                else:
                    self.notes[step] = RANKED_LOW.format(trace=trace_id)
                    self.clues.append(hint(step, "found elsewhere"))

    def _sightings(self, similar: Similar) -> Iterator[tuple[str, Step, Doc]]:
        right, view = self.lineage.right, self.view
        words = [word for word in right.text.raw.split() if not right.terms.isdisjoint(view.texts[word].terms)]
        query = " ".join(sorted(words, key=len)[-SEARCHED_WORDS:]) if right.is_prose else right.written
        for record in islice(similar(query), MOST_TRACES):
            for span in record.spans[:MOST_SPANS]:
                if (other := Step(span, view.texts)).kind == "search":
                    # The same words in a passage on another subject are not the expected passage.
                    near = (d for d in other.documents if share(view.subject, d.text.terms) >= ON_SUBJECT)
                    yield from (
                        (record.trace.trace_id, other, d) for d in near if right.held_by([d.text]).amount >= PRESENT
                    )
