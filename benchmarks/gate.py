"""Measures the grounding gate: on the explanations of real diagnoses, with and without one fact altered, and on WiCE.

python -m benchmarks.gate TRACES --data FOLDER      # TRACES is what benchmarks.pipelines.generate wrote
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from time import process_time

from benchmarks.intervals import share
from benchmarks.pipelines import files
from forensics.gate import Entails, check_claims
from forensics.offline import diagnose_all
from forensics.results import Claim, Diagnosis, Evidence
from ingest.merge import assemble
from ingest.record import Record
from tracelens_client.wire import Span, Trace

Outcomes = defaultdict[tuple[str, str], list[bool]]
TRUE = "True"
OTHER_NAMES = ("Halvorsen", "Okonkwo", "Marbella", "Tanaka", "Winnipeg", "Castellano")
# Model-written paraphrases. They are applied outside quotations.
SYNONYMS = {
    "returned": ("produced", "came back with", "gave"),
    "wrote": ("produced", "generated", "answered with"),
    "was given": ("received", "was handed"),
    "failed with": ("raised", "ended in the error"),
    "timed out with": ("hit a timeout, reporting",),
    "is not named in": ("does not appear in", "is missing from", "appears nowhere in"),
    "is not a number in": ("is a number missing from", "is a figure that does not occur in"),
    "is not in": ("is absent from", "cannot be found in"),
    "than usual": ("than normal", "than it normally does", "compared with healthy runs"),
    "did not pass it on": ("dropped it", "never forwarded it"),
    "found nothing": ("came back empty", "returned no results"),
    "no documents": ("zero documents", "an empty list of documents"),
    "changed": ("turned", "altered"),
    "another output": ("a different output", "a different result"),
    "was expected": ("was the right answer", "was the expected value"),
    "far": ("much", "considerably"),
    "not valid": ("invalid",),
    "the input": ("its input", "the prompt", "the context"),
}
FRAMES = (
    "The {step} step {did}.",
    "`{step}` {did}.",
    "The evidence shows that {step} {did}.",
    "In this run, the {step} step {did}.",
)
CAUSE_FRAMES = ("The root cause is {step}, which {did}.", "The {step} step is at fault because it {did}.")
NEGATIONS = (
    *((r" (?:did|does|do) not ", " did "), (r" not ", " "), (r" no ", " "), (" nothing", " something")),
    *((" never ", " "), (" cannot ", " can "), (" was ", " was not "), (" returned ", " did not return ")),
    *((" wrote ", " did not write "), (" gave ", " did not give "), (" took ", " did not take ")),
    (r" ([a-z]+ed|left|chose|found|sent|came|ran|had|hit) ", r" never \1 "),
)


def outside_quotations(text: str, change: Callable[[str], str]) -> str:
    quotations = iter(re.findall(r'"[^"]*"', text))
    return re.sub("\0", lambda _: next(quotations), change(re.sub(r'"[^"]*"', "\0", text)))


def reworded(text: str, step: str, *, is_cause: bool, rng: Random) -> str:
    def swap(prose: str) -> str:
        return re.sub(rf"\b(?:{'|'.join(SYNONYMS)})\b", lambda found: rng.choice(SYNONYMS[found[0]]), prose)

    did = outside_quotations(text.removeprefix(f"{step} ").removesuffix("."), swap)
    return rng.choice(FRAMES + CAUSE_FRAMES * is_cause).format(step=step, did=did)


def altered(text: str, rng: Random) -> Iterator[tuple[str, str]]:
    """The claim with another number, another name, or its negation flipped, where it has one to change."""
    if numbers := list(re.finditer(r"(?<![^\W\d])\d+", text)):
        found = rng.choice(numbers)
        yield "Number", f"{text[: found.start()]}{int(found[0]) + rng.randint(1, 9)}{text[found.end() :]}"
    if names := list(re.finditer(r'(?<=[a-z,] )[A-Z][a-z]{2,}|(?<=")[A-Z][a-z]{2,}', text)):
        found = rng.choice(names)
        yield "Name", f"{text[: found.start()]}{rng.choice(OTHER_NAMES)}{text[found.end() :]}"
    for pattern, opposite in NEGATIONS:
        if (flipped := outside_quotations(text, lambda prose: re.sub(pattern, opposite, prose, count=1))) != text:  # noqa: B023
            yield "Negation", flipped
            return


def variants(claim: Claim, diagnosis: Diagnosis, record: Record, rng: Random) -> Iterator[tuple[str, str, str]]:
    """The style of writing, what was altered, and the text."""
    names = sorted({span.name or "" for span in record.spans})
    step = next((name for name in names if claim.text.startswith(f"{name} ")), None)
    cause = next(span.name for span in record.spans if diagnosis.roles.get(span.span_id) == "root_cause")
    styles = {"Template": claim.text}
    if step:
        styles["Reworded"] = reworded(
            claim.text, step, is_cause=_cites_cause(claim, diagnosis) and step == cause, rng=rng
        )
    for style, text in styles.items():
        yield style, TRUE, text
        yield from ((style, kind, wrong) for kind, wrong in altered(text, rng))
        if step and len(names) > 1:
            other = rng.choice([name for name in names if name != step])
            yield style, "Span", re.sub(rf"\b{re.escape(step)}\b(?! cause)", other, text, count=1)
    if step and step != cause:
        yield "Reworded", "Role", reworded(claim.text, step, is_cause=False, rng=rng)[:-1] + ", and is the root cause."


def _cites_cause(claim: Claim, diagnosis: Diagnosis) -> bool:
    cited = (item.span_id for item in diagnosis.evidence if item.id in claim.evidence_ids)
    return any(diagnosis.roles.get(span_id) == "root_cause" for span_id in cited)


def explanations(folder: Path) -> Iterator[tuple[Diagnosis, Record]]:
    for pipeline in files.pipelines_in(folder):
        records = files.flagged(assemble(files.read_traces(folder, pipeline)), files.read_labels(folder, pipeline))
        yield from (
            (found, record) for found, record in zip(diagnose_all(records), records, strict=True) if found.root_cause
        )


def on_explanations(cases: list[tuple[Diagnosis, Record]], entails: Entails | None) -> Outcomes:
    outcomes: Outcomes = defaultdict(list)
    rng = Random(0)
    for diagnosis, record in cases:
        for claim in diagnosis.claims + diagnosis.dropped_claims:
            for style, kind, text in variants(claim, diagnosis, record, rng):
                asked = [Claim(text=text, evidence_ids=claim.evidence_ids)]
                outcomes[style, kind].append(not check_claims(asked, diagnosis, record, entails=entails)[0])
    return outcomes


def on_wice(data: Path, entails: Entails | None) -> Outcomes:
    """Each claim is put as a statement about a retrieved page, and cites that page."""
    outcomes: Outcomes = defaultdict(list)
    rng = Random(0)
    record = Record(
        trace=Trace(trace_id="t"), spans=[Span(trace_id="t", span_id="s", name="kb.fetch", type="retriever")]
    )
    for case in map(json.loads, (data / "wice" / "claim_dev.jsonl").read_text().splitlines()):
        page = Evidence(id="E1", span_id="s", field="output", quote="\n".join(case["evidence"]))
        diagnosis = Diagnosis(trace_id="t", health="failed", root_cause=None, evidence=[page])
        texts = [(case["label"].replace("_", " ").capitalize(), case["claim"])]
        texts += altered(case["claim"], rng) if case["label"] == "supported" else []
        for kind, text in texts:
            asked = [Claim(text=f"The document says: {text}", evidence_ids=["E1"])]
            outcomes["WiCE", kind].append(not check_claims(asked, diagnosis, record, entails=entails)[0])
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds wice/")
    parser.add_argument("--model", help="a litellm model name, to check entailment too")
    options = parser.parse_args()
    entails = None
    if options.model:
        from forensics.investigation.entailment import entailment_for

        entails = entailment_for(options.model)
    cases = list(explanations(options.traces))
    print("| Claims | True, or what was altered | Dropped |\n|---|---|---|")
    for (style, kind), dropped in sorted((on_explanations(cases, entails) | on_wice(options.data, entails)).items()):
        print(f"| {style} | {kind} | {share(dropped)} |")
    began = process_time()
    for diagnosis, record in cases:
        check_claims(diagnosis.claims, diagnosis, record)
    print(f"\nCPU time for one template explanation: {1000 * (process_time() - began) / len(cases):.2f} ms")


if __name__ == "__main__":
    main()
