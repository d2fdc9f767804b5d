from datetime import UTC, datetime

from forensics.groups import services as groups
from tests.console.samples import Html
from tests.stories import rag

PAGE = "/p/shop/failures"


def test_a_group_shows_its_count_its_first_version_and_leads_to_its_traces(signed_in, send):
    for number in range(4):
        send(**rag(f"bad{number}", found=False, pipeline_version=f"v{number + 7}"))
    send(**rag("good"))
    client = signed_in()
    page = Html(client.get(PAGE))
    [group] = page.texts("ol", "groups")
    assert all(part in group for part in ("search", "Retrieval miss", "4 traces", "version v7"))
    assert len(Html(client.get(page.all("a", "title")[0]["href"])).all("a", "title")) == 4


def test_a_resolved_group_leaves_and_is_marked_when_it_comes_back(signed_in, send, project):
    send(**rag("first", found=False))
    client = signed_in()
    address = f"{PAGE}/{project.failure_groups.get().pk}"
    assert "No open failures" in Html(client.post(address, {"status": "resolved"}, follow=True)).text
    assert Html(client.get(f"{PAGE}?status=resolved")).texts("a", "title") == ["search"]
    send(**rag("second", found=False, at=datetime.now(UTC)))
    assert "Came back" in Html(client.get(PAGE)).text
    assert client.post(address, {"status": "forgotten"}).status_code == 400


def test_every_group_is_reached_by_paging(signed_in, api, send, project):
    send(**rag("worst", found=False))
    groups.assign(project, [groups.Failure(f"step{n}", "any", datetime.now(UTC), "", "t", "") for n in range(250)])
    listed, cursor = [], 0
    while cursor is not None:
        reply = api.get("/v1/failures", {"cursor": cursor, "limit": 100}).json()
        listed, cursor = listed + [group["component_key"] for group in reply["results"]], reply["next"]
    assert (listed[0], len(listed), len(set(listed))) == ("search", 251, 251)

    client, shown, links = signed_in(), [], [""]
    while links:
        page = Html(client.get(PAGE + links[0]))
        shown += page.texts("a", "title")
        links = [link["href"] for link in page.all("a") if link.get("rel") == "next"]
    assert (shown, "251 to 251 of 251" in page.text) == (listed, True)

    last = project.failure_groups.get(component_key=listed[-1])
    after = client.post(f"{PAGE}/{last.pk}?cursor=250", {"status": "resolved"}, follow=True)
    assert "1 to 50 of 250" in Html(after).text
