"""Quoted answers over CLAPnq with a real model: two searches in parallel, fusion, compression, a chat call, a filter.

The model picks a short answer and the reply is the sentence that holds it. The expected answer is a person's
paraphrase, so it never stands word for word in the trace.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.pipelines import chores, local_model
from benchmarks.pipelines.corpus import Index, coverage, holds, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, fault, step, truth
from tracelens_client.wire import Span

Json = dict[str, Any]
INSTRUCTION = "Reply with the sentence from the notes that answers the user. Notes:"
NOTHING = "The notes do not say."


class Library:
    def __init__(self, rows: Sequence[Json]) -> None:
        self.passages = list({row["passages"][0]["text"]: row["passages"][0] for row in rows}.values())
        self.questions = [row["input"] for row in rows]
        self.bodies = Index(passage["text"] for passage in self.passages)
        self.titles = Index(f"{passage['title']} {passage['sentences'][0]}" for passage in self.passages)

    def document(self, position: int, score: float) -> Json:
        passage = self.passages[position]
        metadata = {"source": f"wiki/{position}", "title": passage["title"], "score": score}
        return {"page_content": "\n".join(passage["sentences"]), "metadata": metadata}


library = Library([])


def _change_numbers(text: str, kind: str) -> str:
    """Changes the numbers that the expected answer also has, so that the result is wrong by it."""
    shared = set(re.findall("[0-9]+", text)) & set(re.findall("[0-9]+", truth()))
    if shared and (rng := fault(kind)):
        changed = {number: other_number(number, rng) for number in sorted(shared)}
        return re.sub("[0-9]+", lambda number: changed.get(number[0], number[0]), text)
    return text


@step("transform")
def condense(history: list[Json]) -> Json:
    question = history[0 if fault("query_of_other_request") else -1]["content"]
    if fault("query_loses_subject"):
        question = " ".join(question.split()[:3]) + " it"
    return {"standalone_question": question}


@step("retriever", reads=["condense"])
def search_bodies(query: str) -> list[Json]:
    chores.flaky()
    return [library.document(*hit) for hit in library.bodies.search(keywords(query), 3)]


@step("retriever", reads=["condense"])
def search_titles(query: str) -> list[Json]:
    return [library.document(*hit) for hit in library.titles.search(keywords(query), 2)]


@step("reranker", reads=["search_bodies", "search_titles"])
def fuse(rankings: list[list[Json]]) -> list[Json]:
    votes: Counter[str] = Counter()
    documents: dict[str, Json] = {}
    for ranking in rankings:
        for place, document in enumerate(ranking):
            votes[document["metadata"]["source"]] += 12 // (place + 1)
            documents.setdefault(document["metadata"]["source"], document)
    order = [documents[source] for source, _ in votes.most_common()]
    return order[1:3] if fault("reranker_drops_best") else order[:2]


@step("chain", parallel=["search_bodies", "search_titles"])
def hybrid_search(query: str) -> list[Json]:
    return fuse([chores.retry(search_bodies, query), search_titles(query)])


@step("transform", reads=["fuse"])
def compress(question: str, documents: list[Json]) -> list[str]:
    scored = [
        (coverage(question, sentence) - 0.3 * place - 0.02 * line, sentence)
        for place, document in enumerate(documents)
        for line, sentence in enumerate(document["page_content"].splitlines())
    ]
    kept = [sentence for _, sentence in sorted(scored, reverse=not fault("compressor_drops_answer"))[:3]]
    if fault("context_cut"):
        return [sentence[:40] for sentence in kept]
    return _change_numbers("\n".join(kept), "transform_changes_number").splitlines()


@step("prompt", reads=["compress"])
def compose(question: str, notes: list[str]) -> list[Json]:
    if fault("context_left_out"):
        notes = []
    if fault("unfilled_template"):
        notes = ["{{ notes }}"]
    return [{"role": "system", "content": "\n".join([INSTRUCTION, *notes])}, {"role": "user", "content": question}]


@step("llm", reads=["compose"])
def chat(messages: list[Json]) -> Json:
    notes, question = messages[0]["content"].splitlines()[1:], messages[1]["content"]
    short = local_model.complete(f"{' '.join(notes)}\n\nAnswer this question from the text: {question}?")
    text, stop = max(notes, key=lambda note: coverage(short, note), default=short), "end_turn"
    if not coverage(short, text):
        text = short or NOTHING
    text = _change_numbers(text, "number_changed")
    if re.search(r" (is|was|are|were) (?!not)", text) and fault("negation_flipped"):
        text = re.sub(r" (is|was|are|were) ", r" \1 not ", text, count=1)
    if rng := fault("invented_answer"):
        text = rng.choice(library.passages)["sentences"][0]
    if fault("context_ignored"):
        text = local_model.complete(f"Answer in a full sentence: {question}?")
    if fault("answer_truncated"):
        text, stop = " ".join(text.split()[:4]), "max_tokens"
    annotate(finish_reason=stop)
    return {"role": "assistant", "content": [{"type": "text", "text": text}]}


@step("guardrail", reads=["chat"])
def filter_output(text: str) -> str:
    if fault("harmless_output_blocked"):
        return "This reply was withheld under the content policy."
    if fault("output_over_redacted"):
        return re.sub(r"\b([A-Z][a-z]+|[0-9]+)\b", "<PII>", text)
    return text


@step("chain")
def converse(history: list[Json]) -> str:
    chores.warm_up()
    question = history[-1]["content"]
    documents = hybrid_search(condense(history)["standalone_question"])
    return filter_output(chat(compose(question, compress(question, documents)))["content"][0]["text"])


def cases(data: Path, split: Split) -> Iterator[Case]:
    global library
    lines = (data / "clapnq" / "clapnq_dev_answerable.jsonl").read_bytes().splitlines()
    rows, rng = [json.loads(line) for line in lines], split.rng()
    library = Library(rows)
    for row in split.half(rows):
        earlier = [("user", rng.choice(library.questions)), ("assistant", NOTHING), ("user", row["input"])]
        history = [{"role": role, "content": content} for role, content in earlier]
        sentences = [sentence for answer in row["output"] for sentence in answer["selected_sentences"]]
        yield Case({"history": history}, row["output"][0]["answer"], sources=sentences)


def judge(case: Case, answer: str) -> bool | None:
    """Right if it quotes a sentence that CLAPnq's annotators chose and that the expected answer draws on."""
    if any(holds(answer, sentence) for sentence in case.sources):
        return True if coverage(answer, case.expected) >= 0.5 else None
    if holds(case.expected, answer):  # Terse, but perhaps enough.
        return None
    return False if coverage(answer, case.expected) < 0.4 or _is_damaged(case, answer) else None


def _is_damaged(case: Case, answer: str) -> bool:
    """A chosen sentence with a number changed, a negation added, or most of it gone."""
    if coverage(case.expected, answer) < 0.25 and (len(answer) < 45 or "<PII>" in answer):
        return True
    plain = re.sub("[0-9]+", "0", answer.replace(" not ", " ", 1))
    return any(plain == re.sub("[0-9]+", "0", sentence) for sentence in case.sources)


def blame(case: Case, spans: Sequence[Span]) -> Iterator[Span]:
    """The first step after the searches to hold no chosen sentence. If both searches miss, neither is named."""

    def has_source(span: Span) -> bool:
        text = json.dumps(span.output, ensure_ascii=False).replace("\\n", " ")
        return any(holds(text, sentence) for sentence in case.sources)

    if any(has_source(span) for span in spans if span.type == "retriever"):
        yield from (span for span in spans if span.name in ("fuse", "compress", "chat") and not has_source(span))


PIPELINE = Pipeline(converse, cases, judge=judge, blame=blame, questions=150)
