from copy import deepcopy
from pathlib import Path
from statistics import mean

import pytest

from benchmarks.pipelines import files, score
from benchmarks.pipelines.generate import examples
from benchmarks.pipelines.harness import Split, load, run
from forensics.offline import diagnose_all
from ingest.merge import assemble

NO_DATA = Path()
SCRIPTED = ["multihop", "agent", "router"]


@pytest.fixture(scope="module", params=[*SCRIPTED, "claims", "invoices", "held_out.assistant"])
def made(request):
    return request.param, examples(request.param, NO_DATA, Split.TUNING)


def test_a_fault_counts_only_if_it_turned_a_right_answer_wrong(made):
    name, found = made
    pipeline, faulted = load(name), [example for example in found if example.label.fault]

    assert len({example.label.fault for example in faulted}) >= 12
    for example in faulted:
        assert pipeline.judge(example.case, run(pipeline, example.case).answer)
        assert not pipeline.judge(example.case, example.label.answer)
        assert example.label.cause in {span.span_id for span in example.batch.spans}


def test_the_trace_files_do_not_give_the_fault_away(made, tmp_path):
    name, found = made
    files.write(tmp_path, name, [(example.batch, example.label) for example in found])

    text = (tmp_path / f"{name}.traces.jsonl").read_text(encoding="utf-8")

    assert [example.label.fault for example in found if example.label.fault and example.label.fault in text] == []


# A threshold on a held-out pipeline would make it a tuned one.
@pytest.mark.parametrize("made", SCRIPTED, indirect=True)
def test_the_diagnosis_stays_far_ahead_of_guessing_and_raises_few_false_alarms(made):
    _, found = made
    labels = [example.label for example in found]
    records = score.under(score.CONDITIONS["inferred"], assemble(deepcopy(e.batch) for e in found), labels)

    pairs = list(zip(labels, diagnose_all(records), strict=True))

    right = [diagnosis.root_cause.span_id == label.cause for label, diagnosis in pairs if label.cause]
    alarms = [diagnosis.health == "failed" for label, diagnosis in pairs if not label.cause]
    assert mean(right) >= 0.8
    assert mean(alarms) <= 0.03
