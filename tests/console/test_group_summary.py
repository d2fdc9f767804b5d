from tests.console.samples import Html
from tests.model_servers import llm  # noqa: F401
from tests.stories import rag


def test_a_reviewer_has_a_group_summarised(llm, signed_in, send, work, project):  # noqa: F811
    for trace_id in "ab":
        send(**rag(trace_id, found=False))
    examples = [{"run": number, "quote": "90 days"} for number in (1, 2)]
    llm.reports = [{"shared": "The search finds nothing.", "fix": "Index the policy.", "examples": examples}]
    client, address = signed_in(), f"/p/shop/failures/{project.failure_groups.get().pk}/summary"
    assert address in client.get("/p/shop/failures").text
    assert "reading 2 traces" in Html(client.post(address, follow=True)).text
    work()
    assert "The search finds nothing." in Html(client.get(address)).text
