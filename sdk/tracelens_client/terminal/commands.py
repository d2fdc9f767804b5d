"""`failures`, `search` and `show`."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from tracelens_client.evals.output import printable
from tracelens_client.evals.server import EvalError, Server
from tracelens_client.terminal import replies, text

T = TypeVar("T")
# Each is passed on as the API's parameter of that name, which checks it.
FILTERS = {
    "window": "1h, 6h, 24h, 7d, 30d or 90d",
    "since": "such as 2026-12-01T10:00:00Z",
    "until": "likewise",
    "cause": "the component that is blamed",
    "family": "the kind of failure",
    "component": "a component that ran",
    "app": None,
    "environment": None,
    "version": None,
    "model": None,
    "session": None,
    "user": None,
    "tag": None,
    "score": "such as 'helpfulness<0.5'",
    "limit": "default: 20",
    "cursor": "as the previous page gives it",
}
OF_FAILURES = {"status": "open (the default), resolved or ignored"}
OF_TRACES = {
    "status": "failed, degraded, healthy or pending",
    "group": "a failure group's number",
    "flagged": "true or false",
    "sort": "newest (the default), oldest, suspicion, duration, tokens or cost",
}


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    def command(name: str, run: Callable[[argparse.Namespace], Iterable[str]], summary: str) -> argparse.ArgumentParser:
        parser = add_parser(name, help=summary, description=f"{summary.capitalize()}. A read-only key is enough.")
        parser.set_defaults(command=lambda options: _print(run(options)))
        parser.add_argument("--json", action="store_true", help="print the API's reply")
        return parser

    failures = command("failures", _failures, "list failure groups, the greatest impact first")
    search = command("search", _search, "list and search traces, with their verdicts")
    for parser, own in ((failures, OF_FAILURES), (search, OF_TRACES)):
        parser.add_argument("words", nargs="*", metavar="WORD", help="all must be in a trace's text")
        parser.set_defaults(filters=[*own, *FILTERS])
        for name, meaning in (own | FILTERS).items():
            parser.add_argument(f"--{name}", action="append", help=meaning)
    show = command("show", _show, "show a trace with its verdict, evidence and steps")
    show.add_argument("trace_id", metavar="TRACE_ID")
    show.add_argument("--step", metavar="SPAN_ID", help="show this step's whole input and output")


def _print(lines: Iterable[str]) -> int:
    """The one way out, so that no traced text reaches the terminal with a control character in it."""
    try:
        print("\n".join(map(printable, lines)), flush=True)
    except BrokenPipeError:  # `head` has read enough. What is left must go somewhere, or Python complains at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _failures(options: argparse.Namespace) -> Iterator[str]:
    return _listed("failures", options, replies.Groups, text.group, "No failure group matches.")


def _search(options: argparse.Namespace) -> Iterator[str]:
    return _listed("traces", options, replies.Rows, text.row, "No trace matches.")


def _show(options: argparse.Namespace) -> Iterable[str]:
    server, name = Server(), quote(options.trace_id.strip(), safe=":", errors="replace")
    found = server.get(f"/v1/traces/{name}", dict[str, Any])
    trace = _read(found, replies.Trace)
    if options.step is not None:
        ids = [span.span_id for span in trace.spans]
        if options.step not in ids:
            raise EvalError(f"The trace has no step {options.step!r}. Without --step, its steps are listed by id.")
        at = ids.index(options.step)
        return [_json(found["spans"][at])] if options.json else text.step(trace.spans[at])
    diagnosis = server.get(f"/v1/diagnoses/{trace.diagnosis_id}", dict[str, Any]) if trace.diagnosis_id else None
    if options.json:
        return [_json(found | {"diagnosis": diagnosis})]
    return chain(text.trace(trace, _read(diagnosis or {}, replies.Diagnosis)), ("", f"{server.endpoint}/traces/{name}"))


def _query(options: argparse.Namespace) -> str:
    given = {name: getattr(options, name) for name in options.filters} | {"q": " ".join(options.words)}
    return urlencode({"limit": 20} | {name: value for name, value in given.items() if value}, True, errors="replace")


def _listed(
    path: str,
    options: argparse.Namespace,
    kind: type[replies.Groups | replies.Rows],
    show: Callable[[Any], Iterator[str]],
    empty: str,
) -> Iterator[str]:
    found = Server().get(f"/v1/{path}?{_query(options)}", dict[str, Any])
    if options.json:
        yield _json(found)
        return
    page = _read(found, kind)
    yield from [line for result in page.results for line in (*show(result), "")][:-1] or [empty]
    if page.next is not None:
        yield from ("", f"For more, add --cursor={page.next}")


def _read(found: dict[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert(found, kind)
    except msgspec.ValidationError as error:
        raise EvalError(f"The server's reply lacks something ({error}). Is it older than this client?") from None


def _json(value: Any) -> str:
    """In ASCII, where control characters are escapes: the text stays exact, and the terminal obeys none."""
    return json.dumps(value)
