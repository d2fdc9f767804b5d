"""Error pages. HTMX requests and API paths get the bare message."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

EXPLANATIONS = {
    400: "The request could not be read.",
    403: "You may not do this.",
    404: "There is nothing here. It may have been deleted, or be in a project that you are not a member of.",
    500: "Something went wrong on the server. Its log has the details.",
}
API_PREFIXES = ("/v1/", "/api/", "/otel/", "/runs/")
NO_ENDPOINT = "no such endpoint; a path has no trailing slash, and an id is 1 to 128 letters, digits and _.:-"


def problem(request: HttpRequest, status: int, message: str = "") -> HttpResponse:
    message = message or EXPLANATIONS[status]
    if request.path.startswith(API_PREFIXES):
        return JsonResponse({"error": NO_ENDPOINT if status == 404 else message}, status=status)
    if "HX-Request" in request.headers:
        return HttpResponse(message, "text/plain; charset=utf-8", status)
    context = {"status": status, "title": HTTPStatus(status).phrase.capitalize(), "message": message}
    if status != 500 and hasattr(request, "project"):
        return render(request, "console/problem.html", context | {"layout": "console/base.html"}, status=status)
    # Without the request, so that a page about a broken database needs none.
    page = render_to_string("console/problem.html", context | {"layout": "console/plain.html"})
    return HttpResponse(page, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 400)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 403)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 404)


def server_error(request: HttpRequest) -> HttpResponse:
    return problem(request, 500)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = "Reload the page and try again. Behind a proxy, set TRACELENS_URL to the address that you typed."
    return problem(request, 403, f"The form has expired or came from another site. {advice}")
