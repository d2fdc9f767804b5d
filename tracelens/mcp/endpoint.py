"""`POST /mcp`, behind the API's own keys."""

from typing import cast

from django.http import HttpResponse
from rest_framework.request import Request

from accounts.models import ApiKey
from tracelens.api import bodies
from tracelens.api.base import Endpoint
from tracelens.console.login import public_url

MOST_BYTES = 2**20


class Mcp(Endpoint):
    schema = None  # It describes itself, in `tools/list`.
    # A client that asks for a stream or ends a session is to hear 405, whatever its key may do.
    read_methods = ("POST", "GET", "DELETE")

    def post(self, request: Request) -> HttpResponse:
        # The mcp package takes a second and 50 MB to import, which a server that no agent calls never pays.
        from tracelens.mcp.protocol import answer
        from tracelens.mcp.tools import Caller

        caller = Caller(cast(ApiKey, request.auth), public_url(request, "/").rstrip("/"))
        return answer(caller, request.headers, bodies.read_raw(request, MOST_BYTES))
