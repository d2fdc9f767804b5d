"""`python -m tracelens_client`: read failures, gate a change on a dataset, or prove a diagnosis by replay."""

import argparse
import importlib
import io
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import msgspec

from tracelens_client.evals import output
from tracelens_client.evals.app_values import App
from tracelens_client.evals.proving import prove_cause
from tracelens_client.evals.runner import evaluate
from tracelens_client.evals.server import EvalError, Server
from tracelens_client.evals.wire import RunProgress
from tracelens_client.terminal import commands as reading

GOOD, BAD, COULD_NOT_RUN, INTERRUPTED = 0, 1, 2, 130
PROGRESS_SECONDS = 5
REPEATABLE: dict[str, Any] = {"action": "append", "default": []}
ANSWER_HELP = "where the answer is in what the app returns, such as 0 or data.text"
WAYS = {"control": "as recorded (control)", "rerun": "run again", "patch": "corrected"}


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        status: int = options.command(options)
    except (EvalError, OSError) as error:
        print(output.printable(f"Error: {error}"), file=sys.stderr)
        return COULD_NOT_RUN
    except SystemExit as exit:
        print(f"Error: the app exited with {exit.code!r}.", file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _parser() -> argparse.ArgumentParser:
    epilog = "TRACELENS_ENDPOINT names the server, and TRACELENS_API_KEY a key: a full one for eval and replay."
    parser = argparse.ArgumentParser(prog="python -m tracelens_client", epilog=epilog)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    reading.add_to(commands.add_parser)

    summary = "Run a dataset's cases. Exits with 1 if the run blocks, and with 2 if it could not be made."
    gate = commands.add_parser("eval", help="run a dataset and gate on it", description=summary, epilog=epilog)
    gate.set_defaults(command=_evaluate)
    way = gate.add_mutually_exclusive_group(required=True)
    way.add_argument("app", nargs="?", metavar="MODULE:FUNCTION", help="call this with each case's input, here")
    way.add_argument("--pipeline", metavar="NAME", help="have the server call a registered pipeline")
    way.add_argument("--frozen", action="store_true", help="have the server diagnose the frozen traces again")
    gate.add_argument("--dataset", default="regressions", metavar="NAME", help="default: regressions")
    gate.add_argument("--answer", metavar="PATH", help=ANSWER_HELP)
    gate.add_argument("--scorer", metavar="MODULE:FUNCTION", help="must pass every answer too", **REPEATABLE)
    gate.add_argument("--version", help="default: TRACELENS_PIPELINE_VERSION, else the CI system's commit")
    gate.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    gate.add_argument("--repeats", type=int, default=1, metavar="N", help="a case must pass with each of N seeds")
    gate.add_argument("--timeout", type=float, default=120, metavar="SECONDS", help="for one call; default: 120")
    gate.add_argument("--concurrency", type=int, metavar="N", help="cases at a time; default: 1 here, 4 on the server")
    gate.add_argument("--baseline", type=int, metavar="RUN", help="default: the last that shipped, or the best")
    gate.add_argument("--resume", type=int, metavar="RUN", help="go on with an interrupted run")
    gate.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    gate.add_argument("--markdown", type=Path, metavar="FILE", help="write a Markdown summary")
    gate.add_argument("--require-ship", action="store_true", help="exit with 1 on 'not enough evidence' too")

    summary = "Run a recorded trace again with one step repaired. Exits with 0 if that verifies its diagnosis."
    prove = commands.add_parser("replay", help="prove a diagnosis by replay", description=summary, epilog=epilog)
    prove.set_defaults(command=_replay)
    prove.add_argument("app", metavar="MODULE:FUNCTION", help="the function that made the trace")
    prove.add_argument("trace_id", metavar="TRACE_ID")
    prove.add_argument("--step", metavar="STEP", help="run this step again; default: the diagnosed cause", **REPEATABLE)
    prove.add_argument("--patch", metavar="STEP=OUTPUT", help="a corrected output: JSON, text, or @FILE", **REPEATABLE)
    prove.add_argument("--allow-tool", metavar="NAME", help="let this tool run, side effects and all", **REPEATABLE)
    prove.add_argument("--expected", metavar="TEXT", help="the right answer; default: from the review or the flag")
    prove.add_argument("--answer", metavar="PATH", help=ANSWER_HELP)
    prove.add_argument("--repeats", type=int, default=1, metavar="N", help="try each repair and control N times")
    return parser


def _evaluate(options: argparse.Namespace) -> int:
    app = _load(options.app) if options.app else None
    for path in filter(None, (options.junit, options.markdown)):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Fails before the run if it cannot be written, and leaves no earlier run's result for CI to find.
        path.write_bytes(b"")
    names = ("version", "seed", "repeats", "timeout", "concurrency", "baseline", "pipeline", "resume", "answer")
    chosen, scorers = {name: getattr(options, name) for name in names}, list(map(_load, options.scorer))
    report = evaluate(app, options.dataset, scorers=scorers, watch=_Progress(), **chosen)
    good = ("ship",) if options.require_ship else ("ship", "not_enough_evidence")
    endpoint, blocks = Server().endpoint, report.recommendation not in good
    print(output.as_text(report, endpoint))
    if options.junit:
        options.junit.write_bytes(output.as_junit(report, endpoint, blocks=blocks))
    if options.markdown:
        options.markdown.write_text(output.as_markdown(report, endpoint), encoding="utf-8")
    return COULD_NOT_RUN if report.recommendation is None else BAD if blocks else GOOD


class _Progress:
    def __init__(self) -> None:
        self._said_at: float | None = None

    def __call__(self, run: RunProgress) -> None:
        if self._said_at is None:
            print(f"Run {run.id} of {run.dataset}. If it is interrupted, add --resume {run.id}.", file=sys.stderr)
        elif time.monotonic() - self._said_at < PROGRESS_SECONDS:
            return
        else:
            print(f"{run.passed + run.failed:,} of {run.total:,} graded, {run.failed:,} not passed", file=sys.stderr)
        self._said_at = time.monotonic()


def _replay(options: argparse.Namespace) -> int:
    outcome = prove_cause(
        _load(options.app),
        options.trace_id,
        steps=options.step,
        patches=dict(map(_patch, options.patch)),
        expected=options.expected,
        answer=options.answer,
        allow_tools=options.allow_tool,
        repeats=options.repeats,
    )
    for tried in outcome.attempts:
        print(output.one_line(f"{tried.component_key}, {WAYS[tried.how]}: {tried.finding}. {tried.detail}"))
    headline = "Verified" if outcome.verified else "Another step is the cause" if outcome.span_id else "Not verified"
    print(f"\n{headline}: {output.one_line(outcome.reason)}")
    print(Server().endpoint + outcome.path)
    return GOOD if outcome.verified else BAD


def _patch(argument: str) -> tuple[str, Any]:
    step, equals, text = argument.partition("=")
    if not equals:
        raise EvalError("--patch takes STEP=OUTPUT, such as kb.search=@documents.json.")
    is_json = text.startswith("@") and text.endswith(".json")
    try:
        text = Path(text[1:]).read_text(encoding="utf-8-sig") if text.startswith("@") else text
        return step, msgspec.json.decode(text)
    except UnicodeError as error:
        raise EvalError(f"The corrected output of {step} is not UTF-8 text.") from error
    except msgspec.DecodeError as error:
        if is_json or text.lstrip().startswith(("{", "[")):
            raise EvalError(f"The corrected output of {step} is not valid JSON: {error}") from error
        return step, text


def _load(target: str) -> App:
    module, _, attribute = target.rpartition(":")
    if not (module and attribute):
        raise EvalError(f"Give it as module:function, such as myapp.main:answer, not {target!r}.")
    try:
        imported = importlib.import_module(module.removesuffix(".py").replace("/", "."))
    except Exception as error:
        if not isinstance(error, ModuleNotFoundError):
            traceback.print_exc()
        raise EvalError(f"{module} could not be imported: {error}") from error
    app: object = imported
    for name in attribute.split("."):
        app = getattr(app, name, None)
    if not callable(app):
        raise EvalError(f"{module} has no function {attribute}.")
    return app


if __name__ == "__main__":
    sys.exit(main())
