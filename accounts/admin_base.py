"""The base of every Django admin page: read-only, and limited to the viewer's projects."""

from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.access import projects_of


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    project_field = "project"
    show_full_result_count = False
    ordering = ["-pk"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        visible = projects_of(cast(User, request.user))
        return super().get_queryset(request).filter(**{f"{self.project_field}__in": visible})

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
