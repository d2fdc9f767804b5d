"""Measures the model mode on real runs, beside the same model given the whole log in one prompt, and beside no model.

The model is the one in TRACELENS_MODEL. docs/figures.md has the method.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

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

SEED = 14
LONGEST_LOG, SMALL_CONTEXT = 80_000, 32_000  # In characters. Longer logs are for the arm that has the small context.
ARMS = ("product", "one-prompt", "judge", "long")
PACE = 0.05  # Seconds between requests, which a small server's backlog can take.
ONE_PROMPT = """Below is the log of a run of an LLM application that went wrong. Find the step that caused the failure:
the first mistake that led to the bad outcome.

{log}

Reply with one JSON object and nothing else: {{"reasoning": "...", "step": "the id of that step"}}"""


class Drawn(NamedTuple):
    source: str
    case: Case

    @property
    def task(self) -> tuple[str, str]:
        return self.source.split()[0], self.case.group  # The parts of a source share tasks.


class Sample(NamedTuple):
    diagnosed: list[Drawn]
    judged: list[Drawn]
    long: list[Drawn]

    def of(self, arm: str) -> list[Drawn]:
        return self.long if arm == "long" else self.judged if "judge" in arm else self.diagnosed


class Plan(NamedTuple):
    """How many runs to take from each source."""

    diagnosed: dict[str, int]
    failures: dict[str, int]
    successes: dict[str, int]
    long: dict[str, int]


GENERATED, CRAFTED = "who_and_when generated", "who_and_when crafted"
_EVEN = {"tau_airline": 11, "agentdojo": 11, "swe_gemini": 4, "apb_hotpotqa": 4, "mtrag": 4, "financebench": 8}
# The prompts and the judge's threshold were developed on the first. The second shares no task with it, and takes nearly
# every labelled task that is left.
FIRST = Plan({GENERATED: 24, CRAFTED: 12, "apb_hotpotqa": 18, "mtrag": 2, "financebench": 4}, _EVEN, _EVEN, {})
SECOND = Plan(
    diagnosed={CRAFTED: 7, GENERATED: 33, "financebench": 4, "tau_airline": 23, "agentdojo": 10},
    failures={"tau_airline": 14, "agentdojo": 7, "swe_gemini": 4, "financebench": 4},
    successes={"tau_airline": 14, "agentdojo": 7, "swe_gemini": 10, "apb_hotpotqa": 6, "mtrag": 1, "financebench": 22},
    long={f"{CRAFTED} long": 8},
)


class Result(NamedTuple):
    step: str | None
    diagnosis: Diagnosis | None = None
    calls: int = 0
    unanswered: bool = False  # A call failed, so the figures are not the model's alone.


Test = Callable[[Case, Result], bool | None]  # None for a case that it does not apply to.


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


def draw(data: Path, *, first: bool = False) -> Sample:
    """A judged task comes only once, so no other request of its arm gives it away."""
    pools = _pools(data)

    def take(
        counts: dict[str, int], fits: Callable[[Case], bool], besides: list[Drawn], *, once: bool = True
    ) -> list[Drawn]:
        taken, found = {drawn.task for drawn in besides}, []
        for name, count in counts.items():
            pool = sorted(filter(fits, pools[name]), key=lambda case: case.id)
            random.Random(f"{SEED} {name}").shuffle(pool)
            for drawn in (Drawn(name, case) for case in pool):
                if count and drawn.task not in taken:
                    found.append(drawn)
                    count -= 1
                    if once:
                        taken.add(drawn.task)
            if count:
                raise SystemExit(f"{name} has {count} runs too few")
        return found

    judged = take(FIRST.failures, _failed, [])
    diagnosed = take(FIRST.diagnosed, _has_own_label, judged, once=False)
    judged += take(FIRST.successes, _succeeded, judged + diagnosed)
    long = []
    if not first:
        seen = judged + diagnosed
        diagnosed, long = take(SECOND.diagnosed, _has_label, seen), take(SECOND.long, _has_label, seen)
        judged = take(SECOND.successes, _succeeded, seen)
        judged += take(SECOND.failures, _failed, seen + judged)
    random.Random(SEED).shuffle(judged)  # The order of arrival tells nothing either.
    return Sample(diagnosed, judged, long)


def _pools(data: Path) -> dict[str, list[Case]]:
    pools = defaultdict(list)
    for source in sources.load(data):
        for case in source.cases if source.kind in ("real", "team") else ():
            name = source.name if source.kind == "real" else CRAFTED if "crafted" in case.id.lower() else GENERATED
            pools[name if len(log_of(case.record)) <= LONGEST_LOG else f"{name} long"].append(case)
    return pools


def _succeeded(case: Case) -> bool:
    return case.ok is True


def _failed(case: Case) -> bool:
    return case.ok is False


def _has_label(case: Case) -> bool:
    return _failed(case) and bool(case.causes)


def _has_own_label(case: Case) -> bool:
    return _has_label(case) and case.id not in _MODEL_LABELLED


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


def measure(config: Config, arms: list[str], sample: Sample) -> dict[str, list[Result]]:
    """All requests are sent at once."""

    def records(arm: str) -> list[Record]:
        return [d.case.record if "judge" in arm else d.case.flagged(expected=True) for d in sample.of(arm)]

    found = {arm: [diagnosed_by(by_rules, record) for record in records(arm)] for arm in ("no model", "no judge")}
    with ThreadPoolExecutor(sum(len(sample.of(arm)) for arm in ARMS)) as pool:
        waiting = defaultdict(list)
        for arm in arms:
            used = replace(config, context_chars=SMALL_CONTEXT) if arm == "long" else config
            for record in records(arm):
                waiting[arm].append(pool.submit(by_one_prompt if arm == "one-prompt" else by_product, used, record))
                time.sleep(PACE)
        return found | {arm: [each.result() for each in futures] for arm, futures in waiting.items()}


def report(found: dict[str, list[Result]], sample: Sample) -> None:
    def row(name: str, arms: list[str], test: Test) -> list[str]:
        """For a source, or for all."""
        marks = (
            [test(d.case, r) for d, r in zip(sample.of(arm), found[arm], strict=True) if name in ("all", d.source)]
            for arm in arms
        )
        return [name, *(share(mark for mark in some if mark is not None) for some in marks)]

    def rows(arms: list[str], test: Test) -> list[list[str]]:
        return [row(name, arms, test) for name in ("all", *sorted({d.source for d in sample.of(arms[0])}))]

    def exact(*own_label: bool) -> Test:
        return lambda case, r: r.step in case.causes if _has_own_label(case) in own_label else None

    def judged_as(ok: bool, *healths: str) -> Test:
        return lambda case, r: r.diagnosis.health in healths if case.ok is ok and r.diagnosis else None

    arms: list[str] = [arm for arm in ("product", "one-prompt", "no model") if arm in found]
    kinds = {"the sources' own labels": exact(True), "model-labelled": exact(False)}
    by_label = [[name, *row("all", arms, test)[1:]] for name, test in kinds.items()]
    table(["Exact step", *arms], rows(arms, exact(True, False)) + by_label)
    if "long" in found:
        table([f"Exact step in {SMALL_CONTEXT:,} characters", "long"], [row("all", ["long"], exact(True, False))])
    arms = [arm for arm in ("judge", "no judge") if arm in found]
    for title, ok in (("Failures", False), ("Successes", True)):
        table([f"{title} judged failed", *arms], rows(arms, judged_as(ok, "failed")))
        table([f"{title} failed or degraded", *arms], [row("all", arms, judged_as(ok, "failed", "degraded"))])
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
    parser.add_argument("--first", action="store_true", help="the sample that the prompts were developed on")
    parser.add_argument("--out", type=Path, help="a file for each case's result, with its label")
    options, config = parser.parse_args(), configured()
    if options.arms and not config.model:
        parser.error("set TRACELENS_MODEL")
    if options.arms:
        providers.library()
    sample = draw(options.data, first=options.first)
    found = measure(config, options.arms, sample)
    report(found, sample)
    if options.out:
        cases = [
            {"arm": arm, "id": d.case.id, "ok": d.case.ok, "causes": sorted(d.case.causes), **result._asdict()}
            for arm, results in found.items()
            for d, result in zip(sample.of(arm), results, strict=True)
        ]
        options.out.write_bytes(msgspec.json.Encoder().encode_lines(cases))


if __name__ == "__main__":
    main()
