"""Who is calling the API. The key picks the project."""

import base64
import binascii
import re
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from accounts.keys import find_key
from accounts.models import ApiKey, Scope

# What a read-only key may GET. Settings, members, keys and pipelines are left out, and so is any new route.
READABLE = re.compile(
    r"/(metrics|v1/(traces|sessions|export|stats|labels|scores|diagnoses|jobs|reruns|failures|dashboard|changes"
    r"|review-queue|datasets|cases|eval-runs))(/|$)"
)


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        offered = [secret for secret in (_from_authorization(request), request.META.get("HTTP_X_API_KEY")) if secret]
        if not offered:
            raise AuthenticationFailed("no API key: send it as `Authorization: Bearer KEY`")
        for secret in offered:
            if key := find_key(secret.strip()):
                return None, key
        raise AuthenticationFailed("the API key is unknown or revoked")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyScope(BasePermission):
    """A view that reads by another method than GET names it in `read_methods`, and guards its own writes."""

    message = "this key is ingest-only: it may send, complete and flag traces"

    def has_permission(self, request: Request, view: Any) -> bool:
        key = request.auth
        if not isinstance(key, ApiKey):
            return False
        if key.scope == Scope.READ:
            self.message = "this key is read-only: it may read traces, diagnoses and evals"
            return request.method in getattr(view, "read_methods", ("GET",) if READABLE.match(request.path) else ())
        return key.scope == Scope.FULL or request.method in view.ingest_methods


class KeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = KeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "Also `x-api-key`, or the password of Basic auth."}


def _from_authorization(request: Request) -> str:
    scheme, _, value = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "basic":
        return value if scheme.lower() == "bearer" else ""
    try:
        return base64.b64decode(value.encode()).decode(errors="replace").partition(":")[2]
    except binascii.Error:
        return ""
