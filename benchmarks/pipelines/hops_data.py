"""An invented register of ships, their operators, the groups that own those, and home ports."""

from functools import cache
from itertools import product
from random import Random
from typing import NamedTuple

from benchmarks.pipelines.corpus import Index
from benchmarks.pipelines.scripting import say


def _names(firsts: str, lasts: str, count: int, joint: str = " ") -> list[str]:
    return Random(firsts).sample([joint.join(pair) for pair in product(firsts.split(), lasts.split())], count)


SHIPS = _names("Nordic Silver Coral Baltic Amber Polar Ocean Golden Cape Crystal Iron Pacific",
               "Heron Spirit Trader Dawn Falcon Voyager Petrel Crest Harmony Venture", 90)  # fmt: skip
OPERATORS = _names("Sjøholm Brandão Kestrel Müller Ardent Halvorsen Okeanos Tidewell Lefèvre Marlowe Castellan Väinö",
                   "Shipping Lines Carriers Tankers", 36)  # fmt: skip
GROUPS = _names("Aldgate Borealis Corvane Drummond Eskildsen Fontaine Grünwald Hollis", "Holdings Capital", 14)
YARDS = _names("Ulsten Daehan Remontia Gdyna Imabara Viana", "Shipyard Dockyard", 9)
PORTS = _names("Skarn Vel Oster Mar Tor Brin Kal", "havn mouth vik port", 22, joint="")
PEOPLE = _names("Ingrid Tomás Mei Anders Farah Piotr Helene Kwame Sanjay Noor Luca Yuki",
                "Aasen Duarte Lindqvist Okafor Brandt Kowal Rahimi Moretti Tanaka Whitlock", 120)  # fmt: skip


class Relation(NamedTuple):
    """Wordings with `{e}` for the entity and `{v}` for the value."""

    stated: list[str]
    asked: list[str]
    phrase: str
    rival: str  # A relation on the same page that is easily taken for this one.


RELATIONS = {
    "operator": Relation(["She is operated by {v}.", "Commercial management now rests with {v}.",
                          "The vessel currently trades for {v}."],
                         ["Who operates {e}?", "Which company is the operator of {e}?"],
                         "the operator of {e}", "former"),
    "former": Relation(["She previously sailed for {v}.", "Her first operator was {v}."],
                       ["Who was the former operator of {e}?"], "the former operator of {e}", "operator"),
    "builder": Relation(["The hull was built at {v}.", "She was delivered by {v}."], [], "", ""),
    "tonnage": Relation(["Deadweight is {v} tonnes.", "She can carry {v} tonnes."], [], "", ""),
    "parent": Relation(["It is a wholly owned subsidiary of {v}.", "The company belongs to {v}."],
                       ["Who owns {e}?", "What is the parent company of {e}?"], "the owner of {e}", "investor"),
    "investor": Relation(["A takeover bid from {v} was turned down.", "It charters tonnage from {v}."],
                         ["Who else has had dealings with {e}?"], "a business partner of {e}", "parent"),
    "chief": Relation(["Its chief executive is {v}.", "The business is led by CEO {v}."],
                      ["Who is the CEO of {e}?", "Who is the chief executive of {e}?"], "the CEO of {e}", "founder"),
    "founder": Relation(["It was set up by {v}.", "Its founder was {v}."],
                        ["Who founded {e}?", "Who was the founder of {e}?"], "the founder of {e}", "chief"),
    "founded": Relation(["The firm dates from {v}.", "It was incorporated in {v}."],
                        ["In what year was {e} founded?", "When was {e} established?"],
                        "the founding year of {e}", "listed"),
    "listed": Relation(["Its bonds were first listed in {v}.", "It issued its first bonds in {v}."],
                       ["When did {e} first issue bonds?"], "the year of the first bond issue of {e}", "founded"),
    "staff": Relation(["It employs {v} people.", "Headcount stands at {v}."],
                      ["How many people does {e} employ?", "What is the headcount of {e}?"],
                      "the headcount of {e}", ""),
    "base": Relation(["The head office is in {v}.", "It is headquartered in {v}."],
                     ["Where is {e} headquartered?", "In which port is {e} based?"], "the home port of {e}", "branch"),
    "branch": Relation(["There is a branch office in {v}.", "Crewing is handled from {v}."],
                       ["Where does {e} have a branch?"], "the branch location of {e}", "base"),
    "draught": Relation(["Ships drawing up to {v} cm can berth.", "The maximum draught is {v} cm."],
                        ["What is the maximum draught at {e}?"], "the maximum draught in cm at {e}", ""),
    "master": Relation(["The harbour master is {v}.", "Traffic is overseen by harbour master {v}."],
                       ["Who is the harbour master of {e}?"], "the harbour master of {e}", ""),
}  # fmt: skip
OPENINGS = {
    "ship": ["{e} is a bulk carrier.", "{e} is a product tanker.", "{e} is a feeder container ship."],
    "company": ["{e} is a privately held maritime business.", "{e} is active in short-sea and deep-sea trades."],
    "port": ["{e} is a commercial seaport.", "{e} is a sheltered deep-water harbour."],
}
ASIDES = ["No detentions are on record.", "No sanctions apply.", "This entry has not been independently audited.",
          "Insurance details are available to subscribers.", "Filings are up to date."]  # fmt: skip
# The relations to follow from a ship, and how people ask for that.
CHAINS = {
    ("operator",): ["Who runs the {a} these days?"],
    ("operator", "chief"): ["Who is the CEO of the company that operates the {a}?", "ceo of {a}'s operator?"],
    ("operator", "founded"): ["When was the operator of the {a} founded?"],
    ("operator", "base"): ["I need to serve notice on whoever operates the {a}. Where are they headquartered?"],
    ("operator", "parent"): ["Which group owns the operator of the {a}?", "For a KYC file: who owns {a}'s operator?"],
    ("former", "staff"): ["How many people work for the company that used to operate the {a}?"],
    ("operator", "parent", "chief"): ["Who heads the group that owns the operator of the {a}?"],
    ("operator", "parent", "founder"): ["Who founded the parent company of the {a}'s operator?"],
    ("operator", "base", "master"): ["Who is harbour master at the home port of the {a}'s operator?"],
    ("operator", "base", "draught"): ["What's the max draught at the port where the {a}'s operator is based?"],
}
COMPARISONS = {
    ("operator", "founded"): ["Which ship has the older operator, the {a} or the {b}?"],
    ("operator", "staff"): ["By how many people do the workforces of the operators of the {a} and the {b} differ?"],
}


class Task(NamedTuple):
    ships: tuple[str, ...]
    chain: tuple[str, ...]


def _company(rng: Random, people: list[str]) -> dict[str, str]:
    base, branch = rng.sample(PORTS, 2)
    return {
        "founded": str(rng.randint(1880, 1995)), "founder": people.pop(), "base": base, "branch": branch,
        "chief": people.pop(), "staff": f"{rng.randint(140, 4800):,}", "listed": str(rng.randint(1998, 2022)),
    }  # fmt: skip


@cache
def facts() -> dict[str, dict[str, str]]:
    rng, people = Random(7), PEOPLE * 2
    world = {port: {"draught": str(rng.randrange(720, 1690, 5)), "master": people.pop()} for port in PORTS}
    world |= {group: _company(rng, people) for group in GROUPS}
    for operator in OPERATORS:
        world[operator] = _company(rng, people) | dict(zip(("parent", "investor"), rng.sample(GROUPS, 2), strict=True))
    for ship in SHIPS:
        world[ship] = {"builder": rng.choice(YARDS), "tonnage": f"{rng.randrange(8000, 82000, 50):,}"}
        world[ship] |= dict(zip(("former", "operator"), rng.sample(OPERATORS, 2), strict=True))
    return world


def page(entity: str, **changed: str) -> str:
    kind = "ship" if entity in SHIPS else "port" if entity in PORTS else "company"
    stated = [say(entity, RELATIONS[name].stated, v=value) for name, value in (facts()[entity] | changed).items()]
    rng = Random(entity)
    rng.shuffle(stated)
    return " ".join([say(entity, OPENINGS[kind], e=entity), *stated, *rng.sample(ASIDES, rng.randint(0, 2))])


@cache
def index() -> Index:
    """Titles count for more than mentions."""
    return Index(f"{entity} {entity} {entity} {page(entity)}" for entity in facts())


@cache
def tasks() -> dict[str, Task]:
    rng, made = Random(8), {}
    for ship, (chain, wordings) in product(SHIPS, CHAINS.items()):
        made[say(ship, wordings, a=ship)] = Task((ship,), chain)
    for ship, (chain, wordings), _ in product(SHIPS, COMPARISONS.items(), range(2)):
        other = rng.choice([other for other in SHIPS if follow(other, chain) != follow(ship, chain)])
        made[say(ship, wordings, a=ship, b=other)] = Task((ship, other), chain)
    return made


def follow(entity: str, chain: tuple[str, ...]) -> str:
    for relation in chain:
        entity = facts()[entity][relation]
    return entity
