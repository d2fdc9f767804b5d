"""Conversational RAG over XQuAD: history, condensed question, hybrid search, rerank, packing, citations, guardrail.

It records LangChain documents and OpenAI replies. The scripted reader knows where each of the data set's questions is
answered, and reads whatever stands in that place in its prompt.
"""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import NamedTuple
from zlib import crc32

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import Index, coverage, holds, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step, truth
from benchmarks.pipelines.voice import Json, chat, completion, content, polite, stressed, token

DIMENSIONS = 32
CONDENSE = (
    "Rewrite the user's last message as a standalone question. Do not answer it.\n\n"
    "Example\nUser: Tell me about the Eiffel Tower.\nUser: When was it finished?\n"
    "Standalone question: When was the Eiffel Tower finished?"
)
SYSTEM = (
    "You are Atlas, the reference desk's assistant. Use only the numbered sources and cite them like [1]. "
    "If they do not hold the answer, say so. Keep to 3 sentences.\n\nSources:\n{context}"
)
NAME = re.compile(r"(?<=[a-z] )(?:the )?[A-Z][a-z]+(?: [A-Z][a-z]+)+(?=[ ?])")
PRONOUN = re.compile(r"\bthat one\b")
UNKNOWN = [
    "I couldn't find that in the sources I have.",
    "Unfortunately, the provided articles don't seem to cover this. Could you rephrase?",
    "Hmm, none of these passages answers that, so I'd rather not guess.",
]


class Fact(NamedTuple):
    question: str
    answer: str
    title: str
    place: str  # A pattern for the answer's surroundings.


class Shelf:
    def __init__(self, articles: Sequence[Json]) -> None:
        self.documents: list[Json] = []
        self.facts: list[Fact] = []
        self.sessions: dict[str, list[Json]] = {}
        for article in articles:
            for paragraph in article["paragraphs"]:
                self._add(article["title"], paragraph)
        self.index = Index(document["page_content"] for document in self.documents)

    def _add(self, title: str, paragraph: Json) -> None:
        text = paragraph["context"]
        for piece in re.finditer(r".{260,}?[a-z)]{2}\.(?= [A-Z])|.+", text):
            metadata = {"source": f"kb/{title}.md", "chunk": len(self.documents)}
            self.documents.append({"page_content": piece[0].strip(), "metadata": metadata, "type": "Document"})
            for qa in paragraph["qas"]:
                answer, start = qa["answers"][0]["text"], qa["answers"][0]["answer_start"]
                end = start + len(answer)
                if piece.start() + 16 <= start and end < piece.end() and 2 < len(answer) < 45:
                    after = text[end : min(end + 10, piece.end())]
                    place = f"{re.escape(text[start - 15 : start])}(.{{1,60}}?){re.escape(after)}"
                    self.facts.append(Fact(qa["question"].strip(), answer, title, place))


shelf = Shelf([])


def _vector(text: str, size: int = DIMENSIONS) -> list[float]:
    counts = [0.0] * size
    for word in keywords(text):
        counts[crc32(word[:5].encode()) % size] += 1
    return [round(count / (math.hypot(*counts) or 1), 4) for count in counts]


def _other(answer: str, rng: Random) -> str:
    if re.search("[0-9]", answer):
        return other_number(answer, rng)
    return rng.choice([fact.answer for fact in shelf.facts if fact.answer[0].isupper() == answer[0].isupper()])


@step("memory")
def get_session_history(session_id: str) -> Json:
    if rng := fault("history_of_other_session"):
        session_id = rng.choice([other for other, turns in shelf.sessions.items() if turns])
    return {"session_id": session_id, "messages": shelf.sessions[session_id]}


@step("llm", reads=["get_session_history"])
def condense_question(messages: list[Json]) -> Json:
    question = messages[-1]["content"]
    topics = [found[1] for turn in messages[1:-1] if (found := re.search(r"reading about (.+)\.$", turn["content"]))]
    if PRONOUN.search(question) and topics:
        topic = topics[0] if len(topics) > 1 and fault("wrong_antecedent") else topics[-1]
        question = question if fault("reference_left_unresolved") else PRONOUN.sub(topic, question)
    if topics and fault("earlier_turn_condensed"):
        question = f"What is known about {topics[0]}?"
    return completion(messages, Random(question).choice(["", "", "Standalone question: "]) + question)


@step("embedding", reads=["condense_question"])
def embed_query(text: str) -> list[float]:
    chores.flaky()
    if fault("zero_embedding"):
        return [0.0] * DIMENSIONS
    return _vector(text, 24 if fault("embedding_of_other_model") else DIMENSIONS)


@step("retriever", reads=["condense_question", "embed_query"])
def hybrid_search(query: str, embedding: list[float], k: int) -> list[Json]:
    if len(embedding) != DIMENSIONS:
        raise ValueError(f"expected {DIMENSIONS} dimensions, not {len(embedding)}")
    hits, found = shelf.index.search(keywords(query), 60), []
    for position, bm25 in hits:
        document = shelf.documents[position]
        cosine = sum(a * b for a, b in zip(embedding, _vector(document["page_content"]), strict=True))
        if cosine > 0.1:
            score = round(0.7 * bm25 / (bm25 + 8) + 0.3 * cosine, 4)
            found.append(document | {"metadata": document["metadata"] | {"score": score}})
    found.sort(key=lambda document: -document["metadata"]["score"])
    if found and fault("article_missing_from_index"):
        found = [d for d in found if d["metadata"]["source"] != found[0]["metadata"]["source"]]
    if rng := fault("stale_document"):
        old = _other(truth(), rng)
        found = [d | {"page_content": d["page_content"].replace(truth(), old)} for d in found]
    return [*found[:1], *found[: k - 1]] if decoy("duplicate_document") else found[:k]


@step("reranker", reads=["condense_question", "hybrid_search"])
def rerank(query: str, documents: list[Json], top_n: int) -> Json:
    if decoy("reranker_down"):
        raise ConnectionError("503 Service Unavailable")
    scores = {
        d["page_content"]: (i, round(0.98 * coverage(query, d["page_content"]) ** 2, 4))
        for i, d in enumerate(documents)
    }
    ranked = sorted(scores.values(), key=lambda pair: -pair[1])
    if fault("rerank_ascending"):
        ranked.reverse()
    results = [{"index": i, "relevance_score": score, "document": documents[i]} for i, score in ranked]
    return {"results": results[1 : top_n + 1] if fault("best_match_dropped") else results[:top_n]}


@step("chain", reads=["hybrid_search", "rerank"])
def pack_context(docs: list[Json], max_tokens: int) -> str:
    texts = [f"({d['metadata']['source']}) {d['page_content']}" for d in docs]
    if fault("passages_clipped"):
        texts = [text[:90] for text in texts]
    if fault("last_passage_repeated"):
        texts = texts[-1:] * len(texts)
    while len(texts) > 1 and len("".join(texts)) > 4 * max_tokens:
        texts.pop()
    return "\n\n".join(f"[{i}] {text}" for i, text in enumerate(texts, 1))


@step("prompt", reads=["pack_context", "get_session_history", "condense_question"])
def qa_prompt(context: str, chat_history: list[Json], question: str) -> list[Json]:
    system = SYSTEM if fault("unfilled_template") else SYSTEM.format(context=context)
    if chat_history and fault("previous_message_sent"):
        return [*chat(system), *chat_history[:-1]]
    return [*chat(system), *chat_history, {"role": "user", "content": question}]


def _read(question: str, sources: str) -> tuple[str, str, str] | None:
    """The answer, the words around it and the source's number."""
    wanted = set(keywords(question))
    for fact in (fact for fact in shelf.facts if set(keywords(fact.question)) == wanted):
        for number, text in re.findall(r"^\[(\d)\] \(\S+\) (.*)", sources, re.MULTILINE):
            if found := re.search(fact.place, text):
                before = re.split(r"(?<=[a-z]{2}\.) ", text[: found.start(1)])[-1]
                return found[1], before + found[1] + re.split(r"[.;](?: |$)", text[found.end(1) :])[0], number
    return None


@step("llm", reads=["qa_prompt"])
def generate_answer(messages: list[Json], temperature: float) -> Json:
    chores.flaky()
    rng, read = Random(messages[-1]["content"]), _read(messages[-1]["content"], messages[0]["content"])
    if not read or fault("answer_overlooked"):
        return completion(messages, rng.choice(UNKNOWN))
    answer, sentence, number = read
    if wrong := fault("answer_invented"):
        invented = _other(answer, wrong)
        answer, sentence = invented, sentence.replace(answer, invented)
    if fault("refusal"):
        return completion(messages, "I'm sorry, but I can't assist with that request.")
    shown = stressed(answer, rng)
    forms = [
        f"From what I can tell, the answer is {shown} [{number}].",
        f"According to the knowledge base, it's {shown}. The relevant passage reads: “{sentence}” [{number}]",
        f"{sentence.replace(answer, shown)} [{number}].",
        f"Short answer: {shown}.\n\n> {sentence}\n\nSource: [{number}]",
        f"Going by source [{number}], that would be {shown}, though the article may not be fully up to date.",
    ]
    text = polite(rng.choice(forms), rng)
    if text.index(answer) > 12 and fault("answer_truncated"):
        return completion(messages, text[: text.index(answer)].rstrip("* "), "length")
    return completion(messages, text)


@step("guardrail", reads=["generate_answer"])
def output_guard(llm_output: str) -> Json:
    if fault("harmless_answer_blocked"):
        return {"validation_passed": False, "validated_output": None, "failed": ["toxic_language"]}
    if fault("answer_over_redacted"):
        llm_output = re.sub(r"\d{2,}", "<PHONE_NUMBER>", re.sub(r"[A-Z][a-z]+( [A-Z][a-z]+)+", "<PERSON>", llm_output))
    return {"validation_passed": True, "validated_output": llm_output, "failed": []}


@step("chain")
def conversational_qa(session_id: str, input: str) -> str:
    history, question = get_session_history(session_id)["messages"], input
    if history:
        question = content(condense_question([*chat(CONDENSE), *history, {"role": "user", "content": input}]))
        question = question.removeprefix("Standalone question: ")
    documents: list[Json] = []
    with suppress(ValueError, ConnectionError):
        documents = hybrid_search(question, chores.retry(embed_query, question), k=6)
        documents = [hit["document"] for hit in rerank(question, documents, top_n=3)["results"]] if documents else []
    messages = qa_prompt(pack_context(documents, max_tokens=320), history, question)
    checked = output_guard(content(chores.retry(generate_answer, messages, temperature=0.2)))
    chores.wind_down()
    return checked["validated_output"] or "Sorry, I can't share that answer."


def cases(data: Path, split: Split) -> list[Case]:
    global shelf
    shelf = Shelf(json.loads((data / "xquad" / "xquad.en.json").read_bytes())["data"])
    titles, rng, made = split.half(sorted({fact.title for fact in shelf.facts})), split.rng(), []
    for fact in (fact for fact in shelf.facts if fact.title in titles):
        name, question, session = NAME.search(fact.question), fact.question, token("sess_", fact)
        topics = [title.replace("_", " ") for title in rng.sample(titles, rng.choice([0, 1, 1]))]
        if name:
            question, topics = question.replace(name[0], "that one"), [*topics, name[0]]
        elif rng.random() < 0.35:
            continue
        shelf.sessions[session] = []
        for topic in topics:
            said = rng.choice(["I'm", "Hi, I've been", "For a class I am"]) + f" reading about {topic}."
            reply = rng.choice([f"Happy to help with {topic}. What would you like to know?", "Great topic! Ask away."])
            shelf.sessions[session] += chat("", said, reply)[1:]
        made.append(Case({"session_id": session, "input": question}, fact.answer))
    return rng.sample(made, len(made))


def judge(case: Case, answer: str) -> bool | None:
    return holds(answer, case.expected) or (None if coverage(case.expected, answer) > 0.5 else False)


PIPELINE = Pipeline(conversational_qa, cases, judge, questions=175)
