"""Double clicks in a real browser."""

import msgspec
from playwright.sync_api import expect

from tests.console.browser import browser, open_console  # noqa: F401
from tests.stories import rag


def test_the_second_half_of_a_double_click_does_not_dismiss_the_next_trace(open_console, server):  # noqa: F811
    names = ["press-1", "press-2"]
    for name in names:
        server.http.post("/v1/ingest/batch", content=msgspec.json.encode(rag(name, found=False) | {"complete": [name]}))
        server.http.post(f"/v1/traces/{name}/flags", json={"reason": "wrong"})
        server.diagnose(name)
    page = open_console(server)
    page.clock.set_fixed_time(1000)  # However slow the machine is, no time passes between the clicks.
    page.goto("/p/default/traces/press-2?queue=1")
    dismiss, posts = page.get_by_role("button", name="Dismiss"), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    box = dismiss.bounding_box()
    dismiss.click()
    expect(page.get_by_text("This is the next in the queue")).to_be_visible()
    # The notice moves the button, so it is pressed as if it lay under the pointer.
    spot = {"detail": 1, "clientX": box["x"] + box["width"] / 2, "clientY": box["y"] + box["height"] / 2}
    dismiss.dispatch_event("click", spot)
    page.clock.set_fixed_time(1001)
    page.reload()
    assert len(posts) == 1
    with page.expect_request(lambda request: request.method == "POST"):
        dismiss.dispatch_event("click", spot)
