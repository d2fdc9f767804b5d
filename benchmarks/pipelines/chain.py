"""Multi-hop questions about an invented music encyclopedia, recorded in the manner of DSPy.

A question is split into sub-questions that refer to earlier answers as #1, #2. The model steps are scripted: the
planner knows how each question splits, and the others work from their messages alone.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

from benchmarks.pipelines import chores
from benchmarks.pipelines.chain_data import ALBUMS, ARTICLES, FACTS, INDEX, RELATIONS, alike, slot
from benchmarks.pipelines.corpus import holds, keywords
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, decoy, fault, step
from benchmarks.pipelines.voice import Json, chat, stressed

PATHS = [("producer", "town"), ("producer", "born"), ("band", "formed"), ("band", "singer"), ("label", "founder"),
         ("band", "singer", "town"), ("band", "singer", "born"), ("label", "founder", "town")]  # fmt: skip
CONFUSED = {"producer": "band", "band": "label", "label": "band", "singer": "formed", "founder": "formed",
            "town": "born", "born": "town", "formed": "singer", "released": "label"}  # fmt: skip
UNKNOWN = "unknown"
PLANS: dict[str, list[tuple[str, str]]] = {}


def _marked(**fields: str) -> str:
    return "\n\n".join(f"[[ ## {name} ## ]]\n{value}" for name, value in fields.items())


def _fields(text: str) -> dict[str, str]:
    return {name: value.strip() for name, value in re.findall(r"\[\[ ## (\w+) ## ]]\n(.*?)(?=\[\[ ##|\Z)", text, re.S)}


def _messages(objective: str, output: str, **fields: str) -> list[Json]:
    system = f"Your input fields are: {', '.join(fields)}. Your output fields are: reasoning, {output}. {objective}"
    return chat(system, _marked(**fields))


@step("llm")
def decompose_lm(messages: list[Json]) -> list[str]:
    chores.flaky()
    question = _fields(messages[-1]["content"])["question"]
    rng, plan = Random(question), list(PLANS[question])
    if wrong := fault("plan_about_other_album"):
        plan[0] = (plan[0][0], alike(plan[0][1], wrong))
    if fault("plan_asks_other_relation"):
        plan[-1] = (CONFUSED[plan[-1][0]], plan[-1][1])
    if fault("plan_stops_short"):
        plan.pop()
    lines = [f"{n}. {rng.choice(RELATIONS[key].questions).format(about)}" for n, (key, about) in enumerate(plan, 1)]
    reasoning = rng.choice([
        "This cannot be looked up in one go, so I will split it.",
        f"I need to start from {plan[0][1]} and work outwards.",
        "Let's break the question into simple look-ups, each about a single entity.",
    ])  # fmt: skip
    return [_marked(reasoning=reasoning, sub_questions="\n".join(lines), completed="")]


@step("parser", reads=["decompose_lm"])
def parse_plan(completion: str) -> Json:
    found = re.findall(r"^\d+\. (.+)$", _fields(completion)["sub_questions"], re.M)
    if fault("parser_loses_last_line"):
        found = found[:-1]
    return {"sub_questions": found}


@step("transform", reads=["parse_plan"], reads_all=["parse_finding"])
def bind_references(template: str, answers: list[str]) -> str:
    if "#" in template and fault("reference_left_unbound"):
        return template
    if "#2" in template and fault("reference_to_wrong_hop"):
        template = template.replace("#2", "#1")
    return re.sub(r"#(\d)", lambda number: answers[int(number[1]) - 1], template)


@step("retriever", reads=["bind_references"])
def colbert_search(query: str, k: int) -> list[Json]:
    chores.flaky()
    named = [word for word in keywords(query) if re.search(rf"(?<=\s){word.title()}\b", query)]
    hits = INDEX.search(named or keywords(query), 12)
    if fault("article_not_indexed"):
        hits = hits[1:]
    if fault("no_results"):
        hits = []
    if rng := fault("results_of_other_query"):
        hits = INDEX.search(keywords(rng.choice(list(FACTS))), k)
    passages: list[Json] = [{"pid": i, "long_text": ARTICLES[i], "score": score} for i, score in hits[:k]]
    if passages and (rng := fault("article_vandalised")):
        for value in FACTS[passages[0]["long_text"].split(" | ")[0]][1].values():
            passages[0]["long_text"] = passages[0]["long_text"].replace(value, alike(value, rng))
    if passages and decoy("duplicate_passage"):
        passages.append(passages[-1])
    return passages


@step("prompt", reads=["bind_references", "colbert_search"])
def format_reader(question: str, passages: list[str]) -> list[Json]:
    if fault("first_passage_left_out"):
        passages = passages[1:]
    if fault("passages_cut"):
        passages = [passage[:56] for passage in passages]
    context = "\n".join(f"[{n}] «{passage}»" for n, passage in enumerate(passages, 1)) or "N/A"
    objective = f"Answer from the context with a short factoid, or '{UNKNOWN}'."
    return _messages(objective, "answer", context=context, question=question)


@step("llm", reads=["format_reader"])
def reader_lm(messages: list[Json]) -> list[str]:
    chores.flaky()
    fields, rng = _fields(messages[-1]["content"]), Random(str(messages))
    asked = ((key, slot(relation.questions, fields["question"])) for key, relation in RELATIONS.items())
    key, subject = next((key, subject) for key, subject in asked if subject is not None)
    passages = re.findall(r"\[(\d)] «(.+?) \| (.*?)»", fields["context"])
    found = [(n, title, value) for n, title, text in passages if (value := slot(RELATIONS[key].sentences, text))]
    fitting = [each for each in found if each[1] == subject]
    others = [each for each in found if each[1] != subject]
    if fitting and others and fault("read_from_wrong_passage"):
        fitting = others
    if not fitting or fault("reader_gives_up"):
        reasoning = rng.choice([f"The context does not say this about {subject}.", "None of the passages covers this."])
        return [_marked(reasoning=reasoning, answer=UNKNOWN, completed="")]
    number, _, value = fitting[0]
    if wrong := fault("reader_invents_answer"):
        value = alike(value, wrong)
    phrase = RELATIONS[key].phrase.format(subject)
    reasoning = rng.choice([
        f"Passage [{number}] gives {phrase} as {value}.",
        f"According to the context, {phrase} is {value}.",
        f"The question asks for {phrase}. The relevant passage says {value}.",
        f"The entry on {subject} states this directly.",
    ])  # fmt: skip
    return [_marked(reasoning=reasoning, answer=value, completed="")]


@step("parser", reads=["reader_lm"])
def parse_finding(completion: str) -> Json:
    fields = _fields(completion)
    if " " in fields["answer"] and fault("parser_keeps_first_word"):
        fields["answer"] = fields["answer"].split()[0]
    return {"reasoning": fields["reasoning"], "answer": fields["answer"]}


@step("llm", reads_all=["bind_references", "parse_finding"])
def conclude_lm(messages: list[Json]) -> list[str]:
    fields, rng = _fields(messages[-1]["content"]), Random(str(messages))
    values = re.findall(r"^A: (.*)$", fields["findings"], re.M)
    value = values[-1] if values else UNKNOWN
    reasoning = rng.choice([f"The findings lead to {', then '.join(values)}.", "The findings can simply be combined."])
    if "apart" in fields["question"]:
        years = [int(each) for each in values if each.isdigit()]
        value = UNKNOWN
        if len(years) == 2:
            gap = abs(years[0] - years[1]) + (rng.choice([1, 2, 10]) if fault("subtraction_slip") else 0)
            value, reasoning = f"{gap} years", f"One came out in {years[0]} and the other in {years[1]}."
    elif len(values) > 1 and fault("intermediate_given_as_answer"):
        value = values[-2]
    elif wrong := fault("conclusion_ignores_findings"):
        value = alike(value, wrong)
    frames = ["{}", "{}.", "The answer is {}.", "Based on the findings, it's {}.", "That would be {}."]
    answer = rng.choice(frames).format(stressed(value, rng))
    if value == UNKNOWN:
        reasoning = "A piece of information is missing."
        answer = rng.choice(["I couldn't determine that from the sources.", "The findings are not enough to say."])
    if fault("token_limit_reached"):
        annotate(finish_reason="length")
        return [_marked(reasoning=reasoning[:18])]
    return [_marked(reasoning=reasoning, answer=answer, completed="")]


@step("parser", reads=["conclude_lm"])
def parse_conclusion(completion: str) -> Json:
    fields = _fields(completion)
    return {"reasoning": fields["reasoning"], "answer": fields.get("answer", "")}


@step("tool")
def log_prediction(experiment: str) -> Json:
    if decoy("tracking_server_down"):
        raise ConnectionError("tracking server returned 503 Service Unavailable")
    return {"logged": True}


@step("chain")
def hop_forward(number: int, question: str) -> str:
    passages = [hit["long_text"] for hit in chores.retry(colbert_search, question, 3)]
    return str(parse_finding(chores.retry(reader_lm, format_reader(question, passages))[0])["answer"])


@step("chain")
def multihop_forward(question: str) -> str:
    objective = "Split the question into numbered look-ups. Write #n for the answer to look-up n."
    plan = parse_plan(chores.retry(decompose_lm, _messages(objective, "sub_questions", question=question))[0])
    answers: list[str] = []
    findings = []
    for number, template in enumerate(plan["sub_questions"], 1):
        bound = bind_references(template, list(answers))
        answers.append(hop_forward(number, bound))
        findings.append(f"Q: {bound}\nA: {answers[-1]}")
        if answers[-1] == UNKNOWN:
            break
    messages = _messages("Answer the question briefly.", "answer", question=question, findings="\n".join(findings))
    answer = parse_conclusion(conclude_lm(messages)[0])["answer"]
    with suppress(ConnectionError):
        log_prediction("music-qa")
    return str(answer)


def _bridge(album: str, path: tuple[str, ...], rng: Random) -> tuple[str, str]:
    phrase = rng.choice([album, f'"{album}"', f"the album {album}"])
    for key in path[:-1]:
        phrase = RELATIONS[key].phrase.format(phrase)
    question, value = rng.choice(RELATIONS[path[-1]].questions).format(phrase), album
    question = rng.choice([question, question, question.lower(), f"Pub quiz: {question}", question.rstrip("?")])
    for key in path:
        value = FACTS[value][1][key]
    PLANS[question] = [(key, f"#{hop}" if hop else album) for hop, key in enumerate(path)]
    return question, value


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng, albums = split.rng(), split.half(ALBUMS)
    pairs = [_bridge(album, path, rng) for album in albums for path in PATHS]
    for first, second in zip(albums * 2, albums[1:] + albums[:1] + albums[2:] + albums[:2], strict=True):
        question = f"How many years apart were {first} and {second} released?"
        PLANS[question] = [("released", first), ("released", second)]
        if (gap := abs(int(FACTS[first][1]["released"]) - int(FACTS[second][1]["released"]))) > 1:
            pairs.append((question, f"{gap} years"))
    rng.shuffle(pairs)
    return (Case({"question": question}, answer) for question, answer in pairs)


PIPELINE = Pipeline(multihop_forward, cases, judge=lambda case, answer: holds(answer, case.expected), questions=155)
