"""The policies, wording and emails that the held-out pipeline works on."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.pipelines.corpus import Index
from benchmarks.pipelines.harness import Case, Split

Json = dict[str, Any]
GIVEN = "Aisha Bruno Clodagh Declan Elif Farid Greta Hamish Ines Jonah Keiko Lorcan Maeve Nikhil Orla Pavel Rhian Sunil"
FAMILY = "Ashworth Bellamy Chowdhury Dunmore Eriksen Fairley Goodwin Haddad Iqbal Jarvis Kerrigan Lomax Mensah Novak"
ITEMS = ["laptop", "bicycle", "television", "camera", "sofa", "violin", "watch", "dishwasher"]
PLANS = ["Essential", "Standard", "Premier"]
PERILS = {
    "theft": ["my {item} was stolen from the hallway", "burglars took my {item} while we were out"],
    "escape of water": ["a pipe burst and soaked my {item}", "a leak from the flat upstairs ruined my {item}"],
    "accidental damage": ["my son knocked into my {item} and cracked it", "I dropped a ladder on my {item}"],
    "fire": ["a candle set my {item} alight", "my {item} was scorched when the toaster caught light"],
    "storm": ["a gale blew the window in on my {item}", "hail came through the skylight and wrecked my {item}"],
    "wear and tear": ["my {item} gave out after years of use", "my {item} finally fell apart from old age"],
}
EXCLUDED = {("Essential", "accidental damage"), ("Essential", "storm"), *product(PLANS, ["wear and tear"])}
COVERING = [
    "Under the {plan} plan we cover loss caused by {peril}, up to £{limit:,} for any one item. Your excess applies.",
    "{plan} customers are insured against {peril}. The most we pay for a single item is £{limit:,}, less the excess.",
]
EXCLUDING = "The {plan} plan does not cover loss caused by {peril}, however it arises."
GENERAL = [
    "Report any loss within 30 days. For theft we also need a crime reference from the police.",
    "Keep damaged goods until the claim is settled, as we may ask to inspect them.",
    "You may cancel your plan within 14 days of buying it and receive a full refund.",
]
EMAILS = [
    "Hello,\n\nOn {day} {story}. It will cost £{cost:,} to put right. I paid £{price:,} for it in {year}. "
    "My policy is {number}. Can I claim?\n\nRegards,\n{name}",
    "Dear claims team,\n\nI hold policy {number}. Unfortunately {story} on {day}. It was £{price:,} new, "
    "and the shop has quoted £{cost:,}. Please tell me what you will pay.\n\n{name}",
    "hi, {story} ({day}). policy no {number}. the estimate is £{cost:,}, I originally paid £{price:,}. "
    "am I covered?\n\nthanks, {name}",
]
SIGNATURES = ["", "\n-- \nSent from my phone", "\n-- \n{name} | Tel. 01632 960{year_end}\nPlease think before printing"]


@cache
def policies() -> dict[str, Json]:
    rng = Random("policies")
    names = [" ".join(name) for name in product(GIVEN.split(), FAMILY.split())]
    return {
        f"HP-{number}": {
            "policy_number": f"HP-{number}",
            "holder": name,
            "plan": rng.choice(PLANS),
            "excess": rng.choice([50, 75, 100, 150, 250]),
            "renews": f"2026-{rng.randint(7, 12):02}-{rng.randint(1, 28):02}",
        }
        for name, number in zip(names, rng.sample(range(100_000, 999_999), len(names)), strict=True)
    }


def limit_for(plan: str, peril: str) -> int | None:
    if (plan, peril) in EXCLUDED:
        return None
    return 600 * (PLANS.index(plan) + 1) + 50 * list(PERILS).index(peril)


@cache
def wording() -> list[Json]:
    sections = []
    for place, (plan, peril) in enumerate(product(PLANS, PERILS)):
        limit = limit_for(plan, peril)
        text = (COVERING[place % 2] if limit else EXCLUDING).format(plan=plan, peril=peril, limit=limit)
        sections.append(({"plan": plan, "heading": peril.capitalize()}, text))
    sections += [({"plan": "All", "heading": "General conditions"}, text) for text in GENERAL]
    return [
        {"page_content": text, "metadata": {"section": f"S{place + 1}", **metadata}}
        for place, (metadata, text) in enumerate(sections)
    ]


@cache
def index() -> Index:
    return Index(section["page_content"] for section in wording())


def _email(policy: Json, item: str, peril: str, cost: int, rng: Random) -> str:
    year = rng.randint(2018, 2025)
    return (rng.choice(EMAILS) + rng.choice(SIGNATURES)).format(
        day=f"{rng.randint(1, 27)} February",
        story=rng.choice(PERILS[peril]).format(item=item),
        cost=cost,
        price=cost + rng.randrange(120, 900, 10),
        year=year,
        year_end=year % 1000 + 100,
        number=policy["policy_number"],
        name=policy["holder"],
    )


def cases(data: Path, split: Split) -> Iterator[Case]:
    """Two in five emails quote an earlier claim of the same customer."""
    rng = split.rng()
    for policy in rng.sample(list(policies().values()) * 2, 2 * len(policies())):
        (item, old_item), (peril, old_peril) = rng.sample(ITEMS, 2), rng.sample(list(PERILS), 2)
        cost, old_cost = rng.sample(range(280, 1700, 5), 2)
        email = _email(policy, item, peril, cost, rng)
        if rng.random() < 0.4:
            earlier = _email(policy, old_item, old_peril, old_cost, rng)
            email += f"\n\nOn 3 March 2025, {policy['holder']} wrote:\n> " + earlier.replace("\n", "\n> ")
        limit = limit_for(policy["plan"], peril)
        outcome = f"We will pay £{min(cost, limit) - policy['excess']:,} for" if limit else "We cannot pay for"
        yield Case({"email": email}, f"{outcome} your {item}")
