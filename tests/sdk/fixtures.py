"""Fixtures for every test that traces. The SDK's settings belong to the process, so each test gets its own."""

import os
import weakref

import pytest

import tracelens_client as tl
from tests.live import eventually
from tests.sdk.sink import SETTINGS, Sink
from tracelens_client import context, log, recording, startup
from tracelens_client.exporters import background
from tracelens_client.exporters.base import Destination
from tracelens_client.exporters.memory import InMemoryExporter


class Nowhere(Destination):
    def send(self, packets):
        return []


@pytest.fixture(autouse=True)
def unconfigured(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith((*SETTINGS, "EXAMPLE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_ENDPOINT", "http://127.0.0.1:9")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(context, "process_scope", context.UNREAD)
    monkeypatch.setattr(startup, "_settings", None)
    monkeypatch.setattr(log, "_reported", set())
    monkeypatch.setattr(recording, "OBSERVERS", [])
    monkeypatch.setattr(log.logger, "propagate", True)
    monkeypatch.setattr(background, "_exporters", exporters := weakref.WeakSet())
    yield
    for exporter in list(exporters):
        # Left to retry, it would log into later tests, and send to the next server that gets the port.
        exporter.destination = Nowhere()
        eventually(lambda exporter=exporter: not exporter.flush(1).pending)
    assert context.current.get() is None


@pytest.fixture
def memory():
    """The exporter that gets every span. What the SDK would only log and swallow fails the test."""
    exporter = InMemoryExporter()
    tl.configure(exporter=exporter)
    yield exporter
    assert not log._reported


@pytest.fixture
def sink():
    with Sink() as running:
        yield running
