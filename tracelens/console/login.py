"""Logging in: by password, by an invitation or reset link, and through an OpenID Connect provider."""

import logging
from functools import cache
from typing import Any

from axes.utils import reset as lift_block
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth import views
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from accounts import logins
from accounts.members import find_user
from tracelens.console.errors import problem

log = logging.getLogger(__name__)
BACKEND = "django.contrib.auth.backends.ModelBackend"
PROVIDER_TIMEOUT_SECONDS = 10
PENDING = "sign_on"  # In the session while the browser is at the provider: where it goes next, and who was invited.


def public_url(request: HttpRequest, path: str) -> str:
    """Without TRACELENS_URL this trusts the Host header, so show the result only to whoever made the request."""
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


class LoginForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {"invalid_login": "The username or the password is wrong."}

    def clean_username(self) -> str:
        """As stored, so that failed logins are counted together however the name is typed."""
        typed: str = self.cleaned_data["username"]
        user = find_user(typed)
        return user.username if user else typed.casefold()


class Login(views.LoginView):
    template_name, form_class = "console/login.html", LoginForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(sign_on=bool(settings.OIDC_ISSUER), **kwargs)


class Invitation(views.PasswordResetConfirmView):
    template_name, success_url = "console/invitation.html", "/"
    post_reset_login, post_reset_login_backend = True, BACKEND

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(sign_on=bool(settings.OIDC_ISSUER), invited=self.user, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        lift_block(username=form.user.username)
        messages.success(self.request, "Your password is set.")
        return super().form_valid(form)


def locked_out(request: HttpRequest, *_: Any) -> HttpResponse:
    return problem(request, 429, "Too many failed logins. Try again in five minutes.")


@require_GET
def start_sign_on(request: HttpRequest) -> HttpResponse:
    provider, back = _provider(), request.GET.get("next", "")
    request.session[PENDING] = [
        back if url_has_allowed_host_and_scheme(back, None) else "/",
        request.GET.get("invited"),
    ]
    try:
        response: HttpResponse = provider.authorize_redirect(request, public_url(request, reverse("signed-on")))
    except (OSError, RuntimeError) as error:
        return _failed(request, error, "The sign-on provider does not answer. Try again, or tell the administrator.")
    return response


@require_GET
def finish_sign_on(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    from authlib.common.errors import AuthlibBaseError

    back, invited = request.session.pop(PENDING, ["/", None])
    try:
        token = provider.authorize_access_token(request)
        claims = dict(token["userinfo"])
        if "email" not in claims and provider.server_metadata.get("userinfo_endpoint"):
            claims = dict(provider.userinfo(token=token)) | claims
    except (AuthlibBaseError, OSError, KeyError) as error:
        return _failed(request, error, "Single sign-on was refused, cancelled or took too long. Try again.")
    try:
        user = logins.identify(claims, _invited(request, invited))
    except ValidationError as error:
        return _back_to_login(request, error.messages[0])
    auth.login(request, user, BACKEND)
    return HttpResponseRedirect(back)


def _invited(request: HttpRequest, account: str | None) -> User | None:
    """The account whose link this browser has opened, if the sign-on began on that link's page."""
    if not account:
        return None
    user = Invitation().get_user(account)
    token = request.session.get(views.INTERNAL_RESET_SESSION_TOKEN)
    if not isinstance(user, User) or not default_token_generator.check_token(user, token):
        raise ValidationError("This link has been used or has expired. Ask an admin for a new one.")
    return user


def _failed(request: HttpRequest, error: Exception, message: str) -> HttpResponse:
    log.warning("single sign-on failed: %s", error)
    return _back_to_login(request, message)


def _back_to_login(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return HttpResponseRedirect(reverse("login"))


def _provider() -> Any:
    if not settings.OIDC_ISSUER:
        raise Http404
    return _client(settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET)


@cache
def _client(issuer: str, client_id: str, client_secret: str) -> Any:
    """Kept, with the provider's metadata and keys. Imported here, so that only servers that use it pay the memory."""
    from authlib.integrations.django_client import OAuth

    return OAuth().register(
        "provider",
        client_id=client_id,
        client_secret=client_secret or None,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid email",
            "code_challenge_method": "S256",
            "default_timeout": PROVIDER_TIMEOUT_SECONDS,
        },
    )


urlpatterns = [
    path("login", Login.as_view(), name="login"),
    path("login/sso", start_sign_on, name="sign-on"),
    path("login/sso/callback", finish_sign_on, name="signed-on"),
    path("login/link/<uidb64>/<token>", Invitation.as_view(), name="invitation"),
    path("logout", views.LogoutView.as_view(), name="logout"),
]
