import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from tracelens.commands.options import data_option, open_database


@click.command()
@data_option
@click.option("--host", default="127.0.0.1", envvar="TRACELENS_HOST", show_default=True)
@click.option("--port", default=8000, envvar="TRACELENS_PORT", type=click.IntRange(0, 65535), show_default=True)
@click.option(
    "--grpc-port",
    envvar="TRACELENS_GRPC_PORT",
    type=click.IntRange(1, 65535),
    help="Also take OTLP over gRPC; 4317 is usual.",
)
@click.option(
    "--demo", is_flag=True, help="Run the example apps into a project of their own, if the server has no traces."
)
@click.option("--only", type=click.Choice(["web", "worker"]), help="Run one half, beside other machines.")
def serve(data: Path | None, host: str, port: int, grpc_port: int | None, demo: bool, only: str | None) -> None:
    """Migrate, then run the web server and the workers until SIGTERM."""
    if only and os.environ.get("DATABASE_URL") and not os.environ.get("TRACELENS_SECRET_KEY"):
        raise click.UsageError(
            "--only needs TRACELENS_SECRET_KEY, the same on every machine, for logins to work on all"
        )
    if demo and only == "worker":
        raise click.UsageError("--demo needs the web server")
    listener = None if only == "worker" else _listen(host, port)
    if listener and grpc_port:
        _listen(host, grpc_port, "--grpc-port").close()  # gRPC binds it in its own process, too late to say so plainly.
    # The web processes count in mapped files. In memory where possible: writing to one on a full disk is fatal.
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    counters = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="tracelens-", dir=in_memory)
    open_database(data, create=True, lean=True)

    from django.conf import settings

    from detection.plugins import load_validators
    from tracelens.server import preload

    load_validators(settings.VALIDATORS)
    application = preload.application()

    from tracelens.server import otlp_grpc, supervisor, web, worker

    children: dict[str, Callable[[], object]] = {} if only == "web" else {"worker": worker.work}
    address = ""
    if listener:
        children["web"] = lambda: web.WebServer(application, listener).run()
        if grpc_port:
            children["grpc"] = lambda: otlp_grpc.serve(application, host, grpc_port)
        reachable = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = f"http://{reachable}:{listener.getsockname()[1]}"
    _greet(settings.PUBLIC_URL or address)
    demo_key = _demo_key(demo)
    status = supervisor.supervise(children, started=lambda: _run_demo(address, demo_key) if demo_key else None)
    if demo_key:
        _end_demo()
    shutil.rmtree(counters)
    sys.exit(status)


def _listen(host: str, port: int, option: str = "--port") -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise click.ClickException(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another with {option}"
        ) from error


def _greet(address: str) -> None:
    from accounts.first_start import set_up
    from tracelens.server import schema

    password, api_key = os.environ.get("TRACELENS_INIT_PASSWORD", ""), os.environ.get("TRACELENS_INIT_API_KEY", "")
    with schema.alone():
        first = set_up(password=password, api_key=api_key)
    click.echo(f"TraceLens is at {address}" if address else "The TraceLens worker is running")
    if first is None:
        click.echo("  Lost the login or the key? Run `tracelens reset-password admin` or `tracelens create-key`.")
        return
    click.echo(f"  Login:    {first.username}")
    click.echo(f"  Password: {'as in TRACELENS_INIT_PASSWORD' if password else first.password}")
    click.echo(f"  API key:  {'as in TRACELENS_INIT_API_KEY' if api_key else first.api_key}")
    click.echo("  These are shown only once.")


def _demo_key(wanted: bool) -> str | None:
    from accounts import demo
    from ingest.models import Trace
    from tracelens.server import schema

    with schema.alone():
        _end_demo()  # One that a crash cut short.
        if not wanted or Trace.objects.exists():
            return None
        project, key = demo.open_project()
    click.echo(f"  Example apps are filling the project {project.name}. Your own traces stay apart from it.")
    return key


def _run_demo(address: str, key: str) -> None:
    """The example apps are clients like any other: their own process, the SDK, and HTTP."""
    settings = {"TRACELENS_ENDPOINT": address, "TRACELENS_API_KEY": key, "TRACELENS_TRACING": "true", "no_proxy": "*"}
    apps = subprocess.Popen([sys.executable, "-P", "-m", "examples.demo"], env=os.environ | settings)

    def finish() -> None:
        from django.db import connection

        apps.wait()
        _end_demo()
        connection.close()

    threading.Thread(target=finish, daemon=True).start()


def _end_demo() -> None:
    from accounts import demo
    from ingest.storage.database import OUTAGES

    with suppress(*OUTAGES):  # The next start tries again.
        demo.remove_keys()
