"""The web server: gunicorn's threaded workers, which read chunked bodies and keep connections alive."""

import socket
from typing import Any

from django.conf import settings
from gunicorn.app.base import BaseApplication

from tracelens.api.intake import MOST_SENDERS
from tracelens.server import balance

THREADS_FOR_PAGES = 6
GRACE_SECONDS = 8


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, application: Any, listener: socket.socket) -> None:
        self.application, self.listener = application, listener
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.listener.fileno()}",
            "workers": settings.WEB_PROCESSES,
            "worker_class": "gthread",
            "threads": MOST_SENDERS + THREADS_FOR_PAGES,
            "pre_fork": balance.pre_fork,
            "pre_request": balance.pre_request,
            "post_request": balance.post_request,
            "keepalive": 75,
            "graceful_timeout": GRACE_SECONDS,
            "limit_request_line": 8190,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return self.application
