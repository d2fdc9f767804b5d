"""A maritime research assistant that decides each hop from its notes so far, recorded in the manner of LangGraph.

Graph nodes wrap the steps, and the three model roles share one span name. The model steps are scripted: they
understand the question, and take every fact from their own input.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.pipelines import chores
from benchmarks.pipelines import hops_data as register
from benchmarks.pipelines.corpus import holds, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, decoy, fault, step
from benchmarks.pipelines.hops_data import RELATIONS
from benchmarks.pipelines.scripting import heard, meter, named, say

Json = dict[str, Any]
MAX_HOPS = 6
PLANNER = (
    "You research ships and their owners one fact at a time. Reply in JSON with a thought and an action: "
    '"search" with a follow_up question and the entity to look up, or "finish" when the notes are enough.'
)
READER = "Answer the question from the register entries below. If they do not say, reply UNKNOWN.\n\n{context}"
WRITER = "Answer the analyst's question from the research notes. Lead with the answer and be brief."
THOUGHTS = [
    "I need to find {what}.",
    "Next, look up {what}.",
    "The notes don't give {what} yet.",
    "Still missing: {what}.",
]
DONE = ["I can answer now.", "No further searches needed.", "That is as far as the research goes."]
READINGS = ["{v}.", "{v}.", "The entry gives {what} as {v}.", "According to the register, {what} is {v}.", "It's {v}."]
ANSWERS = ["{v}. {trail}", "The answer is **{v}**. {trail}", "That would be {v}.",
           "From the register: {v}.\n\n{trail}", "**{v}**.\n\nHow I got there: {trail}",
           "It's {v}. {trail} Let me know if you need more detail."]  # fmt: skip
SORRY = ["I couldn't establish that from the register.", "Sorry, the entries I found don't say.",
         "Unfortunately my research did not turn up enough to answer this."]  # fmt: skip


class Note(NamedTuple):
    relation: str
    entity: str
    value: str  # Empty if the reader found none.


def _chat(system: str, human: str) -> list[Json]:
    return [{"type": "system", "content": system}, {"type": "human", "content": human}]


def _briefing(question: str, notes: list[Json]) -> str:
    written = "".join(f"\nQ: {note['question']}\nA: {note['answer']}" for note in notes)
    return f"{question}\n\nNotes:{written or ' none yet'}"


def _asked(question: str) -> tuple[str, str]:
    matches = ((name, heard(relation.asked, question)) for name, relation in RELATIONS.items())
    return next((name, found["e"]) for name, found in matches if found)


def _understood(briefing: str) -> tuple[register.Task, list[Note]]:
    notes = []
    for question, answer in re.findall(r"Q: (.*)\nA: (.*)", briefing):
        found = heard(READINGS[2:] + READINGS[:1], answer)
        notes.append(Note(*_asked(question), found["v"] if found else ""))
    return register.tasks()[briefing.partition("\n")[0]], notes


def _reply(content: str, finish_reason: str = "stop") -> Json:
    meter("gpt-4o-mini", content)
    return {"type": "ai", "content": content, "response_metadata": {"finish_reason": finish_reason}}


@step("llm", reads=["update_notes"])
@named("ChatOpenAI")
def plan(messages: list[Json]) -> Json:
    if decoy("model_timed_out"):
        raise TimeoutError("Request timed out.")
    briefing = messages[-1]["content"]
    task, notes = _understood(briefing)
    looping = len(notes) > 1 and notes[-1][:2] == notes[-2][:2]
    finished = len(notes) >= len(task.ships) * len(task.chain) or not all(note.value for note in notes)
    if not looping and (finished or (notes and fault("stopped_early"))):
        return _reply(json.dumps({"thought": say(briefing, DONE), "action": "finish"}))
    ship, hop = divmod(len(notes), len(task.chain))
    if looping or (hop and fault("same_search_repeated")):
        relation, entity, _ = notes[-1]
    else:
        relation, entity = task.chain[hop], notes[-1].value if hop else task.ships[ship]
        if RELATIONS[relation].rival and fault("wrong_follow_up"):
            relation = RELATIONS[relation].rival
        if entity in register.OPERATORS and (rng := fault("bridge_entity_invented")):
            entity = rng.choice([other for other in register.OPERATORS if other != entity])
        if entity in register.OPERATORS and fault("subject_left_vague"):
            entity = "that company"
    thought = say(briefing, THOUGHTS, what=RELATIONS[relation].phrase.format(e=entity))
    follow_up = say(briefing, RELATIONS[relation].asked, e=entity)
    text = json.dumps(
        {"thought": thought, "action": "search", "follow_up": follow_up, "entity": entity}, ensure_ascii=False
    )
    if fault("malformed_json"):
        text = text.replace('", "action"', '" "action"')
    return _reply(say(briefing, ["{text}", "{text}", "```json\n{text}\n```"], text=text))


@step("parser", reads=["ChatOpenAI"])
@named("JsonOutputParser")
def parse(text: str) -> Json:
    if not text.isascii() and fault("accents_garbled"):
        text = text.encode().decode("latin-1")
    parsed: Json = json.loads(text.removeprefix("```json").removesuffix("```"))
    return parsed


@step("retriever", reads=["JsonOutputParser"])
@named("RegisterRetriever")
def search(query: str) -> list[Json]:
    chores.flaky()
    titles = list(register.facts())
    hits = [titles[position] for position, _ in register.index().search(keywords(query), 5)]
    hits.sort(key=lambda title: title != query)
    if fault("entry_not_indexed"):
        hits = hits[1:]
    if fault("nothing_retrieved"):
        hits = []
    found: list[Json] = [
        {"page_content": register.page(title), "metadata": {"title": title, "updated": f"2026-0{len(title) % 2 + 1}"}}
        for title in hits[:4]
    ]
    if query in register.SHIPS and hits and (rng := fault("outdated_entry")):
        earlier = rng.choice([name for name in register.OPERATORS if name not in register.facts()[query].values()])
        found[0] = {
            "page_content": register.page(query, operator=earlier),
            "metadata": {"title": query, "updated": "2019-04"},
        }
    return found


@step("transform", reads=["RegisterRetriever"])
@named("trim_documents")
def trim(documents: list[Json]) -> list[Json]:
    if len(documents) > 2 and fault("best_entry_dropped"):
        return documents[-2:]
    if fault("entries_cut_short"):
        return [document | {"page_content": document["page_content"][:80]} for document in documents[:2]]
    return documents[:2]


@step("prompt", reads=["JsonOutputParser", "trim_documents"])
@named("ChatPromptTemplate")
def reading_prompt(question: str, documents: list[Json]) -> Json:
    entries = [f"## {document['metadata']['title']}\n{document['page_content']}" for document in documents]
    if fault("metadata_in_place_of_text"):
        entries = [str(document["metadata"]) for document in documents]
    return {"messages": _chat(READER.format(context="\n\n".join(entries)), question)}


@step("llm", reads=["ChatPromptTemplate"])
@named("ChatOpenAI")
def read(messages: list[Json]) -> Json:
    context, question = (message["content"] for message in messages)
    name, entity = _asked(question)
    relation, entries = RELATIONS[name], dict(re.findall(r"## (.*)\n(.*)", context))
    found = heard(relation.stated, entries.get(entity, ""))
    if not found or fault("fact_overlooked"):
        return _reply("UNKNOWN")
    if relation.rival and fault("neighbouring_fact_taken"):
        found = heard(RELATIONS[relation.rival].stated, entries[entity]) or found
    others = [fact for title, text in entries.items() if title != entity and (fact := heard(relation.stated, text))]
    if others and fault("fact_from_other_entry"):
        found = others[0]
    value = found["v"]
    if value[0].isdigit() and (rng := fault("figure_misread")):
        value = other_number(value, rng)
    return _reply(say(context, READINGS, v=value, what=relation.phrase.format(e=entity)))


@step("transform", reads=["update_notes", "JsonOutputParser", "ChatOpenAI"])
@named("update_notes")
def update_notes(notes: list[Json], question: str, answer: str) -> Json:
    if notes and fault("previous_answer_noted"):
        answer = notes[-1]["answer"]
    return {"notes": [*notes, {"question": question, "answer": answer}]}


def _conclusion(task: register.Task, notes: list[Note]) -> str | None:
    if len(task.ships) == 1:
        return notes[-2].value if len(notes) > 1 and fault("intermediate_answer_given") else notes[-1].value
    figures = [int(n.value.replace(",", "")) for n in notes[1::2] if n.value[0].isdigit()]
    if len(figures) != 2:
        return None
    if task.chain[-1] == "founded":
        return task.ships[(figures[1] < figures[0]) != bool(fault("comparison_inverted"))]
    gap = f"{abs(figures[0] - figures[1]):,}"
    return other_number(gap, rng) if (rng := fault("arithmetic_slip")) else gap


@step("llm", reads=["update_notes", "JsonOutputParser"])
@named("ChatOpenAI")
def write(messages: list[Json]) -> Json:
    briefing = messages[-1]["content"]
    task, notes = _understood(briefing)
    complete = len(notes) == len(task.ships) * len(task.chain) and all(note.value for note in notes)
    if not complete or not (value := _conclusion(task, notes)):
        return _reply(say(briefing, SORRY))
    trail = "; ".join(f"{RELATIONS[n.relation].phrase.format(e=n.entity)} is {n.value}" for n in notes)
    text = say(briefing, ANSWERS, v=value, trail=f"{trail[0].upper()}{trail[1:]}.")
    if text.index(value) > 8 and fault("answer_truncated"):
        return _reply(text[: text.index(value)].rstrip("* "), "length")
    return _reply(text)


@step("tool", reads=["update_notes"])
@named("PostgresSaver.put")
def checkpoint(hop: int) -> Json:
    if decoy("checkpoint_failed"):
        raise ConnectionError("server closed the connection unexpectedly")
    if decoy("checkpoint_skipped"):
        return {"saved": False, "error": "lock not available, will save at the next step"}
    return {"saved": True}


@step("chain")
def planner(question: str, notes: list[Json]) -> Json:
    annotate(langgraph_node="planner")
    return parse(chores.retry(plan, _chat(PLANNER, _briefing(question, notes)))["content"])


@step("chain")
def researcher(follow_up: str, entity: str, notes: list[Json]) -> Json:
    annotate(langgraph_node="researcher")
    prompt = reading_prompt(follow_up, trim(chores.retry(search, entity)))
    return update_notes(notes, follow_up, read(prompt["messages"])["content"])


@step("chain")
def writer(question: str, notes: list[Json]) -> Json:
    annotate(langgraph_node="writer")
    return {"answer": write(_chat(WRITER, _briefing(question, notes)))["content"]}


@step("chain")
@named("LangGraph")
def graph(question: str) -> str:
    notes: list[Json] = []
    for hop in range(MAX_HOPS):
        move = planner(question, notes)
        if move["action"] == "finish":
            return str(writer(question, notes)["answer"])
        notes = researcher(move["follow_up"], move["entity"], notes)["notes"]
        with suppress(ConnectionError):
            checkpoint(hop)
    return "Agent stopped due to iteration limit or time limit."


def _solution(task: register.Task) -> str:
    values = [register.follow(ship, task.chain) for ship in task.ships]
    if len(values) == 1:
        return values[0]
    first, second = (int(value.replace(",", "")) for value in values)
    return task.ships[second < first] if task.chain[-1] == "founded" else f"{abs(first - second):,}"


def cases(data: Path, split: Split) -> Iterator[Case]:
    for question in split.half(list(register.tasks())):
        yield Case({"question": question}, _solution(register.tasks()[question]))


def judge(case: Case, answer: str) -> bool | None:
    """The first sentence is the answer. What follows is the working, which names other things too."""
    return holds(answer.partition(".")[0].replace(",", ""), case.expected.replace(",", ""))


PIPELINE = Pipeline(graph, cases, judge, questions=150)
