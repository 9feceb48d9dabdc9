"""A flower shop: stock, customer orders and deliveries. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
FLOWERS = {
    "RS-01": {"name": "Red rose", "price": 4.5, "stems": 140},
    "RS-02": {"name": "White rose", "price": 4.2, "stems": 16},
    "TL-07": {"name": "Yellow tulip", "price": 1.8, "stems": 95},
    "PN-03": {"name": "Pink peony", "price": 6.9, "stems": 12},
    "LY-05": {"name": "Oriental lily", "price": 5.4, "stems": 48},
    "SF-09": {"name": "Sunflower", "price": 3.1, "stems": 67},
}
ORDERS = {
    7301: {"customer": "Grace Holloway", "item": "Bridal bouquet", "total": 165, "status": "in progress"},
    7314: {"customer": "Viktor Orlov", "item": "Spring basket", "total": 58, "status": "ready"},
    7322: {"customer": "Mei Tanaka", "item": "Orchid planter", "total": 74, "status": "ready"},
    7338: {"customer": "Grace Holloway", "item": "Table garland", "total": 92, "status": "ready"},
    7345: {"customer": "Felix Braun", "item": "Birthday posy", "total": 39, "status": "ready"},
    7359: {"customer": "Grace Holloway", "item": "Door wreath", "total": 47, "status": "new"},
}
DISTRICTS = {"Old Town": 6, "Riverside": 9, "Hillcrest": 14, "Northgate": 11}


async def stock(name: str = "") -> list:
    """Look up cut flowers by name: SKU, price per stem and stems in the cooler. No name lists them all."""
    words = [word.removesuffix("ies").removesuffix("s") for word in name.lower().split()]
    return [
        {"sku": sku, **flower}
        for sku, flower in FLOWERS.items()
        if all(word in f"{sku} {flower['name']}".lower() for word in words)
    ]


async def orders(search: str) -> list:
    """Find open customer orders by customer name or order number."""
    words = search.lower().replace("#", "").split()
    return [
        {"order_no": number, **order}
        for number, order in ORDERS.items()
        if all(word in f"{number} {order['customer']}".lower() for word in words)
    ]


async def delivery_fee(district: str) -> str:
    """Quote the standard delivery fee for a district."""
    text = district.strip().lower()
    found = [name for name in DISTRICTS if text in name.lower() or name.lower() in text]
    if not found:
        return f"Error: no such district. We deliver to {', '.join(DISTRICTS)}."
    return " ".join(f"Delivery to {name} costs ${DISTRICTS[name]}." for name in found)


async def reorder(sku: str, stems: int) -> dict:
    """Order more stems of a flower from the wholesaler."""
    sku = sku.strip().upper()
    if sku not in FLOWERS:
        return {"ok": False, "error": f"SKU {sku} not found"}
    if stems < 1:
        return {"ok": False, "error": "stems must be positive"}
    EFFECTS.append(f"reorder {sku} x{stems}")
    return {"ok": True, "sku": sku, "stems_ordered": stems}


async def dispatch(order_no: int, service: Literal["standard", "express"] = "standard") -> dict:
    """Send a customer's order out with the courier. Express costs the customer $15 extra."""
    if order_no not in ORDERS:
        return {"ok": False, "error": f"order {order_no} not found"}
    if service not in ("standard", "express"):
        return {"ok": False, "error": "service must be standard or express"}
    EFFECTS.append(f"dispatch {order_no} {service}")
    return {"ok": True, "order_no": order_no, "service": service, "status": "out for delivery"}


TOOLS = [stock, orders, delivery_fee, reorder, dispatch]
