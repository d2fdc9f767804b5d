"""/admin/ only browses. Changes go through the console, which checks them and writes the audit log."""

import functools
from typing import Any

from django.contrib import admin
from django.contrib.admin.apps import AdminConfig
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect


class ReadOnlyConfig(AdminConfig):
    default_site = "tracelens.admin_site.ReadOnlySite"


class ReadOnlySite(admin.AdminSite):
    site_header = site_title = "TraceLens tables"
    index_title = "Read-only"

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        """Django and other packages register editable pages of their own, which are left out."""
        from accounts.admin_base import ReadOnlyAdmin

        if admin_class and issubclass(admin_class, ReadOnlyAdmin):
            super().register(model_or_iterable, admin_class, **options)

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        @functools.wraps(view)
        def reading(request: HttpRequest, *arguments: Any, **keywords: Any) -> HttpResponse:
            if request.method not in ("GET", "HEAD") and view != self.logout:
                raise PermissionDenied
            return view(request, *arguments, **keywords)  # type: ignore[no-any-return]

        return super().admin_view(reading, cacheable)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("password")
