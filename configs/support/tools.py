"""A shop's tools, over sample orders in memory. Replace their bodies with calls to your own system."""

from sgr_core import ToolError

ORDERS = {
    "A17": {"item": "kettle", "total": 40, "status": "delivered"},
    "B02": {"item": "bicycle", "total": 650, "status": "shipped"},
}


def find_order(order_id: str) -> dict:
    """An order's item, total and status."""
    if order_id not in ORDERS:
        raise ToolError(f"there is no order {order_id}; ask the customer to check the number")
    return ORDERS[order_id]


def refund(order_id: str, limit: int) -> str:
    """Refund an order in full."""
    order = find_order(order_id)
    if order["status"] == "refunded":
        return f"Order {order_id} was refunded before."
    if order["total"] > limit:
        raise ToolError(f"refunds over {limit} go through the accounts team; tell the customer so")
    order["status"] = "refunded"
    return f"Refunded {order['total']} for order {order_id}."
