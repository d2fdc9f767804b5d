"""Fills an empty database with a month of traffic, far sooner than analysing all of it would.

A seed of 1,200 runs, drawn from four recorded apps of about ten spans and 20 KB a run, goes through the real ingest and
analysis. It has sessions, users, metadata, scores, flags, failures and four deploys. Each day's runs are then copied in
SQL, with new ids and sessions and later times, until they fill that day. Every row that belongs to a trace is copied,
its search entry too, and the product's own code makes the rollups and snapshots. Only the payload files are shared.

So the tables and indexes have their true size, but the text has the seed's variety: no word is rarer than 1 in 1,200.
"""

import json
import lzma
from collections.abc import Callable, Iterator
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

import click

from benchmarks.changes import APPS, Json, first_calls, plant, replayed
from tests.live import KEY, PASSWORD
from tracelens.commands.options import open_database

TRAFFIC = {"manual_rag": 4, "vet_booking": 3, "bakery_sql": 2, "bank_chat": 1}  # Each app's weight.
DAYS, RUNS_A_DAY, DAY = 30, 40, 86400
DEPLOYS = {6: "model", 14: "addition", 22: "parameter", 28: "tool"}  # By day. Each harms one app, in turn.
TURNS_A_SESSION, USERS, WRONG_SHARE, HARM, FLAGGED_SHARE, REVIEWS = 4, 500, 0.1, 0.3, 0.02, 30
COPY = "copies.copy"
# What differs in a copy, as SQL, beside its trace, its session and its times.
CHANGED = {
    "ingest_trace": {"id": "copies.new_id", "trace_id": f"old.trace_id || '-' || {COPY}"},
    "ingest_score": {
        "score_id": f"old.score_id || '-' || {COPY}",
        "time": "old.time + copies.seconds",
        "day": f"(old.time + copies.seconds) / {DAY}",
    },
    "forensics_diagnosis": {"tally": "copies.tally"},
}


def seed(rng: Random, spans: int) -> tuple[list[Json], int]:
    """A batch for each day, and how many times each must be there. A day's runs lie in its first such part."""
    pools = {
        app: [json.loads(line) for line in lzma.decompress((APPS / f"{app}.jsonl.xz").read_bytes()).splitlines()]
        for app in TRAFFIC
    }
    apps = rng.choices(list(TRAFFIC), list(TRAFFIC.values()), k=DAYS * RUNS_A_DAY // TURNS_A_SESSION)
    runs = [
        (app, rng.choice([run["trace"] for run in pools[app] if run["ok"] == sound]))
        for app in apps
        for sound in (rng.random() > WRONG_SHARE for _ in range(TURNS_A_SESSION))
    ]
    times = -(-spans // sum(len(run["spans"]) for _, run in runs))
    began = datetime.now(UTC).replace(microsecond=0) - timedelta(days=DAYS, minutes=1)
    edits: dict[str, dict[str, Callable[[Json], None]]] = {app: {} for app in TRAFFIC}
    batches, version = [], 0
    for day in range(DAYS):
        if day in DEPLOYS:
            app, version = list(TRAFFIC)[version], version + 1
            component, calls = max(first_calls([run["trace"] for run in pools[app]]).items(), key=lambda c: len(c[1]))
            edits[app][component] = plant(DEPLOYS[day], calls, rng) or plant("model", calls, rng)
        batches.append({"traces": [], "spans": [], "scores": [], "flags": []})
        for number, (app, run) in enumerate(runs[day * RUNS_A_DAY :][:RUNS_A_DAY], day * RUNS_A_DAY):
            trace = _trace(number, app, f"v{version}")
            at = began + timedelta(days=day + number % RUNS_A_DAY / RUNS_A_DAY / times)
            fails = trace["metadata"]["plan"] == "free" and rng.random() < HARM
            harmed = next(iter(edits[app]), "") if fails else ""
            batches[-1]["traces"].append(trace)
            batches[-1]["spans"] += replayed(deepcopy(run), trace["trace_id"], at, rng, edits[app], harmed)
            batches[-1]["scores"] += _scores(trace["trace_id"], rng)
            if rng.random() < FLAGGED_SHARE:
                batches[-1]["flags"].append({"trace_id": trace["trace_id"], "reason": "wrong"})
    return batches, times


def _trace(number: int, app: str, version: str) -> Json:
    session = number // TURNS_A_SESSION
    return {
        "trace_id": f"t{number}",
        "session_id": f"chat-{session}",
        "user_id": f"user-{session % USERS}",
        "app": app,
        "environment": "production",
        "pipeline_version": version,
        "metadata": {"plan": ("free", "pro", "pro", "team")[session % 4], "request": f"r{number}"},
    }


def _scores(trace_id: str, rng: Random) -> Iterator[Json]:
    for name, share, values in (("stars", 0.5, range(1, 6)), ("tone", 0.1, ("warm", "flat", "curt"))):
        if rng.random() < share:
            yield {"trace_id": trace_id, "name": name, "value": rng.choice(values)}


def fill(folder: Path, spans: int) -> None:
    """Starts Django in this process, on the folder and on DATABASE_URL."""
    open_database(folder, create=True)
    from django.db import connection

    from accounts import first_start
    from accounts.models import Project
    from evals.reviews import services as reviews
    from forensics.jobs import analysis
    from ingest.adapters import native
    from ingest.writing.store import ingest
    from tracelens.reporting.changes import snapshots

    if not first_start.set_up(password=PASSWORD, api_key=KEY):
        raise click.ClickException("the database is not empty")
    project, (batches, times) = Project.objects.get(), seed(Random(0), spans)
    for batch in batches:
        ingest(project, native.read(json.dumps(batch).encode()))
        while due := list(project.traces.filter(due_at__isnull=False).values_list("pk", flat=True)):
            analysis.analyse_due(due)
    click.echo(f"The seed is analysed. Copying it {times - 1} times.", err=True)
    _multiply(project, times)
    with connection.cursor() as cursor:  # What a server that had grown to this size would have done on the way.
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "PRAGMA analysis_limit=1000")
        cursor.execute("CHECKPOINT" if connection.vendor == "postgresql" else "ANALYZE")
    for diagnosis in reviews.Queue(project)[:REVIEWS]:
        reviews.review(diagnosis, reviews.Feedback(verdict="confirm"), actor="admin")
    made = -1
    while made < (made := project.snapshots.count()):
        snapshots.refresh(project)


def _multiply(project: Any, times: int) -> None:
    from django.core.management.color import no_style
    from django.db import connection, transaction
    from msgspec.structs import replace

    from forensics.groups import rollups
    from forensics.groups.tallies import Tally
    from forensics.models import Diagnosis
    from ingest.models import Trace
    from ingest.storage.packing import pack, unpack

    found = Diagnosis.objects.filter(current=True).order_by("trace__started_at")
    seeds = [(pk, unpack(tally, Tally), group) for pk, tally, group in found.values_list("trace", "tally", "group")]
    on_postgres, last = connection.vendor == "postgresql", Trace.objects.latest("pk").pk
    with transaction.atomic(), connection.cursor() as cursor:
        if on_postgres:
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL maintenance_work_mem = '512MB'")
        else:
            cursor.execute("PRAGMA cache_size=-500000")
        columns = f"new_id bigint PRIMARY KEY, old_id bigint, copy int, seconds int, tally {'bytea' * on_postgres}"
        cursor.execute(f"CREATE TEMPORARY TABLE copies ({columns})")
        for day in range(DAYS):
            rows, counted = [], []
            for copy in range(1, times):
                seconds = copy * DAY // times
                for pk, tally, group in seeds[day * RUNS_A_DAY :][:RUNS_A_DAY]:
                    last, moved = last + 1, replace(tally, time=tally.time + seconds)
                    rows.append((last, pk, copy, seconds, pack(moved)))
                    counted.append((moved, group, 1))
            cursor.executemany("INSERT INTO copies VALUES (%s, %s, %s, %s, %s)", rows)
            rollups.write(project, counted)
        cursor.execute("ANALYZE" if on_postgres else "ANALYZE copies")
        _copy_rows(cursor, Trace, "id")
        for relation in Trace._meta.get_fields(include_hidden=True):
            if relation.one_to_many and not relation.related_model._meta.db_table.endswith(("_job", "_failuregroup")):
                _copy_rows(cursor, relation.related_model, relation.field.column)
        _copy_search_entries(cursor, [pk for pk, _, _ in seeds])
        for statement in connection.ops.sequence_reset_sql(no_style(), [Trace]):
            cursor.execute(statement)
    for group in project.failure_groups.all():
        group.last_seen += timedelta(seconds=(times - 1) * DAY // times)
        group.save()


def _copy_rows(cursor: Any, model: Any, trace_column: str) -> None:
    table, values = model._meta.db_table, {}
    later = "old.{0} + copies.seconds * interval '1 second'"
    if cursor.db.vendor == "sqlite":
        later = "datetime(substr(old.{0}, 1, 19), copies.seconds || ' seconds') || substr(old.{0}, 20)"
    for field in (field for field in model._meta.concrete_fields if not field.primary_key):
        values[field.column] = (later if field.get_internal_type() == "DateTimeField" else 'old."{}"').format(
            field.column
        )
    values |= {"session_id": f"old.session_id || '-' || {COPY}"} if "session_id" in values else {}
    values |= {trace_column: "copies.new_id"} | CHANGED.get(table, {})
    names = ", ".join(f'"{name}"' for name in values)
    cursor.execute(
        f"INSERT INTO {table} ({names}) SELECT {', '.join(values.values())} FROM copies CROSS JOIN {table} old "
        f"WHERE old.{trace_column} = copies.old_id ORDER BY copies.new_id"
    )


def _copy_search_entries(cursor: Any, seeds: list[int]) -> None:
    from ingest.models import Trace
    from ingest.query import search
    from ingest.query.selectors import read_stored

    source = "ingest_search"
    if cursor.db.vendor == "sqlite":  # Its index keeps no text to copy from.
        source, stored = "seed_words", read_stored(list(Trace.objects.filter(pk__in=seeds)))
        cursor.execute("CREATE TEMPORARY TABLE seed_words (rowid integer PRIMARY KEY, words)")
        entries = [search.Entry(one.trace.pk, None, search.indexed_words(one)) for one in stored]
        cursor.executemany("INSERT INTO seed_words VALUES (%s, %s)", [(e.trace_pk, e.new_words) for e in entries])
    cursor.execute(
        f"INSERT INTO ingest_search (rowid, words) SELECT new_id, words FROM copies CROSS JOIN {source} old "
        "WHERE old.rowid = old_id ORDER BY new_id"
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--spans", default=1_000_000, show_default=True)
def main(folder: Path, spans: int) -> None:
    fill(folder, spans)


if __name__ == "__main__":
    main()
