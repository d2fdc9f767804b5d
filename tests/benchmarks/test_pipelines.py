from pathlib import Path

import pytest

from benchmarks.pipelines import files
from benchmarks.pipelines.generate import examples
from benchmarks.pipelines.harness import Split, load, run

pytestmark = pytest.mark.slow
NO_DATA = Path()


@pytest.fixture(scope="module", params=["multihop", "agent", "router", "claims", "assistant"])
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
