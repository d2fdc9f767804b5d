"""Controls for what was asked. A question that is in fashion for a day moves every figure, with nothing changed."""

from collections import defaultdict
from math import ceil

from django.db.models import QuerySet

from ingest.models import Trace
from tracelens.reporting.changes.sampling import spread

MOST_TRACES = 2000  # On a side. Questions are in no index, so each one costs a row.
FEWEST_REPEATS, FEWEST_KEPT = 3, 30


def unmatched(before: QuerySet[Trace], after: QuerySet[Trace], sizes: tuple[int, int]) -> list[int]:
    """Exact matching: without these traces, each repeated question has the same share of both sides.

    It is empty where the sides are too large, or have too little in common.
    """
    if not all(0 < size <= MOST_TRACES for size in sizes):
        return []
    asked: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, traces in enumerate((before, after)):
        for pk, question in sorted(traces.values_list("pk", "question")):
            asked[question][side].append(pk)
    found: list[int] = []
    for sides in asked.values():
        if sum(map(len, sides)) >= FEWEST_REPEATS:
            share = min(len(keys) / size for keys, size in zip(sides, sizes, strict=True))
            for keys, size in zip(sides, sizes, strict=True):
                found += spread(keys, len(keys) - ceil(round(share * size, 6)))
    return found if sum(sizes) - len(found) >= FEWEST_KEPT else []
