"""Short answers over XQuAD with a real model: rewrite, search, rerank, prompt, generate, parse."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.pipelines import chores, local_model
from benchmarks.pipelines.corpus import Index, coverage, holds, keywords, other_number, words
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, fault, step, truth
from tracelens_client.wire import Span

Json = dict[str, Any]
TEMPLATE = "Answer the question from the context.\n\nContext:\n{context}\n\nQuestion: {question}\nAnswer:"
CHUNK_CHARACTERS = 160
NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class Library:
    def __init__(self, articles: Sequence[Json]) -> None:
        self.chunks: list[Json] = []
        self.questions: list[list[Case]] = []
        for article in articles:
            self.questions.append([])
            for paragraph in article["paragraphs"]:
                self._add(article["title"].replace("_", " "), paragraph)
        self.index = Index(f"{chunk['title']} {chunk['content']}" for chunk in self.chunks)

    def _add(self, title: str, paragraph: Json) -> None:
        for piece in re.finditer(rf".{{{CHUNK_CHARACTERS},}}?[a-z)]{{2}}\.(?= [A-Z])|.+", paragraph["context"]):
            chunk_id = f"chunk-{len(self.chunks)}"
            self.chunks.append({"id": chunk_id, "title": title, "content": piece[0].strip()})
            self.questions[-1] += [
                Case({"question": qa["question"].strip()}, answer["text"], sources=[piece[0].strip()])
                for qa in paragraph["qas"]
                for answer in qa["answers"][:1]
                if piece.start() <= answer["answer_start"] <= piece.end() - len(answer["text"])
            ]


library = Library([])


def _altered(answer: str, rng: Random) -> str:
    """Something that could stand where the answer stands."""
    if re.search("[0-9]", answer):
        return other_number(answer, rng)
    others = [case.expected for article in library.questions for case in article]
    return rng.choice([other for other in others if other[0].isupper() == answer[0].isupper() and len(other) < 30])


@step("transform")
def rewrite_query(question: str) -> str:
    terms = keywords(question)
    if fault("query_loses_subject"):
        terms = sorted(terms, key=lambda term: -len(library.index.search([term], 200)))[: len(terms) // 3 or 1]
    if rng := fault("query_of_other_request"):
        terms = keywords(rng.choice(rng.choice(library.questions)).arguments["question"])
    return " ".join(terms)


@step("retriever", reads=["rewrite_query"])
def search(query: str, top_k: int) -> list[Json]:
    chores.flaky()
    if fault("tool_crash"):
        raise ConnectionError("the index is not reachable")
    hits: list[Json] = [library.chunks[i] | {"score": score} for i, score in library.index.search(query.split(), 30)]
    if fault("empty_results"):
        return []
    if rng := fault("irrelevant_results"):
        return [chunk | {"score": round(rng.uniform(1, 4), 3)} for chunk in rng.sample(library.chunks, top_k)]
    if fault("passage_not_indexed"):
        hits = [hit for hit in hits if not holds(hit["content"], truth())]
    if len(hits) > top_k and fault("duplicate_results"):
        return [hits[top_k]] * top_k
    if rng := fault("document_changed"):
        changed = _altered(truth(), rng)
        hits = [hit | {"content": hit["content"].replace(truth(), changed)} for hit in hits]
    return hits[:top_k]


@step("reranker", reads=["search"])
def rerank(question: str, documents: list[Json]) -> list[Json]:
    best = max((document["score"] for document in documents), default=0) or 1
    scored = [d | {"score": round((coverage(question, d["content"]) + d["score"] / best) / 2, 3)} for d in documents]
    return sorted(scored, key=lambda document: document["score"], reverse=not fault("reranker_drops_best"))[:2]


@step("prompt", reads=["rerank"])
def build_prompt(question: str, documents: list[Json]) -> str:
    context = "\n".join(document["content"] for document in documents)
    if fault("context_cut"):
        context = context[:60]
    if fault("context_left_out"):
        context = ""
    if fault("unfilled_template"):
        context = "{context}"
    if fault("first_document_left_out"):
        context = context.partition("\n")[2]
    return TEMPLATE.format(context=context, question=question)


@step("llm", reads=["build_prompt"])
def generate(prompt: str) -> str:
    annotate(finish_reason="stop")
    if fault("context_ignored"):
        return local_model.complete(prompt[prompt.rindex("Question:") :])
    if fault("refusal"):
        return "I'm sorry, but I can't help with that."
    if fault("empty_answer"):
        return ""
    reply = local_model.complete(prompt)
    if len(reply) > 12 and fault("answer_truncated"):
        annotate(finish_reason="length")
        return reply[:4]
    if reply and (rng := fault("invented_answer")):
        return _altered(reply, rng)
    return reply


@step("parser", reads=["generate"])
def parse_answer(text: str) -> Json:
    if re.search("[0-9]{2}", text) and fault("parser_changes_number"):
        return {"answer": re.sub("([0-9]+)[0-9]", r"\1", text)}
    return {"answer": None if fault("parser_loses_value") else text.strip(" .")}


@step("chain")
def answer_question(question: str) -> str:
    chores.warm_up()
    query = rewrite_query(question)
    try:
        documents = chores.retry(search, query, 5)
    except ConnectionError:
        documents = []
    parsed = parse_answer(generate(build_prompt(question, rerank(question, documents))))
    chores.wind_down()
    return str(parsed["answer"] or "")


def cases(data: Path, split: Split) -> list[Case]:
    global library
    library = Library(json.loads((data / "xquad" / "xquad.en.json").read_bytes())["data"])
    chosen = [case for article in split.half(library.questions) for case in article]
    split.rng().shuffle(chosen)
    return chosen


def judge(case: Case, answer: str) -> bool | None:
    if holds(answer, case.expected) and len(words(answer)) <= len(words(case.expected)) + 4:
        return True
    spelled = [NUMBERS[int(word)] for word in words(answer) if word.isdecimal() and int(word) < len(NUMBERS)]
    return None if coverage(case.expected, " ".join([answer, *spelled])) or holds(answer, case.expected) else False


def blame(case: Case, spans: Sequence[Span]) -> Iterator[Span]:
    """The first step to lose the passage that the question was written about; the model, if it was shown it."""
    for span in spans:
        if span.type in ("retriever", "reranker") and all(d["content"] not in case.sources for d in span.output):
            # Another passage that happens to hold the answer leaves the cause in doubt.
            if not any(holds(d["content"], case.expected) for d in span.output):
                yield span
            return
        if span.type == "llm":
            yield span


PIPELINE = Pipeline(answer_question, cases, judge=judge, blame=blame, questions=170)
