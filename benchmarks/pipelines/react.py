"""A text ReAct agent with an encyclopedia, a calculator and a unit converter. Everything it records is a plain string.

The places are invented. The scripted model works from its prompt alone, and trusts its observations.
"""

import operator
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, decoy, fault, step
from benchmarks.pipelines.voice import figure, figures, states, stressed

PREAMBLE = """Answer the following questions as best you can. You have access to these tools:

Wikipedia: looks up an article. The input is its title.
Calculator: evaluates one arithmetic expression.
Convert: changes units. The input is like "12 metres to feet".

Use the format Thought / Action / Action Input / Observation, and end with a Final Answer. For example:

Question: How tall is the Eiffel Tower in feet?
Thought: I need its height.
Action: Wikipedia
Action Input: Eiffel Tower
Observation: The Eiffel Tower is 330 metres tall.
Thought: Now I convert.
Action: Convert
Action Input: 330 metres to feet
Observation: 1082.68 feet
Thought: I now know the final answer
Final Answer: About 1,083 feet.

Begin!

"""
METRES = {"metres": 1.0, "feet": 0.3048, "yards": 0.9144, "kilometres": 1000.0, "miles": 1609.344}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
STEMS = ["Kar", "Vel", "Osm", "Tir", "Bran", "Hal", "Mor", "Sed", "Ulv", "Dren"]
ENDINGS = ["ava", "ick", "undo", "essa", "holt", "ari"]
KINDS = {"Peak": ("metres", "feet", "tall"), "River": ("kilometres", "miles", "long"),
         "Viaduct": ("metres", "yards", "long")}  # fmt: skip
TITLE = re.compile(rf"[A-Z][a-z]+ (?:{'|'.join(KINDS)})")
MEASURE = re.compile(r"(?:elevation of|flows for|length of) ([\d,]+) (\w+)")
TURN = re.compile(r"Action: (\w+)\nAction Input: (.*)\nObservation: (.*)")
MAX_ITERATIONS = 8


class Article(NamedTuple):
    size: int
    text: str
    ambiguous: bool


class Move(NamedTuple):
    thought: str
    tool: str
    text: str


@cache
def articles() -> dict[str, Article]:
    rng, made = Random(0), {}
    for stem, ending, kind in product(STEMS, ENDINGS, KINDS):
        title, size, year = f"{stem}{ending} {kind}", rng.randint(310, 4800), rng.randint(1820, 1975)
        region, other = rng.choice(STEMS) + "land", rng.randint(40, 300)
        text = {
            "Peak": f"is a mountain in northern {region}, first climbed in {year}. It has an elevation of {size:,} "
            f"metres and a prominence of {other} metres. Its slopes are a protected nesting ground.",
            "River": f"rises in the hills of {region} and was first charted in {year}. It flows for {size:,} "
            f"kilometres, of which {other} kilometres are navigable. Spring floods are common.",
            "Viaduct": f"is a railway bridge in {region}, opened in {year}. Its main span is {other} metres and it has "
            f"a total length of {size:,} metres. It still carries freight.",
        }[kind]
        made[title] = Article(size, f"The {title} {text}", rng.random() < 0.12)
    return made


@step("prompt", reads_all=["llm", "Wikipedia", "Calculator", "Convert"])
def format_prompt(input: str, intermediate_steps: list[tuple[str, str]]) -> str:
    steps = list(intermediate_steps)
    if steps and len(steps[-1][1]) > 150 and fault("observation_clipped"):
        steps[-1] = (steps[-1][0], steps[-1][1][:90] + "...")
    if steps and fault("observation_left_out"):
        steps[-1] = (steps[-1][0], "None")
    scratchpad = "".join(f" {log}\nObservation: {observation}\nThought:" for log, observation in steps)
    return f"{PREAMBLE}Question: {input}\nThought:{scratchpad}"


def _look_up(title: str, rng: Random) -> Move:
    if wrong := fault("searched_other_entity"):
        title = wrong.choice([other for other in articles() if other.split()[1] == title.split()[1]])
    thoughts = [f"I need to look up the {title}.", "Let me check the encyclopedia.", f"I should find {title}'s size."]
    return Move(rng.choice(thoughts), "Wikipedia", title)


def _calculate(question: str, values: list[float], rng: Random) -> Move:
    sign, numbers = "+" if "combined" in question else "-", [f"{value:g}" for value in values]
    if fault("wrong_operator"):
        sign = "-" if sign == "+" else "+"
    if wrong := fault("operand_miscopied"):
        numbers[0] = other_number(numbers[0], wrong)
    thoughts = ["I have both figures, so I can do the arithmetic.", f"So they are {' and '.join(numbers)}."]
    return Move(rng.choice(thoughts), "Calculator", rng.choice([f" {sign} ", sign]).join(numbers))


def _conclude(question: str, value: float, unit: str, rng: Random) -> Move:
    shown = figure(rng.choice([value, round(value)]), rng)
    if wrong := fault("final_number_changed"):
        shown = other_number(f"{value:,.0f}", wrong)
    size, names = stressed(f"{shown} {unit}", rng), TITLE.findall(question)
    subject = "Together they measure" if "combined" in question else "The difference is"
    subject = subject if len(names) > 1 else f"The {names[0]} measures"
    forms = [size, f"{subject} about {size}.", f"{subject} roughly {size}, going by Wikipedia.", f"It comes to {size}."]
    return Move(rng.choice(["I now know the final answer", "That settles it."]), "", rng.choice(forms))


def _decide(question: str, turns: list[tuple[str, str, str]]) -> Move:
    done = [seen for _, _, seen in turns if not seen.startswith(("Could not find", "Invalid Format"))]
    titles, rng = TITLE.findall(question), Random(f"{question} {len(done)}")
    if turns and (similar := re.search(r"Similar: \['(.+?)'", turns[-1][2])):
        return Move("That title is ambiguous. I'll try the first suggestion.", "Wikipedia", similar[1])
    found = [MEASURE.search(seen) for seen in done[: len(titles)]]
    if not all(found) or not all(figures(seen) and "rror" not in seen for seen in done):
        return Move("That did not give me what I need.", "", "I'm afraid I was unable to determine this.")
    if len(done) < len(titles):
        if fault("answered_from_memory"):
            return Move(
                "I remember this one.", "", f"It is about {rng.randint(300, 5000):,} {question.split()[-1][:-1]}."
            )
        return _look_up(titles[len(done)], rng)
    values, unit = [figures(m[1])[0] for m in found if m], next(m[2] for m in found if m)
    if len(done) == len(titles) and fault("wrong_figure_read"):
        values[-1] = next(value for value in figures(done[-1]) if value <= 300)
    if len(titles) == len(done) == 2:
        return _calculate(question, values, rng)
    value = values[0] if len(done) == len(titles) else figures(done[-1])[0]
    wanted = question.split()[-1][:-1]
    if wanted == unit or any(tool == "Convert" for tool, _, _ in turns) or fault("conversion_skipped"):
        return _conclude(question, value, wanted, rng)
    if fault("units_swapped"):
        unit, wanted = wanted, unit
    thought = rng.choice([f"That is in {unit}, and I need {wanted}.", "Now the units."])
    return Move(thought, "Convert", f"{value:g} {unit} to {wanted}")


@step("llm", reads=["format_prompt"])
def llm(prompt: str, stop: list[str]) -> str:
    chores.flaky()
    question, _, scratchpad = prompt.removeprefix(f"{PREAMBLE}Question: ").partition("\n")
    move = _decide(question, TURN.findall(scratchpad))
    if move.tool and decoy("format_slip_recovered"):
        return f"{move.thought} I will use {move.tool} for this."
    if not move.tool and fault("reply_truncated"):
        annotate(finish_reason="length")
        return f"{move.thought}\nFinal Answer: " + re.split(r"\**\d", move.text)[0]
    annotate(finish_reason="stop")
    action = f"Action: {move.tool}\nAction Input:" if move.tool else "Final Answer:"
    return f"{move.thought}\n{action} {move.text}"


@step("parser", reads=["llm"])
def parse_output(text: str) -> dict[str, str]:
    if "Final Answer:" in text:
        answer = text.split("Final Answer:")[1].strip()
        return {"type": "AgentFinish", "output": answer.split(",")[0] if fault("answer_cut_at_comma") else answer}
    if not (found := re.search(r"Action: (\w+)\nAction Input: (.*)", text)):
        raise ValueError(f"Could not parse LLM output: `{text}`")
    argument = found[2][:-1] if found[1] == "Calculator" and fault("parser_drops_last_character") else found[2]
    return {"type": "AgentAction", "tool": found[1], "tool_input": argument}


@step("tool", reads=["parse_output"])
def Wikipedia(query: str) -> str:
    chores.flaky()
    title = query.split(" (")[0]
    if articles()[title].ambiguous and title == query:
        return f"Could not find [{query}]. Similar: ['{title} (landmark)', '{title} (film)']"
    if fault("error_page_as_result"):
        return "<html><title>Error: Too Many Requests</title>Please slow down.</html>"
    if rng := fault("article_of_other_entity"):
        title = rng.choice([other for other in articles() if other[:3] == title[:3] and other[-4:] == title[-4:]])
    text = articles()[title].text
    return f"Page: {title} | Summary: {text.split('. ')[0] if fault('article_cut_short') else text}"


@step("tool", reads=["parse_output"])
def Calculator(expression: str) -> str:
    left, sign, right = re.split(r"\s*([-+*/])\s*", expression, maxsplit=1)
    result = f"{OPERATORS[sign](float(left), float(right)):g}"
    return f"Answer: {other_number(result, rng) if (rng := fault('miscalculation')) else result}"


@step("tool", reads=["parse_output"])
def Convert(query: str) -> str:
    value, source, _, target = query.split()
    if fault("converted_to_other_unit"):
        target = "yards" if target == "feet" else "feet"
    ratio = 1 if fault("value_not_converted") else METRES[source] / METRES[target]
    return f"{float(value) * ratio:.2f} {target}"


@step("agent")
def AgentExecutor(input: str) -> str:
    chores.warm_up()
    steps: list[tuple[str, str]] = []
    for _ in range(MAX_ITERATIONS):
        log = chores.retry(llm, format_prompt(input, steps), stop=["\nObservation:"])
        try:
            action = parse_output(log)
        except ValueError:
            steps.append((log, "Invalid Format: Missing 'Action:' after 'Thought:'"))
            continue
        if "output" in action:
            return action["output"]
        tool = {"Wikipedia": Wikipedia, "Calculator": Calculator, "Convert": Convert}[action["tool"]]
        steps.append((log, chores.retry(tool, action["tool_input"])))
    return "Agent stopped due to iteration limit or time limit."


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng, titles = split.rng(), split.half(list(articles()))
    for title in titles * 2:
        kind = title.split()[1]
        unit, foreign, adjective = KINDS[kind]
        other = rng.choice([t for t in titles if t.endswith(kind) and t != title])
        (small, b), (large, a) = sorted((articles()[t].size, t) for t in (title, other))
        question, size = rng.choice([
            (f"How {adjective} is the {title} in", articles()[title].size),
            (f"How much {adjective}er is the {a} than the {b}, in", large - small),
            (f"By how much does the {a} exceed the {b}? Could you give it in", large - small),
            (f"What do the {title} and the {other} measure combined, in", large + small),
        ])  # fmt: skip
        wanted = rng.choice([unit, foreign, foreign])
        expected = f"{round(size * METRES[unit] / METRES[wanted], 2):g} {wanted}"
        yield Case({"input": f"{question} {wanted}?"}, expected)


def judge(case: Case, answer: str) -> bool | None:
    """An answer that is nearly right is neither right nor wrong."""
    value = figures(case.expected)[0]
    return states(answer, value, 0.55) or (None if states(answer, value, 2) else False)


PIPELINE = Pipeline(AgentExecutor, cases, judge, questions=155)
