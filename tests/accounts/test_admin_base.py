import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Permission, User

from accounts.admin_base import ReadOnlyAdmin
from accounts.models import Project
from tests.stories import rag

MODELS = ["ingest.trace", "ingest.span", "detection.signal", "forensics.diagnosis"]


@pytest.mark.parametrize("label", MODELS)
def test_the_admin_shows_rows_and_changes_none(admin_client, send, label):
    send(**rag("t", found=False))
    listing = f"/admin/{label.replace('.', '/')}/"
    row = f"{listing}{apps.get_model(label).objects.first().pk}/"
    assert [admin_client.get(path).status_code for path in (listing, f"{listing}?q=t", f"{row}change/")] == [200] * 3
    assert {admin_client.post(path).status_code for path in (f"{listing}add/", f"{row}change/", f"{row}delete/")} == {
        403
    }


def test_staff_see_only_their_own_projects(signed_in, send):
    client = signed_in()
    User.objects.update(is_staff=True)
    User.objects.get().user_permissions.set(Permission.objects.filter(codename="view_trace"))
    send(**rag("ours-1"))
    send(Project.objects.create(slug="other"), **rag("theirs-1"))
    page = client.get("/admin/ingest/trace/").text
    assert "ours-1" in page and "theirs-1" not in page


def test_the_admin_has_no_page_that_changes_anything(admin_client):
    assert all(isinstance(page, ReadOnlyAdmin) for page in admin.site._registry.values())
    for path in ("auth/user/add/", "auth/group/add/", "django_q/schedule/add/", "password_change/"):
        assert admin_client.post(f"/admin/{path}", {"name": "x", "username": "x"}).status_code == 403
    assert admin_client.get("/admin/").status_code == 200
    admin_client.post("/admin/logout/")
    assert admin_client.get("/admin/").status_code == 302
