"""What every page gets: a strict content security policy, and times in the viewer's zone."""

from collections.abc import Callable
from functools import cache
from zoneinfo import available_timezones

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

Handler = Callable[[HttpRequest], HttpResponseBase]

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
ZONE_COOKIE = "tracelens_zone"  # static/js/console.js sets it.
zones = cache(available_timezones)


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        # Traced text stays out of shared caches, and Back never shows a fragment in place of its page.
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def viewer_time_zone(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        zone = request.COOKIES.get(ZONE_COOKIE)
        if not zone or zone not in zones():
            return get_response(request)
        with timezone.override(zone):
            return get_response(request)

    return middleware
