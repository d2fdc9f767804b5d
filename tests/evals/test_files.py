import csv
import io
import json
from datetime import date
from urllib.parse import urlencode

import openpyxl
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


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@given(st.text("’€é£–ßñ½™ab", min_size=1, max_size=8))
def test_text_is_read_however_excel_encodes_it(encoding, text):
    (row,) = files.read(f"Question,Answer\r\nWhat’s the fee?,{text}\r\n".encode(encoding))
    assert (row.spec.input, row.spec.expected) == ("What’s the fee?", text)


@given(st.text(st.characters(categories=["L", "S"]), min_size=1))
def test_utf8_is_never_taken_for_something_else(text):
    (row,) = files.read(json.dumps({"input": text}, ensure_ascii=False).encode())
    assert row.spec.input == text


def test_one_column_keeps_its_commas():
    rows = files.read(b'Question\r\nSize, in cm?\r\n"Red; or blue, then?"\r\n')
    assert [row.spec.input for row in rows] == ["Size, in cm?", "Red; or blue, then?"]


def test_a_workbook_is_read_as_its_cells_were_typed():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["How to fill this in"])
    sheet = book.create_sheet("Cases")
    answers = [(0.15, "0%"), (date(2026, 3, 4), "dd/mm/yyyy"), (42.0, "General"), (501, "00000"), ("€5\nnet", "@")]
    for row in (["Our cases"], [], ["Question", "Answer", "Confirmed"]):
        sheet.append(row)
    for number, (value, shown_as) in enumerate(answers):
        sheet.append([f"q{number}", value, True])
        sheet.cell(sheet.max_row, 2).number_format = shown_as
    book.save(saved)

    rows = list(files.read(saved.getvalue()))

    assert [row.spec.expected for row in rows] == ["15%", "2026-03-04", "42", "00501", "€5\nnet"]
    assert (rows[0].place, rows[0].spec.confirmed) == ("row 4", True)


def test_a_preview_shows_the_columns_and_stores_nothing_until_they_are_settled(api, dataset):
    path, content = dataset(), "Question,Answer,Reference,Component\nHow long?,30 days,faq.html,Billing"
    query = "?" + urlencode({"columns": json.dumps({"Reference": "ignore"})})

    unsettled, settled = (api.post(f"{path}/import-preview{q}", content, "text/csv").json() for q in ("", query))

    assert [(column["name"], column["use"], *column["samples"]) for column in settled["columns"]] == [
        ("Question", "input", "How long?"),
        ("Answer", "expected", "30 days"),
        ("Reference", "ignore", "faq.html"),
        ("Component", "extra", "Billing"),
    ]
    assert ("could each be" in unsettled["problem"], settled["counts"]["added"], Case.objects.count()) == (True, 1, 0)
    upload(api, path, content, query)
    spec = Case.objects.get().spec
    assert (spec.expected, spec.component_key, spec.metadata) == ("30 days", None, {"Component": "Billing"})


def test_columns_of_any_name_can_be_chosen_but_must_exist(api, dataset):
    path, content = dataset(), "Frage;Antwort\nWie lange, bitte?;30 Tage"

    def choosing(**columns):
        return upload(api, path, content, "?" + urlencode({"columns": json.dumps(columns)})).json()

    assert "no column “Antwrt”" in choosing(Frage="input", Antwrt="expected")["error"]
    assert "extra or ignore" in choosing(Frage="question")["error"]
    assert choosing(Frage="input", Antwort="expected")["added"] == 1


def test_a_row_with_no_id_is_known_by_its_input(api, dataset):
    path, edited = dataset(), "question,answer\nb,2\na,one"
    upload(api, path, "question,answer\na,1\nb,2")
    assert "replace" in upload(api, path, edited).json()["error"]
    assert [upload(api, path, edited, "?replace=true").json()["replaced"] for _ in range(2)] == [1, 0]
    assert [(case.spec.input, case.spec.expected) for case in Case.objects.order_by("pk")] == [("a", "one"), ("b", "2")]
    assert api.get(f"{path}/cases?q=ONE").json()["count"] == 1


@pytest.mark.parametrize(("case", "message"), [({"input": " "}, "give what"), ({"input": "a"}, "already has this")])
def test_an_empty_or_identical_case_is_not_added(api, dataset, case, message):
    reply = api.post(f"{dataset({'input': 'a', 'key': 'first'})}/cases", case)
    assert (reply.status_code, message in reply.json()["error"], Case.objects.count()) == (400, True, 1)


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
        ("input\n返品は何日以内ですか、".encode("cp932"), "save it as .xlsx"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an .xls file"),
        (b"PK\x03\x04 cut short", "not an .xlsx workbook"),
        (b"question,answer,reference\na,b,c", "“answer” and “reference” could each be `expected`"),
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
