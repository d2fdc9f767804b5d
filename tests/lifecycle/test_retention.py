import random
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from unittest import mock

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import OperationalError, connections
from django.utils import timezone

from accounts.models import Project
from forensics.jobs import queue as jobs
from ingest.models import Span, Trace
from ingest.storage import payloads, reclaim
from ingest.writing import store
from tests.stories import rag
from tracelens.lifecycle import housekeeping, retention


def kept():
    return set(Trace.objects.values_list("trace_id", flat=True))


def confirm(api, trace_id):
    diagnosis_id = api.get(f"/v1/traces/{trace_id}").json()["diagnosis_id"]
    assert api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", {"verdict": "confirm"}).status_code == 201


def bulky(trace_id, size=400_000):
    return {"trace_id": trace_id, "span_id": "s", "attributes": {"blob": random.Random(trace_id).randbytes(size).hex()}}


def test_retention_by_age_is_off_until_set_and_spares_flagged_traces_and_cases(project, api, send, work):
    for name in ("old", "flagged", "reviewed"):
        send(**rag(name, found=False))
    api.post("/v1/traces/flagged/flags", {"reason": "wrong"})
    confirm(api, "reviewed")
    Trace.objects.update(received_at=timezone.now() - timedelta(days=31))
    send(**rag("sent-late", at=timezone.now() - timedelta(days=400)))
    housekeeping.schedule()
    work()
    assert len(kept()) == 4
    api.put("/v1/retention", {"days": 30})
    jobs.enqueue(project, "housekeeping", slow=True)
    work()
    assert kept() - {"reviewed"} == {"flagged", "sent-late"}
    run_id = api.post("/v1/eval-runs", {"dataset": "regressions", "pipeline_version": "v"}).json()["eval_run_id"]
    work()
    assert api.get(f"/v1/eval-runs/{run_id}").json()["passed"] == 1


def test_retention_by_size_takes_the_oldest_until_it_fits(project, send):
    for name in "abcd":
        send(spans=[bulky(name)])
    project.retention_megabytes = 1
    assert (retention.enforce(project, seconds=60), kept()) == (2, {"c", "d"})
    assert len(payloads.listing(payloads.listing(project.payload_folder)[0])) == 2


def test_erasing_a_user_takes_their_traces_and_cases_and_no_others(project, api, send, work):
    for name, user in (("a", "leaver"), ("b", "leaver"), ("c", "stayer")):
        send(**rag(name, found=False, user_id=user), flags=[{"trace_id": name}])
        confirm(api, name)
    api.delete("/v1/traces/b")
    job_id = api.post("/v1/erasures/user", {"user_id": "leaver"}).json()["job_id"]
    work()
    assert (api.get(f"/v1/jobs/{job_id}").json()["status"], kept()) == ("done", {"c"})
    assert list(project.frozen_traces.values_list("trace_id", flat=True)) == ["c"]
    assert "leaver" not in api.get("/v1/audit").text + str(project.jobs.get(pk=job_id).arguments)


def test_users_whose_ids_are_masked_stay_apart_and_can_be_erased(project, api, send, work):
    def traces_of(user):
        return {trace["trace_id"] for trace in api.get("/v1/traces", {"user": user}).json()["results"]}

    send(**rag("before", user_id="ann@shop.test"))
    project.personal_data = ["email"]
    project.save()
    for name in ("ann", "bo"):
        send(**rag(name, found=False, user_id=f"{name}@shop.test", session_id=f"{name}@shop.test"))
        confirm(api, name)
    sessions = api.get("/v1/sessions")
    assert (len(sessions.json()["results"]), "shop.test" in sessions.text) == (2, False)
    assert traces_of("ann@shop.test") == {"before", "ann"}
    api.post("/v1/erasures/user", {"user_id": "ann@shop.test"})
    work()
    assert (kept(), project.frozen_traces.get().trace_id) == ({"bo"}, "bo")


def test_erasing_a_project_needs_its_slug_and_leaves_nothing(project, api, send, work):
    send(**rag("t", found=False))
    send(spans=[bulky("big", 9000)])
    send(Project.objects.create(slug="other"), **rag("theirs"))
    confirm(api, "t")
    assert api.post("/v1/erasures/project", {"slug": "other"}).status_code == 400
    assert api.post("/v1/erasures/project", {"slug": "shop"}).status_code == 202
    assert api.get("/v1/stats").status_code == 401
    work()
    assert (kept(), Project.objects.get().slug, payloads.listing(project.payload_folder)) == ({"theirs"}, "other", [])


def test_the_sweep_removes_orphans_but_no_file_whose_row_may_still_come(project, send):
    send(spans=[bulky("t", 9000)])
    files = (
        Span.objects.get().payload,
        default_storage.save(f"{project.payload_folder}/2026010100/a", ContentFile(b"x")),
    )

    def left_by_a_sweep():
        reclaim.sweep_orphans(project, turn=7)
        return [default_storage.exists(name) for name in files]

    saving, swept = threading.Event(), threading.Event()

    def deliver():
        with closing(connections["default"]), reclaim.saving_payloads():
            saving.set()
            swept.wait(30)

    with ThreadPoolExecutor() as pool:
        pool.submit(deliver)
        assert saving.wait(30)
        meanwhile = left_by_a_sweep()
        swept.set()
    assert (meanwhile, left_by_a_sweep()) == ([True, True], [True, False])


def test_a_refused_delivery_leaves_no_payload(project, api, monkeypatch):
    monkeypatch.setattr(store, "write", mock.Mock(side_effect=OperationalError("database is locked")))
    assert api.post("/v1/ingest/batch", {"spans": [bulky("t", 9000)]}).status_code == 503
    assert [payloads.listing(hour) for hour in payloads.listing(project.payload_folder)] == [[]]


def test_deleting_returns_disk_even_if_the_database_was_being_read(running_server):
    with running_server(env={"DATABASE_URL": ""}) as server:
        database = server.data / "tracelens.sqlite3"

        def on_disk():
            return sum(file.stat().st_size for file in server.data.glob(f"{database.name}*"))

        spans = [bulky(f"t{n}", 3500) | {"trace_id": "t", "span_id": f"s{n}"} for n in range(2000)]
        server.http.post("/v1/ingest/batch", json={"spans": spans}).raise_for_status()
        server.stop()
        assert on_disk() > 7_000_000
        server.start()
        with closing(sqlite3.connect(database)) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM ingest_span")
            server.http.delete("/v1/traces/t").raise_for_status()
        server.stop()
        assert on_disk() < 2_000_000


def test_flagged_traces_past_the_size_limit_leave_room_for_new_ones_and_the_admin_is_told(
    project, api, send, signed_in
):
    for name in "abc":
        send(spans=[bulky(name)], flags=[{"trace_id": name}])
    assert "Flagged traces take" not in signed_in().get("/p/shop/traces").text
    project.retention_megabytes = 1
    project.save()
    for name in "xy":
        send(**rag(name))
    assert (retention.enforce(project, seconds=60), kept()) == (0, set("abcxy"))
    assert "Flagged traces take" in signed_in().get("/p/shop/traces").text
    assert api.get("/v1/retention/preview", {"megabytes": 1}).json()["exceeded"]
    send(spans=[bulky("z", 2_000_000)])
    api.post("/v1/ingest/batch", {"spans": [bulky("waiting")]})
    api.post("/v1/ingest/batch", rag("last"))
    retention.enforce(project, seconds=60)
    assert kept() == {*"abc", "waiting", "last"}


def test_limits_say_what_they_would_delete_before_they_are_saved(project, api, send, signed_in):
    for name in "abcd":
        send(spans=[bulky(name)])
    admin, path = signed_in(), "/p/shop/settings/data"
    assert admin.post(path, {"megabytes": 100}).status_code == 302
    asked = admin.post(path, {"megabytes": 1}).text
    assert "delete 2 traces" in asked and api.get("/v1/retention").json()["megabytes"] == 100
    assert api.get("/v1/retention/preview", {"megabytes": 1}).json()["traces"] == 2
    confirmed = {"confirmed": re.search(r'name="confirmed" value="(\w+)', asked)[1]}
    assert "Not saved yet" in admin.post(path, confirmed | {"megabytes": 1, "days": 1}).text
    admin.post(path, confirmed | {"megabytes": 1})
    project.refresh_from_db()
    assert retention.enforce(project, seconds=60) == 2


def test_an_id_is_trimmed_and_an_unknown_one_is_refused(api, send, work, signed_in):
    send(**rag("t", user_id="alice"))
    refused = api.post("/v1/erasures/user", {"user_id": "Alice"})
    assert (refused.status_code, refused.json()["error"]) == (
        404,
        "this project has no such user; ids are case-sensitive, and there is a “alice”",
    )
    page = signed_in().post("/p/shop/settings/data/erase-user", {"user_id": "bob"}, follow=True)
    assert "no such user" in page.text and kept() == {"t"}
    assert api.post("/v1/erasures/user", {"user_id": "alice "}).status_code == 202
    work()
    assert kept() == set()
