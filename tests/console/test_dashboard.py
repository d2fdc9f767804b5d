import json

from tests.console.samples import Html, span
from tests.stories import rag


def charted(page):
    [figures] = [script["text"] for script in page.all("script") if script.get("id") == "figures"]
    return sum(period["count"] for period in json.loads(figures)["periods"])


def test_a_row_charts_its_own_figures(signed_in, send):
    for trace_id, version in (("a", "v1"), ("b", "v1"), ("c", "v2"), ("d", None)):
        send(**rag(trace_id, found=version != "v2", pipeline_version=version))
    client = signed_in()
    page = Html(client.get("/p/shop/dashboard?by=version"))
    assert (charted(page), page.texts("dd")[1]) == (4, "25%")
    rows = {link["text"]: Html(client.get("/p/shop/dashboard" + link["href"])) for link in page.all("a", "title")}
    figures = {name: (charted(row), row.texts("dd")[1]) for name, row in rows.items()}
    assert figures == {"v1": (2, "0%"), "v2": (1, "100%"), "No version": (1, "0%")}


def test_an_unknown_price_is_not_shown_as_zero(signed_in, send):
    send(spans=[span("a", type="llm", model="home-made", usage={"input_tokens": 10})])
    page = Html(signed_in().get("/p/shop/dashboard?by=model"))
    assert "CostUnknown1 call of unknown price" in page.texts("dl", "stats")[0]
    assert "$0" not in page.text
