"""How long detecting and diagnosing one flagged trace takes: `python -m benchmarks.analysis_speed`."""

import time
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from random import Random
from statistics import median

from benchmarks.intervals import table
from detection.detect import detect
from forensics.diagnose import diagnose
from ingest.merge import build_record
from ingest.record import Record
from tracelens_client.wire import Flag, Span, Trace

SPAN_BYTES = 2048
_rng = Random(0)
_VOCABULARY = ["".join(_rng.choices("etaoinshrdlucmp", k=_rng.randint(2, 9))) for _ in range(20_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_VOCABULARY) + 1)))


def _prose(size: int, rng: Random) -> str:
    text = ""
    while len(text) < size:
        sentence = " ".join(rng.choices(_VOCABULARY, cum_weights=_ZIPF, k=rng.randint(8, 20)))
        text += f"{sentence.capitalize()} {rng.randint(2, 3000)}. "
    return text


def flagged_trace(size: int, rng: Random) -> Record:
    """Rounds of search, tool call and answer, each fed by the one before, with no edges declared."""
    start, question = datetime(2026, 3, 2, tzinfo=UTC), _prose(80, rng)
    spans, carried = [], question
    for number in range(1, size):
        kind = ("llm", "retriever", "tool")[number % 3]
        fresh = _prose(SPAN_BYTES // 2 - 100, rng)
        shapes = {
            "retriever": ({"query": carried}, {"documents": [{"id": f"d{number}", "content": fresh}]}),
            "tool": ({"text": carried}, {"result": fresh}),
            "llm": ([{"role": "user", "content": carried}], carried[: len(carried) // 2] + fresh[: len(fresh) // 2]),
        }
        begin = start + timedelta(seconds=number)
        span = Span(trace_id="t", span_id=f"s{number}", parent_span_id="s0", name=kind, type=kind, start_time=begin)
        span.input, span.output = shapes[kind]
        span.end_time = begin + timedelta(seconds=0.5)
        spans.append(span)
        carried = span.output if kind == "llm" else fresh
    root = Span(trace_id="t", span_id="s0", type="chain", input=question, output=carried, start_time=start)
    root.end_time = start + timedelta(seconds=size)
    return build_record(Trace(trace_id="t"), [root, *spans], [Flag(trace_id="t", expected=_prose(20, rng))])


def milliseconds(size: int, repeats: int) -> float:
    """The median CPU time, on a new trace each time so that no cache helps."""
    rng, times = Random(size), []
    for _ in range(repeats):
        record = flagged_trace(size, rng)
        started = time.process_time()
        diagnose(detect(record))
        times.append(1000 * (time.process_time() - started))
    return median(times)


if __name__ == "__main__":
    sizes = {10: 200, 100: 20, 1000: 3, 10_000: 1}
    table(["Spans of 2 KB", "CPU time"], ([f"{n:,}", f"{milliseconds(n, times):.1f} ms"] for n, times in sizes.items()))
