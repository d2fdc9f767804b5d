"""What one trace adds to the sums behind charts and trends. Pure."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate, chain
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from ingest.content.summary import Summary, duration_ms
from ingest.models import COLUMN_LENGTH
from ingest.query.labels import key_of
from ingest.record import Record
from tracelens_client.wire import Usage

# `all`, `version` and `group` count traces; `component` and `model` count spans.
Dimension = Literal["all", "version", "group", "component", "model"]
BINS_PER_DOUBLING = 8  # A percentile read from such bins is within 5% of the true one.
# Senders that put an id in every span's name must not flood the sums. The rest of a trace's names are summed as one.
MOST_NAMES, OTHER_NAMES = 200, "(further names in long traces)"


class Sums(Struct, array_like=True, gc=False):
    count: int = 0
    failed: int = 0
    flagged: int = 0  # Of the failed.
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    unpriced: int = 0  # Model calls whose price is unknown.
    latency: dict[int, int] = {}

    def add(self, other: "Sums", sign: int = 1) -> None:
        self.count += sign * other.count
        self.failed += sign * other.failed
        self.flagged += sign * other.flagged
        self.input_tokens += sign * other.input_tokens
        self.output_tokens += sign * other.output_tokens
        self.cost += sign * other.cost
        self.unpriced += sign * other.unpriced
        latency = self.latency
        for position, count in other.latency.items():
            latency[position] = latency.get(position, 0) + sign * count

    def observe(self, milliseconds: float | None, usages: Iterable[Usage]) -> None:
        self.count += 1
        if milliseconds is not None:
            position = round(math.log2(max(milliseconds, 0.001)) * BINS_PER_DOUBLING)
            self.latency[position] = self.latency.get(position, 0) + 1
        for usage in usages:
            self.input_tokens += usage.input_tokens or 0
            self.output_tokens += usage.output_tokens or 0
            self.cost += usage.cost or 0
            self.unpriced += usage.cost is None

    def times(self, factor: float) -> "Sums":
        counts = (self.count, self.failed, self.flagged, self.input_tokens, self.output_tokens, self.unpriced)
        count, failed, flagged, read, written, unpriced = (round(value * factor) for value in counts)
        latency = {position: round(hits * factor) for position, hits in self.latency.items()}
        return Sums(count, failed, flagged, read, written, self.cost * factor, unpriced, latency)

    def percentiles(self, *shares: float) -> list[float | None]:
        """Latencies in milliseconds."""
        positions = sorted(self.latency)
        running = list(accumulate(map(self.latency.__getitem__, positions)))
        if not running or running[-1] <= 0:
            return [None] * len(shares)
        return [2 ** (positions[bisect_left(running, share * running[-1])] / BINS_PER_DOUBLING) for share in shares]


class Tally(Struct, array_like=True):
    time: int
    whole: Sums
    parts: list[tuple[str, str, Sums]]
    app: str = ""
    environment: str = ""
    version_key: int = 0

    def entries(self, group_id: int | None) -> list[tuple[str, str, Sums]]:
        group = [("group", str(group_id), self.whole)] if group_id else []
        return [("all", "", self.whole), *group, *self.parts]

    def judged(self, *, failed: bool, flagged: bool, component: str | None, model: str | None) -> "Tally":
        """With this verdict in place of any earlier one. What is blamed need not have run in this trace."""
        verdict, cleared = {"failed": int(failed), "flagged": int(failed and flagged)}, {"failed": 0, "flagged": 0}
        parts = {
            (dimension, key): replace(sums, **verdict if dimension == "version" else cleared)
            for dimension, key, sums in self.parts
            if sums.count
        }
        for dimension, key in (("component", component), ("model", model)):
            if failed and key:
                parts[dimension, key] = replace(parts.get((dimension, key), Sums()), **verdict)
        return replace(
            self, whole=replace(self.whole, **verdict), parts=[(*name, sums) for name, sums in parts.items()]
        )


def tally(record: Record, summary: Summary, usage: Mapping[str, Usage]) -> Tally:
    """Not yet judged."""
    whole = Sums()
    whole.observe(summary.duration_ms, usage.values())
    components: defaultdict[str, Sums] = defaultdict(Sums)
    models: defaultdict[str, Sums] = defaultdict(Sums)
    for span in record.spans:
        used, took = [usage[span.span_id]] if span.span_id in usage else [], duration_ms(span)
        _sums_for(components, span.component_key).observe(took, used)
        if span.model or used:  # What is stated on a span with no model counts under "".
            _sums_for(models, span.model).observe(took, used)
    app, environment, version = (
        (text or "").strip()[:COLUMN_LENGTH]
        for text in (record.trace.app, record.trace.environment, record.trace.pipeline_version)
    )
    parts = [
        ("version", version, whole),
        *(("component", key, sums) for key, sums in components.items()),
        *(("model", key, sums) for key, sums in models.items()),
    ]
    return Tally(int(summary.started_at.timestamp()), whole, parts, app, environment, key_of(version))


def _sums_for(by_name: defaultdict[str, Sums], name: str | None) -> Sums:
    key = (name or "")[:COLUMN_LENGTH]
    return by_name[key if key in by_name or len(by_name) < MOST_NAMES else OTHER_NAMES]


def total(parts: Iterable[Sums]) -> Sums:
    *figures, latencies = zip(*map(astuple, [Sums(), *parts]), strict=True)
    latency: dict[int, int] = {}
    for position, count in chain.from_iterable(map(dict.items, latencies)):
        latency[position] = latency.get(position, 0) + count
    fields: list[Any] = [*map(sum, figures), latency]
    return Sums(*fields)
