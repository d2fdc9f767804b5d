"""Runs the pipelines, with and without faults, and writes their traces and labels.

    python -m benchmarks.pipelines.generate FOLDER --data DATA [--split tuning] [--only rag]

`rag`, `longform`, `map_reduce`, `documents` and `held_out.passages` need torch and transformers.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.pipelines import files
from benchmarks.pipelines.clock import retime
from benchmarks.pipelines.harness import Case, Pipeline, Run, Split, load, run
from tracelens_client.wire import Batch, Span, Trace

PER_FAULT = 8
ATTEMPTS_PER_QUESTION = 5
FAULTS_PER_QUESTION = 2
NATURAL_FAILURES = 30
HEALTHY_SHARE = 0.42
DECOY_SHARE = 0.35


def failures(pipeline: Pipeline, case: Case, clean: Run, counts: Counter[str], rng: Random) -> Iterator[Run]:
    """Runs of a rightly answered case that one fault made wrong, the kinds with the fewest cases first."""
    sites = [site for site in clean.fault_sites if counts[site.kind] < PER_FAULT]
    rng.shuffle(sites)
    one_of_each = {site.kind: site for site in sites}.values()
    # The jitter keeps kinds that rarely do harm from using up every attempt.
    for site in sorted(one_of_each, key=lambda site: counts[site.kind] + 4 * rng.random())[:ATTEMPTS_PER_QUESTION]:
        faulted = run(pipeline, case, fault=site, decoy=clean.decoy)
        if faulted.cause and pipeline.judge(case, faulted.answer) is False:
            counts[site.kind] += 1
            yield faulted


def unfaulted(pipeline: Pipeline, case: Case, rng: Random) -> Run:
    """Some runs get a decoy, if it leaves their answer as it was."""
    plain = run(pipeline, case)
    if not plain.decoy_sites or rng.random() > DECOY_SHARE:
        return plain
    troubled = run(pipeline, case, decoy=rng.choice(plain.decoy_sites))
    return troubled if troubled.answer == plain.answer else plain


def _blamed(pipeline: Pipeline, case: Case, failed: Run) -> Span | None:
    """The only errors in a run with no fault are decoys."""
    return next(pipeline.blame(case, [span for span in failed.spans if not span.error]), None)


def runs(pipeline: Pipeline, data: Path, split: Split) -> Iterator[tuple[int, Case, Run]]:
    """A question serves either as healthy or as failed, so no failure has its own healthy twin for a baseline."""
    rng, counts, natural = split.rng(), Counter[str](), 0
    for position, case in enumerate(islice(pipeline.cases(data, split), pipeline.questions)):
        clean = unfaulted(pipeline, case, rng)
        right = pipeline.judge(case, clean.answer)
        if right and rng.random() < HEALTHY_SHARE:
            yield position, case, clean
        elif right:
            for faulted in islice(failures(pipeline, case, clean, counts, rng), FAULTS_PER_QUESTION):
                yield position, case, faulted
        elif right is False and natural < NATURAL_FAILURES and (span := _blamed(pipeline, case, clean)):
            natural += 1
            clean.cause = span.span_id
            yield position, case, clean


def labelled(name: str, position: int, case: Case, done: Run, rng: Random) -> tuple[Batch, files.Label]:
    """Ids and times come from the seed, so the same command writes the same files."""
    trace_id = f"{rng.getrandbits(64):016x}"
    ids = {span.span_id: f"{rng.getrandbits(40):010x}" for span in done.spans}
    for span in done.spans:
        span.trace_id, span.span_id = trace_id, ids[span.span_id]
        span.parent_span_id = ids.get(span.parent_span_id or "")
        span.inputs_from = [ids[source] for source in span.inputs_from or ()] or None
        if span.error:
            span.error.stack = None  # It would quote the line that injects the fault.
    retime(done.spans, done.parallel, rng)
    label = files.Label(
        trace_id=trace_id,
        outcome="injected" if done.fault else "natural" if done.cause else "healthy",
        expected=case.expected,
        answer=done.answer,
        question=position,
        cause=ids.get(done.cause or ""),
        fault=done.fault.kind if done.fault else None,
        decoy=done.decoy.kind if done.decoy and done.decoy_fired else None,
    )
    return Batch(traces=[Trace(trace_id=trace_id, app=name)], spans=done.spans), label


class Example(NamedTuple):
    batch: Batch
    label: files.Label
    case: Case
    run: Run


def examples(name: str, data: Path, split: Split) -> list[Example]:
    rng = Random(f"{name} {split}")
    made = [
        Example(*labelled(name, position, case, done, rng), case, done)
        for position, case, done in runs(load(name), data, split)
    ]
    rng.shuffle(made)  # The quotas fill early, which would put every failure first.
    return made


def generate(name: str, folder: Path, data: Path, split: Split) -> None:
    made = examples(name, data, split)
    files.write(folder, name, [(example.batch, example.label) for example in made])
    print(name, dict(Counter(example.label.fault or example.label.outcome for example in made)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds xquad/ and clapnq/")
    parser.add_argument("--split", type=Split, choices=list(Split), default=Split.TEST)
    parser.add_argument("--only", nargs="+", choices=files.EVERY)
    options = parser.parse_args()
    for name in options.only or files.EVERY:
        generate(name, options.folder, options.data, options.split)


if __name__ == "__main__":
    main()
