"""Fetches a run's cases, answers them here, and waits for the server's verdict."""

import os
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from copy import deepcopy
from typing import Any

import msgspec

from tracelens_client import wire
from tracelens_client.evals.output import as_text
from tracelens_client.evals.server import Server
from tracelens_client.evals.trials import App, on_one_loop, run_trial
from tracelens_client.evals.wire import Answered, RunProgress, RunReport, Task, Tasks, Trial

Watch = Callable[[RunProgress], None]
COMMIT_VARIABLES = ("GITHUB_SHA", "CI_COMMIT_SHA", "CIRCLE_SHA1", "BUILDKITE_COMMIT", "GIT_COMMIT")
CASES_PER_BATCH, BYTES_PER_BATCH, SECONDS_PER_BATCH = 100, 4 * 2**20, 1.0
MOST_CASE_BYTES = 48 * 2**20
FIRST_POLL, LAST_POLL = 0.05, 1.0


def evaluate(
    app: App | None,
    dataset: str = "regressions",
    *,
    version: str | None = None,
    seed: int = 0,
    repeats: int = 1,
    timeout: float = 120,
    concurrency: int | None = None,
    baseline: int | None = None,
    pipeline: str | None = None,
    resume: int | None = None,
    watch: Watch = lambda progress: None,
) -> RunReport:
    """Runs every case through `app`. With no app the server does the run: on `pipeline`, else on the frozen traces.

    `resume` goes on with an interrupted run, under the settings that it was started with.
    """
    server = Server()
    commit = next(filter(None, map(os.environ.get, COMMIT_VARIABLES)), "")[:12]
    request = {
        "dataset": dataset,
        "kind": "local" if app else "pipeline" if pipeline else "frozen",
        "pipeline": pipeline,
        "pipeline_version": version or server.settings.pipeline_version or commit,
        "baseline": baseline,
        "seed": seed,
        "repeats": repeats,
        "timeout": timeout,
    } | ({} if concurrency is None else {"concurrency": concurrency})
    path = f"/v1/eval-runs/{resume or server.post('/v1/eval-runs', request, dict[str, int])['eval_run_id']}"

    def look() -> RunProgress:
        progress = server.get(f"{path}/progress", RunProgress)
        watch(progress)
        return progress

    look()
    if app:
        state = random.getstate()
        try:
            _send(server, path, _answers(server, path, app, concurrency or 1), look)
        finally:
            random.setstate(state)
    pause = FIRST_POLL
    while look().status not in ("done", "failed"):
        time.sleep(pause)
        pause = min(pause * 1.2, LAST_POLL)
    return server.get(path, RunReport)


def assert_not_blocked(app: App, dataset: str = "regressions", **options: Any) -> RunReport:
    """For a pytest test: it fails, with each failing case and its diagnosis, if the run blocks."""
    __tracebackhide__ = True
    report = evaluate(app, dataset, **options)
    if report.recommendation == "block":
        raise AssertionError(as_text(report, Server().endpoint))
    return report


def _answers(server: Server, path: str, app: App, concurrency: int) -> Iterator[Answered]:
    after = 0
    while (page := server.get(f"{path}/tasks?after={after}", Tasks)).results:
        yield from _answer_page(on_one_loop(app, page.timeout), page, concurrency)
        after = page.results[-1].result_id


def _answer_page(app: App, page: Tasks, concurrency: int) -> Iterator[Answered]:
    def answer(task: Task) -> Answered:
        trials = [
            run_trial(app, deepcopy(task.input), seed, page.timeout, page.pipeline_version) for seed in page.seeds
        ]
        return Answered(task.result_id, trials)

    if concurrency == 1:
        yield from map(answer, page.results)
        return
    pool = ThreadPoolExecutor(concurrency)
    try:
        yield from (done.result() for done in as_completed([pool.submit(answer, task) for task in page.results]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _send(server: Server, path: str, answers: Iterator[Answered], after_each: Callable[[], object]) -> None:
    batch: list[bytes] = []
    sent_at = time.monotonic()

    def flush() -> None:
        server.send(f"{path}/answers", b'{"results":[%s]}' % b",".join(batch))
        batch.clear()

    for answered in answers:
        batch.append(_encoded(answered))
        full = len(batch) >= CASES_PER_BATCH or sum(map(len, batch)) >= BYTES_PER_BATCH
        if full or time.monotonic() - sent_at >= SECONDS_PER_BATCH:
            flush()
            after_each()
            sent_at = time.monotonic()
    if batch:
        flush()


def _encoded(answered: Answered) -> bytes:
    """A case that the server could not take is an error of that case alone."""
    encoded = msgspec.json.encode(answered)
    try:
        if len(encoded) > MOST_CASE_BYTES:
            raise ValueError(f"they are over {MOST_CASE_BYTES // 2**20} MiB")
        msgspec.json.decode(encoded, type=Answered)
    except (ValueError, RecursionError) as problem:
        error = wire.Error(type="NotSent", message=f"its answers and traces could not be sent: {problem}")
        return msgspec.json.encode(
            Answered(answered.result_id, [Trial(seed=t.seed, error=error) for t in answered.trials])
        )
    return encoded
