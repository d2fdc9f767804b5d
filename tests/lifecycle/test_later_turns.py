"""What becomes of the later turns of a session when one is deleted."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from detection.services import Detector
from forensics.jobs import analysis, storing
from forensics.models import Diagnosis
from forensics.offline import by_rules
from ingest.models import Trace
from ingest.query.selectors import read_stored
from ingest.storage.packing import pack
from tests.stories import rag
from tracelens.lifecycle.deletion import remove_rows


@pytest.fixture
def session(send):
    """Four failed turns, of which the third quotes the second, and a trace of another session."""
    for number, name in enumerate(["first", "second", "third", "fourth"]):
        send(**rag(name, found=False, session_id="s", at=datetime.now(UTC) - timedelta(minutes=10 - number)))
    send(**rag("other", found=False, session_id="o"))
    quoting = Diagnosis.objects.get(trace__trace_id="third")
    quoting.body, quoting.verdict = pack(replace(quoting.result, notes=["second", "QUOTED"])), "QUOTED"
    quoting.save()


def due():
    return set(Trace.objects.filter(due_at__isnull=False).values_list("trace_id", flat=True))


def quoted():
    return any("QUOTED" in f"{row.result}{row.verdict}" for row in Diagnosis.objects.all())


def test_later_turns_lose_their_old_diagnoses_and_get_new_ones(session, project, api, work):
    old = Diagnosis.objects.get(trace__trace_id="third").pk
    api.post(f"/v1/diagnoses/{old}/feedback", {"verdict": "confirm"})
    api.post("/v1/traces/third/flags", {"reason": "wrong"})
    work()
    assert quoted() and "QUOTED" in str(project.frozen_traces.get().diagnosed)
    assert api.delete("/v1/traces/second").status_code == 204
    assert (quoted(), due()) == (False, {"third", "fourth"})
    assert "QUOTED" not in str(project.frozen_traces.get().diagnosed)
    assert "Withdrawn" in api.get(f"/v1/diagnoses/{old}").json()["verdict"]
    work()
    assert api.get("/v1/traces/fourth").json()["health"] == "failed"
    assert all(row.result.root_cause for row in Diagnosis.objects.filter(current=True))
    assert sum(group["traces"] for group in api.get("/v1/failures").json()["results"]) == 4


def test_an_analysis_that_began_before_the_deletion_is_not_stored(session, project, api):
    detector = Detector(project)
    reading = analysis._read(next(read_stored([Trace.objects.get(trace_id="third")])))
    begun = storing.outcome(*analysis._diagnose(reading, detector, by_rules))
    api.delete("/v1/traces/second")
    assert storing.store(project, [begun], detector, again=True) == 0
    assert "third" in due()


def test_retention_withdraws_only_the_diagnoses_that_name_what_expired(session, project, send):
    listing = Diagnosis.objects.get(trace__trace_id="fourth")
    listing.body = pack(replace(listing.result, candidates=[replace(listing.result.root_cause, trace_id="second")]))
    listing.save()
    send(**rag("healthy", session_id="s"))
    remove_rows(project, [Trace.objects.get(trace_id="second").pk], expired=True)
    assert (quoted(), due()) == (False, {"third", "fourth"})
