"""Traced text as HTML, with the characters that a diagnosis quotes marked and long stretches between them folded."""

from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import Literal

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from msgspec import Struct

from detection.results import Excerpt
from forensics.results import Diagnosis
from ingest.content.shapes import Path
from tracelens.console.traces import markdown

UNGROUNDED = "ungrounded_answer"
KEPT_BEFORE_FOLD, KEPT_AFTER_FOLD, SHORTEST_FOLD = 600, 200, 200
MOST_FOLDED = 300_000  # Characters for one value; the download has the rest.
MOST_MARKS = 200
MOST_RENDERED = 60_000  # Characters of Markdown for one value or list, which bounds its time.
EDGE = "\ue000"


class Mark(Struct):
    excerpt: Excerpt
    kind: Literal["focus", "cited", "unsupported"]  # `focus` is the evidence that the reader asked for.
    id: str = ""
    note: str = ""
    placed: bool = False


def marks_of(diagnosis: Diagnosis | None, span_id: str, focus: Collection[str]) -> list[Mark]:
    if diagnosis is None:
        return []
    evidence = (e for e in diagnosis.evidence if e.span_id == span_id and not e.trace_id)
    marks = [Mark(e, "focus" if e.id in focus else "cited", e.id, e.note) for e in evidence]
    return marks + [mark for mark in unsupported_marks(diagnosis) if mark.excerpt.span_id == span_id]


def unsupported_marks(diagnosis: Diagnosis) -> list[Mark]:
    excerpts = (e for signal in diagnosis.signals if signal.check == UNGROUNDED for e in signal.excerpts)
    return [
        Mark(excerpt, "unsupported", note="Not supported by the input")
        for excerpt in excerpts
        if excerpt.field == "output"
    ]


class Marker:
    """Marks the texts of one value, and remembers which marks found their place."""

    def __init__(self, marks: Iterable[Mark] = ()) -> None:
        self.marks = [mark for mark in marks if mark.excerpt.quote][:MOST_MARKS]
        self._foldable, self._renderable = MOST_FOLDED, MOST_RENDERED

    def below(self, path: Path) -> list[Mark]:
        return [mark for mark in self.marks if mark.excerpt.path[: len(path)] == path]

    def html(self, text: str, path: Path = (), *, kept: int = KEPT_BEFORE_FOLD) -> SafeString:
        """`text` is, or was read from, what lies at `path`."""
        pieces = [
            _marked(text[start:end], covering)
            if covering
            else self._folded(text[start:end], kept, KEPT_AFTER_FOLD if end < len(text) else 0)
            for start, end, covering in self._stretches(text, path)
        ]
        return mark_safe("".join(pieces))

    def prose(self, text: str, path: Path = (), *, kept: int = KEPT_BEFORE_FOLD) -> SafeString:
        """As `html`, for what a model said, which may be Markdown."""
        if not markdown.is_markdown(text) or len(text) > self._renderable or EDGE in text:
            return self.html(text, path, kept=kept)
        self._renderable -= len(text)
        # The edges of the marks go through the parser as a character, and become tags inside whatever it made.
        stretches = self._stretches(text, path)
        stretches += [(0, 0, [])] if stretches[-1][2] else []  # A mark's id is shown at an edge.
        html = markdown.render(EDGE.join(text[start:end] for start, end, _ in stretches))
        if html.count(EDGE) != len(stretches) - 1:  # The parser dropped an edge, as in a link's title.
            return self.html(text, path, kept=kept)
        position = 0

        def marked(between_tags: str) -> str:
            nonlocal position
            first, pieces = position, between_tags.split(EDGE)
            position += len(pieces) - 1
            return "".join(
                _marked(mark_safe(piece), [(mark, ends and at < position) for mark, ends in covering])
                if (covering := stretches[at][2]) and piece.strip()
                else piece
                for at, piece in enumerate(pieces, first)
            )

        return format_html('<div class="prose">{}</div>', mark_safe(markdown.in_text(html, marked)))

    def _stretches(self, text: str, path: Path) -> list[tuple[int, int, list[tuple[Mark, bool]]]]:
        """Cut at every edge of a mark, each with the marks that cover it."""
        ranges = [found for mark in self.below(path) if (found := _locate(mark, text))]
        edges = sorted({0, len(text), *(edge for start, end, _ in ranges for edge in (start, end))})
        return [
            (start, end, [(mark, last == end) for first, last, mark in ranges if first <= start and end <= last])
            for start, end in pairwise(edges)
        ]

    def _folded(self, text: str, head: int, tail: int) -> SafeString:
        head = max(text.rfind(" ", head - 30, head), 0) or head  # At the end of a word, if one is near.
        size = len(text) - head - tail
        if size < SHORTEST_FOLD:
            return escape(text)
        middle = text[head : head + min(size, self._foldable)]
        self._foldable -= len(middle)
        return format_html(
            '{}<button type="button" class="fold" data-unfold>{} more characters</button><span hidden>{}{}</span>{}',
            *(text[:head], f"{size:,}", middle),
            left_out(size - len(middle), "characters") if len(middle) < size else "",
            text[head + size :],
        )


def left_out(count: int, what: str) -> SafeString:
    return format_html('<span class="aside"> {} more {} are in the download. </span>', f"{count:,}", what)


def _marked(text: str, covering: list[tuple[Mark, bool]]) -> SafeString:
    """Each mark comes with whether it ends here, which is where its id is shown."""
    return format_html(
        '<mark class="{}" title="{}" data-ids="{}">{}</mark>',
        " ".join(sorted({mark.kind for mark, _ in covering})),
        "\n".join(dict.fromkeys(mark.note for mark, _ in covering if mark.note)),
        " ".join(mark.id for mark, ends in covering if ends and mark.id),
        text,
    )


def _locate(mark: Mark, text: str) -> tuple[int, int, Mark] | None:
    quote, start = mark.excerpt.quote, mark.excerpt.start
    # A message's text joins its parts, which shifts the offsets.
    if not text.startswith(quote, start) and (start := text.find(quote)) < 0:
        return None
    mark.placed = True
    return start, start + len(quote), mark
