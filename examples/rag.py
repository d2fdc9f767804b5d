"""Answers questions from the shop's help centre: rewrite, search, rerank, build a prompt, read.

The search is BM25. The "model" is an extractive reader, which retells the prompt's best matching sentence.
"""

import math
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import TypedDict

import tracelens_client as tl
from examples.faults import Fault, with_another_number
from examples.voice import chatty
from examples.words import keywords, overlap, sentences, stems
from tracelens_client.messages import Message

INSTRUCTIONS = "Answer the customer's question from these help centre passages only."
NO_ANSWER = "I could not find that in the help centre."
K1, B = 1.2, 0.75  # The usual BM25 constants.


class Passage(TypedDict):
    id: str
    content: str
    score: float


@tl.traced("help_centre", component_key="rag")
def answer(question: str) -> str:
    query = rewrite(question)
    try:
        found = search(query, replica="primary")
    except TimeoutError:
        found = search(query, replica="standby")
    return read(build_prompt(question, rerank(question, found)))


@tl.traced(type="transform", component_key="rag.rewrite")
def rewrite(question: str) -> str:
    return " ".join(question.lower().split()[:3] if Fault.LOST_SUBJECT.is_on else keywords(question))


@tl.traced(type="retriever", component_key="rag.search")
def search(query: str, replica: str) -> list[Passage]:
    if Fault.RETRY.is_on and replica == "primary":
        raise TimeoutError("the primary index did not answer in time")
    found = [Passage(id=id, content=text, score=round(_bm25(query, id), 3)) for id, text in _corpus().items()]
    best = sorted(found, key=lambda passage: -passage["score"])[:4]
    if Fault.STALE_INDEX.is_on:
        for passage in best:
            passage["content"] = " ".join(map(with_another_number, sentences(passage["content"])))
    return best


@tl.traced(type="reranker", component_key="rag.rerank")
def rerank(question: str, passages: list[Passage]) -> list[Passage]:
    """Prefers a passage that has the question's words together in one sentence."""
    scored = [
        Passage(
            id=p["id"], content=p["content"], score=round(max(overlap(question, s) for s in sentences(p["content"])), 3)
        )
        for p in passages
    ]
    ranked = sorted(scored, key=lambda passage: -passage["score"])
    return ranked[1:3] if Fault.DROPPED_PASSAGE.is_on else ranked[:2]


@tl.traced(type="prompt", component_key="rag.prompt")
def build_prompt(question: str, passages: list[Passage]) -> list[Message]:
    context = "\n".join(passage["content"] for passage in passages)
    if Fault.CUT_CONTEXT.is_on:
        context = " ".join(context.split()[:4])
    return [tl.system_message(f"{INSTRUCTIONS}\n\n{context}"), tl.human_message(question)]


@tl.traced(type="llm", component_key="rag.read", model="extractive-reader", attributes={"finish_reason": "stop"})
def read(messages: list[Message]) -> str:
    context, question = messages[0]["content"].removeprefix(INSTRUCTIONS), messages[-1]["content"]
    best = max(sentences(context), key=lambda sentence: overlap(question, sentence))
    reply = best if overlap(question, best) and best.endswith(".") else NO_ANSWER
    reply = chatty(with_another_number(reply) if Fault.INVENTED_NUMBER.is_on else reply, question)
    # This reader's tokens are words.
    words_read = sum(len(message["content"].split()) for message in messages)
    tl.current_span().set_usage(input_tokens=words_read, output_tokens=len(reply.split()), cost=0)
    return reply


@cache
def _corpus() -> dict[str, str]:
    text = Path(__file__).with_name("help_centre.md").read_text(encoding="utf-8")
    return {title.lower().replace(" ", "-"): body for title, body in re.findall(r"## (.+)\n\n(.+)", text)}


@cache
def _index() -> dict[str, Counter[str]]:
    return {id: Counter(stems(text)) for id, text in _corpus().items()}


def _bm25(query: str, id: str) -> float:
    index = _index()
    length = index[id].total() * len(index) / sum(counts.total() for counts in index.values())
    score = 0.0
    for stem in stems(query):
        holders, count = sum(stem in counts for counts in index.values()), index[id][stem]
        rarity = math.log(1 + (len(index) - holders + 0.5) / (holders + 0.5))
        score += rarity * count * (K1 + 1) / (count + K1 * (1 - B + B * length))
    return score
