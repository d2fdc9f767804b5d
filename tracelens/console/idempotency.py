"""Makes every form safe to send twice, and safe to send from a page that has gone out of date.

Django writes a different CSRF token into every page that it renders. With the address and the fields, that token
names one submission: the first to arrive runs, and a double click or a reload gets the first one's reply.

A form that replaces a stored value also carries `{% version value %}`, and its view saves inside `unchanged`.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar, cast

import msgspec
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from accounts.models import Submission
from forensics.groups.services import lock
from ingest.delivery import BadInput
from ingest.storage.database import OUTAGES, writing
from ingest.storage.packing import pack, unpack
from tracelens.console.access import ProjectRequest
from tracelens.console.errors import API_PREFIXES, problem

View = TypeVar("View", bound=Callable[..., HttpResponseBase])

VERSION_FIELD = "form_version"
# A page that stays open may send the same fields again on purpose. static/js/console.js counts the replies it has had.
ROUND_HEADER = "TraceLens-Round"
LONGEST_WAIT = timedelta(seconds=30)
REPLY_KEPT = timedelta(minutes=10)
ALREADY_SENT = "This form was already sent, so nothing was done again. Open its page to see the result."
CONFLICT = (
    "Nothing was saved: somebody changed this after you opened the page, and saving would undo their change. "
    "Copy anything that you typed, and open the page again."
)


def version_of(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


@contextmanager
def unchanged(request: ProjectRequest, stored: Callable[[], Any]) -> Iterator[None]:
    """A transaction that starts only if `stored()`, read afresh, is still the value that the form showed."""
    with writing():
        lock(request.project)
        request.project.refresh_from_db()
        if (seen := request.POST.get(VERSION_FIELD)) and seen != version_of(stored()):
            raise BadInput(CONFLICT)
        yield


def repeatable(view: View) -> View:
    """For a POST that changes nothing, such as a preview."""
    cast(Any, view).repeatable = True
    return view


class Reply(msgspec.Struct, array_like=True):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    content: bytes


class RunOnce(MiddlewareMixin):
    """Comes after the CSRF check, and outside the messages, whose cookie is part of a reply."""

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponseBase | None:
        key = None if getattr(view, "repeatable", False) else _key_of(request)
        if key is None:
            return None
        while True:
            with writing():
                submission, first = Submission.objects.get_or_create(digest=hashlib.sha256(key).hexdigest())
            if first:
                cast(Any, request).submission = submission.pk, key
                return None
            if submission.reply:
                return _replay(unpack(_sealed(bytes(submission.reply), key), Reply))
            if submission.reply is not None or abs(timezone.now() - submission.created_at) > LONGEST_WAIT:
                return problem(request, 409, ALREADY_SENT)
            time.sleep(0.1)

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if not hasattr(request, "submission"):
            return response
        pk, key = request.submission
        submission = Submission.objects.filter(pk=pk)
        with suppress(*OUTAGES), writing():  # The work is done, so its reply goes out whatever happens here.
            if response.status_code >= 400 or not isinstance(response, HttpResponse):
                submission.delete()  # It was refused, or was a download: it may be sent again.
            else:
                cookies = [cookie.OutputString() for cookie in response.cookies.values()]
                reply = Reply(response.status_code, dict(response.headers), cookies, response.content)
                submission.update(reply=_sealed(pack(reply), key))
        return response


def prune() -> None:
    """A submission is remembered for as long as its login can last, and its reply only briefly."""
    now = timezone.now()
    with writing():
        Submission.objects.filter(created_at__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
        Submission.objects.filter(created_at__lt=now - REPLY_KEPT).exclude(reply=b"").update(reply=b"")


def _key_of(request: HttpRequest) -> bytes | None:
    session = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
    if request.method != "POST" or not session or request.path.startswith(API_PREFIXES):
        return None
    token = request.POST.get("csrfmiddlewaretoken") or request.headers.get("X-CSRFToken")
    # A token equal to the cookie comes from a script, not a page, and a script may repeat a request on purpose.
    if not token or token == request.COOKIES.get(settings.CSRF_COOKIE_NAME) or not request.user.is_authenticated:
        return None
    files = []
    for _, uploads in request.FILES.lists():
        for upload in uploads:
            files.append(hashlib.file_digest(cast(Any, upload), "sha256").hexdigest())
            upload.seek(0)
    sent = (session, token, request.headers.get(ROUND_HEADER), request.path, list(request.POST.lists()), files)
    return salted_hmac("submission", msgspec.json.encode(sent), algorithm="sha256").digest()


def _sealed(data: bytes, key: bytes) -> bytes:
    """Encrypts or decrypts, since a reply may show a new password. A key is used once, and is never stored."""
    stream = hashlib.shake_256(key).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


def _replay(reply: Reply) -> HttpResponse:
    response = HttpResponse(reply.content, status=reply.status, headers=reply.headers)
    for cookie in reply.cookies:
        response.cookies.load(cookie)
    return response
