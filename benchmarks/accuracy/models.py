"""Measures the model mode on real runs, beside the same model given the whole log in one prompt, and beside no model.

The model is the one in TRACELENS_MODEL. docs/models.md has the method.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import msgspec

from benchmarks.accuracy import sources
from benchmarks.accuracy.sources import Case
from benchmarks.intervals import share, table
from detection.llm import providers
from detection.llm.calls import Chat, ModelFailed, Reply, Turn
from detection.llm.config import Config, configured
from detection.llm.decisions import json_in
from detection.llm.gateway import Call, Gateway, MemoryLedger
from forensics.investigation.diagnoser import assisted
from forensics.offline import Diagnoser, by_rules, diagnose_all
from forensics.results import Diagnosis
from ingest.record import Record

SEED, LONGEST_LOG = 14, 80_000  # In characters.
# Only sources whose own labels name a step. In the last two the choice is among few steps, so they get few places.
TO_DIAGNOSE = {
    "who_and_when generated": 24,
    "who_and_when crafted": 12,
    "apb_hotpotqa": 18,
    "mtrag": 2,
    "financebench": 4,
}
# So many failures of each, and as many successes.
TO_JUDGE = {"tau_airline": 11, "agentdojo": 11, "swe_gemini": 4, "apb_hotpotqa": 4, "mtrag": 4, "financebench": 8}
ARMS = ("product", "one-prompt", "judge")
PACE = 0.05  # Seconds between requests, which a small server's backlog can take.
ONE_PROMPT = """Below is the log of a run of an LLM application that went wrong. Find the step that caused the failure:
the first mistake that led to the bad outcome.

{log}

Reply with one JSON object and nothing else: {{"reasoning": "...", "step": "the id of that step"}}"""


class Drawn(NamedTuple):
    source: str
    case: Case


class Result(NamedTuple):
    step: str | None
    diagnosis: Diagnosis | None = None
    calls: int = 0
    unanswered: bool = False  # A call failed, so the figures are not the model's alone.


class Counting(MemoryLedger):
    calls, failures = 0, 0

    def close(self, call: Call, reply: Reply | None, failure: ModelFailed | None) -> None:
        self.calls, self.failures = self.calls + 1, self.failures + bool(failure)


def log_of(record: Record) -> str:
    """Every step as it was sent, with the question, and the right answer if a flag has it."""
    told = {key: value for key in ("question", "tools") if (value := (record.trace.metadata or {}).get(key))}
    if record.flags and record.flags[0].expected:
        told["right_answer"] = record.flags[0].expected
    steps = [
        {"step": s.span_id, "name": s.name, "type": s.type, "input": s.input, "output": s.output, "error": s.error}
        for s in record.spans
    ]
    lines = [told, *({key: value for key, value in step.items() if value is not None} for step in steps)]
    return "\n".join(msgspec.json.encode(line).decode() for line in lines if line)


def draw(data: Path) -> tuple[list[Drawn], list[Drawn]]:
    """The runs to diagnose and those to judge. A judged task comes only once, so no other request gives it away."""
    pools: defaultdict[str, list[Case]] = defaultdict(list)
    for source in sources.load(data):
        for case in source.cases if source.kind in ("real", "team") else ():
            part = "" if source.kind == "real" else " crafted" if "crafted" in case.id.lower() else " generated"
            if len(log_of(case.record)) <= LONGEST_LOG:
                pools[source.name + part].append(case)
    used: set[tuple[str, str]] = set()

    def take(name: str, count: int, fits: Callable[[Case], bool], *, once: bool = True) -> Iterator[Drawn]:
        pool = sorted(filter(fits, pools[name]), key=lambda case: case.id)
        random.Random(f"{SEED} {name}").shuffle(pool)
        taken = used if once else set(used)
        for case in pool:
            if count and (task := (name, case.group)) not in taken:
                used.add(task)
                count -= 1
                yield Drawn(name, case)
        if count:
            raise SystemExit(f"{name} has {count} runs too few")

    judged = [d for name, count in TO_JUDGE.items() for d in take(name, count, lambda case: case.ok is False)]
    diagnosed = [d for name, count in TO_DIAGNOSE.items() for d in take(name, count, _has_own_label, once=False)]
    judged += [d for name, count in TO_JUDGE.items() for d in take(name, count, lambda case: case.ok is True)]
    random.Random(SEED).shuffle(judged)  # The order of arrival tells nothing either.
    return diagnosed, judged


def _has_own_label(case: Case) -> bool:
    return case.ok is False and bool(case.causes) and case.id not in _MODEL_LABELLED


_MODEL_LABELLED = {name for path in sources.HERE.glob("labels/*.json") for name in json.loads(path.read_bytes())}


def diagnosed_by(diagnoser: Diagnoser, record: Record) -> Result:
    found = next(diagnose_all([record], diagnoser=diagnoser))
    return Result(found.root_cause.span_id if found.root_cause else None, found)


def by_product(config: Config, record: Record) -> Result:
    ledger = Counting()
    found = diagnosed_by(assisted(lambda: Gateway(config, ledger)), record)
    return found._replace(calls=ledger.calls, unanswered=bool(ledger.failures))


def by_one_prompt(config: Config, record: Record) -> Result:
    request = Chat(model=config.model, turns=[Turn("user", ONE_PROMPT.format(log=log_of(record)))], max_tokens=2500)
    try:
        step = Gateway(config, MemoryLedger()).ask("one prompt", request, lambda reply: json_in(reply).get("step"))
    except ModelFailed:
        return Result(None, calls=1, unanswered=True)
    return Result(str(step), calls=1)


def measure(config: Config, arms: list[str], diagnosed: list[Drawn], judged: list[Drawn]) -> dict[str, list[Result]]:
    """All requests are sent at once."""
    flagged, plain = [d.case.flagged(expected=True) for d in diagnosed], [d.case.record for d in judged]
    work = {"product": (by_product, flagged), "one-prompt": (by_one_prompt, flagged), "judge": (by_product, plain)}
    found = {
        "no model": [diagnosed_by(by_rules, record) for record in flagged],
        "no judge": [diagnosed_by(by_rules, record) for record in plain],
    }
    with ThreadPoolExecutor(2 * len(flagged) + len(plain)) as pool:
        waiting = defaultdict(list)
        for arm in arms:
            for record in work[arm][1]:
                waiting[arm].append(pool.submit(work[arm][0], config, record))
                time.sleep(PACE)
        return found | {arm: [each.result() for each in futures] for arm, futures in waiting.items()}


def report(found: dict[str, list[Result]], diagnosed: list[Drawn], judged: list[Drawn]) -> None:
    def rows(drawn: list[Drawn], arms: list[str], test: Callable[[Case, Result], bool | None]) -> Iterator[list[str]]:
        for name in ("all", *sorted({d.source for d in drawn})):
            marks = (
                [test(d.case, r) for d, r in zip(drawn, found[arm], strict=True) if name in ("all", d.source)]
                for arm in arms
            )
            yield [name, *(share(mark for mark in some if mark is not None) for some in marks)]

    def judged_as(ok: bool, *healths: str) -> Callable[[Case, Result], bool | None]:
        return lambda case, r: r.diagnosis.health in healths if case.ok is ok and r.diagnosis else None

    arms = [arm for arm in ("product", "one-prompt", "no model") if arm in found]
    table(["Exact step", *arms], rows(diagnosed, arms, lambda case, result: result.step in case.causes))
    arms = [arm for arm in ("judge", "no judge") if arm in found]
    for title, ok in (("Failures", False), ("Successes", True)):
        table([f"{title} judged failed", *arms], rows(judged, arms, judged_as(ok, "failed")))
        table([f"{title} failed or degraded", *arms], [next(rows(judged, arms, judged_as(ok, "failed", "degraded")))])
    header = ["Arm", "Calls a trace", "Most calls", "A call failed", "Model not asked", "Claims kept"]
    table(header, (_costs(arm, found[arm]) for arm in ARMS if arm in found))


def _costs(arm: str, results: list[Result]) -> list[str]:
    told = [r.diagnosis for r in results if r.diagnosis and r.diagnosis.explained_by == "llm"]
    kept = [mark for d in told for mark in [True] * len(d.claims) + [False] * len(d.dropped_claims)]
    calls = [result.calls for result in results]
    return [
        arm,
        f"{mean(calls):.2f}",
        *map(str, (max(calls), sum(r.unanswered for r in results), calls.count(0))),
        share(kept),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds real_runs/ and who_and_when/")
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=list(ARMS), help="with none, no model is asked")
    parser.add_argument("--out", type=Path, help="a file for each case's result, with its label")
    options, config = parser.parse_args(), configured()
    if options.arms and not config.model:
        parser.error("set TRACELENS_MODEL")
    if options.arms:
        providers.library()
    diagnosed, judged = draw(options.data)
    found = measure(config, options.arms, diagnosed, judged)
    report(found, diagnosed, judged)
    if options.out:
        cases = [
            {"arm": arm, "id": d.case.id, "ok": d.case.ok, "causes": sorted(d.case.causes), **result._asdict()}
            for arm, results in found.items()
            for d, result in zip(judged if "judge" in arm else diagnosed, results, strict=True)
        ]
        options.out.write_bytes(msgspec.json.Encoder().encode_lines(cases))


if __name__ == "__main__":
    main()
