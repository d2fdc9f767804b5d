import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.models import Role
from evals.models import Case, Dataset, Pipeline, Run
from tests.evals.apps import saying, traced

HTMX = {"HX-Request": "true"}
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def pages(api, confirmed, diagnosed, run):
    """`pages(name)` adds a reviewed trace, a waiting one and two runs, and gives every page's address."""

    def pages(name):
        case_id = confirmed(name)
        diagnosed(f"{name}-waiting")
        api.patch(f"/v1/cases/{case_id}", {"input": MARKUP, "metadata": {"note": MARKUP}})
        run(traced(found=True))
        report = run(traced(found=False, output=MARKUP), pipeline_version=MARKUP)
        paths = ["review", "review?show=reviewed", "datasets", "runs", f"runs/{report['id']}", "settings/pipelines"]
        paths += [f"datasets/{Dataset.objects.get().pk}{rest}" for rest in ("", "/cases/new")]
        paths += [f"datasets/cases/{case_id}", f"runs/{report['id']}/results/{report['cases'][0]['result_id']}"]
        return [f"/p/shop/{path}" for path in paths]

    return pages


def test_pages_keep_text_as_text_and_their_queries_do_not_grow(pages, signed_in):
    client = signed_in()

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            reply = client.get(path)
        assert (reply.status_code, MARKUP in reply.text) == (200, False), path
        return len(made)

    few = [queries(path) for path in pages("a")]
    pages("b")
    assert [queries(path) for path in pages("c")] == few
    assert max(few) <= 12


def test_empty_pages_say_what_to_do_next(signed_in):
    client = signed_in(Role.VIEWER)
    for path, advice in (("review", "Confirm or correct"), ("datasets", "import"), ("runs", "tracelens_client eval")):
        assert advice in client.get(f"/p/shop/{path}").text


def test_a_regressed_case_shows_its_diagnosis_and_first_difference(confirmed, run, signed_in):
    confirmed()
    run(traced(found=True))
    report, client = run(traced(found=False)), signed_in(Role.VIEWER)

    assert "Regressed" in client.get(report["path"]).text
    page = client.get(f"{report['path']}/results/{report['cases'][0]['result_id']}").text
    assert 'href="#first-difference">search</a>' in page
    assert "Evidence (" in page


def test_only_admins_set_addresses_or_delete_and_viewers_change_nothing(confirmed, run, signed_in):
    case_id, run_id, dataset = confirmed(), run()["id"], f"datasets/{Dataset.objects.get().pk}"
    form = {"name": "new", "url": "http://127.0.0.1:9/eval", "dataset": "regressions", "input": "changed"}
    for role, paths in (
        (Role.REVIEWER, ["settings/pipelines", f"{dataset}/delete", f"runs/{run_id}/delete"]),
        (Role.VIEWER, ["datasets", "runs", dataset, f"{dataset}/import", f"datasets/cases/{case_id}"]),
    ):
        assert {signed_in(role).post(f"/p/shop/{path}", form).status_code for path in paths} == {403}
    assert signed_in().post("/p/shop/settings/pipelines", form).status_code == 302
    assert (Pipeline.objects.get().url, Run.objects.count()) == (form["url"], 1)


def test_a_mistake_is_shown_inside_its_form(dataset, signed_in):
    dataset()
    client, path = signed_in(Role.REVIEWER), Dataset.objects.get().get_absolute_url()
    file = SimpleUploadedFile("cases.csv", b"input,expected\na,b,c")

    assert "line 2" in client.post(f"{path}/import", {"file": file}, headers=HTMX).text
    assert "input: not valid JSON" in client.post(f"{path}/cases/new", {"input_format": "json"}, headers=HTMX).text
    assert "already a dataset" in client.post("/p/shop/datasets", {"name": "regressions"}, headers=HTMX).text
    assert not Case.objects.exists()


def test_a_running_run_shows_progress_until_it_ends(confirmed, signed_in, work):
    confirmed()
    client = signed_in(Role.REVIEWER)
    path = client.post("/p/shop/runs", {"dataset": "regressions"}).url

    assert "0 of 1 cases graded" in client.get(f"{path}/progress", headers=HTMX).text
    assert client.get(f"{path}/progress", headers=HTMX | {"Graded": "0"}).status_code == 204
    work()
    assert client.get(f"{path}/progress", headers=HTMX)["HX-Refresh"] == "true"


def test_rows_follow_a_run_and_its_page_leaves_when_the_dataset_goes(api, dataset, signed_in, work):
    made, client = dataset({"input": "a", "expected": "x"}, {"input": "b", "expected": "y"}), signed_in()
    run_id = api.post("/v1/eval-runs", {"dataset": "regressions", "kind": "local"}).json()["eval_run_id"]
    first = api.get(f"/v1/eval-runs/{run_id}/tasks").json()["results"][0]["result_id"]
    answers = {"results": [{"result_id": first, "trials": [{"seed": 0, "output": ""}]}]}
    api.post(f"/v1/eval-runs/{run_id}/answers", answers)
    work()

    def poll():
        return client.get(f"/p/shop/runs/{run_id}/progress", headers=HTMX | {"Graded": "0"})

    assert ("1 of 2 cases graded" in poll().text, "“x”" in poll().text) == (True, True)
    api.delete(made)
    assert poll()["HX-Redirect"] == "/p/shop/runs"


def test_a_regressed_case_with_no_traces_shows_both_answers(dataset, run, signed_in):
    dataset({"input": "How long?", "expected": "30 days"})
    run(saying(lambda _: "Within 30 days"))
    report = run(saying(lambda _: "Within 90 days"))
    page = signed_in().get(f"{report['path']}/results/{report['cases'][0]['result_id']}").text
    assert ("Within 30 days" in page, "Within 90 days" in page) == (True, True)


def test_a_stale_tab_does_not_undo_an_edit_of_a_case(api, confirmed, signed_in):
    case_id, client = confirmed(), signed_in()
    path = f"/p/shop/datasets/cases/{case_id}"
    form = {"input": "Days?", "form_version": re.search(r'form_version" value="(\w+)', client.get(path).text)[1]}
    api.patch(f"/v1/cases/{case_id}", {"expected": "one month"})
    assert "Nothing was saved" in client.post(path, form, headers=HTMX).text


def test_cases_are_read_only_in_the_admin(confirmed, admin_client):
    path = f"/admin/evals/case/{confirmed()}/change/"
    assert "30 days" in admin_client.get(path).text
    assert admin_client.post(path, {"key": "other"}).status_code == 403
