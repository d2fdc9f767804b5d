import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accounts.models import Project
from evals.datasets import cases, files
from evals.models import Case
from evals.specs import AnswerCheck, CaseSpec

AWKWARD = st.sampled_from([*"'\"=+-@,;\t\r\n {}[]1a汉\u2028\u00a0", "input", "null", '{"a":1}', "=SUM(A1)"])
TEXT = st.lists(AWKWARD, max_size=5).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
SPECS = st.builds(
    CaseSpec,
    key=TEXT,
    input=JSON,
    expected=st.none() | TEXT,
    checks=st.lists(st.builds(AnswerCheck, st.just("exact"), JSON.filter(lambda v: v is not None)), max_size=1),
    component_key=TEXT,
    confirmed=st.booleans(),
    metadata=st.dictionaries(TEXT, JSON, max_size=1),
)


def upload(api, path, content, query=""):
    return api.post(f"{path}/import{query}", content, content_type="text/csv")


@pytest.mark.parametrize("write", [files.write_csv, files.write_jsonl])
@given(st.lists(SPECS, min_size=1, max_size=3))
def test_an_export_reads_back_as_the_same_cases(write, specs):
    specs = [cases.cleaned(Project(), spec) for spec in specs]
    exported = b"".join(write((spec, None) for spec in specs))
    assert [row.spec for row in files.read(exported)] == specs


@given(SPECS)
def test_no_exported_cell_is_a_formula(spec):
    text = b"".join(files.write_csv([(cases.cleaned(Project(), spec), None)])).decode("utf-8-sig")
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in csv.reader(io.StringIO(text)) for cell in row)


@pytest.mark.parametrize(
    "content",
    [
        'input,expected\n"Size, in cm?",42\n',
        "\ufeffOur cases\r\n\r\n Question ; Expected Answer ;\r\nSize, in cm?; 42 ;\r\n;;\r\n",
        '```csv\ninput,expected\n"Size, in cm?",42\n```\n',
        "sep=\t\nquery\tground_truth\rSize, in cm?\t42",
        '\n{"input": "Size, in cm?", "expectedOutput": 42}\r\n\r\n',
        '[\n  {"prompt": "Size, in cm?",\n "outputs": {"answer": "42"}}\n]',
    ],
)
def test_a_file_as_people_save_it_gives_the_same_case(content):
    assert [row.spec for row in files.read(content.encode())] == [CaseSpec(input="Size, in cm?", expected="42")]


def test_other_columns_are_kept_and_a_json_cell_is_json():
    (row,) = files.read(b'id,input,answer,expected,topic\n007,"{""city"": ""Oslo""}",Rain,Sun,weather')
    metadata = {"answer": "Rain", "topic": "weather"}
    assert row.spec == CaseSpec(key="007", input={"city": "Oslo"}, expected="Sun", metadata=metadata)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"input,expected\n", "no cases"),
        (b"a,b\n1,2", "no header row"),
        (b"input,expected\nok,1\nSize, in cm?,42", "line 3: more cells"),
        (b'input,expected\nok,1\n"open,42\nnext,1', "line 3: a quote"),
        (b"input,expected\nok,1\n,2", "line 3: the case has no input"),
        (b"question,prompt\na,b", "could each be `input`"),
        (b"id,input\n1,a\n1,b", "line 3: the key “1” is also on line 2"),
        (b"input,confirmed\na,perhaps", "line 2: confirmed"),
        ("input\nok\ncafé".encode("cp1252"), "line 3: not UTF-8"),
        (b'{"input": "a"}\n{"input": ', "line 2: not valid JSON"),
        (b'{"input": "a", "checks": [{"kind": "pattern", "value": "("}]}', "line 1: checks"),
    ],
)
def test_a_bad_file_names_the_line_and_stores_nothing(api, dataset, content, message):
    reply = upload(api, dataset(), content)
    assert (reply.status_code, Case.objects.count()) == (400, 0)
    assert message in reply.json()["error"]


def test_importing_again_adds_nothing_and_overwrites_only_when_asked(api, dataset):
    path, first, edited = dataset(), "id,input,answer\n1,a,x\n,b,", "id,input,answer\n1,c,x\n,b,"
    assert upload(api, path, first).json() == {"added": 2, "replaced": 0, "unchanged": 0, "unchecked": 1}
    assert upload(api, path, first).json() == {"added": 0, "replaced": 0, "unchanged": 2, "unchecked": 1}
    assert "replace" in upload(api, path, edited).json()["error"]
    assert upload(api, path, edited, "?replace=true").json() == {
        "added": 0,
        "replaced": 1,
        "unchanged": 1,
        "unchecked": 1,
    }
    assert [case["input"] for case in api.get(f"{path}/cases").json()["results"]] == ["c", "b"]


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_a_confirmed_case_keeps_its_frozen_trace_through_a_file(api, dataset, confirmed, run, kind):
    source, copy = dataset(), dataset(name="copy")
    confirmed()

    def export(path, kind):
        return b"".join(api.get(f"{path}/export?format={kind}").streaming_content)

    whole, exported = export(source, "jsonl"), export(source, kind)
    if kind == "jsonl":
        api.delete(source)

    assert upload(api, copy, exported).json()["added"] == 1
    assert export(copy, "jsonl") == whole
    assert run(dataset="copy")["passed"] == 1


def test_traces_are_added_once_as_unconfirmed_cases(api, dataset, diagnosed):
    path = dataset()
    diagnosed()
    assert [api.post(f"{path}/traces", {"trace_ids": ["t1"]}).json()["added"] for _ in range(2)] == [1, 0]
    (case,) = api.get(f"{path}/cases?q=KETTLE").json()["results"]
    assert (case["expected"], case["confirmed"], case["has_trace"]) == ("30 days", False, True)
    assert api.post(f"{path}/traces", {"trace_ids": ["t1", "t9"]}).status_code == 400
