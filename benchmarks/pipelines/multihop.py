"""Answers chained questions about an invented world, in four languages: plan, then search and read once per hop.

The model steps are scripted, and work from their input alone.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, fault, step, truth


class Wording(NamedTuple):
    fact: str
    question: str
    phrase: str


class Language(NamedTuple):
    relations: dict[str, Wording]
    names: dict[str, tuple[str, str, str]]  # For each kind of thing: first parts, second parts, and how they join.
    filler: str
    unknown: str
    reply: str


# What each relation leads from and to.
RELATIONS = {
    "employer": ("person", "company"),
    "seat": ("company", "city"),
    "mayor": ("city", "person"),
    "founded": ("city", "year"),
}
CHAINS = [("employer", "seat"), ("seat", "mayor"), ("seat", "founded"), ("employer", "seat", "founded"),
          ("employer", "seat", "mayor"), ("seat", "mayor", "employer")]  # fmt: skip
LANGUAGES = {
    "en": Language(
        {
            "employer": Wording("{s} works for {o}.", "Which company employs {s}?", "the employer of {s}"),
            "seat": Wording("{s} is based in {o}.", "In which city is {s} based?", "the home city of {s}"),
            "mayor": Wording("The mayor of {s} is {o}.", "Who is the mayor of {s}?", "the mayor of {s}"),
            "founded": Wording("{s} was founded in {o}.", "When was {s} founded?", "the founding year of {s}"),
        },
        {
            "person": ("Ada Basil Cora Dev Elena Farid Greta", "Okafor Lindqvist Marsh Petrov Quill Rahman", "{} {}"),
            "company": ("Norvex Altura Brightwell Corvid Dunmore Ember", "Labs Freight Foods Optics Mills", "{} {}"),
            "city": ("Ash Bram Cold Elder Fern", "ford wick haven mouth", "{}{}"),
        },
        " The register last checked this entry {n} days ago.",
        "I could not find that in the sources.",
        "The answer is {}.",
    ),
    "de": Language(
        {
            "employer": Wording("{s} arbeitet bei {o}.", "Bei wem arbeitet {s}?", "der Firma von {s}"),
            "seat": Wording("{s} hat den Sitz in {o}.", "Wo hat {s} den Sitz?", "dem Sitz von {s}"),
            "mayor": Wording("{s} wird von {o} regiert.", "Von wem wird {s} regiert?", "dem Oberhaupt von {s}"),
            "founded": Wording("{s} wurde {o} gegründet.", "Wann wurde {s} gegründet?", "dem Gründungsjahr von {s}"),
        },
        {
            "person": ("Jürgen Anke Björn Dörte Emil Frauke Götz", "Weiß Krüger Öztürk Brandt Vogel Huber", "{} {}"),
            "company": ("Rheintal Falken Südwind Tannen Löwen Kranich", "Werke Verlag Bau Logistik Chemie", "{} {}"),
            "city": ("Alten Grün Mühl Rosen Stein", "bach hausen feld brück", "{}{}"),
        },
        " Der Eintrag ist vor {n} Tagen geprüft worden.",
        "Dazu steht nichts in den Quellen.",
        "Die Antwort lautet {}.",
    ),
    "ru": Language(
        {
            "employer": Wording("{s} работает в фирме {o}.", "Где работает {s}?", "фирма, где работает {s}"),
            "seat": Wording("{s} находится в городе {o}.", "Где находится {s}?", "город, где находится {s}"),
            "mayor": Wording("Мэр города {s} — {o}.", "Кто мэр города {s}?", "мэр, которого выбрал {s}"),
            "founded": Wording("{s} основан в {o} году.", "Когда основан {s}?", "год, когда основан {s}"),
        },
        {
            "person": ("Иван Пётр Олег Юрий Глеб Антон Марк", "Соколов Орлов Зайцев Белов Громов Титов", "{} {}"),
            "company": ("Север Волга Урал Нева Алтай Байкал", "Сталь Транс Хлеб Связь Строй", "{}{}"),
            "city": ("Бело Красно Ново Старо Зелено", "горск речинск морск озёрск", "{}{}"),
        },
        " Запись проверена {n} дней назад.",
        "В источниках этого нет.",
        "Ответ: {}.",
    ),
    "zh": Language(
        {
            "employer": Wording("{s}就职于{o}。", "{s}就职于哪家公司？", "{s}的雇主"),
            "seat": Wording("{s}的总部位于{o}。", "{s}的总部位于哪里？", "{s}的总部所在地"),
            "mayor": Wording("{s}的市长是{o}。", "{s}的市长是谁？", "{s}的市长"),
            "founded": Wording("{s}始建于{o}年。", "{s}始建于哪一年？", "{s}的建城年份"),
        },
        {
            "person": ("王 李 张 陈 赵 周 吴", "明远 秀兰 志强 雨婷 建华 晓峰", "{}{}"),
            "company": ("华星 远航 金桥 蓝海 天成 瑞丰", "科技 物流 食品 光电 纺织", "{}{}"),
            "city": ("青 白 临 安 永", "江城 山城 湖城 川城", "{}{}"),
        },
        "该条目于{n}天前核对。",
        "资料中没有相关信息。",
        "答案是{}。",
    ),
}
OPENINGS = {"en": "Tell me {}.", "de": "Ich suche nach {}.", "ru": "Нужно узнать: {}.", "zh": "请告诉我{}。"}


@cache
def names(code: str, kind: str) -> list[str]:
    if kind == "year":
        return [str(year) for year in range(1120, 1890, 7)]
    first, second, joined = LANGUAGES[code].names[kind]
    return [joined.format(*parts) for parts in product(first.split(), second.split())]


@cache
def facts(code: str) -> dict[tuple[str, str], str]:
    rng = Random(code)
    return {
        (relation, subject): rng.choice(names(code, target))
        for relation, (source, target) in RELATIONS.items()
        for subject in names(code, source)
    }


@cache
def library(code: str) -> list[str]:
    language, rng = LANGUAGES[code], Random(code)
    return [
        language.relations[relation].fact.format(s=subject, o=value) + language.filler.format(n=rng.randint(5, 90))
        for (relation, subject), value in facts(code).items()
    ]


def _match(template: str, text: str) -> re.Match[str] | None:
    return re.match(re.escape(template).replace(r"\{s\}", "(?P<s>.+?)").replace(r"\{o\}", "(?P<o>.+?)"), text)


@cache
def _pairs(text: str) -> frozenset[str]:
    return frozenset(text[i : i + 2] for i in range(len(text) - 1))


def _asked(code: str, question: str) -> tuple[str, str]:
    """The relation and the subject of a one-hop question."""
    found = ((name, _match(wording.question, question)) for name, wording in LANGUAGES[code].relations.items())
    return next(((name, match["s"]) for name, match in found if match), ("employer", question))


def _another(code: str, kind: str, name: str, rng: Random) -> str:
    return rng.choice([other for other in names(code, kind) if other != name])


@step("llm")
def plan(task: str, locale: str) -> str:
    relations = LANGUAGES[locale].relations
    before, after = OPENINGS[locale].split("{}")
    subject, chain = task.removeprefix(before).removesuffix(after), list[str]()
    while outer := next((n for n, w in relations.items() if _match(w.phrase + "\n", subject + "\n")), None):
        before, after = relations[outer].phrase.split("{s}")
        subject, chain = subject.removeprefix(before).removesuffix(after), [outer, *chain]
    if rng := fault("plan_names_wrong_entity"):
        subject = _another(locale, RELATIONS[chain[0]][0], subject, rng)
    if fault("plan_skips_step"):
        chain.pop()
    steps = [relations[name].question.format(s=f"#{hop}" if hop else subject) for hop, name in enumerate(chain)]
    text = json.dumps({"steps": steps}, ensure_ascii=False)
    return text[:-9] if fault("malformed_json") else text


@step("parser", reads=["plan"])
def parse_plan(text: str) -> list[str]:
    steps: list[str] = json.loads(text)["steps"]
    return steps[:-1] if fault("parser_drops_item") else steps


@step("prompt", reads=["parse_plan", "read"])
def fill(template: str, known: list[str]) -> str:
    if known and fault("unfilled_template"):
        return re.sub(r"#\d", "{previous_answer}", template)
    if len(known) > 1 and fault("stale_variable"):
        known = [known[0]] * len(known)
    return re.sub(r"#(\d)", lambda slot: known[int(slot[1]) - 1], template)


@step("retriever", reads=["fill"])
def lookup(query: str, locale: str) -> list[dict[str, Any]]:
    chores.flaky()
    asked, texts = _pairs(query), library(locale)
    relation, subject = _asked(locale, query)
    fact = LANGUAGES[locale].relations[relation].fact
    scores = [(len(asked & _pairs(text)) / len(asked) + bool(_match(fact, text))) / 2 for text in texts]
    best = sorted(range(len(texts)), key=lambda i: -scores[i])[:4]
    hits = [{"id": f"{locale}-{i}", "text": texts[i], "score": round(scores[i], 3)} for i in best]
    if fault("empty_results"):
        return []
    if fault("passage_not_indexed"):
        return [hit for hit in hits if subject not in str(hit["text"])]
    if (value := facts(locale).get((relation, subject))) and (rng := fault("document_changed")):
        hits[0]["text"] = texts[best[0]].replace(value, _another(locale, RELATIONS[relation][1], value, rng))
    return hits[:3]


@step("llm", reads=["fill", "lookup"])
def read(question: str, passages: list[str], locale: str) -> str:
    relation, subject = _asked(locale, question)
    found = [match for text in passages if (match := _match(LANGUAGES[locale].relations[relation].fact, text))]
    if not found or fault("refusal"):
        return LANGUAGES[locale].unknown
    # Like a small model, it answers from the nearest passage when none is about the subject.
    answer = next((match for match in found if match["s"] == subject), found[0])["o"]
    if fault("wrong_passage_used"):
        return found[-1]["o"]
    if rng := fault("invented_answer"):
        return _another(locale, RELATIONS[relation][1], answer, rng)
    return answer


@step("agent")
def research(template: str, known: list[str], locale: str) -> str:
    question = fill(template, known)
    return read(question, [hit["text"] for hit in chores.retry(lookup, question, locale)], locale)


@step("llm", reads_all=["read"])
def conclude(task: str, findings: list[str], locale: str) -> str:
    answer = findings[-1]
    if answer == LANGUAGES[locale].unknown:
        return answer
    if fault("intermediate_result_given"):
        answer = findings[0]
    if answer == truth() and answer.isdigit() and (rng := fault("number_changed")):
        answer = other_number(answer, rng)
    return LANGUAGES[locale].reply.format(answer)


@step("agent")
def investigate(task: str, locale: str) -> str:
    chores.warm_up()
    known: list[str] = []
    for template in parse_plan(plan(task, locale)):
        known = [*known, research(template, known, locale)]
        if known[-1] == LANGUAGES[locale].unknown:
            break
    return conclude(task, known, locale)


def cases(data: Path, split: Split) -> Iterator[Case]:
    questions = [(c, chain, name) for c in LANGUAGES for chain in CHAINS for name in names(c, RELATIONS[chain[0]][0])]
    for code, chain, name in split.half(questions):
        phrase = answer = name
        for relation in chain:
            phrase = LANGUAGES[code].relations[relation].phrase.format(s=phrase)
            answer = facts(code)[relation, answer]
        yield Case({"task": OPENINGS[code].format(phrase), "locale": code}, answer)


PIPELINE = Pipeline(investigate, cases, judge=lambda case, answer: case.expected in answer)
