"""The history, the comparison and a group's origin, through the API and the pages."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from accounts.models import Role
from tests.stories import rag
from tracelens.reporting.changes import history, snapshots

START = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=20)


def at(number):
    return START + timedelta(minutes=5 * number)


@pytest.fixture
def traffic(send):
    """`traffic(runs, edit)` sends runs five minutes apart. `edit(number, trace, model_call)` says if one fails."""

    def traffic(runs, edit):
        traces, spans, flags = [], [], []
        for number in range(runs):
            run = rag(f"t{number}", at=at(number), user_id=f"u{number % 7}", metadata={"plan": "fp"[number % 2]})
            if edit(number, run["traces"][0], run["spans"][2]):
                for span in (run["spans"][0], run["spans"][2]):
                    span |= {"status": "error", "error": {"message": "no such model"}, "output": None}
            traces += run["traces"]
            spans += run["spans"]
        send(traces=traces, spans=spans, flags=flags)

    return traffic


def deploy(number, trace, call):
    trace["pipeline_version"] = "v1" if number < 50 else "v2"
    if number >= 50:
        call["input"] = call["input"].replace("from the context", "from <b>memory</b>")
    return number >= 50 and number % 2 == 0


def test_a_harmful_deploy_from_the_history_to_its_group(api, traffic, signed_in):
    traffic(100, deploy)
    for number in range(100):
        api.post("/v1/scores", {"trace_id": f"t{number}", "name": "stars", "value": number % 2 + 3 * (number < 50)})
    [entry] = api.get("/v1/changes").json()["entries"]
    assert (datetime.fromisoformat(entry["at"]), [c["kind"] for c in entry["changes"]]) == (
        at(50),
        ["prompt", "version"],
    )

    found = api.get("/v1/changes/comparison?before_version=v1&version=v2").json()
    assert [change["after"] for change in found["changes"]] == [
        "Answer from <b>memory</b>.\nContext: {…}\nQuestion: {…}"
    ]
    outcomes = {row["measure"]: (row["before"], row["after"], row["moved"]) for row in found["outcomes"]}
    assert (outcomes["failure_rate"], outcomes["score"]) == ((0, 0.5, "up"), (3.5, 0.5, "down"))
    assert outcomes["latency"][2] is outcomes["cost"][2] is None
    assert api.get("/v1/changes/comparison", {"since": at(50).isoformat()}).json() == found
    [group] = found["groups"]
    assert (group["component_key"], group["before"], group["after"], group["beyond_chance"]) == ("answer", 0, 25, True)

    origin = api.get(f"/v1/failures/{group['id']}/origin").json()
    assert origin["began_with"] == entry
    assert origin["traits"] == [{"filter": "metadata.plan", "value": "f", "in_group": 1, "in_others": 0}]

    viewer = signed_in(Role.VIEWER)
    for address in ("/p/shop/changes", f"/p/shop/failures/{group['id']}/origin"):
        page = viewer.get(address).text
        compared = viewer.get(html.unescape(re.search(r'href="([^"]+)">Compare before and after', page)[1])).text
        assert "+50.0 points" in compared
        assert all("<ins>&lt;" in text and "<b>memory" not in text for text in (page, compared))
    for query in ("", "by=versions&before_version=v1&version=v2&since=2020-01-01T00:00"):
        assert "+50.0 points" in viewer.get(f"/p/shop/changes/compare?{query}").text
    traces = viewer.get(html.unescape(re.search(r'href="([^"]+group=[^"]+)"', compared)[1]))
    assert "/traces/t98" in traces.text


def test_a_group_names_its_onset_and_the_history_is_kept_until_it_is_outgrown(project, api, send, traffic, signed_in):
    traffic(100, deploy)
    snapshots.refresh(project)
    viewer, [group] = signed_in(Role.VIEWER), api.get("/v1/failures").json()["results"]
    assert group["began_with"] == ["answer: the prompt changed", "The version went from v1 to v2"]
    for address in ("failures", f"traces?group={group['id']}"):
        page = viewer.get(f"/p/shop/{address}").text
        assert "Began with: answer: the prompt changed, and 1 more change. Set apart by metadata.plan = f (100%" in page
    assert "It began with the change of" in viewer.get(f"/p/shop/failures/{group['id']}/origin").text

    def seen(query=""):
        page = viewer.get(f"/p/shop/changes?{query}").text
        return "As of" in page, "the prompt changed" in page, re.search(r"of (\d+) traces", page)[1]

    send(**rag("late"))
    assert (seen(), seen("fresh=1")) == ((True, True, "100"), (False, True, "101"))
    snapshots.refresh(project)
    assert seen() == (True, True, "101")
    assert (seen("window=24h"), seen("window=1h")) == ((True, True, "101"), (True, False, "101"))
    send(**rag("first", app="new"))
    assert seen() == (True, True, "102")
    many = [rag(f"more{number}") for number in range(11)]
    send(spans=[span for run in many for span in run["spans"]])
    assert seen() == (False, True, "113")


def test_a_snapshot_that_was_under_way_at_a_deletion_is_not_stored(project, api, send, monkeypatch):
    def deleting(traces):
        found = history.history(traces)
        api.delete("/v1/traces/t")
        return found

    send(**rag("t", app=None))
    monkeypatch.setattr(snapshots, "history", deleting)
    snapshots.refresh(project)
    assert not project.snapshots.exists()


def test_a_change_whose_calls_fail_comes_first_though_the_run_gets_past_them(api, send):
    runs = [rag(f"t{number}", at=at(number), pipeline_version=f"v{number // 20}") for number in range(40)]
    for number, run in enumerate(runs):
        answer = run["spans"][2]
        hint = answer | {"span_id": "hint", "name": "hint", "component_key": "hint", "model": "small"}
        if number >= 20:
            answer["model"], hint["attributes"] = "large", {"temperature": 2}
            hint |= {"status": "error", "error": {"message": "rejected"}, "output": None} if number % 2 else {}
        run["spans"].append(hint)
    send(traces=[run["traces"][0] for run in runs], spans=[span for run in runs for span in run["spans"]])
    found = api.get("/v1/changes/comparison?before_version=v0&version=v1").json()
    assert [change["component"] for change in found["changes"]] == ["hint", "answer"]
    assert [(calls["component"], calls["before"], calls["after"]) for calls in found["failing"]] == [("hint", 0, 0.5)]


def test_a_small_apps_change_is_found_beside_a_busy_app(project, api, send, signed_in):
    runs = []
    for number in range(240):
        app, late = "small" if number % 8 == 0 else "busy", number >= 120
        runs.append(rag(f"t{number}", at=at(number), app=app, pipeline_version=f"v{late:d}", metadata={"plan": "f"}))
        runs[-1]["spans"][2]["model"] = "large" if late and app == "small" else "tiny"
    send(traces=[run["traces"][0] for run in runs], spans=[span for run in runs for span in run["spans"]])
    [change] = api.get("/v1/changes/comparison?before_version=v0&version=v1").json()["changes"]
    assert (change["app"], change["after"]) == ("small", "large")
    entries = api.get("/v1/changes").json()["entries"]
    assert [(datetime.fromisoformat(e["at"]), [(c["app"], c["kind"]) for c in e["changes"]]) for e in entries] == [
        (at(121), [("busy", "version")]),
        (at(120), [("small", "model"), ("small", "version")]),
    ]

    viewer, said = signed_in(Role.VIEWER), "the model went from tiny to large"
    links = re.findall(r'href="([^"]+)">Compare before and after', viewer.get("/p/shop/changes").text)
    assert [said in viewer.get(html.unescape(link)).text for link in links] == [False, True]
    filtered = viewer.get("/p/shop/changes?metadata.plan=f").text
    assert "This shows busy" in filtered and said not in filtered
    assert said in viewer.get("/p/shop/changes" + html.unescape(re.search(r'href="([^"]+)">small<', filtered)[1])).text


@pytest.mark.parametrize("asked_before", [False, True])
def test_a_failing_question_counts_against_a_deploy_only_if_it_was_answered_before(api, send, signed_in, asked_before):
    runs = [rag(f"t{number}", at=at(number), pipeline_version=f"v{number // 40}") for number in range(80)]
    for number, run in enumerate(runs):
        is_popular = number % 2 == 0 and (asked_before or number >= 40)
        run["spans"][0]["input"] = "Is the shop open?" if is_popular else f"Where is order {number}?"
        for span in (run["spans"][0], run["spans"][2]) if is_popular and number >= 40 else ():
            span |= {"status": "error", "error": {"message": "rejected"}, "output": None}
    send(traces=[run["traces"][0] for run in runs], spans=[span for run in runs for span in run["spans"]])
    found = api.get("/v1/changes/comparison?before_version=v0&version=v1").json()
    rate, group = found["outcomes"][0], found["groups"][0]
    assert (rate["moved"], group["after"], group["beyond_chance"]) == ("up" if asked_before else None, 20, asked_before)
    assert bool(api.get(f"/v1/failures/{group['id']}/origin").json()["began_with"]) == asked_before
    page = signed_in(Role.VIEWER).get("/p/shop/changes/compare").text
    assert page.count("Other questions may explain it") == (0 if asked_before else 2)


def test_a_change_and_its_undoing_are_dated_to_the_trace_from_a_sample(api, traffic, monkeypatch):
    monkeypatch.setattr(history, "LATEST_ROWS", 40)
    monkeypatch.setattr(history, "OLDER_ROWS", 120)
    traffic(230, lambda number, _, call: call.update(model="large" if 71 <= number < 203 else "small"))
    found = api.get("/v1/changes").json()
    dated = [(datetime.fromisoformat(entry["at"]), entry["changes"][0]["after"]) for entry in found["entries"]]
    assert dated == [(at(203), "small"), (at(71), "large")]
    assert (found["current"][0]["settings"], found["traces_read"] < 230) == ([["model", "", "small"]], True)


@pytest.mark.parametrize("fails", [lambda n: n % 5 == 0, lambda n: n >= 80], ids=["always", "long after"])
def test_a_group_is_not_tied_to_a_change_that_it_did_not_follow(project, api, traffic, fails):
    traffic(100, lambda number, _, call: call.update(model="large" if number >= 30 else "small") or fails(number))
    origin = api.get(f"/v1/failures/{project.failure_groups.get().pk}/origin").json()
    assert (origin["began_with"], origin["traits"]) == (None, [])


def test_an_edit_in_a_prompt_that_is_stored_as_a_payload(api, traffic):
    def edit(number, trace, call):
        trace["pipeline_version"] = f"v{number // 10}"
        rules = "".join(f"Rule {rule}: be kind.\n" for rule in range(900))
        call["input"] = rules.replace("400: be kind", "400: be bold") if number > 9 else rules

    traffic(20, edit)
    [change] = api.get("/v1/changes/comparison?before_version=v0&version=v1").json()["changes"]
    assert change["after"] == change["before"].replace("400: be kind", "400: be bold")


def test_an_erased_users_text_is_gone_from_the_templates(project, api, traffic, work):
    def personal(_, trace, call):
        trace["user_id"], call["input"] = "ann", f"You are talking to Ann Quillfeather.\n{call['input']}"

    traffic(10, personal)
    snapshots.refresh(project)
    assert "Quillfeather" in api.get("/v1/changes").text
    assert "Quillfeather" in str(snapshots.history_of(project))
    api.post("/v1/erasures/user", {"user_id": "ann"})
    work()
    assert not project.snapshots.exists()
    assert api.get("/v1/changes").json() == {"entries": [], "current": [], "traces": 0, "traces_read": 0}


@pytest.mark.parametrize(
    ("query", "status", "said"),
    [
        ("", 200, "has no traces"),
        ("before_version=a", 400, "later version too"),
        ("before_version=a&version=a", 400, "two different versions"),
        ("since=2027-01-02T10:00&until=2027-01-01T10:00", 400, "start before it ends"),
        ("since=0001-01-02T10:00", 200, "has no traces"),
        ("colour=red", 400, "unknown parameter"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(signed_in, query, status, said):
    page = signed_in(Role.VIEWER).get(f"/p/shop/changes/compare?{query}")
    assert (page.status_code, said in page.text) == (status, True)
