"""Pages outside any project: one's own password, and making a project."""

from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from accounts.members import create_project
from tracelens.console.errors import problem


@login_required
def new_project(request: HttpRequest) -> HttpResponseBase:
    if not request.user.is_superuser:
        return problem(request, 403, "Only the server's administrator makes projects.")
    errors: list[str] = []
    if request.method == "POST":
        try:
            project = create_project(request.POST.get("name", "").replace("\0", ""), actor=request.user.get_username())
        except ValidationError as error:
            errors = error.messages
        else:
            return redirect("failures", project.slug)
    return render(request, "console/settings/new_project.html", {"errors": errors})


class ChangePassword(SuccessMessageMixin, PasswordChangeView):  # type: ignore[type-arg]
    template_name, success_url = "console/settings/password.html", "/"
    success_message = "Your password is changed, and your other logins have ended."


urlpatterns = [
    path("password", ChangePassword.as_view(), name="password"),
    path("projects/new", new_project, name="new-project"),
]
