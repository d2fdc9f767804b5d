from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from accounts.models import Project
from tests.console.samples import Html, span
from tests.stories import rag

ODD_ID = "a/../b?c=#d 中"


@pytest.fixture(autouse=True)
def chats(send):
    earlier = datetime.now(UTC) - timedelta(hours=1)
    send(**rag("second", found=False, session_id=ODD_ID, user_id="ann"))
    send(**rag("alone", at=earlier + timedelta(minutes=1), session_id="other", user_id="bob"))
    send(**rag("first", at=earlier, session_id=ODD_ID, user_id="ann"))
    send(**rag("none"))
    send(to=Project.objects.create(slug="else", name="Else"), **rag("foreign", session_id=ODD_ID))


def test_each_session_is_listed_once_with_its_totals(api):
    first = api.get("/v1/sessions?limit=1").json()
    second = api.get(f"/v1/sessions?limit=1&cursor={first['next']}").json()
    rows = [(s["session_id"], s["turns"], s["failed"], s["total_tokens"]) for s in first["results"] + second["results"]]
    assert (rows, second["next"]) == ([(ODD_ID, 2, 1, 240), ("other", 1, 0, 120)], None)
    assert [s["session_id"] for s in api.get("/v1/sessions?user=bob").json()["results"]] == ["other"]


def test_a_session_reads_in_the_order_in_which_its_turns_started(api, signed_in):
    turns = api.get(f"/v1/sessions/{quote(ODD_ID, safe='')}").json()["results"]
    assert [turn["trace_id"] for turn in turns] == ["first", "second"]
    client = signed_in()
    page = Html(client.get(Html(client.get("/p/shop/sessions")).all("a", "title")[0]["href"]))
    good, bad = page.texts("div", "answered")
    assert good.startswith(turns[0]["answer"])
    assert "cause" in bad and "cause" not in good
    assert api.get("/v1/sessions/unknown").status_code == 404
    assert client.get("/p/shop/sessions/conversation?id=%00").status_code == 404


def test_a_long_session_is_paged(api, send):
    ids = [f"t{number}" for number in range(51)]
    send(traces=[{"trace_id": i, "session_id": "long"} for i in ids], spans=[span("a", i, input=i) for i in ids])
    first = api.get("/v1/sessions/long").json()
    rest = api.get(f"/v1/sessions/long?cursor={first['next']}").json()
    assert sorted(turn["question"] for turn in first["results"] + rest["results"]) == sorted(ids)
    assert rest["next"] is None
