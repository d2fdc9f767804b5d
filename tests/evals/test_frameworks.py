"""Apps that real frameworks trace, from a wrong answer in production to a gate that lets the fix through."""

import json
import os
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.live import eventually

pytestmark = [pytest.mark.once, pytest.mark.slow]

APPS = Path(__file__).parent / "frameworks"


@pytest.fixture(scope="module")
def site(running_server):
    """Of its own, so that every trace in it is an app's."""
    with running_server() as server:
        yield server


def environment(site, **more):
    return (
        os.environ
        | more
        | {
            "TRACELENS_ENDPOINT": site.url,
            "TRACELENS_API_KEY": site.key,
            "OTEL_EXPORTER_OTLP_ENDPOINT": site.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"x-api-key={site.key}",
            "LANGSMITH_ENDPOINT": site.url,
            "LANGSMITH_API_KEY": site.key,
        }
    )


def traces(site):
    return {row["trace_id"] for row in site.http.get("/v1/traces").json()["results"]}


def spans_of(site, report, case):
    result = site.http.get(f"/v1/eval-runs/{report['id']}/results/{case['result_id']}").json()
    return result["trace"]["record"]["spans"]


@pytest.mark.parametrize("app", ["with_langgraph", "with_llamaindex", "with_openai_agents", "with_pydantic_ai"])
def test_an_unmodified_app_is_graded_with_its_spans_and_none_reach_production(site, app):
    before, env = traces(site), environment(site, LANGSMITH_TRACING="true")
    with subprocess.Popen(
        [sys.executable, "story.py", app], cwd=APPS, env=env, stdin=PIPE, stdout=PIPE, text=True
    ) as story:
        assert story.stdout.readline() == "served\n"
        (trace_id,) = eventually(lambda: traces(site) - before)
        feedback = {"verdict": "confirm", "expected": "30 days", "dataset": app}
        confirmed = site.http.post(f"/v1/diagnoses/{site.diagnose(trace_id)['id']}/feedback", json=feedback)
        case = site.http.get(f"/v1/cases/{confirmed.json()['eval_case_id']}").json()
        other = {"input": "And for a toaster?", "expected": "30 days"}
        site.http.post(f"/v1/datasets/{case['dataset_id']}/cases", json=other)
        broken, fixed = map(json.loads, story.communicate("\n")[0].splitlines())

    assert (broken["recommendation"], broken["failed"], broken["errors"]) == ("block", 2, 0), broken["cases"]
    assert fixed["recommendation"] == "ship", [case["reason"] for case in fixed["cases"]]
    served = sorted(span["component_key"] for span in case["trace"]["record"]["spans"])
    for graded, own, others in zip(fixed["cases"], ("kettle", "toaster"), ("toaster", "kettle"), strict=True):
        spans = spans_of(site, fixed, graded)
        assert sorted(span["component_key"] for span in spans) == served
        assert (own in json.dumps(spans), others in json.dumps(spans)) == (True, False)
    assert traces(site) - before == {trace_id}


def test_langgraph_is_traced_even_where_langsmith_is_switched_off(site):
    dataset = site.http.post("/v1/datasets", json={"name": "switched off"}).json()
    site.http.post(f"/v1/datasets/{dataset['id']}/cases", json={"input": "A kettle?", "expected": "30 days"})
    before, command = traces(site), ["eval", "with_langgraph:answer", "--dataset", "switched off", "--require-ship"]

    subprocess.run([sys.executable, "-m", "tracelens_client", *command], cwd=APPS, env=environment(site), check=True)

    report = site.http.get(f"/v1/eval-runs/{site.http.get('/v1/eval-runs').json()['results'][0]['id']}").json()
    assert {"chain", "tool", "llm"} == {span["type"] for span in spans_of(site, report, report["cases"][0])}
    assert traces(site) == before
