"""The ways into an account: a password, a link that sets one, and an identity at the sign-on provider."""

import secrets
from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from accounts import audit
from accounts.members import find_user
from accounts.models import Identity, Project, Role


def new_password() -> str:
    return secrets.token_urlsafe(12)


def invitation_path(user: User) -> str:
    """Nothing is stored: the token signs the password's hash and the last login, so it works once."""
    account = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("invitation", args=[account, default_token_generator.make_token(user)])


def reset_refusal(user: User, by: User) -> str | None:
    """Why `by` may not reset this login, or None. A reset link must give its maker no access that they lack."""
    if user == by:
        return "Change your own password from your account menu."
    if by.is_superuser:
        return None
    if Identity.objects.filter(user=user).exists():
        return f"{user.username} uses single sign-on, so only the server's administrator can reset their login."
    administered = by.memberships.filter(role=Role.ADMIN).values("project")
    if user.is_superuser or user.memberships.exclude(project__in=administered).exists():
        return f"{user.username} has access beyond your projects, so only the server's administrator can reset it."
    return None


@transaction.atomic
def reset_login(user: User, *, actor: str, password: str | None = None) -> None:
    """Ends the account's password, sessions, earlier links and sign-on identity."""
    user.set_password(password)
    user.save(update_fields=["password"])
    Identity.objects.filter(user=user).delete()
    _record(user, actor=actor, action="password.reset")


@transaction.atomic
def identify(claims: Mapping[str, Any], invited: User | None = None) -> User:
    """The account of a provider's checked claims. The first time, it is the invited one or the one named by email."""
    who = {"issuer": claims["iss"], "subject": claims["sub"]}
    if known := Identity.objects.filter(**who).first():
        if invited and invited != known.user:
            raise ValidationError(f"You already sign on as {known.user.username}. Ask an admin to add that name.")
        return known.user
    user = invited or _named_by_email(claims)
    Identity.objects.update_or_create(user=user, defaults=who)
    if not user.is_superuser:  # A superuser keeps a password, for when the provider is down.
        # Whoever made the account may have chosen its password, and leaving the provider must end all access.
        user.set_unusable_password()
        user.save(update_fields=["password"])
    _record(user, actor=user.username, action="member.sign_on")
    return user


def _named_by_email(claims: Mapping[str, Any]) -> User:
    email = str(claims.get("email") or "")
    if "@" not in email or claims.get("email_verified") not in (True, "true"):
        raise ValidationError(
            "Your provider has not verified your email address. Ask an admin for an invitation link, and sign on there."
        )
    user = find_user(email)
    if user is None:
        raise ValidationError(f"{email} has no account here. Ask an admin of a project to add it.")
    if Identity.objects.filter(user=user, issuer=claims["iss"]).exists():  # The address has passed to somebody else.
        raise ValidationError(f"{email} belongs to another account of your provider. Ask for a reset link.")
    return user


def _record(user: User, *, actor: str, action: str) -> None:
    for project in Project.objects.filter(members__user=user):
        audit.record(project, actor=actor, action=action, target=user.username)
