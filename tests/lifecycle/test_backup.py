import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from forensics.models import JobStatus
from ingest.models import DeletedPayload, Span
from ingest.storage import payloads
from tracelens.lifecycle.backup import save
from tracelens.lifecycle.deletion import delete_traces
from tracelens.server import schema


@pytest.mark.django_db(transaction=True)
def test_a_backup_holds_the_payloads_of_traces_deleted_meanwhile(project, send, work, tmp_path, monkeypatch):
    schema.prepare()  # As on a server, so that a reader does not hold up writers.
    send(spans=[{"trace_id": name, "span_id": "s", "output": f"{name} " * 9000} for name in "abc"])
    names, write, unfinished = list(Span.objects.values_list("payload", flat=True)), save._write, []

    def delete_all():
        unfinished.append(delete_traces(project, list(project.traces.values_list("pk", flat=True))))
        connection.close()

    def write_after_a_deletion(*arguments):
        assert Span.objects.count() == 3  # The first read fixes the moment.
        with ThreadPoolExecutor(1) as other:
            other.submit(delete_all).result()
        return write(*arguments)

    monkeypatch.setattr(save, "_write", write_after_a_deletion)
    assert save.save(tmp_path / "backup.zip").payloads == 3
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert all(archive.read(f"payloads/{name}") for name in names)
    work()
    assert project.jobs.get(pk=unfinished[0].pk).status == JobStatus.DONE
    assert ([payloads.read(name) for name in names], DeletedPayload.objects.count()) == ([None] * 3, 0)
