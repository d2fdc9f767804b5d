import gc
import os
import shutil
from contextlib import ExitStack, contextmanager

import msgspec
import pytest
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import HealthCheck, settings

from accounts.keys import create_key
from accounts.models import Member, Project, Role, Scope
from forensics.jobs import analysis
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.adapters import native
from ingest.models import Trace
from ingest.writing.store import ingest
from tests.live import Server, scratch_database
from tracelens.server import tasks  # noqa: F401 (every job handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Clients that would otherwise look for a hosted service get a closed port on this machine.
for name in ("LANGSMITH_ENDPOINT", "LANGFUSE_BASE_URL", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "AWS_ENDPOINT_URL"):
    os.environ[name] = "http://127.0.0.1:9"
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="testing", AWS_SECRET_ACCESS_KEY="testing")


def pytest_collection_finish():
    # Or else each full collection walks every imported module, and stops a test's own servers for up to a second.
    gc.freeze()


def need(found, what):
    """Skips when something is missing, except in CI, where nothing skips."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


@pytest.fixture(scope="session")
def chromium():
    return need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium on PATH")


@pytest.fixture(scope="session")
def node():
    return need(shutil.which("npm") and shutil.which("node"), "Node.js and npm on PATH")


@pytest.fixture(scope="session")
def postgres_url():
    """A PostgreSQL server on which tests may create databases, whichever database the suite runs on."""
    return need(os.environ.get("TEST_POSTGRES_URL") or os.environ.get("DATABASE_URL"), "TEST_POSTGRES_URL")


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    """`with running_server(*arguments, env={})` starts a server on empty storage of the kind that the suite runs on."""

    @contextmanager
    def running(*arguments, env=None, **options):
        with ExitStack() as stack:
            database = os.environ.get("DATABASE_URL")
            storage = {"DATABASE_URL": stack.enter_context(scratch_database(database))} if database else {}
            server = Server(
                tmp_path_factory.mktemp("server") / "data", *arguments, env=storage | (env or {}), **options
            )
            stack.callback(server.kill)
            yield server.start()

    return running


@pytest.fixture(scope="session")
def server(running_server):
    """One live server that tests share: use ids of your own."""
    with running_server() as shared:
        yield shared


@pytest.fixture
def project(db):
    return Project.objects.create(slug="shop", name="Shop")


@pytest.fixture
def api(project):
    """Django's test client with a full key of `project`; it sends JSON by default."""
    _, secret = create_key(project, name="tests", scope=Scope.FULL, actor="tests")

    class JsonClient(Client):
        def post(self, path, data=None, content_type="application/json", **extra):
            return super().post(path, data, content_type, **extra)

        def patch(self, path, data="", content_type="application/json", **extra):
            return super().patch(path, data, content_type, **extra)

        def put(self, path, data="", content_type="application/json", **extra):
            return super().put(path, data, content_type, **extra)

    return JsonClient(headers={"Authorization": f"Bearer {secret}"})


@pytest.fixture
def signed_in(project):
    """`signed_in(role)` gives a client that is logged in as a member of `project`."""

    def sign_in(role=Role.ADMIN):
        user, _ = User.objects.get_or_create(username=role.label.lower())
        Member.objects.get_or_create(project=project, user=user, role=role)
        client = Client()
        client.force_login(user)
        return client

    return sign_in


@pytest.fixture
def work(db):
    """`work()` does what the worker would, here and now, whether or not it is due yet."""

    def work():
        analysis.analyse_due(list(Trace.objects.filter(due_at__isnull=False).values_list("pk", flat=True)))
        while job := Job.objects.filter(due_at__isnull=False).order_by("pk").first():
            Job.objects.filter(pk=job.pk).update(attempts=job.attempts + 1)
            jobs.run(job.pk)

    return work


@pytest.fixture
def send(project, work):
    """`send(spans=[...], traces=[...], flags=[...])` stores a batch in `project` and analyses it."""

    def send(to=project, **batch):
        delivery = native.read(msgspec.json.encode(batch))
        assert not delivery.rejected, delivery.rejected
        ingest(to, delivery)
        work()

    return send
