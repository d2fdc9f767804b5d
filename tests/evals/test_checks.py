import pytest

from evals.matching.literal import contains
from evals.runs.checks import run_checks, validate
from evals.specs import AnswerCheck, CaseSpec
from ingest.delivery import BadInput

pytestmark = pytest.mark.once

PERSON = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "pattern": "^[A-Z]"}}}


@pytest.mark.parametrize(
    ("text", "part", "found"),
    [
        ("You have 30\u00a0Days to do it", "30 days.", True),
        ("It takes 14 days", "4 days", False),
        ("It is 1.5 mm", "5 mm", False),
        ("It costs 4,500", "4", False),
        ("14, or 4.", "4", True),
        ("It fell to -5 degrees", "5 degrees", False),
        ("It takes 3-5 days", "5 days", True),
        ("I do not know", "no", False),
        ("Don’t", "don't", True),
        ("保修期是十二年。", "十二年", True),
        ("退货期限为30天", "30天", True),
        ("दिल्लीवाला", "दिल्ली", False),
        ("", "yes", False),
    ],
)
def test_contains_ignores_form_but_not_the_edges_of_words_and_numbers(text, part, found):
    assert contains(text, part) is found


@pytest.mark.parametrize(
    ("kind", "value", "output", "outcome"),
    [
        ("exact", "Paris", " Paris\n", "passed"),
        ("exact", "Paris", "Paris, France", "failed"),
        ("exact", "Paris", {"role": "assistant", "content": "Paris"}, "passed"),
        ("exact", {"a": 1, "b": 2}, '{"b": 2, "a": 1}', "passed"),
        ("exact", 107505301260286111, 107505301260286112, "failed"),
        ("contains", "Paris", {"question": "Is it Paris?", "answer": "Lyon"}, "failed"),
        ("contains", "Paris", None, "failed"),
        ("contains", "[REDACTED:email]", "[REDACTED:email]", "error"),
        ("differs", "90 days", "90 days", "failed"),
        ("differs", "90 days", "30 days", "passed"),
        ("differs", "90 days", None, "failed"),
        ("pattern", r"^\d+ days$", "30 days", "passed"),
        ("pattern", r"^(a+)+$", "a" * 5000 + "b", "failed"),
        ("schema", PERSON, {"name": "Ada"}, "passed"),
        ("schema", PERSON, '```json\n{"name": "Ada"}\n```', "passed"),
        ("schema", PERSON, {"role": "assistant", "content": '{"name": "Ada"}'}, "passed"),
        ("schema", PERSON, {"name": "ada"}, "failed"),
        ("schema", PERSON, '{"name": ', "failed"),
        ("schema", {"type": "integer"}, {"answer": "5", "sources": []}, "failed"),
        ("schema", {"$ref": "urn:example:elsewhere"}, {}, "error"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_check(kind, value, output, outcome):
    (result,) = run_checks(CaseSpec(input="", checks=[AnswerCheck(kind, value)]), output, None)
    assert result.outcome == outcome


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("pattern", "(", "RE2"),
        ("pattern", None, "needs a value"),
        ("contains", " ", "not empty"),
        ("contains", None, "needs a value"),
        ("schema", {"type": "thing"}, "not a JSON Schema"),
        ("schema", "object", "JSON Schema object"),
    ],
)
def test_a_check_that_could_not_work_is_refused(kind, value, message):
    with pytest.raises(BadInput, match=message):
        validate(AnswerCheck(kind, value), None)
