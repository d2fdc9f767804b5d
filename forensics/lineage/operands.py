"""Which operand of a sum, had it been another, would have given the expected answer."""

from collections.abc import Iterator

from detection.findings import quoted
from detection.run.steps import Step
from detection.run.view import writer_of
from detection.text import Text
from detection.text.figures import MISSING
from detection.text.values import Value
from forensics.clues import Clue, told
from forensics.lineage import inversion
from forensics.lineage.origins import MOST_SHOWN, Origin, Origins

SMALL = 2  # Numbers up to this stand everywhere.
MISCALCULATED = "miscalculated an operand"
SLIPS = {1: "left out", -1: "counted in", 2: "took away and did not add", -2: "added and did not take away"}


def clues(origin: Origin, right: Value, origins: Origins) -> list[Clue]:
    """An operand that was worked out wrongly explains most, and one that merely comes out round explains least."""
    found = list(_explanations(origin, right, origins))
    first = min((clue.step.index for clue in found if clue.name == MISCALCULATED), default=None)
    return [c for c in found if not c.name.endswith("round") and first in (None, c.step.index)] or found


def _explanations(origin: Origin, right: Value, origins: Origins) -> Iterator[Clue]:
    if origin.how != "computed" or origin.is_operand or not origin.value or origin.value.kind != right.kind:
        return
    maker = origin.step
    writer = (writer_of(maker) if maker.fetches else None) or maker
    known = [value for value in origins.known_to(writer).values if value.kind == "number" and value.amount > SMALL]
    yield from _off_by_a_term(writer, known, origin.value, right.amount - right.error, right.amount + right.error)
    for operand, low, high, how in inversion.needed(origin.sum, right) if origin.sum else ():
        yield from _off_by_a_term(writer, known, operand, low, high)
        should = round((low + high) / 2, len(operand.written.partition(".")[2]) + 2 * (how != "round"))
        ending = f"{quoted(operand.written)}, where {should:.12g} would have given the expected {quoted(right.phrase)}"
        rival = next((value for value in known if low <= value.amount <= high), None)
        if rival and high - low < 1:
            pointers = (writer.made, None), (writer.input, rival.written)
            yield told(writer, "took the wrong operand", f"worked with {ending}", *pointers)
            continue
        source = next(origins.of_value(operand, maker.index - 1), None)
        if source and high - low < 1 and (reader := _misreader(source, low, high, origins)):
            yield told(reader, "took the wrong operand", f"picked {ending}", (reader.made, operand.written))
        elif source and how and source.how != "fetched" and _could_work_out(source.step, should, origins):
            pointer = (source.step.made, operand.written)
            yield told(source.step, MISCALCULATED, f"worked out {ending}", pointer, family="reasoning_error")
        elif source and how:
            culprit = (writer_of(source.step) if how == "inverse" else None) or source.step
            did = "returned" if culprit.fetches else "wrote" if culprit is source.step else "asked for"
            yield told(culprit, f"operand is off: {how}", f"{did} {ending}", (source.step.made, operand.written))


def _misreader(source: Origin, low: float, high: float, origins: Origins) -> Step | None:
    """The step that took the operand from a result in which the needed amount stood too."""
    beside = origins.made_by(source.step).values if source.how == "fetched" else []
    if not (source.value and any(low <= value.amount <= high for value in beside if value.amount > SMALL)):
        return None
    later = (step for step in origins.steps if step.index > source.step.index and step.kind == "model")
    reader = next((step for step in later if origins.made_by(step).holders(source.value)), None)
    return None if reader and any(low <= value.amount <= high for value in origins.made_by(reader).values) else reader


def _could_work_out(step: Step, amount: float, origins: Origins) -> bool:
    needed = Text(f"{amount:.12g}").values[0]
    return origins.known_to(step).derived(needed, origins.made_by(step).values[:MOST_SHOWN]) is not MISSING


def _off_by_a_term(writer: Step, known: list[Value], value: Value, low: float, high: float) -> Iterator[Clue]:
    """Whether one known amount more or less, or with the other sign, gives what it had to be."""
    for sign, did in SLIPS.items() if high - low <= 1 else ():
        for term in known:
            if low <= value.amount + sign * term.amount <= high:
                message = f"{did} {quoted(term.written)}, which explains just what its sum is off by"
                pointers = (writer.made, None), (writer.input, term.written)
                yield told(writer, "is off by one term", message, *pointers, family="reasoning_error")
                return
