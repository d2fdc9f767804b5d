"""Question answering over XQuAD with a real model, recorded in the manner of Haystack's components.

A fault before the model is offered only where it takes the answer out of the prompt. Otherwise a small model that
changes its mind over a harmless difference would be counted against the faulted step.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from random import Random

import tracelens_client as tl
from benchmarks.pipelines import chores, local_model
from benchmarks.pipelines.corpus import Index, coverage, holds, keywords, other_number, words
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step, truth
from benchmarks.pipelines.voice import Json
from tracelens_client.wire import Span

TEMPLATE = "Read the excerpts and answer the question.\n\n{{ excerpts }}\n\nQuestion: {{ query }}\nAnswer:"
GREETINGS = ["", "", "", "", "Hi, ", "hey ", "Quick question: ", "Hello! "]
SIGN_OFFS = ["", "", "", "", " Thanks!", "  ", " thx"]
NO_ANSWER = "No answer was found."
NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
STORE: list[Json] = []
QUESTIONS: list[str] = []


@cache
def _index() -> Index:
    return Index(f"{document['meta']['title']} {document['content']}" for document in STORE)


def _search(query: str, top_k: int) -> list[Json]:
    return [STORE[i] | {"score": score} for i, score in _index().search(keywords(query), top_k)]


def _lost(documents: Sequence[Json]) -> bool:
    return not any(holds(document["content"], truth()) for document in documents)


@step("transform")
def query_cleaner(text: str) -> Json:
    query = re.sub(r"^(Hi,|hey|Quick question:|Hello!) | (Thanks!|thx)$", "", text).strip()
    unnamed = re.sub(r"(?<=\s)[A-Z0-9][\w'-]*\s?", "", query)
    if _lost(_search(unnamed, 6)) and fault("names_stripped_from_query"):
        query = unnamed
    if _lost(_search(query[:24], 6)) and fault("query_cut"):
        query = query[:24]
    return {"query": query}


@step("tool", reads=["query_cleaner"])
def cache_checker(query: str) -> Json:
    if decoy("cache_unreachable"):
        raise ConnectionError("Error 111 connecting to redis:6379. Connection refused.")
    if rng := fault("cache_hit_for_other_question"):
        other, _, answer = rng.choice(QUESTIONS).partition("\t")
        return {"hit": True, "cached_query": other, "answer": answer}
    return {"hit": False}


@step("retriever", reads=["query_cleaner"])
def bm25_retriever(query: str, top_k: int) -> Json:
    chores.flaky()
    ranked = _search(query, 80)
    found = ranked[:top_k]
    if not found:
        return {"documents": []}
    elsewhere = [hit for hit in ranked if hit["meta"]["title"] != found[0]["meta"]["title"]][:top_k]
    if _lost(elsewhere) and fault("wrong_collection"):
        found = elsewhere
    if fault("index_empty"):
        found = []
    if fault("passage_not_indexed"):
        found = [hit for hit in ranked if _lost([hit])][:top_k]
    if re.search(r"\d", truth()) and (rng := fault("stale_passage")):
        old = other_number(truth(), rng)
        found = [hit | {"content": hit["content"].replace(truth(), old)} for hit in found]
    return {"documents": found}


@step("reranker", reads=["query_cleaner", "bm25_retriever"])
def similarity_ranker(query: str, documents: list[Json], top_k: int) -> Json:
    best = max((hit["score"] for hit in documents), default=1) or 1
    scored = [
        hit | {"score": round(0.6 * coverage(query, hit["content"]) + 0.38 * hit["score"] / best, 4)}
        for hit in documents
    ]
    scored.sort(key=lambda hit: -hit["score"])
    kept = scored[:top_k]
    if _lost(scored[-top_k:]) and fault("sorted_ascending"):
        kept = scored[::-1][:top_k]
    if _lost(scored[1 : top_k + 1]) and fault("first_result_skipped"):
        kept = scored[1 : top_k + 1]
    return {"documents": kept}


@step("transform", reads=["similarity_ranker"])
def document_cleaner(documents: list[Json]) -> Json:
    cleaned = [hit | {"content": re.sub(r"\[[^\]]*\]", "", hit["content"])} for hit in documents]
    clipped = [hit | {"content": hit["content"][:70]} for hit in cleaned]
    if _lost(clipped) and fault("passages_clipped"):
        cleaned = clipped
    if re.search(r"\d", truth()) and fault("digits_taken_for_page_numbers"):
        cleaned = [hit | {"content": re.sub(r"\d[\d,.]*\s?", "", hit["content"])} for hit in cleaned]
    return {"documents": cleaned}


@step("prompt", reads=["query_cleaner", "document_cleaner"])
def prompt_builder(query: str, documents: list[Json]) -> Json:
    if len(documents) > 1 and _lost(documents[-1:]) and fault("loop_keeps_last_passage"):
        documents = documents[-1:]
    field = "id" if fault("ids_in_place_of_text") else "content"
    prompt = TEMPLATE.replace("{{ excerpts }}", "\n".join(f"- {hit[field]}" for hit in documents))
    return {"prompt": prompt if fault("question_left_unfilled") else prompt.replace("{{ query }}", query)}


@step("llm", reads=["prompt_builder"])
def generator(prompt: str) -> Json:
    chores.flaky()
    reply, reason = local_model.complete(prompt), "stop"
    if re.search(r"\d", reply) and (rng := fault("figure_invented")):
        reply = other_number(reply, rng)
    if rng := fault("answer_from_memory"):
        reply = rng.choice(QUESTIONS).partition("\t")[2]
    if fault("empty_generation"):
        reply, reason = "", "content_filter"
    tl.current_span().set_model(local_model.NAME)
    tl.current_span().set_usage(input_tokens=len(prompt) // 4, output_tokens=len(reply) // 4 + 1)
    return {"replies": [reply], "meta": [{"finish_reason": reason}]}


@step("parser", reads=["generator", "document_cleaner"])
def answer_builder(replies: list[str], documents: list[Json]) -> Json:
    data = replies[0].strip()
    cited = [hit["meta"]["title"] for hit in documents if data and holds(hit["content"], data)]
    if documents and fault("title_in_place_of_answer"):
        data = documents[0]["meta"]["title"]
    if fault("pattern_matches_nothing"):
        data = ""
    return {"answers": [{"data": data, "source": cited[0] if cited else None}]}


@step("chain")
def pipeline_run(question: str) -> str:
    query = query_cleaner(question)["query"]
    with suppress(ConnectionError):
        if (cached := cache_checker(query))["hit"]:
            return str(cached["answer"])
    found = chores.retry(bm25_retriever, query, 6)["documents"]
    documents = document_cleaner(similarity_ranker(query, found, 2)["documents"])["documents"]
    replies = chores.retry(generator, prompt_builder(query, documents)["prompt"])["replies"]
    answer = answer_builder(replies, documents)["answers"][0]["data"]
    chores.wind_down()
    return answer or NO_ANSWER


def _chunks(paragraph: str) -> Iterator[tuple[int, str]]:
    """Whole sentences, gathered until they pass 220 characters."""
    start = 0
    for gap in re.finditer(r"(?<=[a-z0-9)]{2}[.?!])\s+(?=[A-Z])", paragraph):
        if gap.start() - start > 220:
            yield start, paragraph[start : gap.start()]
            start = gap.end()
    yield start, paragraph[start:]


def cases(data: Path, split: Split) -> Iterator[Case]:
    STORE.clear()
    asked = []
    for article in json.loads((data / "xquad" / "xquad.en.json").read_bytes())["data"]:
        for paragraph in article["paragraphs"]:
            for start, text in _chunks(paragraph["context"]):
                meta = {"title": article["title"].replace("_", " "), "split_idx_start": start}
                STORE.append({"id": sha256(text.encode()).hexdigest()[:24], "content": text, "meta": meta})
                for item in paragraph["qas"]:
                    answer = item["answers"][0]
                    if 0 <= answer["answer_start"] - start < len(text) and holds(text, answer["text"]):
                        asked.append((item["question"].strip(), answer["text"], text))
    QUESTIONS[:] = [f"{question}\t{answer}" for question, answer, _ in asked if len(words(answer)) < 5]
    for question, answer, text in split.half(asked):
        if len(words(answer)) < 7:
            rng = Random(question)
            yield Case({"question": rng.choice(GREETINGS) + question + rng.choice(SIGN_OFFS)}, answer, [text])


def _in_digits(text: str) -> str:
    return re.sub(rf"\b({'|'.join(NUMBERS)})\b", lambda word: str(NUMBERS.index(word[0])), text.lower())


def judge(case: Case, answer: str) -> bool | None:
    """Wrong only if it shares no word with the expected answer, or has other figures."""
    expected, answer = _in_digits(case.expected), _in_digits(answer)
    if holds(answer, expected) or (keywords(answer) and keywords(answer) == keywords(expected)):
        return True
    wanted, given = (set(re.findall(r"\d+(?:[,.]\d+)*", text)) for text in (expected, answer))
    if wanted and given and not wanted & given:
        return False
    return None if coverage(expected, answer) else False


def blame(case: Case, spans: Sequence[Span]) -> Iterator[Span]:
    """The step that lost the data set's passage, or the model if it had it. Nobody, if another passage might do."""
    named = {span.name: span for span in spans}
    source = sha256(case.sources[0].encode()).hexdigest()[:24]
    for name in ("bm25_retriever", "similarity_ranker"):
        documents = named[name].output["documents"]
        if all(hit["id"] != source for hit in documents):
            if not any(holds(hit["content"], case.expected) for hit in documents):
                yield named[name]
            return
    # Anything but a name or a figure can be said in other words, which the judge would take for a wrong answer.
    exact = re.search(r"[A-Z\d]", case.expected) or case.expected in NUMBERS
    if exact and holds(named["prompt_builder"].output["prompt"], case.expected):
        yield named["generator"]


PIPELINE = Pipeline(pipeline_run, cases, judge, blame, questions=290)
