"""A research assistant: a plan of sub-questions, a searcher and reader for each in parallel, then a synthesis.

It records web search results, scraped pages and JSON written as text. The institutions are invented, and the scripted
models work from their input alone.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import Index, holds, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step
from benchmarks.pipelines.voice import Json, figure, figures, polite, states, stressed

TOWNS = ["Ashgrove", "Belmarsh", "Caldwick", "Dunhaven", "Eastmere", "Farrowdale", "Glenarth", "Holloway", "Ironby",
         "Jesmund", "Kestrelton", "Larkhill", "Merriden", "Northwold", "Oakhurst", "Pellam", "Quarrow",
         "Redmoor"]  # fmt: skip
KINDS = ["Observatory", "Conservatory", "Maritime Museum", "Botanic Garden", "Polytechnic", "Athenaeum"]
NAME = re.compile(rf"(?:{'|'.join(TOWNS)}) (?:{'|'.join(KINDS)})")
FOUNDED = re.compile(r"(?:founded in|opened its doors in|dates back to) (\d{4})")
STAFF = re.compile(r"(?:employs|staff of|payroll lists) ([\d,]*\d)")
PLANNER = (
    "Break the question into independent sub-questions. Reply with JSON.\n"
    'Example: "Is Oslo bigger than Bergen?" -> {"sub_questions": ["Population of Oslo?", "Population of Bergen?"]}'
)


class Place(NamedTuple):
    founded: int
    staff: int
    page: str
    in_news: bool


@cache
def places() -> dict[str, Place]:
    rng, made = Random(0), {}
    for (town, kind), year in zip(product(TOWNS, KINDS), rng.sample(range(1760, 1960), 108), strict=True):
        name, staff = f"{town} {kind}", rng.randint(120, 2400)
        page = (
            f"Home | Visit | About | Donate\n\n# {name}\n\nWe use cookies to improve your experience.\n\n"
            f"The {name} is among the best-loved institutions of its county, and welcomes guests all year round.\n\n"
            f"## History\nIt {rng.choice(['was founded in', 'opened its doors in', 'dates back to'])} {year}, thanks "
            f"to a bequest. After a fire, the main hall was rebuilt in {year + rng.randint(12, 60)}.\n\n## Today\n"
            f"{rng.choice(['It employs', 'It has a staff of', 'Its payroll lists'])} {staff:,} people, helped by "
            f"{rng.randint(15, 99)} volunteers.\n\n© 2026 All rights reserved."
        )
        made[name] = Place(year, staff, page, rng.random() < 0.8)
    return made


@cache
def index() -> Index:
    return Index(places())


def _url(name: str) -> str:
    return f"https://heritage.example/{name.lower().replace(' ', '-')}"


@step("llm")
def plan(instructions: str, topic: str) -> str:
    names, rng = NAME.findall(topic), Random(topic)
    about_staff = "people" in topic
    if fault("sub_question_left_out"):
        names.pop()
    if wrong := fault("sub_question_about_other_entity"):
        names[-1] = wrong.choice([n for n in places() if n not in names and n[:4] == names[-1][:4]])
    if fault("sub_questions_ask_other_thing"):
        about_staff = not about_staff
    staff = ["How many people work at the {}?", "What is the headcount of the {}?"]
    form = rng.choice(staff if about_staff else ["When was the {} founded?", "In what year was the {} established?"])
    text = json.dumps({"sub_questions": [form.format(name) for name in names]}, indent=rng.choice([None, 2]))
    return rng.choice([text, f"```json\n{text}\n```", f"I'll look each one up separately.\n\n{text}"])


@step("parser", reads=["plan"])
def parse_plan(raw: str) -> list[str]:
    questions: list[str] = json.loads(raw[raw.index("{") : raw.rindex("}") + 1])["sub_questions"]
    return questions[1:] if fault("parser_drops_item") else questions


@step("llm", reads=["parse_plan"])
def write_search_query(sub_question: str) -> str:
    name, rng = NAME.findall(sub_question)[0], Random(sub_question)
    if fault("query_loses_subject"):
        name = name.split(" ", 1)[1].lower()
    terms = ["founding year", "history"] if re.search("founded|year", sub_question) else ["employees", "staff size"]
    return rng.choice(["{} {}", '"{}" {}']).format(name, rng.choice(terms))


@step("tool", reads=["write_search_query"])
def web_search(q: str, vertical: str) -> Json:
    chores.flaky()
    hits = [(list(places())[i], score) for i, score in index().search(keywords(q), 4)]
    if vertical == "news" and not places()[hits[0][0]].in_news:
        return {"query": q, "results": []}
    hits = hits[1:] if fault("best_result_missing") else hits[:3]
    results = [
        {"title": f"{name} - About us", "url": _url(name), "snippet": places()[name].page.split("\n\n")[3][:90] + "…",
         "score": round(score / (score + 2), 3)}
        for name, score in hits
    ]  # fmt: skip
    return {"query": q, "results": results}


@step("chain", reads=["web_search"])
def pick_source(results: list[Json]) -> str:
    return str(results[-1 if fault("worst_result_picked") else 0]["url"])


@step("tool", reads=["pick_source"])
def scrape(url: str, render_js: bool) -> Json:
    if not render_js and decoy("blocked_then_rendered"):
        return {"status_code": 403, "markdown": "Access denied"}
    page = next(place.page for name, place in places().items() if _url(name) == url)
    if fault("bot_wall_as_page"):
        page = "Just a moment...\n\nChecking your browser. Enable JavaScript and cookies to continue."
    if fault("page_half_loaded"):
        page = page[: page.find("## History")] + "Loading…"
    return {"status_code": 200, "markdown": page}


@step("transform", reads=["scrape"])
def clean_page(markdown: str) -> str:
    blocks = [block for block in markdown.split("\n\n") if not re.match("Home|We use cookies|©", block)]
    if fault("cleaner_drops_content"):
        blocks = [block for block in blocks if not block.startswith("##")]
    return "\n".join(blocks)


@step("llm", reads=["parse_plan", "clean_page"])
def take_notes(sub_question: str, page_text: str) -> str:
    about_age, rng = bool(re.search("founded|year", sub_question)), Random(sub_question)
    found, name = (FOUNDED if about_age else STAFF).search(page_text), NAME.findall(sub_question)[0]
    if not found or name not in page_text or fault("answer_overlooked"):
        return rng.choice(["The page doesn't say.", f"I could not find this for the {name} in the text provided."])
    value = found[1]
    if fault("neighbouring_figure_read"):
        value = re.findall(r"rebuilt in (\d+)" if about_age else r"helped by (\d+)", page_text)[0]
    if wrong := fault("figure_miscopied"):
        value = other_number(value, wrong)
    age = [f"The {name} was established in {value}.", f"{name}: founded **{value}**, per its own site."]
    staff = [f"The {name} has {value} employees.", f"{name} reports a workforce of {value}, not counting volunteers."]
    return rng.choice(age if about_age else staff)


def _researcher(number: int) -> Callable[[str], str]:
    def research(sub_question: str) -> str:
        query = write_search_query(sub_question)
        results = (
            chores.retry(web_search, query, "news")["results"] or chores.retry(web_search, query, "all")["results"]
        )
        url = pick_source(results)
        page = scrape(url, render_js=False)
        page = page if page["status_code"] == 200 else scrape(url, render_js=True)
        return take_notes(sub_question, clean_page(page["markdown"]))

    research.__name__ = research.__qualname__ = f"researcher_{number}"
    return step("agent", reads=["parse_plan"], parallel=[research.__name__])(research)


RESEARCHERS = [_researcher(number) for number in (1, 2, 3)]


@step("chain", reads_all=["take_notes"])
def merge_findings(notes: list[str]) -> str:
    if fault("branch_overwritten"):
        notes = [notes[-1], *notes[1:]]
    return "\n".join(f"[{i}] {note}" for i, note in enumerate(notes, 1))


@step("llm", reads=["merge_findings"])
def synthesize(topic: str, findings: str) -> str:
    rng, notes = Random(topic), [line[4:] for line in findings.splitlines()]
    useful = [note for note in notes if figures(note) and ("people" in topic) != bool(re.search("establ|found", note))]
    known = {NAME.findall(note)[0]: int(figures(note)[0]) for note in useful}
    if set(known) != set(NAME.findall(topic)):
        return rng.choice(["My research was inconclusive: I lack a figure that I need.", "I can't say for certain."])
    basis = rng.choice(
        ["", "\n\n" + "\n".join(f"- {n}: {v} [{i}]" for i, (n, v) in enumerate(known.items(), 1)) + "\n"]
    )
    if "Which" in topic:
        name = (max if fault("comparison_reversed") else min)(known, key=lambda name: known[name])
        verdict = rng.choice(["The {} came first.", "It appears that the {} is the older institution."])
        return polite(verdict.format(stressed(name, rng)) + basis, rng)
    values = list(known.values())
    result = sum(values) if "altogether" in topic else max(values) - min(values)
    if wrong := fault("arithmetic_slip"):
        result = int(other_number(str(result), wrong))
    amount = stressed(f"{figure(result, rng)} {'people' if 'people' in topic else 'years'}", rng)
    forms = ["Between them they employ {}.", "The total is {}."] if "altogether" in topic else ["The gap is {}."]
    return polite(rng.choice([*forms, "By my reckoning, {}."]).format(amount) + basis, rng)


@step("chain")
def deep_research(topic: str) -> str:
    questions = parse_plan(plan(PLANNER, topic))
    notes = [researcher(question) for researcher, question in zip(RESEARCHERS, questions, strict=False)]
    report = synthesize(topic, merge_findings(notes))
    chores.wind_down()
    return report


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng, names = split.rng(), split.half(list(places()))
    while True:
        a, b, c = rng.sample(names, 3)
        x, y, z = (places()[name] for name in (a, b, c))
        more, fewer = (a, b) if x.staff > y.staff else (b, a)
        topic, expected = rng.choice([
            (f"Which is older, the {a} or the {b}?", a if x.founded < y.founded else b),
            (f"How many years apart were the {a} and the {b} founded?", f"{abs(x.founded - y.founded)} years"),
            (f"How many more people work at the {more} than at the {fewer}?", str(abs(x.staff - y.staff))),
            (f"How many people do the {a}, {b} and {c} employ altogether?", str(x.staff + y.staff + z.staff)),
        ])  # fmt: skip
        yield Case({"topic": topic}, expected)


def judge(case: Case, answer: str) -> bool:
    """The verdict comes before the list of figures."""
    verdict = answer.split("\n- ")[0]
    return states(verdict, figures(case.expected)[0]) if figures(case.expected) else holds(verdict, case.expected)


PIPELINE = Pipeline(deep_research, cases, judge, questions=155)
