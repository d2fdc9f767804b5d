"""The phrase book from which the multilingual help desk's scripted models translate. Its translations are a model's."""

import re
from functools import cache
from random import Random
from typing import NamedTuple

LANGUAGES = ["en", "de", "es", "ja", "zh"]
SERVICES = [
    ("express shipping", "Expressversand", "envío urgente", "速達配送", "加急配送"),
    ("gift wrapping", "Geschenkverpackung", "envoltorio de regalo", "ギフト包装", "礼品包装"),
    ("furniture assembly", "Möbelmontage", "montaje de muebles", "家具の組み立て", "家具组装"),
    ("return pickup", "Retourenabholung", "servicio de recogida", "返品の集荷", "上门取件"),
    ("weekend delivery", "Wochenendlieferung", "reparto en fin de semana", "週末配達", "周末送货"),
    ("parcel insurance", "Paketversicherung", "seguro de envío", "配送保険", "包裹保险"),
]
# One entry for each language; a bar separates ways to say the same thing.
PHRASES = {
    "ask_fee": ("How much is {service}?|What do you charge for {service}?", "Was kostet bei Ihnen {service}?",
                "¿Cuánto cuesta el {service}?", "{service}の料金はいくらですか？", "{service}要多少钱？"),
    "ask_balance": ("How much store credit do I have?|What is my credit balance?", "Wie hoch ist mein Guthaben?",
                    "¿Cuánto saldo me queda?", "ストアクレジットの残高を教えてください。", "我的账户余额是多少？"),
    "ask_delivery": ("When will order {order} arrive?|When is order {order} due?", "Wann kommt Bestellung {order} an?",
                     "¿Cuándo llega el pedido {order}?", "注文{order}はいつ届きますか？", "订单{order}什么时候到？"),
    "ask_latest": ("When will that order arrive?", "Wann kommt diese Bestellung an?", "¿Cuándo llega ese pedido?",
                   "その注文はいつ届きますか？", "那个订单什么时候到？"),
    "ask_refund": ("Can I get a refund for order {order}?", "Kann ich mir Bestellung {order} erstatten lassen?",
                   "¿Me pueden reembolsar el pedido {order}?", "注文{order}は返金できますか？",
                   "订单{order}可以退款吗？"),
    "fee": ("On your plan, {service} costs {amount}.|We charge {amount} for {service}.",
            "{service} kostet in Ihrem Tarif {amount}.|Für {service} berechnen wir {amount}.",
            "Con su plan, el {service} cuesta {amount}.", "{service}の料金は{amount}です。",
            "{service}的费用是{amount}。"),
    "balance": ("You have {amount} in store credit.|Your balance currently stands at {amount}.",
                "Ihr Guthaben beträgt {amount}.|Sie haben noch {amount} Guthaben.", "Le quedan {amount} de saldo.",
                "現在の残高は{amount}です。", "您的余额为{amount}。"),
    "delivery": ("Order {order} should arrive on {day}.|We expect to deliver {order} on {day}.",
                 "Bestellung {order} kommt voraussichtlich am {day} an.", "El pedido {order} llegará el {day}.",
                 "ご注文{order}は{day}にお届け予定です。", "订单{order}预计{day}送达。"),
    "refundable": ("Order {order} is eligible for a refund.|Yes, we can refund {order}.",
                   "Bestellung {order} kann erstattet werden.", "Podemos reembolsar el pedido {order}.",
                   "ご注文{order}は返金の対象です。", "订单{order}符合退款条件。"),
    "final": ("Order {order} is not eligible for a refund.|I'm afraid {order} can't be refunded.",
              "Bestellung {order} kann leider nicht erstattet werden.", "El pedido {order} no admite reembolso.",
              "ご注文{order}は返金の対象外です。", "订单{order}不符合退款条件。"),
    "unknown": ("I couldn't find that, so I'm passing you to a colleague.", "Das konnte ich leider nicht finden.",
                "No he podido encontrar esa información.", "申し訳ございませんが、確認できませんでした。",
                "抱歉，没有查到相关信息。"),
}  # fmt: skip
HELLO = ("Hello! ", "Guten Tag! ", "¡Hola! ", "こんにちは。", "您好！")
THANKS = (" Thank you!", " Vielen Dank!", " ¡Muchas gracias!", "よろしくお願いいたします。", "谢谢！")
DAYS = ("March {}", "{}. März", "{} de marzo", "3月{}日", "3月{}日")
AMOUNTS = ("€{}.{}", "{},{} €", "{},{} €", "{}.{}ユーロ", "{}.{}欧元")


class Meaning(NamedTuple):
    kind: str
    slots: dict[str, str]  # A service by its English name, an amount as 12.50, a day of March, an order's id.
    language: str = "en"


def say(meaning: Meaning, rng: Random | None = None) -> str:
    """With no source of randomness, the bare sentence."""
    i, slots = LANGUAGES.index(meaning.language), meaning.slots
    local = slots | {
        "service": next((names[i] for names in SERVICES if names[0] == slots.get("service")), ""),
        "amount": AMOUNTS[i].format(*slots.get("amount", ".").split(".")),
        "day": DAYS[i].format(slots.get("day")),
    }
    forms = PHRASES[meaning.kind][i].split("|")
    if not rng:
        return forms[0].format_map(local)
    return rng.choice(["", HELLO[i]]) + rng.choice(forms).format_map(local) + rng.choice(["", "", THANKS[i]])


@cache
def _pattern(form: str, i: int) -> re.Pattern[str]:
    slots = {
        "service": f"(?P<service>{'|'.join(names[i] for names in SERVICES)})",
        "amount": AMOUNTS[i].format(r"(?P<amount>\d+", r"\d\d)"),
        "day": DAYS[i].format(r"(?P<day>\d+)"),
        "order": r"(?P<order>[A-Z]\d+)",
    }
    return re.compile(form.replace("?", r"\?").replace(".", r"\.").format_map(slots))


def understand(text: str) -> Meaning | None:
    for kind, entries in PHRASES.items():
        for i, entry in enumerate(entries):
            for found in filter(None, (_pattern(form, i).search(text) for form in entry.split("|"))):
                english = {names[i]: names[0] for names in SERVICES}
                slots = {name: english.get(value, value).replace(",", ".") for name, value in found.groupdict().items()}
                return Meaning(kind, slots, LANGUAGES[i])
    return None
