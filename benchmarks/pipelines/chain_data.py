"""An invented music encyclopedia: albums, bands, record labels and people, each with a short article."""

import re
from itertools import product
from random import Random
from typing import NamedTuple

from benchmarks.pipelines.corpus import Index


class Relation(NamedTuple):
    phrase: str
    questions: list[str]
    sentences: list[str]


RELATIONS = {
    "band": Relation("the band that recorded {}", ["Which band recorded {}?", "Who recorded the album {}?"],
                     ["It was recorded by {}.", "The record is the work of {}."]),
    "label": Relation("the label that issued {}", ["Which label issued {}?", "What record label put out {}?"],
                      ["It was issued by {}.", "The album came out on {}."]),
    "producer": Relation("the producer of {}", ["Who produced {}?", "Who was the producer of {}?"],
                         ["It was produced by {}.", "Production was handled by {}."]),
    "released": Relation("the release year of {}", ["When was {} released?", "In what year did {} come out?"],
                         ["It was released in {}.", "It reached the shops in {}."]),
    "singer": Relation("the singer of {}", ["Who is the singer of {}?", "Who fronts {}?"],
                       ["Their lead singer is {}.", "The group is fronted by {}."]),
    "formed": Relation("the founding year of {}", ["When was {} formed?", "In what year was {} started?"],
                       ["The venture was started in {}.", "Its history goes back to {}."]),
    "founder": Relation("the founder of {}", ["Who founded {}?", "Who set up {}?"],
                        ["It was founded by {}.", "The company was set up by {}."]),
    "born": Relation("the birth year of {}", ["When was {} born?", "What is the birth year of {}?"],
                     ["They were born in {}.", "Their year of birth is {}."]),
    "town": Relation("the home town of {}", ["Where did {} grow up?", "What is the home town of {}?"],
                     ["They grew up in {}.", "Their childhood was spent in {}."]),
}  # fmt: skip
ASIDES = {
    "studio album": ["Reviews were mixed at first.", "It spent {} weeks in the charts.", "A remaster added {} demos."],
    "rock band": ["They have played {} festivals.", "The line-up has not changed since.", "They rarely tour."],
    "record label": ["Its catalogue lists {} artists.", "It does not accept demos.", "It is known for its sleeves."],
    "musician": ["They have {} writing credits.", "They trained as a pianist.", "They no longer give interviews."],
}
TOWNS = ["Dundee", "Tromsø", "Cork", "Ghent", "Duluth", "Halifax", "Tampere", "Bilbao", "Dunedin", "Brno", "Swansea",
         "Malmö", "Tacoma", "Hobart", "Trieste", "Rostock"]  # fmt: skip


def _names(first: str, second: str, count: int) -> list[str]:
    return Random(first).sample([f"{a} {b}" for a, b in product(first.split(), second.split())], count)


ALBUMS = _names("Paper Winter Hollow Amber Distant Broken Velvet Northern Silent Copper Neon Salt",
                "Orchard Signals Harbour Lanterns Weather Parade Mirrors Tides Avenue Engines", 90)  # fmt: skip
BANDS = _names("Glass Static Crimson Polar Electric Feral Lunar", "Foxes Pilots Herons Cousins Tailors Wolves", 30)
LABELS = _names("Kestrel Marlin Tundra Pinewood Ferrous Almanac Quarry Juniper", "Records Sound Audio", 16)
PEOPLE = _names("Ines Tomas Maren Kofi Priya Anders Lucia Declan Yuki Noor Pavel Odile",
                "Halloran Brandt Okafor Lindqvist Moreau Castell Varga Ashby Tanaka", 70)  # fmt: skip


def _facts() -> dict[str, tuple[str, dict[str, str]]]:
    rng = Random(3)

    def year(first: int, last: int) -> str:
        return str(rng.randint(first, last))

    facts = {name: ("musician", {"born": year(1938, 1962), "town": rng.choice(TOWNS)}) for name in PEOPLE}
    facts |= {name: ("record label", {"founder": rng.choice(PEOPLE), "formed": year(1980, 1990)}) for name in LABELS}
    facts |= {name: ("rock band", {"singer": rng.choice(PEOPLE), "formed": year(1979, 1991)}) for name in BANDS}
    for name in ALBUMS:
        credits = {"band": rng.choice(BANDS), "label": rng.choice(LABELS), "producer": rng.choice(PEOPLE)}
        facts[name] = ("studio album", credits | {"released": year(1992, 2021)})
    return facts


def _article(name: str) -> str:
    rng, (kind, facts) = Random(name), FACTS[name]
    sentences = [rng.choice(RELATIONS[key].sentences).format(value) for key, value in facts.items()]
    asides = [aside.format(rng.randint(3, 40)) for aside in rng.sample(ASIDES[kind], rng.randint(0, 3))]
    return " ".join([f"{name} | {name} is a {kind}.", *sentences, *asides])


FACTS = _facts()
ARTICLES = [_article(name) for name in FACTS]
INDEX = Index(f"{name} {name} {article}" for name, article in zip(FACTS, ARTICLES, strict=True))


def slot(templates: list[str], text: str) -> str | None:
    """What stands in the gap of the first template that the text has."""
    patterns = (re.escape(template).replace(r"\{\}", "([^.?]*)") for template in templates)
    return next((found[1] for pattern in patterns if (found := re.search(pattern, text))), None)


def alike(value: str, rng: Random) -> str:
    """Another value of the same sort."""
    if value.isdigit():
        return str(int(value) + rng.choice([-7, -4, -2, -1, 1, 3, 5]))
    group = next((names for names in (ALBUMS, BANDS, LABELS, PEOPLE) if value in names), TOWNS)
    return rng.choice([name for name in group if name != value])
