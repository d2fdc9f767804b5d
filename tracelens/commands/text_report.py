"""Diagnoses as a person reads them in a terminal."""

from collections import Counter
from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from forensics.results import Diagnosis
from ingest.record import Record

COLOURS = {"failed": "red", "flagged": "red", "degraded": "yellow", "healthy": "green"}
LONGEST_QUOTE = 240
# Traced text must not reach the terminal as escape sequences.
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


def print_report(results: Iterable[tuple[Record, Diagnosis]]) -> None:
    console, counts = Console(highlight=False), Counter[str]()
    for record, diagnosis in results:
        state = "flagged" if record.flags and diagnosis.health != "failed" else diagnosis.health
        counts[state] += 1
        if state == "healthy":
            continue
        console.print(Text.assemble((state.upper(), f"bold {COLOURS[state]}"), " ", (diagnosis.trace_id, "bold")))
        for indent, line in _lines(diagnosis):
            console.print(Padding(line, (0, 0, 0, indent), expand=False))
        console.print()
    total = counts.total()
    console.print(f"{total} trace{'s' * (total != 1)}: " + ", ".join(f"{counts[s]} {s}" for s in COLOURS if counts[s]))


def _lines(diagnosis: Diagnosis) -> Iterable[tuple[int, Text]]:
    yield 2, _text(diagnosis.verdict, "bold")
    for rank, cause in enumerate(diagnosis.candidates[:3]):
        where = f"{cause.component_key} (span {cause.span_id}), {cause.family}, confidence {cause.confidence:.0%}"
        yield (
            2,
            _text("Cause:  " if cause == diagnosis.root_cause else "Or:     ", "dim")
            + _text(where, "dim" * bool(rank)),
        )
    for claim in diagnosis.claims:
        yield 2, _text(f"- {claim.text} ") + _text(f"[{', '.join(claim.evidence_ids)}]", "cyan")
    for evidence in diagnosis.evidence:
        quote = evidence.quote if len(evidence.quote) <= LONGEST_QUOTE else evidence.quote[:LONGEST_QUOTE] + "…"
        source = f" span {evidence.span_id}, {evidence.field}: "
        yield 4, _text(evidence.id, "cyan") + _text(source, "dim") + _text(f"“{quote}”")
    if diagnosis.root_cause is None:
        signals = [signal for signal in diagnosis.signals if signal.message not in diagnosis.notes]
        yield from ((2, _text(f"- span {s.span_id}, {s.check}: {s.message}")) for s in signals[:5])
    if diagnosis.suggested_fix:
        yield 2, _text("Fix:    ", "dim") + _text(diagnosis.suggested_fix)
    yield from ((2, _text(f"Note:   {note}", "dim")) for note in diagnosis.notes)


def _text(text: str, style: str = "") -> Text:
    return Text().append(text.translate(_CONTROLS), style or None)
