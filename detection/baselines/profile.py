"""What is true of one run of a step: its traits, its measures, and the hashes of its input and output."""

from collections.abc import Iterable
from math import log1p
from zlib import crc32

from detection.baselines.topics import Topic, topics_of
from detection.baselines.window import Facts
from detection.lazy import lazy
from detection.run.payload import Doc, Payload
from detection.run.steps import Step, once_per_step

MOST_FIELDS, MOST_DOCUMENTS = 24, 20
OPENING = 4  # The words by which a chunk is told from the others of its file.


def digest(*parts: str) -> int:
    return crc32("\0".join(parts).encode("utf-8", "replace"))


def digests(items: Iterable[object]) -> list[int]:
    """The `digest` of each, as a string."""
    return [crc32(str(item).encode("utf-8", "replace")) for item in items]


class Profile:
    def __init__(self, step: Step) -> None:
        self.step = step
        # An agent's model is a different thing for each tool that it calls, and when it answers.
        self.phase = step.made.calls[0].name if step.made.calls else ""

    @lazy
    def input(self) -> int:
        return digest(*[text.raw for payload in _given(self.step) for _, text in payload.pieces], _asked(self.step))

    @lazy
    def output(self) -> int:
        return digest(*_telling(self.step))

    @lazy
    def identity(self) -> int:
        return digest(str(self.input), str(self.output))

    @property
    def fault_key(self) -> int:
        """What a step that was confirmed as a cause is known by when it does just the same again."""
        return digest(self.step.component, str(self.input), *(text.raw for text in self.step.made.substance))

    @lazy
    def choice(self) -> str | None:
        step = self.step
        if step.context and not step.context.continues and step.next_call:
            return self.phase or None
        return step.label if step.view.routes(step) else None

    @lazy
    def documents(self) -> list[tuple[Doc, int, int]]:
        """Each with a key and a version. Chunks of one file can share its id, so the key has the first words too."""
        found = (
            d
            for d in self.step.documents[:MOST_DOCUMENTS]
            if len(d.text.words) > OPENING and self.step.kind == "search"
        )
        return [(d, digest(str(d.id), *filter(str.isalpha, d.text.words[:OPENING])), digest(d.text.raw)) for d in found]

    @lazy
    def measures(self) -> dict[str, float]:
        step, span = self.step, self.step.span
        found = {"size": log1p(step.made.size)} if step.made.recorded else {}
        if span.start_time and span.end_time and not step.view.is_log:
            found["time"] = log1p(max((span.end_time - span.start_time).total_seconds(), 0))
        if span.usage and span.usage.output_tokens:
            found["tokens"] = log1p(span.usage.output_tokens)
        if scores := [
            document.score for document in step.documents if document.score is not None and document.score >= 0
        ]:
            found["score"] = log1p(max(scores))
        if step.kind in ("code", "select") and step.input.terms:
            found["share of its input"] = len(step.input.terms & step.content_terms) / len(step.input.terms)
        for key, leaf in step.made.fields[:MOST_FIELDS] if step.kind in ("tool", "code") and not step.documents else ():
            if type(leaf) in (int, float) and abs(leaf) < 1e15:
                found[f"value of {key[:40]}"] = log1p(abs(leaf))
        return found

    @lazy
    def patterns(self) -> tuple[dict[int, str], dict[int, Topic], Facts]:
        """Its cues and its topics by their hashes, and the hashes of what is true of each topic."""
        if self.step.view.is_open_ended:
            return {}, {}, {}
        cues, topics = topics_of(self.step)
        by_hash = {digest(topic.kind, topic.name): topic for topic in topics}
        return (
            dict(zip(digests(cues), cues, strict=True)),
            by_hash,
            {key: set(digests(topic.facts)) for key, topic in by_hash.items()},
        )


profile_of = once_per_step(Profile)


def _given(step: Step) -> list[Payload]:
    """The recorded input of code may be only a summary, such as a count, of the results that it worked on."""
    results = (source for source in step.sources if source.fetches or source.kind == "select")
    return [step.heard, *(source.made for source in results if step.kind in ("code", "select", "decision"))]


def _asked(step: Step) -> str:
    """The question, where it is part of the input and need not show there: in a history, or as a vector."""
    is_embedded = step.kind == "search" and (step.input.vector or not any(map(str.isalpha, step.input.terms)))
    return step.view.question.raw if step.context or is_embedded else ""


def _telling(step: Step) -> list[str]:
    """A model words one answer in many ways, but its values and its calls stay."""
    if step.kind == "model" and not step.label:
        said = step.made.text
        return sorted(
            said.terms
            if step.made.calls or len(said.words) <= OPENING
            else said.numbers.union(said.names and said.names & step.heard.terms)
        )
    if step.kind in ("model", "decision") and step.label:
        return [step.label]
    return [document.text.raw for document in step.documents] or [text.raw for _, text in step.made.pieces]
