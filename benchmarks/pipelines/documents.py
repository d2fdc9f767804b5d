"""A knowledge base over XQuAD with a real model, recorded in the manner of LlamaIndex.

A question is cleaned, looked up in a cache and scoped to collections. Single sentences are retrieved and reranked, then
widened to their neighbours from a document store. The model's short answer goes out with its sources.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from random import Random
from typing import Any, TypedDict

from benchmarks.pipelines import chores, local_model
from benchmarks.pipelines.corpus import coverage, holds, keywords, other_number
from benchmarks.pipelines.documents_data import Library, judge
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step, truth
from benchmarks.pipelines.scripting import meter, named, say
from tracelens_client.wire import Span

TEMPLATE = "Context information is below.\n---\n{context_str}\n---\nAnswer from the context.\nQuestion: {query_str}"
TYPED = ["{q}", "{q}", "{q}", "{q}", "@kb {q}", "Hi team, {q}", "{q} Thanks!", "  {q}\n", "quick question: {q}"]
CHATTER = re.compile(r"^(@kb|Hi team,|quick question:) | Thanks!$")
NOTHING = "Empty Response"

library: Library  # Opened by `cases`.


class Node(TypedDict):
    id_: str
    text: str
    metadata: dict[str, Any]
    score: float


def _answers(nodes: Sequence[Node]) -> bool:
    return any(holds(node["text"], truth()) for node in nodes)


def _respelled(word: re.Match[str]) -> str:
    near = get_close_matches(word[0].lower(), library.vocabulary, n=8, cutoff=0.5)
    return next((other for other in near if other[:4] != word[0].lower()[:4]), word[0])


@step("transform")
@named("QueryCleaner.run")
def clean(raw: str) -> dict[str, str]:
    query = CHATTER.sub("", raw.strip())
    if len(query) > 50 and fault("query_cut_short"):
        query = query[:20]
    if re.search(r" [A-Z]\w{3}", query) and fault("spellcheck_replaces_names"):
        query = re.sub(r"(?<= )[A-Z]\w{3,}", _respelled, query)
    return {"query_str": query}


@step("cache", reads=["QueryCleaner.run"])
@named("SemanticCache.lookup")
def look_up(query_str: str) -> dict[str, Any]:
    if decoy("cache_unreachable"):
        raise ConnectionError("Error 111 connecting to kb-cache:6379. Connection refused.")
    if fault("cache_hit_for_other_question"):
        others = (asked for asked in library.questions if not coverage(truth(), asked.answer))
        near = max(others, key=lambda asked: coverage(query_str, asked.text))
        return {"hit": True, "cached_query": near.text, "response": near.answer, "similarity": 0.91}
    same = [asked for asked in library.questions if asked.text == query_str]
    if same and Random(query_str).random() < 0.03:
        return {"hit": True, "cached_query": query_str, "response": same[0].answer, "similarity": 1.0}
    return {"hit": False}


@step("decision", reads=["QueryCleaner.run"])
@named("CollectionSelector.select")
def select(query_str: str) -> dict[str, list[str]]:
    votes = Counter[str]()
    for rank, (position, _) in enumerate(library.index.search(keywords(query_str), 6)):
        votes[library.sentences[position].collection] += 6 - rank
    chosen = [name for name, _ in votes.most_common(2)]
    if rng := fault("wrong_collection"):
        chosen = rng.sample([name for name in library.collections if name not in votes], len(chosen))
    return {"collections": chosen}


@step("retriever", reads=["QueryCleaner.run", "CollectionSelector.select"])
@named("SentenceRetriever.retrieve")
def retrieve(query_str: str, collections: list[str], top_k: int) -> dict[str, list[Node]]:
    chores.flaky()
    hits = [(library.sentences[at], score) for at, score in library.index.search(keywords(query_str), 400)]
    hits = [(sentence, score) for sentence, score in hits if sentence.collection in collections]
    if fault("page_not_indexed"):
        pages = {s.page for s in library.sentences if s.collection in collections and holds(s.text, truth())}
        hits = [(sentence, score) for sentence, score in hits if sentence.page not in pages]
    if rng := fault("index_out_of_step"):
        pool = [
            s for s in library.sentences if s.collection in collections and not holds(library.window(s.id), truth())
        ]
        hits = list(zip(rng.sample(pool, len(pool)), (round(score / 3, 3) for _, score in hits), strict=False))
    if fault("nothing_retrieved"):
        hits = []
    nodes = [
        Node(id_=s.id, text=s.text, metadata={"collection": s.collection, "page": s.page}, score=score)
        for s, score in hits[:top_k]
    ]
    return {"nodes": nodes}


@step("reranker", reads=["QueryCleaner.run", "SentenceRetriever.retrieve"])
@named("KeywordRerank.postprocess_nodes")
def rerank(query_str: str, nodes: list[Node], top_n: int) -> dict[str, list[Node]]:
    top = max((node["score"] for node in nodes), default=0) or 1
    scored = [node.copy() for node in nodes]
    for node in scored:
        node["score"] = round(0.6 * coverage(query_str, node["text"]) + 0.4 * node["score"] / top, 3)
    scored.sort(key=lambda node: -node["score"])
    if len(scored) > top_n + 1 and _answers(scored[:top_n]) and fault("sorted_the_wrong_way"):
        scored.reverse()
    if _answers(scored[:1]) and fault("best_match_dropped"):
        scored = [node for node in scored if not holds(library.window(node["id_"]), truth())]
    return {"nodes": scored[:top_n]}


@step("tool", reads=["KeywordRerank.postprocess_nodes"])
@named("DocumentStore.get_windows")
def widen(node_ids: list[str]) -> dict[str, str]:
    chores.flaky()
    windows = {node: library.window(node) for node in node_ids}
    if rng := fault("store_returns_other_text"):
        shift = rng.randint(8, 40)
        return {node: library.window(library.sentences[library.sentences.index(library.at(node)) - shift].id)
                for node in node_ids}  # fmt: skip
    if (figure := re.search(r"\d+", truth())) and (rng := fault("store_has_old_revision")):
        old = truth().replace(figure[0], other_number(figure[0], rng), 1)
        return {node: text.replace(truth(), old) for node, text in windows.items()}
    return windows


@step("prompt", reads=["QueryCleaner.run", "DocumentStore.get_windows"])
@named("PromptTemplate.format")
def fill(query_str: str, chunks: list[str]) -> str:
    context = "\n\n".join(chunks)
    if (place := context.find(truth())) > 60 and (rng := fault("context_cut_to_budget")):
        context = context[: rng.randint(place // 2, place - 5)]
    if fault("context_left_unfilled"):
        context = "{context_str}"
    if rng := fault("question_of_other_request"):
        query_str = rng.choice(library.questions).text
    return TEMPLATE.format(context_str=context, query_str=query_str)


@step("llm", reads=["PromptTemplate.format"])
@named("HuggingFaceLLM.complete")
def complete(prompt: str) -> dict[str, Any]:
    if decoy("model_still_loading"):
        raise TimeoutError("model server is still loading weights")
    if fault("empty_completion"):
        text = ""
    elif fault("answered_from_memory"):
        text = local_model.complete(prompt.splitlines()[-1])
    else:
        text = local_model.complete(prompt)
    meter(local_model.NAME, text)
    return {"text": text, "additional_kwargs": {}}


@step("parser", reads=["HuggingFaceLLM.complete", "KeywordRerank.postprocess_nodes"])
@named("CitationFormatter.format")
def cite(completion: str, sources: list[dict[str, Any]]) -> str:
    answer = completion.strip().rstrip(".")
    if re.search(r"\d", answer) and fault("figures_stripped_as_footnotes"):
        answer = re.sub(r"\[?\d+\]?", "", answer).strip()
    if sources and fault("title_sent_as_answer"):
        answer = sources[0]["collection"]
    pages = dict.fromkeys(f"{source['collection']}, p. {source['page']}" for source in sources)
    return f"{answer[:1].upper()}{answer[1:]}\n\nSources: {'; '.join(pages)}"


@step("cache", reads=["QueryCleaner.run", "CitationFormatter.format"])
@named("SemanticCache.store")
def remember(query_str: str, response: str) -> dict[str, Any]:
    if decoy("cache_full"):
        return {"stored": False, "error": "OOM command not allowed when used memory > 'maxmemory'"}
    return {"stored": True, "ttl": 86400}


@step("chain")
@named("ResponseSynthesizer.synthesize")
def synthesize(query_str: str, nodes: list[Node]) -> str:
    windows = chores.retry(widen, [node["id_"] for node in nodes])
    completion = chores.retry(complete, fill(query_str, list(windows.values())))
    return cite(completion["text"], [node["metadata"] for node in nodes])


@step("chain")
@named("QueryEngine.query")
def query(message: str) -> str:
    question = clean(message)["query_str"]
    with suppress(ConnectionError):
        if (cached := look_up(question))["hit"]:
            return str(cached["response"])
    nodes = chores.retry(retrieve, question, select(question)["collections"], 6)["nodes"]
    if not nodes:
        return NOTHING
    response = synthesize(question, rerank(question, nodes, 2)["nodes"])
    remember(question, response)
    return response


def blame(case: Case, spans: Sequence[Span]) -> Iterator[Span]:
    """The first step to lose the marked sentence, else the model. No one, if the answer got past it by another way."""
    marked, collection, _ = case.sources
    by_name = {span.name: span for span in spans}
    if not (model := by_name.get("HuggingFaceLLM.complete")):
        return
    given: Any = model.input
    if marked in given["prompt"]:
        yield model
    if holds(given["prompt"], case.expected):
        return
    for name in ("CollectionSelector.select", "SentenceRetriever.retrieve", "KeywordRerank.postprocess_nodes"):
        output: Any = by_name[name].output
        if "collections" in output:
            lost = collection not in output["collections"]
        else:
            lost = not any(marked in library.window(node["id_"]) for node in output["nodes"])
            # With the sentence only beside a hit, either this step or the next could be said to have missed it.
            if not lost and all(node["text"] != marked for node in output["nodes"]):
                return
        if lost:
            yield by_name[name]
            return


def cases(data: Path, split: Split) -> Iterator[Case]:
    global library
    library = Library(data)
    for asked in split.half(library.questions):
        message = say(asked.text, TYPED, q=asked.text)
        yield Case({"message": message}, asked.answer, (asked.sentence.text, asked.sentence.collection, asked.id))


PIPELINE = Pipeline(query, cases, judge, blame, questions=255)
