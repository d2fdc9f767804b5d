"""The talk with the LLM about one run. A run that fits its context takes one call."""

from collections.abc import Callable, Sequence

import msgspec

from detection.llm import untrusted
from detection.llm.calls import Chat, ModelFailed, Reply, Turn
from detection.llm.config import SMALL_CONTEXT_CHARS
from detection.llm.decisions import json_in
from detection.llm.gateway import Gateway
from forensics.investigation import prompts
from forensics.investigation.prompts import Look, Report
from forensics.investigation.tools import PAGE_CHARS, Run
from ingest.delivery import BadInput

REPLY_TOKENS, MOST_ROUNDS = 2500, 3
COMPLAINT_SHARE = 0.05
OVERVIEW_SHARE = 0.6  # Of the context, when the run does not fit. The rest is for steps that the model opens.


class Investigator:
    """The ranker's order is never shown, since it would anchor the model. If the run is cut, `suspects` are kept."""

    def __init__(self, gateway: Gateway, run: Run, suspects: Sequence[str], *, judging: bool) -> None:
        self.gateway, self.run, self.suspects, self.judging = gateway, run, suspects, judging
        self._begin(gateway.room)

    def _begin(self, chars: int) -> None:
        shown, self.saw_all = self.run.read(chars, self.suspects)
        self._room = 0
        if not self.saw_all:
            shown = self.run.read(int(chars * OVERVIEW_SHARE), self.suspects)[0]
            self._room = int(chars * (1 - OVERVIEW_SHARE))
        shown = self.run.complaint(int(chars * COMPLAINT_SHARE)) | shown
        told = prompts.instructions(judging=self.judging, looking=not self.saw_all, noticed=bool(self.run.noticed))
        self._turns = [Turn("system", told), Turn("user", f"{untrusted.quoted(shown)}\n\n{prompts.LAST_WORD}")]

    def report(self) -> Report:
        """Raises `ModelFailed`."""
        try:
            report = self._ask()
        except ModelFailed as failure:
            if failure.kind != "refused" or len(self._turns[1].content) <= 2 * SMALL_CONTEXT_CHARS:
                raise
            self._begin(SMALL_CONTEXT_CHARS)  # Servers have no common way to say that a prompt is too long.
            report = self._ask()
        for left in reversed(range(MOST_ROUNDS)):
            if self.saw_all or not report.look:
                break
            if len(self._turns) > 2:  # The room is for one round's looks. The model's reasoning about the last stays.
                self._turns[-1] = Turn("user", prompts.LOOKS_LEFT_OUT)
            closing = prompts.LAST_WORD if left else prompts.NO_MORE_LOOKS
            report = self._answer(report, f"{self._looks(report.look[: prompts.MOST_LOOKS])}\n\n{closing}")
        if not self._concludes(report):
            raise ModelFailed("unsure", "The model came to no conclusion about this long run.")
        return report

    def corrected(self, report: Report, reasons: list[str]) -> Report:
        return self._answer(report, f"{untrusted.quoted(reasons)}\n\n{prompts.TRY_AGAIN}")

    def _answer(self, report: Report, text: str) -> Report:
        self._turns += [Turn("assistant", msgspec.json.encode(report).decode()), Turn("user", text)]
        return self._ask()

    def _ask(self) -> Report:
        shape = prompts.schema(judging=self.judging, looking=not self.saw_all)
        request = Chat(model=self.gateway.config.model, turns=[*self._turns], max_tokens=REPLY_TOKENS, schema=shape)
        return self.gateway.ask("judge" if self.judging else "investigate", request, self._read)

    def _read(self, reply: Reply) -> Report:
        report = msgspec.convert(json_in(reply), Report, strict=False)
        if not (self._concludes(report) or (report.look and not self.saw_all)):
            raise ValueError("it neither concludes nor asks to see more")
        return report

    def _concludes(self, report: Report) -> bool:
        return report.failure_probability is not None if self.judging else report.step not in (None, "")

    def _looks(self, looks: list[Look]) -> str:
        """As many as there is room for, and always the first."""
        shown: list[str] = []
        room = self._room
        for seen in map(self._look, looks):
            fits = len(seen) <= room or (not shown and len(seen) <= 2 * PAGE_CHARS)
            shown.append(seen if fits else prompts.NO_ROOM)
            room -= len(shown[-1])
        return "\n".join(shown)

    def _look(self, look: Look) -> str:
        run = self.run
        tools: dict[str, Callable[[str, int], str]] = {
            "open": run.open_step,
            "search": run.search,
            "follow": run.follow,
            "outline": lambda _, page: run.outline(page),
        }
        try:
            return tools[look.tool](str(look.argument), look.page)
        except BadInput as error:
            return untrusted.quoted(str(error))
