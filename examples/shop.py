"""The agent's tools, over a few orders. `send_receipt` has a side effect, which a replay must not repeat."""

from typing import Any

import tracelens_client as tl
from examples.faults import Fault

_ORDER_FIELDS = ("order_id", "item", "total_euros", "parcel_id")
ORDERS = {
    row[0]: dict(zip(_ORDER_FIELDS, row, strict=True))
    for row in (
        ("A-1042", "Heron electric bike", 2390, "PX-77310"),
        ("A-1187", "Plover gravel bike", 1475, "PX-80455"),
        ("A-2265", "Pelican cargo bike", 3820, "PX-61928"),
        ("A-3309", "rear child seat", 119, "PX-59074"),
        ("A-4571", "spare battery", 540, "PX-93346"),
        ("A-5896", "frame lock", 64, "PX-24681"),
    )
}
PARCELS = {
    "PX-77310": ("Utrecht", 2),
    "PX-80455": ("Ghent", 3),
    "PX-61928": ("Bremen", 6),
    "PX-59074": ("Lille", 4),
    "PX-93346": ("Aachen", 5),
    "PX-24681": ("Leiden", 7),
}
OUTBOX: list[str] = []  # The orders whose receipts have been sent.


def next_order(order_id: str) -> str:
    ids = list(ORDERS)
    return ids[(ids.index(order_id) + 1) % len(ids)] if order_id in ids else order_id


@tl.traced(type="tool", component_key="shop.get_order")
def get_order(order_id: str, replica: str = "primary") -> dict[str, Any]:
    if Fault.RETRY.is_on and replica == "primary":
        raise TimeoutError("the order service did not answer in time")
    found = ORDERS.get(next_order(order_id) if Fault.WRONG_ORDER.is_on else order_id)
    return dict(found or {"error": f"There is no order {order_id}."})


@tl.traced(type="tool", component_key="shop.track_parcel")
def track_parcel(parcel_id: str) -> dict[str, Any]:
    depot, days = PARCELS[parcel_id]
    return {"parcel_id": parcel_id, "depot": depot, "days_to_arrival": days}


@tl.traced(type="tool", component_key="shop.send_receipt")
def send_receipt(order_id: str) -> dict[str, Any]:
    OUTBOX.append(order_id)
    return {"order_id": order_id, "receipt": "sent"}
