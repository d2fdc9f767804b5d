import fcntl
import functools
import gc
import os
import shutil
from contextlib import ExitStack, contextmanager

import msgspec
import pytest
from django.contrib.auth.models import User
from django.db import connection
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
from tracelens.environment import DATABASE_FILE
from tracelens.server import tasks  # noqa: F401 (every job handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Clients that would otherwise look for a hosted service get a closed port on this machine.
for name in ("LANGSMITH_ENDPOINT", "LANGFUSE_BASE_URL", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "AWS_ENDPOINT_URL"):
    os.environ[name] = "http://127.0.0.1:9"
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="testing", AWS_SECRET_ACCESS_KEY="testing")


gc.set_threshold(20_000)  # As in the server.

# A test that uses one of these drives a browser, or an app on a real framework.
SLOW_FIXTURES = {"chromium", "node", "run_app"}


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    yield
    if hasattr(config, "workerinput"):
        # Workers take whole files in this order. With the long ones first, they finish together.
        live = {item.path for item in items if "running_server" in item.fixturenames or item.get_closest_marker("slow")}
        items.sort(key=lambda item: item.path not in live)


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
def migrated(request, tmp_path_factory):
    """An empty SQLite database. Migrating takes seconds, so all the workers of a run copy this one."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if hasattr(request.config, "workerinput") else own
    file = shared / "migrated" / DATABASE_FILE
    with (shared / "migrated.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            Server(file.parent).migrate()
    return file


@pytest.fixture(scope="session")
def django_db_keepdb(request, django_db_modify_db_settings):
    """Has pytest-django take a copy of `migrated` as its database."""
    if connection.vendor != "sqlite":
        return False
    shutil.copy(request.getfixturevalue("migrated"), connection.settings_dict["TEST"]["NAME"])
    return True


@pytest.fixture(scope="session")
def template(request, tmp_path_factory):
    """`template(postgres_url)` gives a server that has its first project, admin and key, and is never started."""
    with ExitStack() as stack:

        @functools.cache
        def set_up(postgres_url):
            storage = {"DATABASE_URL": stack.enter_context(scratch_database(postgres_url))} if postgres_url else {}
            server = Server(tmp_path_factory.mktemp("template"), env=storage)
            if not postgres_url:
                shutil.copy(request.getfixturevalue("migrated"), server.data)
            server.migrate(set_up=True)
            return server

        yield set_up


@pytest.fixture(scope="session")
def running_server(tmp_path_factory, template):
    """`with running_server(*arguments, env={})` starts a new server, on the kind of database that the suite runs on.

    `env={"DATABASE_URL": ""}` asks for SQLite. With `first_start`, the server itself sets up an empty database.
    """

    @contextmanager
    def running(*arguments, env=None, first_start=False):
        env, data = dict(env or {}), tmp_path_factory.mktemp("server") / "data"
        postgres_url = env.pop("DATABASE_URL", os.environ.get("DATABASE_URL")) or None
        with ExitStack() as stack:
            original = None
            if not first_start:
                shutil.copytree(template(postgres_url).data, data)
                original = template(postgres_url).env.get("DATABASE_URL")
            if postgres_url:
                env["DATABASE_URL"] = stack.enter_context(scratch_database(postgres_url, copy_of=original))
            server = Server(data, *arguments, env=env)
            stack.callback(server.kill)
            yield server.start()

    return running


@pytest.fixture(scope="module")
def server(running_server):
    """A live server that the tests of one file share: use ids of your own."""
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
