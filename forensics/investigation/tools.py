"""What an investigator can do with one run and its session: outline it, open a step, search it, follow a value.

Our own model and an outside agent use the same tools. Every reply is text, with what was traced marked as untrusted.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from detection.detect import Detection
from detection.llm import untrusted
from detection.llm.shortening import GAP, fit, terms
from detection.run.context import TOOL_KEYS
from detection.run.steps import Step
from detection.run.view import TraceView
from forensics.investigation.transcript import Fields, printed, transcript, whole
from ingest.delivery import BadInput

PAGE_CHARS, OUTLINE_STEPS, OUTLINE_CHARS, HITS = 8000, 60, 120, 20
AROUND, LONGEST_NAME, LONGEST_QUERY, MOST_SOURCES = 100, 80, 500, 6
CHARS_A_HEADING = 130
FEWEST_TO_CHOOSE_FROM = 1000  # In less room than this, a text's two ends say more than its best passages.
FRAME_SHARE = 0.15


class Run:
    """A step goes by its span's id, or by `trace_id/span_id` in an earlier turn. The tools raise `BadInput`."""

    def __init__(self, detection: Detection) -> None:
        self.detection, self.record, self.view = detection, detection.record, detection.view
        if earlier := detection.knowledge.earlier():
            before = None
            for turn in earlier:
                before = TraceView(turn, before)
            self.view = TraceView(self.record, before)
        self.steps = {self.name_of(step): step for step in self.view.session}

    def name_of(self, step: Step) -> str:
        turn = step.view.record
        return step.id if turn is self.record else f"{turn.trace.trace_id}/{step.id}"

    def step(self, name: str) -> Step:
        if step := self.steps.get(name.removeprefix(f"{self.record.trace.trace_id}/")):
            return step
        raise BadInput(f"There is no step {name[:LONGEST_NAME]!r}. The outline lists the steps.")

    def outline(self, page: int = 1) -> str:
        """The request, the answer, any complaint, what the checks noticed, and a line for each step."""
        own = [name for name, step in self.steps.items() if step.view is self.view]
        earlier = [name for name, step in self.steps.items() if step.view is not self.view]
        pages = [part[at : at + OUTLINE_STEPS] for part in (own, earlier) for at in range(0, len(part), OUTLINE_STEPS)]
        [chosen], footer = _page(pages or [[]], page, 1)
        if earlier:
            footer += f" The session's earlier turns begin on page {-(-len(own) // OUTLINE_STEPS) + 1}."
        frame = self.frame(PAGE_CHARS // 2) | self.complaint(PAGE_CHARS // 4) if page == 1 else {}
        return _reply(frame | {"steps": [self.shown(name, OUTLINE_CHARS) for name in chosen]}, footer)

    def open_step(self, step: str, page: int = 1) -> str:
        """All that a step was given and made. Its output comes first."""
        found = self.step(step)
        fields = list(whole(found).items())[::-1]
        number, footer = _page(range(sum(len(text) for _, text in fields)), page, PAGE_CHARS)
        start, shown = number[0] if number else 0, self._heading(found)
        for field, text in fields:
            if part := text[max(start, 0) : max(start + PAGE_CHARS, 0)]:
                shown[field] = part
            start -= len(text)
        return _reply(shown, footer)

    def search(self, query: str, page: int = 1) -> str:
        """The steps whose new text holds every word of the query, in any case."""
        words = [re.compile(re.escape(word), re.IGNORECASE) for word in _sought(query).split()]
        hits = [
            {"step": name, "name": self.steps[name].name[:LONGEST_NAME], field: _around(text, match)}
            for name, fields in self.fields.items()
            for field, text in fields.items()
            if all(word.search(text) for word in words) and (match := max(words, key=_length).search(text))
        ]
        chosen, footer = _page(hits, page, HITS)
        return _reply({"matches": chosen}, footer) if hits else "No step holds all of these words."

    def follow(self, value: str, page: int = 1) -> str:
        """Each step that brought in, passed on or was given a value, in order. 1,200.50 is 1200.5."""
        wanted, texts = _sought(value), self.view.texts
        exact = re.compile(rf"(?<![^\W_])(?<!\d[.,]){re.escape(wanted)}(?![^\W_]|[.,]\d)", re.IGNORECASE)
        figures = texts[wanted].terms if texts[wanted].terms == texts[wanted].numbers else set()
        trail: list[dict[str, str]] = []
        for name, step in self.steps.items():
            holding: dict[str, str] = {}
            for payload in (step.news, step.made, step.error):
                for _, text in payload.pieces:
                    if match := exact.search(text.raw):
                        holding[payload.field] = _around(text.raw, match)
                        break
                else:
                    if figures and figures <= payload.terms and (excerpt := payload.excerpt(figures)):
                        holding[payload.field] = excerpt.quote
            if holding and step.kind != "wrapper":
                heard = "input" in holding or (step.context and trail)
                part = "was given it" if [*holding] == ["input"] else "passed it on" if heard else "brought it in"
                trail.append({"step": name, "name": step.name[:LONGEST_NAME], "part": part, **holding})
        chosen, footer = _page(trail, page, HITS)
        return _reply({"trail": chosen}, footer) if trail else "No step holds this value. It may have been computed."

    @cached_property
    def fields(self) -> dict[str, Fields]:
        return dict(zip(self.steps, transcript(list(self.steps.items())), strict=True))

    def frame(self, chars: int) -> dict[str, str]:
        metadata = self.record.trace.metadata or {}
        tools = next((printed(metadata[key]) for key in TOOL_KEYS if metadata.get(key)), "")
        parts = {"request": self.view.question.raw, "final_answer": self.view.answer.raw, "tools": tools}
        return self._sharing(parts, chars)

    def complaint(self, chars: int) -> dict[str, str]:
        flags = self.record.flags[::-1]
        parts = {
            "complaint": next((flag.reason for flag in flags if flag.reason), ""),
            "expected_answer": next((flag.expected for flag in flags if flag.expected), ""),
            "flagged_step": next((flag.span_id for flag in flags if flag.span_id), ""),
        }
        return self._sharing(parts, chars)

    def read(self, chars: int, first: Sequence[str] = ()) -> tuple[dict[str, Any], bool]:
        """The run in about this many characters, and whether that is all of it.

        Long texts are cut first. If that is not enough, the steps in `first` stay, with those at the run's two ends.
        """
        frame = self.frame(int(chars * FRAME_SHARE))
        room, names = chars - sum(map(len, frame.values())), list(self.steps)
        sizes = {name: [len(text) for text in fields.values()] for name, fields in self.fields.items()}
        ends = sorted(range(len(names)), key=lambda place: min(place * 2, len(names) - place))
        kept, left = set[str](), room
        for name in dict.fromkeys([*first, *(names[place] for place in ends)]):
            left -= CHARS_A_HEADING + sum(min(size, OUTLINE_CHARS) for size in sizes[name])
            if left < 0 and kept:
                break
            kept.add(name)
        lengths = [size for name in kept for size in sizes[name]]
        longest = max(_level(lengths, room - CHARS_A_HEADING * len(kept)), OUTLINE_CHARS)
        shown: dict[str, Any] = frame | {"steps": [self.shown(name, longest) for name in names if name in kept]}
        if len(kept) < len(names):
            shown["steps_left_out"] = len(names) - len(kept)
        return shown, len(kept) == len(names) and longest >= max(lengths, default=0)

    def shown(self, name: str, longest: int) -> dict[str, Any]:
        cut = {field: self._cut(text, longest) for field, text in self.fields[name].items()}
        return self._heading(self.steps[name]) | cut

    def _heading(self, step: Step) -> dict[str, Any]:
        sources = sorted((source for source, how in step.sources.items() if how != "order"), key=lambda s: s.index)
        heading = {
            "step": self.name_of(step),
            "name": step.name[:LONGEST_NAME],
            "type": step.type[:LONGEST_NAME],
            "inside": step.parent and self.name_of(step.parent),
            "from": [self.name_of(source) for source in sources[-MOST_SOURCES:]],
            "noticed": self.noticed.get(self.name_of(step)),
        }
        return {key: value for key, value in heading.items() if value}

    @cached_property
    def noticed(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for signal in self.detection.signals:
            if signal.severity != "info":
                kind = "proof" if signal.severity == "error" and signal.decided_by == "rules" else "alarm"
                found.setdefault(signal.span_id, []).append(f"{kind}: {signal.message}")
        return found

    @cached_property
    def _focus(self) -> set[str]:
        return terms([self.view.question.raw[:PAGE_CHARS], self.view.answer.raw[:PAGE_CHARS]])

    def _cut(self, text: str, chars: int) -> str:
        if len(text) <= chars:
            return text
        if chars >= FEWEST_TO_CHOOSE_FROM:
            return fit(text, self._focus, chars).text
        return f"{text[: chars - chars // 3]}{GAP}{text[len(text) - chars // 3 :]}"

    def _sharing(self, parts: dict[str, str], chars: int) -> dict[str, str]:
        longest = _level([len(text) for text in parts.values()], chars)
        return {name: self._cut(text, longest) for name, text in parts.items() if text}


def _level(lengths: list[int], room: int) -> int:
    """The greatest length to which texts can be cut so that together they fit."""
    for place, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - place) > room:
            return room // (len(lengths) - place)
        room -= length
    return max(lengths, default=0)


def _page(items: Sequence[Any], page: int, size: int) -> tuple[Sequence[Any], str]:
    pages = max(-(-len(items) // size), 1)
    if not 1 <= page <= pages:
        raise BadInput(f"There is no page {page}: the pages are 1 to {pages}.")
    return items[(page - 1) * size : page * size], f"Page {page} of {pages}." if pages > 1 else ""


def _reply(value: Any, footer: str) -> str:
    return f"{untrusted.quoted(value)}\n{footer}".rstrip()


def _sought(text: str) -> str:
    if not 0 < len(text.strip()) <= LONGEST_QUERY:
        raise BadInput(f"Give 1 to {LONGEST_QUERY} characters to look for.")
    return text.strip()


def _length(word: re.Pattern[str]) -> int:
    return len(word.pattern)


def _around(text: str, match: re.Match[str]) -> str:
    return text[max(match.start() - AROUND, 0) : match.end() + AROUND]
