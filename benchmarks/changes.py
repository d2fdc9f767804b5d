"""Plants changes in seeded traffic, and counts how often they are found, and how often something is made up.

    python -m benchmarks.changes [--tuning] [--name-calls] [--rounds N] [--seed N]

The traffic is drawn from the recorded apps in accuracy/apps, goes through ingest and analysis, and has another mix of
questions after each deploy. A harmful deploy also makes the changed component fail for some users on the free plan, and
makes a harmless change to another component if there is one. A quiet deploy changes only the version.
"""

import argparse
import json
import lzma
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.intervals import share, table
from ingest.content import shapes
from tracelens.commands.options import open_database

Json = dict[str, Any]
APPS = Path(__file__).parent / "accuracy" / "apps"
TUNING_APPS = ("bakery_sql", "bank_chat", "cluster_rag", "cover_rag")  # The figures are from the others.
PER_SIDE, GAP, HARM = 60, timedelta(minutes=10), 0.7
SENTENCES = ("Keep the answer under forty words.", "Never mention a competitor.", "Write in a formal tone.")


def _rewritten(value: Any, edit: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _rewritten(item, edit) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewritten(item, edit) for item in value]
    return edit(value) if isinstance(value, str) else value


def _offer_a_tool(span: Json) -> None:
    in_input = isinstance(span.get("input"), dict) and "tools" in span["input"]
    request = span["input"] if in_input else span.setdefault("attributes", {})
    request["tools"] = [*request.get("tools", ()), {"name": "escalate", "description": "Hand over to a person."}]


def plant(kind: str, calls: list[Json], rng: Random) -> Callable[[Json], None] | None:
    """An edit of one component's calls. None if it has no instructions to edit."""
    if kind == "model":
        return lambda span: span.update(model=f"{span.get('model')}-next")
    if kind == "parameter":
        added = {"gen_ai.request.top_p": rng.choice((0.5, 0.8, 0.9))}
        return lambda span: span.update(attributes=(span.get("attributes") or {}) | added)
    if kind == "tool":
        return _offer_a_tool
    chats = [shapes.messages(call.get("input")) for call in calls]
    texts = [
        chat[0].text if chat else shapes.main_text(call.get("input")) for chat, call in zip(chats, calls, strict=True)
    ]
    written = sorted(set(re.findall(r"[A-Z][a-z]*(?: [a-z,']+){4,}[.:]?", rng.choice(texts))))
    fixed = [sentence for sentence in written if sum(sentence in text for text in texts) > 0.9 * len(texts)]
    if not fixed:
        return None
    old = rng.choice(fixed)
    words = old.split()
    words[rng.randrange(len(words))] = rng.choice(("briefly", "always", "seldom"))
    new = {"word": " ".join(words), "addition": f"{old} {rng.choice(SENTENCES)}", "removal": ""}[kind]
    return lambda span: span.update(input=_rewritten(span.get("input"), lambda text: text.replace(old, new)))


def name_calls_apart(pool: list[Json]) -> None:
    """Most clients give all model calls one name. An app that names its steps has a last call and those before it."""
    for run in pool:
        calls = sorted(
            (span for span in run["spans"] if span.get("type") == "llm"), key=lambda span: span["start_time"]
        )
        for span in calls[:-1]:
            span["component_key"] += " (earlier)"


def first_calls(pool: list[Json]) -> dict[str, list[Json]]:
    """By component: its first model call in each run."""
    calls = defaultdict(list)
    for run in pool:
        firsts = {span["component_key"]: span for span in run["spans"][::-1] if span.get("type") == "llm"}
        for component, span in firsts.items():
            calls[component].append(span)
    return calls


def replayed(
    run: Json, trace_id: str, at: datetime, rng: Random, edits: dict[str, Callable[[Json], None]], harmed: str
) -> list[Json]:
    """Makes a recorded run's spans those of a new trace, in which the last call of `harmed` fails."""
    spans = run["spans"]
    began, pace = min(datetime.fromisoformat(span["start_time"]) for span in spans), rng.lognormvariate(0, 0.4)
    for span in spans:
        span["trace_id"] = trace_id
        for name in {"start_time", "end_time"} & span.keys():
            span[name] = (at + (datetime.fromisoformat(span[name]) - began) * pace).isoformat()
        if span.get("type") == "llm" and (edit := edits.get(span["component_key"])):
            edit(span)
    if hit := [span for span in spans if span.get("component_key") == harmed]:
        for span in spans:
            if span is hit[-1] or not span.get("parent_span_id"):
                span.update(status="error", error={"type": "BadRequest", "message": "rejected"}, output=None)
    return spans


def traffic(
    pool: list[Json], rng: Random, edits: dict[str, Callable[[Json], None]], harmed: str
) -> tuple[Json, datetime]:
    """A batch with both sides of a deploy, and the time of the deploy."""
    batch: Json = {"traces": [], "spans": []}
    start = datetime.now(UTC).replace(microsecond=0) - GAP * (2 * PER_SIDE + 10)
    for side, version in enumerate(("old", "new")):
        popularity = [rng.gammavariate(4, 1) for _ in pool]
        for place, run in enumerate(rng.choices(pool, popularity, k=PER_SIDE), side * PER_SIDE):
            metadata = {"plan": rng.choice(("free", "pro")), "region": rng.choice(("eu", "us", "apac"))}
            trace = {"trace_id": f"t{place}", "pipeline_version": version, "user_id": f"u{rng.randrange(40)}"}
            batch["traces"].append(trace | {"metadata": metadata})
            fails = side and metadata["plan"] == "free" and rng.random() < HARM
            at, made = start + GAP * place, edits if side else {}
            batch["spans"] += replayed(deepcopy(run), trace["trace_id"], at, rng, made, harmed if fails else "")
    return batch, start + GAP * PER_SIDE


def judge(batch: Json, deployed: datetime, planted: tuple[str, str] | None) -> dict[str, bool]:
    from accounts.models import Project
    from forensics.jobs import analysis
    from ingest.adapters import native
    from ingest.query.filters import TraceFilter, matching
    from ingest.writing.store import ingest
    from tracelens.reporting.changes.comparison import compare
    from tracelens.reporting.changes.history import history
    from tracelens.reporting.changes.onset import origin

    project = Project.objects.create(slug=f"p{Project.objects.count()}", name="Benchmark")
    ingest(project, native.read(json.dumps(batch).encode()))
    analysis.analyse_due(list(project.traces.values_list("pk", flat=True)))
    found = compare(project, TraceFilter(version="old"), TraceFilter(version="new"))
    entries = history(matching(project, TraceFilter())).entries
    dated = [(entry.at, (c.component, c.kind)) for entry in entries for c in entry.changes if c.kind != "version"]
    rising = [group for group in found.groups if group.beyond_chance]
    if planted is None:
        origins = [origin(group) for group in project.failure_groups.all()]
        return {
            "Quiet: the comparison claims nothing": not (
                found.changes or rising or any(outcome.moved for outcome in found.outcomes)
            ),
            "Quiet: the history has only the version": not dated,
            "Quiet: no group is given a change or a trait": not any(o.began_with or o.traits for o in origins),
        }
    results = {
        "The planted change comes first": [(c.component, c.kind) for c in found.changes[:1]] == [planted],
        "The history dates it to within 3 traces": any(
            what == planted and abs(at - deployed) <= 3 * GAP for at, what in dated
        ),
        "The harm shows as a new or growing group": bool(rising),
    }
    if new_groups := [group for group in rising if not group.before]:
        began = origin(project.failure_groups.get(pk=new_groups[0].id))
        changes = began.began_with.changes if began.began_with else []
        results["A new group names the change"] = planted in [(c.component, c.kind) for c in changes]
        results["Its first trait is the free plan"] = [t.value for t in began.traits[:1]] == ["free"]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--rounds", type=int, default=6, help="harmful and quiet deploys of each app")
    parser.add_argument("--name-calls", action="store_true", help="only apps with several model calls, named apart")
    parser.add_argument("--seed", default="0")
    options, paths = parser.parse_args(), sorted(APPS.glob("*.xz"))
    results: defaultdict[str, list[bool]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        open_database(Path(folder), create=True)
        for path in (path for path in paths if path.name.startswith(TUNING_APPS) == options.tuning):
            rng, lines = Random(f"{path.name} {options.seed}"), lzma.decompress(path.read_bytes()).splitlines()
            pool = [run for line in lines if "spans" in (run := json.loads(line)["trace"])]
            if options.name_calls:
                name_calls_apart(pool)
            calls = first_calls(pool)
            components = sorted(component for component in calls if len(calls[component]) >= len(pool) / 3)
            for _ in range(options.rounds if len(components) > options.name_calls else 0):
                harmed, *others = rng.sample(components, len(components))
                kinds = rng.sample(["model", "parameter", "tool", "word", "addition", "removal"], 6)
                kind, edit = next((kind, edit) for kind in kinds if (edit := plant(kind, calls[harmed], rng)))
                edits = {harmed: edit}
                if others and (harmless := plant(rng.choice(("model", "parameter")), calls[others[0]], rng)):
                    edits[others[0]] = harmless
                planted = harmed, kind if kind in ("model", "parameter", "tool") else "prompt"
                judged = judge(*traffic(pool, rng, edits, harmed), planted) | judge(*traffic(pool, rng, {}, ""), None)
                if len(edits) > 1:
                    judged["It comes first where a harmless change came with it"] = judged[
                        "The planted change comes first"
                    ]
                for name, passed in judged.items():
                    results[name].append(passed)
                print(path.name, harmed, kind, [name for name in judged if not judged[name]] or "", flush=True)
    table(["", "Share of deploys"], [(name, share(passed)) for name, passed in results.items()])


if __name__ == "__main__":
    main()
