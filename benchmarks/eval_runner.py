"""Measures what a run costs beyond the app itself: `python -m benchmarks.eval_runner`.

The real command runs the example RAG app, six spans a case, against a fresh server. Overhead is the command's whole
time, from starting Python to the verdict, less the same calls made untraced in a plain loop.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from itertools import cycle, islice

import httpx
import msgspec

import tracelens_client as tl
from benchmarks import servers
from examples import questions, rag
from tests.live import KEY

APP = ("examples.rag:answer",)
RUNS = (
    ("Local, every case passes", APP, "", 0),
    ("Local, every case fails and is diagnosed", APP, "invented_number", 1),
    ("Frozen traces", ("--frozen",), "", 0),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--postgres", metavar="URL", help="a PostgreSQL server on which it may make a database")
    options = parser.parse_args()
    pairs = list(islice(cycle(questions.HELP_CENTRE.items()), options.cases))
    tl.configure(tracing=False)
    began = time.perf_counter()
    for question, _ in pairs:
        rag.answer(question)
    in_the_app = time.perf_counter() - began

    with servers.tracelens(options.postgres) as server:
        _fill(httpx.Client(base_url=server.url, headers=server.headers, timeout=600), pairs)
        print(f"| Run of {options.cases:,} cases | Passed | Overhead | CPU of the command | CPU of the server |")
        print("|---|--:|--:|--:|--:|")
        for name, arguments, fault, status in RUNS:
            own, served, began = _children_cpu(), server.cpu_seconds(), time.perf_counter()
            env = {"TRACELENS_ENDPOINT": server.url, "TRACELENS_API_KEY": KEY, "EXAMPLE_FAULT": fault}
            command = [sys.executable, "-m", "tracelens_client", "eval", *arguments]
            done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
            overhead = time.perf_counter() - began - (in_the_app if arguments == APP else 0)
            if done.returncode != status:
                sys.exit(done.stdout + done.stderr)
            passed = server.get("/v1/eval-runs", limit=1)["results"][0]["passed"]
            cpu = f"{_children_cpu() - own:.1f} s | {server.cpu_seconds() - served:.1f} s"
            print(f"| {name} | {passed:,} | {overhead:.1f} s | {cpu} |", flush=True)


def _fill(client: httpx.Client, pairs: list[tuple[str, str]]) -> None:
    """Confirmed cases, each with a frozen trace in which the model invented a figure."""
    os.environ["EXAMPLE_FAULT"] = "invented_number"
    lines = []
    for number, (question, expected) in enumerate(pairs):
        with tl.capture() as batch:
            rag.answer(question)
        trace = batch.traces[-1]
        record = {"trace": trace, "spans": batch.spans, "flags": [{"trace_id": trace.trace_id, "expected": expected}]}
        case = {"key": str(number), "input": question, "expected": expected, "component_key": "rag.read"}
        lines.append(msgspec.json.encode(case | {"confirmed": True, "trace": {"record": record}}))
    dataset = client.post("/v1/datasets", json={"name": "regressions"}).raise_for_status().json()
    for start in range(0, len(lines), 1000):
        body = b"\n".join(lines[start : start + 1000])
        client.post(f"/v1/datasets/{dataset['id']}/import", content=body).raise_for_status()


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    main()
