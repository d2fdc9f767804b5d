import csv
import io
import json
from datetime import UTC, datetime

import pytest

from evals.models import Case
from tests.console.samples import HTMX, Html, span
from tests.stories import rag

LIST = "/p/shop/traces"


@pytest.fixture
def admin(signed_in, send):
    send(**rag("old", at=datetime(2020, 6, 1, 23, 30, tzinfo=UTC), pipeline_version="v1", user_id="ann", tags=["a b"]))
    send(**rag("bad", found=False, pipeline_version="v2", session_id="s/1", app="bot", environment="prod"))
    send(spans=[span("a", "plain", input="Zebras?", output="Striped.")], flags=[{"trace_id": "plain"}])
    return signed_in()


def listed(response):
    return [link["href"].rpartition("/")[2] for link in Html(response).all("a", "title")]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("", ["plain", "bad", "old"]),
        ("sort=oldest", ["old", "bad", "plain"]),
        ("q=zebras", ["plain"]),
        ("q=old", ["old"]),
        ('q="zebras" OR (', []),
        ("health=failed&window=1h", ["bad"]),
        ("flagged=true", ["plain"]),
        ("cause=search&family=retrieval_miss&app=bot&environment=prod&session=s/1", ["bad"]),
        ("component=answer&model=gpt-4o-mini&version=v1&user=ann&tag=a+b", ["old"]),
    ],
)
def test_filters(admin, query, found):
    assert listed(admin.get(f"{LIST}?{query}")) == found


def test_typed_and_shown_times_are_in_the_viewers_zone_and_an_address_is_in_none(admin):
    assert listed(admin.get(f"{LIST}?until=2020-06-02T00:00")) == ["old"]
    admin.cookies["tracelens_zone"] = "Asia/Tokyo"
    assert listed(admin.get(f"{LIST}?until=2020-06-02T00:00")) == ["old"]
    typed = admin.get(f"{LIST}?until=2020-06-02T00:00&zone=Asia/Tokyo&metadata=plan+%3D+free&app=+bot+&tag=")
    assert typed["Location"] == f"{LIST}?until=2020-06-01T15:00:00Z&metadata.plan=free&app=bot"
    assert Html(admin.get(f"{LIST}?q=old")).all("time")[0]["title"] == "2 Jun 2020, 08:30:00 JST"
    admin.cookies["tracelens_zone"] = "Nowhere/Special"
    assert Html(admin.get(f"{LIST}?q=old")).all("time")[0]["title"] == "1 Jun 2020, 23:30:00 UTC"


@pytest.mark.parametrize(
    "query", ["since=soon", "until=2020-13-01T00:00", "health=sick", "cursor=x", "window=ever", "colour=red"]
)
def test_a_bad_filter_is_named(admin, query):
    for address in (LIST, "/p/shop/trace-list/export"):
        response = admin.get(f"{address}?{query}")
        assert response.status_code == 400
        assert query.partition("=")[0] in Html(response.content.decode()).texts("div", "empty")[0]


def test_paging_keeps_the_filters_and_misses_nothing_while_traces_arrive(admin, send):
    address, seen = "?limit=1&q=kettle", []
    while address:
        response = admin.get(LIST + address)
        seen += listed(response)
        send(**rag(f"late{len(seen)}"))
        address = next((link["href"] for link in Html(response).all("a") if link.get("rel") == "next"), None)
    assert seen == ["bad", "old"]


def test_the_first_page_is_sent_again_only_when_it_has_changed(admin, send):
    [poll] = [div["hx-get"] for div in Html(admin.get(f"{LIST}?q=kettle")).all("div") if "data-live" in div]
    send(spans=[span("a", "unrelated")])
    assert admin.get(poll, headers=HTMX).status_code == 204
    send(**rag("new"))
    assert listed(admin.get(poll, headers=HTMX)) == ["new", "bad", "old"]


def test_selected_traces_are_added_to_a_dataset_once(admin):
    for chosen in (["old"], ["old", "bad", "missing"]):
        page = Html(admin.post("/p/shop/trace-list/to-dataset", {"trace": chosen, "dataset": "smoke"}, follow=True))
    assert "Added 1 of 2 selected to smoke" in page.text
    assert sorted(Case.objects.values_list("key", flat=True)) == ["bad", "old"]
    assert admin.post("/p/shop/trace-list/to-dataset", {"dataset": "smoke"}).status_code == 400


@pytest.mark.parametrize("query", ["health=failed", "format=csv&q=kettle&limit=1"])
def test_the_page_and_the_api_export_the_same(admin, api, query):
    assert admin.get(f"/p/shop/trace-list/export?{query}").getvalue() == api.get(f"/v1/export?{query}").getvalue()


def test_json_lines_hold_whole_traces(admin, api):
    batches = [json.loads(line) for line in api.get("/v1/export?q=kettle&limit=1").getvalue().splitlines()]
    assert [(batch["traces"][0]["trace_id"], len(batch["spans"])) for batch in batches] == [("bad", 3), ("old", 3)]


def test_csv_has_the_verdict_and_runs_no_formula(admin, api, send):
    send(spans=[span("a", "-1", name="@cmd", input="\t=SUM(A1)", output='北京, "quoted"\n' + "long " * 9000)])
    text = api.get("/v1/export?format=csv").getvalue().decode("utf-8-sig")
    first, _, bad, _ = csv.DictReader(io.StringIO(text))
    assert (first["trace_id"], first["name"], first["question"]) == ("'-1", "'@cmd", "'\t=SUM(A1)")
    assert first["answer"].startswith('北京, "quoted"\nlong')
    assert len(first["answer"]) < 32_767
    assert (bad["health"], bad["component_key"], bad["tokens"], first["cost"]) == ("failed", "search", "120", "")
