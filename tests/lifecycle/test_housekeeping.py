"""Housekeeping, the clock, the webhook's queue, the demo and upgrades."""

import logging
from datetime import timedelta
from importlib import import_module
from unittest import mock

from django.apps import apps
from django.db import connection
from django.utils import timezone

from accounts import demo, keys
from accounts.models import ApiKey, Project, Scope
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.models import Trace
from ingest.query import search
from ingest.query.selectors import read_stored
from ingest.storage import reclaim
from tests.stories import rag
from tracelens.lifecycle import housekeeping
from tracelens.server import clock, tasks


def test_a_chore_that_fails_is_named_and_the_others_run(project, work, monkeypatch, caplog):
    monkeypatch.setattr(housekeeping, "release_parked", mock.Mock(side_effect=OSError))
    monkeypatch.setattr(reclaim, "sweep_orphans", sweep := mock.Mock())
    housekeeping.schedule()
    work()
    errors = [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR]
    assert (errors, sweep.call_count) == (["housekeeping failed at releasing parked runs"], 1)


def test_work_queued_before_the_clock_was_set_back_is_due(project, api, work):
    with mock.patch("django.utils.timezone.now", return_value=timezone.now() + timedelta(hours=1)):
        housekeeping.schedule()
        work()
        api.post("/v1/ingest/batch", rag("before"))
        job = jobs.enqueue(project, "purge", slow=True)
        Job.objects.filter(pk=job.pk).update(leased_until=timezone.now() + tasks.LEASE)
    api.post("/v1/ingest/batch", {"spans": [{"trace_id": "unfinished", "span_id": "s", "parent_span_id": "p"}]})
    clock.catch_up()
    housekeeping.schedule()
    now = timezone.now()
    assert [trace.trace_id for trace in Trace.objects.filter(due_at__lte=now)] == ["before"]
    assert sorted(job.kind for job in Job.objects.filter(due_at__lte=now)) == ["housekeeping", "purge"]
    assert Job.objects.get(pk=job.pk).leased_until <= now + tasks.LEASE


def test_switching_the_webhook_off_cancels_a_failing_delivery(project, api, work):
    api.put("/v1/settings/webhook", {"url": "http://127.0.0.1:9/hook"})
    job = jobs.enqueue(project, "webhook", slow=True, body={"verdict": "v"})
    jobs.run(job.pk)
    assert api.get("/v1/settings/webhook").json()["deliveries"][0]["status"] == "queued"
    api.put("/v1/settings/webhook", {"url": ""})
    work()
    assert api.get("/v1/settings/webhook").json()["deliveries"][0]["status"] == "cancelled"


def test_the_demo_leaves_a_real_project_of_that_name_alone(db):
    Project.objects.create(slug="demo", name="Demo")
    (project, secret), (again, _) = demo.open_project(), demo.open_project()
    assert (project.slug, again, keys.find_key(secret).project) == ("demo-2", project, project)
    demo.remove_keys()
    assert not ApiKey.objects.exists()


def test_upgrading_revokes_the_old_demos_key_and_nobody_elses(project):
    left, own = (keys.create_key(project, name="demo", scope=Scope.FULL, actor=by)[1] for by in ("server", "admin"))
    import_module("accounts.migrations.0003_revoke_demo_keys").revoke(apps, None)
    assert (keys.find_key(left), bool(keys.find_key(own))) == (None, True)


def test_upgrading_turns_the_indexed_words_into_digests(project, api, send):
    send(spans=[{"trace_id": "t", "span_id": "s", "input": "Kettle 退款"}], complete=["t"])
    trace = Trace.objects.get()
    search.write([search.Entry(trace.pk, search.indexed_words(next(read_stored([trace]))), None)])
    assert not api.get("/v1/traces", {"q": "kettle"}).json()["results"]
    with connection.cursor() as cursor:
        released = "kettle 退款"
        if connection.vendor == "postgresql":
            cursor.execute("ALTER TABLE ingest_search ALTER COLUMN words TYPE text[]")
            released = released.split()
        cursor.execute("INSERT INTO ingest_search (rowid, words) VALUES (%s, %s)", [trace.pk, released])
        editor = mock.Mock(connection=connection, execute=cursor.execute)
        import_module("ingest.migrations.0003_index_digests").digest_words(apps, editor)
    assert api.get("/v1/traces", {"q": "kettle 退款"}).json()["results"]
