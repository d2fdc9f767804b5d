"""Map and reduce over a mailbox of receipts, with a real model reading each one.

It has no retriever, its own span types, and answers that are often computed and so stand nowhere upstream.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.pipelines import chores, local_model
from benchmarks.pipelines.corpus import other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, fault, step
from tracelens_client.wire import Span

Json = dict[str, Any]
GIVEN = "Amara Boris Carmen Dmitri Esther Fumio Gwen Hassan Ilse Jamal"
FAMILIES = {
    Split.TEST: "Abbott Baptiste Castell Draper Engel Fontaine Gallo Hartley Imamura Jensen",
    Split.TUNING: "Kovacs Lindgren Moreau Nakata Okafor Petrov Quigley Rossi Sandoval Thorne",
}
VENDORS = [
    "Harbor Hotel",
    "Skyline Air",
    "Metro Rail",
    "Copper Bistro",
    "Atlas Rentals",
    "Summit Print",
    "Cedar Catering",
]
BODIES = [
    "Thank you for choosing {vendor}. We charged ${amount:,} to your card.",
    "{vendor} has received your payment of ${amount:,}. Keep this message for your records.",
    "Your {vendor} invoice is settled. The total paid was ${amount:,}, and you earned {points} points.",
    "You paid ${amount:,} at {vendor}, instead of the list price of ${listed:,}.",
    "{vendor} quoted ${listed:,}, but after your voucher the bill came to ${amount:,}.",
]
RULE = "\n-----\n"


@cache
def receipts(owner: str) -> list[Json]:
    """Three in May and one in April."""
    rng = Random(owner)
    days = ["2026-04-22", "2026-05-01", f"2026-05-{rng.randint(10, 19)}", f"2026-05-{rng.randint(20, 30)}"]
    made = []
    for day, vendor, amount in zip(days, rng.sample(VENDORS, 4), rng.sample(range(120, 2400, 35), 4), strict=True):
        body = rng.choice(BODIES).format(vendor=vendor, amount=amount, listed=amount + 90, points=amount // 10)
        text = f"From: {vendor}\nTo: {owner}\nDate: {day}\n{body}"
        made.append({"vendor": vendor, "day": day, "amount": amount, "body": body, "text": text})
    return made


def _owners(split: Split = Split.TEST) -> list[str]:
    return [" ".join(name) for name in product(GIVEN.split(), FAMILIES[split].split())]


@step("tool")
def export_mailbox(owner: str) -> str:
    chores.flaky()
    if rng := fault("reply_about_other_entity"):
        owner = rng.choice(_owners())
    texts = [receipt["text"] for receipt in receipts(owner)]
    return RULE.join([*texts[:3], texts[2], texts[3]])  # One receipt was delivered twice.


@step("splitter", reads=["export_mailbox"])
def split_messages(export: str) -> list[Json]:
    pieces = export.split(RULE)
    if fault("splitter_drops_tail"):
        pieces.pop()
    rows = [piece.split("\n") for piece in pieces]
    mails = [{"sender": sender[6:], "date": day[6:], "body": body} for sender, _, day, body in rows]
    if fault("text_garbled"):
        return [mail | {"body": re.sub("[0-9]", "\ufffd", mail["body"])} for mail in mails]
    if fault("fields_misaligned"):
        return [mail | {"sender": mails[place - 1]["sender"]} for place, mail in enumerate(mails)]
    return mails


@step("transform", reads=["split_messages"])
def select_period(mails: list[Json], since: str) -> list[Json]:
    if not fault("duplicate_kept"):
        mails = list({str(mail): mail for mail in mails}.values())
    if fault("boundary_off_by_one"):
        return [mail for mail in mails if mail["date"] > since]
    return [mail for mail in mails if mail["date"] >= since]


@step("llm", reads=["select_period"])
def read_amount(prompt: str) -> str:
    if fault("worker_error_swallowed"):
        raise RuntimeError("the model server is overloaded")
    if rng := fault("cache_key_collision"):
        prompt = _prompt(rng.choice(receipts(rng.choice(_owners())))["body"])
    reply = local_model.complete(prompt)
    if len(reply) > 3 and fault("answer_truncated"):
        annotate(finish_reason="length")
        return reply[:2]
    return reply


@step("parser", reads=["read_amount"])
def to_line_item(vendor: str, reply: str) -> Json:
    found = re.search("[0-9][0-9,]*", reply)
    digits = found[0].strip(",") if found else "0"
    if "," in digits and fault("separator_misread"):
        return {"vendor": vendor, "amount": float(digits.replace(",", "."))}
    amount = int(digits.replace(",", ""))
    return {"vendor": vendor, "amount": -amount if fault("sign_flipped") else amount}


def _prompt(body: str) -> str:
    return f"{body}\n\nQuestion: How much money was paid?"


@step("worker")
def process_receipt(mail: Json) -> Json | None:
    with suppress(RuntimeError):
        return to_line_item(mail["sender"], read_amount(_prompt(mail["body"])))
    return None


@step("reducer", reads_all=["to_line_item"])
def summarise(items: list[Json]) -> Json:
    if fault("reducer_skips_item"):
        items = items[1:]
    pick = min if fault("sort_order_reversed") else max
    return {"total": sum(item["amount"] for item in items), "largest": pick(items, key=lambda item: item["amount"])}


@step("llm", reads=["summarise"])
def write_note(request: str, figures: Json) -> str:
    if "largest" in request:
        vendor = figures["largest"]["vendor"]
        if rng := fault("invented_answer"):
            vendor = rng.choice(VENDORS)
        return f"The largest expense was ${figures['largest']['amount']:,} at {vendor}."
    total = f"{figures['largest']['amount'] if fault('wrong_field_used') else figures['total']:,}"
    if rng := fault("number_changed"):
        total = other_number(total, rng)
    return f"The expenses came to ${total} in all."


@step("formatter", reads=["write_note"])
def render(owner: str, note: str) -> str:
    if fault("template_eats_amount"):
        note = re.sub(r"\$[0-9]", "", note)
    return f"## Expenses of {owner}\n\n{note}"


@step("chain", parallel=["process_receipt"])
def expense_report(owner: str, request: str) -> str:
    mails = select_period(split_messages(chores.retry(export_mailbox, owner)), "2026-05-01")
    items = [item for mail in mails if (item := process_receipt(mail))]
    report = render(owner, write_note(request, summarise(items)))
    chores.wind_down()
    return report


def cases(data: Path, split: Split) -> Iterator[Case]:
    owners = _owners(split)
    split.rng().shuffle(owners)
    for owner in owners:
        may = receipts(owner)[1:]
        largest = max(may, key=lambda receipt: receipt["amount"])
        total = sum(receipt["amount"] for receipt in may)
        yield Case({"owner": owner, "request": "What did I spend in total since 1 May 2026?"}, f"${total:,}")
        request = "What was my largest expense since 1 May 2026?"
        yield Case({"owner": owner, "request": request}, f"${largest['amount']:,} at {largest['vendor']}")


def blame(case: Case, spans: Sequence[Span]) -> Iterator[Span]:
    """The reading of a receipt, if it is the only one that got its amount wrong."""
    paid = {_prompt(receipt["body"]): receipt["amount"] for receipt in receipts(case.arguments["owner"])}
    readings = [span for span in spans if span.name == "read_amount"]
    wrong = [
        s for s in readings if re.findall("[0-9]+", s.output.replace(",", ""))[:1] != [str(paid[s.input["prompt"]])]
    ]
    if len(wrong) == 1:
        yield wrong[0]


def judge(case: Case, answer: str) -> bool:
    return bool(re.search(re.escape(case.expected) + r"(?![0-9]|[,.][0-9])", answer))


PIPELINE = Pipeline(expense_report, cases, judge=judge, blame=blame, questions=200)
