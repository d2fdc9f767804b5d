"""Accounts payable: OCR, field extraction, normalising, vendor and order look-ups, a decision and a note to the vendor.

It records one growing record that each step returns anew, as workflow engines do, and leaves most steps untyped.
The scripted models work from their input alone.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from difflib import get_close_matches
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from time import strptime
from typing import NamedTuple

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step
from benchmarks.pipelines.voice import Json, figures, money, spellings, states

VENDORS = [" ".join(parts) for parts in product(
    ["Nordwind", "Castell", "Bluefern", "Okapi", "Tessaro", "Vantor"], ["Packaging", "Logistics", "Electrical"]
)]  # fmt: skip
GOODS = ["Pallet wrap", "Cable drum", "Safety gloves", "Label rolls", "Freight, zone B", "LED panel", "Hand truck"]
# The date's format, and the labels of the number, the date, the order, the net amount and the total.
LAYOUTS = [
    ("%d/%m/%Y", "Invoice no.", "Date", "Your order", "Subtotal", "Total due"),
    ("%B %d, %Y", "INVOICE #", "Issued", "PO", "Net", "AMOUNT PAYABLE"),
    ("%d.%m.%Y", "Rechnung Nr.", "Datum", "Bestellung", "Netto", "Gesamtbetrag"),
]
FIELDS = ["invoice_number", "invoice_date", "po_number", "net", "total"]
EXTRACT = """Extract the invoice's fields as JSON. Copy values exactly as printed, and use null for what is absent.
Example: {"vendor": "Acme Ltd", "invoice_number": "A-1", "invoice_date": "01/02/2020", "po_number": "PO-1", \
"net": "100.00", "total": "120.00"}

<document>
"""
TERMS = "Terms and conditions\nGoods remain ours until paid for. Late payments bear interest of 8% a year."
TOLERANCE = 0.02
VERDICTS = {"approved": "approved|cleared", "on hold": "on hold|paused", "duplicate": "already"}


class Bill(NamedTuple):
    vendor: str
    number: str
    issued: date
    order: str
    total: float
    ordered: float
    paid_before: bool
    text: str


def _printed(amount: float, german: bool) -> str:
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,") if german else {})


@cache
def bills() -> dict[str, Bill]:
    rng, made = Random(0), {}
    for i in range(340):
        vendor, issued = rng.choice(VENDORS), date(2026, rng.randint(1, 6), rng.randint(1, 16))
        layout, number, order = (
            VENDORS.index(vendor) % 3,
            f"{vendor[:2].upper()}-{26000 + 7 * i}",
            f"PO-{4100 + 13 * i}",
        )
        items = [(good, rng.randint(2, 40), rng.randint(400, 9000) / 100) for good in rng.sample(GOODS, 3)]
        net = round(sum(count * price for _, count, price in items), 2)
        total, (form, *labels), german = round(net * 1.2, 2), LAYOUTS[layout], layout == 2
        lines = [
            rng.choice([vendor, vendor, f"{vendor.upper()} LTD"]), "Bill to: Marlowe Retail, 14 Dock Road",
            f"{labels[0]}: {number}", f"{labels[1]}: {issued.strftime(form)}", f"{labels[2]}: {order}", "",
            *(f"{good:<18}{n:>3} x {_printed(p, german):>6} {_printed(n * p, german):>10}" for good, n, p in items), "",
            f"{labels[3]}: {_printed(net, german)}", f"VAT 20%: {_printed(total - net, german)}",
            f"{labels[4]}: {_printed(total, german)} EUR",
        ]  # fmt: skip
        ordered = round(total * rng.choice([1, 1, 1, 1, 0.99, 0.9, 0.8]), 2)
        bill = Bill(vendor, number, issued, order, total, ordered, rng.random() < 0.08, "\n".join(lines))
        made[f"inbox/scan_{i:04}.pdf"] = bill
    return made


def _terms(vendor: str) -> int:
    return (14, 30, 45, 60)[VENDORS.index(vendor) % 4]


@step("tool")
def run_ocr(file_key: str) -> Json:
    chores.flaky()
    text, rng = bills()[file_key].text, Random(file_key)
    if wrong := fault("digit_misread"):
        text = re.sub(r"\d+(?=[.,]\d\d EUR)", lambda found: other_number(found[0], wrong), text)
    if fault("lower_half_unread"):
        text = text.split("\n\n")[0]
    pages = [text, *[TERMS] * rng.randint(0, 1)]
    confidence = 0.61 if decoy("low_confidence_scan") else round(rng.uniform(0.9, 0.99), 2)
    return {"pages": [{"n": n, "text": page} for n, page in enumerate(pages, 1)], "confidence": confidence}


@step("chain", reads=["run_ocr"])
def drop_boilerplate(pages: list[Json]) -> str:
    if len(pages) > 1 and fault("wrong_page_kept"):
        return str(pages[-1]["text"])
    return "\n".join(page["text"] for page in pages if not page["text"].startswith("Terms"))


@step("llm", reads=["drop_boilerplate"])
def extract_fields(prompt: str, max_tokens: int) -> Json:
    text = prompt.removeprefix(EXTRACT)
    fields: Json = {"vendor": None if text.startswith("Terms") else text.splitlines()[0]}
    for place, name in enumerate(FIELDS, 1):
        labels = "|".join(layout[place] for layout in LAYOUTS)
        fields[name] = (found := re.search(rf"^(?:{labels}): (.+?)(?: EUR)?$", text, re.MULTILINE)) and found[1]
    if fault("net_taken_for_total"):
        fields["total"] = fields["net"]
    if fault("customer_taken_for_vendor"):
        fields["vendor"] = "Marlowe Retail"
    if rng := fault("order_number_miscopied"):
        fields["po_number"] = other_number(fields["po_number"], rng)
    reply = json.dumps(fields, indent=2)
    reply = Random(text).choice([reply, f"```json\n{reply}\n```", f"Here are the extracted fields:\n{reply}"])
    if fault("json_truncated"):
        return {"text": reply[:-30], "stop_reason": "max_tokens"}
    return {"text": reply, "stop_reason": "end_turn"}


@step("parser", reads=["extract_fields"])
def load_json(text: str) -> Json:
    found = re.search(r"\{.*\}", text, re.DOTALL)
    fields: Json = json.loads(found[0]) if found else {}
    return fields | {"po_number": None} if fault("parser_drops_field") else fields


@step("chain", reads=["load_json"])
def normalize(record: Json) -> Json:
    issued = date.min
    for form, *_ in LAYOUTS:
        with suppress(ValueError):
            issued = date(*strptime(record["invoice_date"], form)[:3])
    if issued.day <= 12 and record["invoice_date"][0].isdigit() and fault("day_and_month_swapped"):
        issued = date(issued.year, issued.day, issued.month)
    net, total = (int(re.sub(r"\D", "", record[name])) / 100 for name in ("net", "total"))
    if total >= 1000 and fault("separator_misread"):
        total = round(total / 1000, 2)
    return record | {"invoice_date": issued.isoformat(), "net": net, "total": total}


@step("tool", reads=["normalize"])
def find_vendor(name: str, match: str) -> list[Json]:
    names = get_close_matches(name.title(), VENDORS, 1, 0.8) if match == "fuzzy" else [v for v in VENDORS if v == name]
    if names and (rng := fault("similar_vendor_matched")):
        names = [rng.choice([v for v in VENDORS if v != names[0] and v[:4] == names[0][:4]])]
    return [{"VendorId": 700 + VENDORS.index(v), "Name": v, "PaymentTerms": f"NET{_terms(v)}"} for v in names]


@step("tool", reads=["normalize"])
def get_purchase_order(po_number: str) -> Json:
    chores.flaky()
    bill = next((bill for bill in bills().values() if bill.order == po_number), None)
    if rng := fault("reply_about_other_order"):
        bill = rng.choice(list(bills().values()))
    if fault("error_in_successful_reply"):
        return {"Fault": {"code": "3200", "Message": "AuthenticationFailed"}}
    if not bill:
        return {"PurchaseOrder": None}
    paid = [bill.number] if bill.paid_before else []
    return {"PurchaseOrder": {"DocNumber": bill.order, "TotalAmt": bill.ordered, "PaidInvoices": paid}}


@step("chain", reads=["normalize", "find_vendor", "get_purchase_order"])
def reconcile(record: Json, vendor: Json, order: Json) -> Json:
    days = 0 if fault("payment_terms_ignored") else int(vendor["PaymentTerms"][3:])
    variance = record["total"] - order["TotalAmt"]
    return record | {
        "variance": round(-variance if variance and fault("variance_sign_flipped") else variance, 2),
        "due_date": str(date.fromisoformat(record["invoice_date"]) + timedelta(days)),
        "seen_before": record["invoice_number"] in order["PaidInvoices"],
    }


@step("decision", reads=["reconcile"])
def apply_policy(record: Json, tolerance: float) -> str:
    if record["seen_before"] and not fault("duplicate_check_skipped"):
        return "REJECT_DUPLICATE"
    over = record["variance"] > tolerance * record["total"]
    return "HOLD" if over != bool(fault("threshold_inverted")) else "APPROVE"


@step("llm", reads=["reconcile", "apply_policy"])
def draft_email(instruction: str, record: Json, decision: str) -> Json:
    number, rng = record["invoice_number"], Random(record["invoice_number"])
    total, due = record["total"], date.fromisoformat(record["due_date"])
    if decision == "APPROVE" and (wrong := fault("amount_changed")):
        total = float(other_number(str(int(total)), wrong)) + total % 1
    if decision == "APPROVE" and fault("invoice_date_given_as_due"):
        due = date.fromisoformat(record["invoice_date"])
    if decision != "APPROVE" and fault("decision_contradicted"):
        decision = "APPROVE"
    amount, day, over = money(total, "EUR", rng), rng.choice(spellings(due)), money(record["variance"], "EUR", rng)
    forms = {
        "APPROVE": [f"Invoice {number} has been approved, and {amount} will be paid on {day}.",
                    f"Good news: we've cleared {number}. You can expect {amount} by {day}."],
        "HOLD": [f"We have put {number} on hold, as it is {over} above order {record['po_number']}.",
                 f"Payment is paused for now: you billed {over} more than we ordered. Could you send a credit note?"],
        "REJECT_DUPLICATE": [f"Our records show that {number} was already paid, so we won't process it again."],
    }  # fmt: skip
    greeting = rng.choice(
        [f"Dear {record['vendor'].title()} team,", "Hello,", "Hi there,\n\nThank you for your invoice."]
    )
    closing = rng.choice(["Kind regards,\nAccounts Payable", "Best,\nMarlowe Retail AP"])
    return {"text": f"{greeting}\n\n{rng.choice(forms[decision])}\n\n{closing}", "stop_reason": "end_turn"}


@step("chain")
def process_invoice(file_key: str) -> str:
    text = drop_boilerplate(chores.retry(run_ocr, file_key)["pages"])
    record = load_json(extract_fields(EXTRACT + text, max_tokens=400)["text"])
    if not record or not all(record.values()):
        return "Sent to manual review: the invoice is incomplete."
    record = normalize(record)
    vendors = find_vendor(record["vendor"], "exact") or find_vendor(record["vendor"], "fuzzy")
    order = chores.retry(get_purchase_order, record["po_number"]).get("PurchaseOrder")
    if not vendors or not order:
        return "Sent to manual review: no matching vendor or order."
    record = reconcile(record, vendors[0], order)
    email = draft_email("Tell the vendor the outcome, briefly.", record, apply_policy(record, TOLERANCE))
    chores.wind_down()
    return str(email["text"])


def cases(data: Path, split: Split) -> Iterator[Case]:
    for key, bill in split.half(list(bills().items())):
        expected = f"approved: {bill.total:.2f} EUR, due {bill.issued + timedelta(_terms(bill.vendor))}"
        if bill.ordered < 0.95 * bill.total:
            expected = f"on hold: {bill.total - bill.ordered:.2f} EUR over the order"
        yield Case({"file_key": key}, "duplicate: already paid" if bill.paid_before else expected)


def judge(case: Case, answer: str) -> bool:
    verdict, details = case.expected.split(": ")
    days = spellings(date.fromisoformat(details[-10:])) if verdict == "approved" else [""]
    return (
        bool(re.search(VERDICTS[verdict], answer))
        and all(states(answer, amount) for amount in figures(details)[:1])
        and any(re.search(rf"\b{day}\b", answer) for day in days)
    )


PIPELINE = Pipeline(process_invoice, cases, judge, questions=165)
