from datetime import UTC, datetime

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
