"""Fetches a run's cases, answers them here, and waits for the server's verdict."""

import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import msgspec

from tracelens_client import wire
from tracelens_client.evals.app_values import App
from tracelens_client.evals.output import as_text
from tracelens_client.evals.scorers import MOST_SCORERS, Scorer
from tracelens_client.evals.server import EvalError, Server
from tracelens_client.evals.trials import on_one_loop, run_trial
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
    answer: str | None = None,
    scorers: Sequence[Callable[..., Any]] = (),
    watch: Watch = lambda progress: None,
) -> RunReport:
    """Runs every case through `app`. With no app the server does the run: on `pipeline`, else on the frozen traces.

    `resume` goes on with an interrupted run, under the settings that it was started with. `answer` says where the
    answer is in the app's output, such as "0" or "data.text". Each of `scorers` must pass every answer too.
    """
    if scorers and (app is None or len(scorers) > MOST_SCORERS):
        raise EvalError(f"Scorers run in this process, beside the app's function. Give that, and up to {MOST_SCORERS}.")
    scoring = [Scorer(on_one_loop(function)) for function in scorers]
    server = Server()
    commit = next(filter(None, map(os.environ.get, COMMIT_VARIABLES)), "")[:12]
    request = {
        "dataset": dataset,
        "kind": "local" if app else "pipeline" if pipeline else "frozen",
        "pipeline": pipeline,
        "pipeline_version": version or server.settings.pipeline_version or commit,
        "baseline": baseline,
        "answer_path": answer,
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
            _send(server, path, _answers(server, path, app, scoring, concurrency or 1), look)
        finally:
            random.setstate(state)
    pause = FIRST_POLL
    while look().status not in ("done", "failed"):
        time.sleep(pause)
        pause = min(pause * 1.2, LAST_POLL)
    return server.get(path, RunReport)


def assert_not_blocked(app: App, dataset: str = "regressions", **options: Any) -> RunReport:
    """For a pytest test: it fails, with each failing case and its diagnosis, if the run blocks or is cut short."""
    __tracebackhide__ = True
    report = evaluate(app, dataset, **options)
    if report.recommendation in ("block", None):
        raise AssertionError(as_text(report, Server().endpoint))
    return report


def _answers(server: Server, path: str, app: App, scorers: list[Scorer], concurrency: int) -> Iterator[Answered]:
    after = 0
    while (page := server.get(f"{path}/tasks?after={after}", Tasks)).results:
        yield from _answer_page(on_one_loop(app, page.timeout), scorers, page, concurrency)
        after = page.results[-1].result_id


def _answer_page(app: App, scorers: list[Scorer], page: Tasks, concurrency: int) -> Iterator[Answered]:
    def answer(task: Task) -> Answered:
        trials = [run_trial(app, task, seed, page.timeout, page.pipeline_version, scorers) for seed in page.seeds]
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
