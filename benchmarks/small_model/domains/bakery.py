"""A bakery: its menu, customer orders and baking queue. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
PRODUCTS = {
    "sourdough": {"category": "bread", "price": 7, "calories": 980, "allergens": ["gluten"]},
    "baguette": {"category": "bread", "price": 3, "calories": 640, "allergens": ["gluten"]},
    "ciabatta": {"category": "bread", "price": 5, "calories": 710, "allergens": ["gluten"]},
    "croissant": {"category": "pastry", "price": 2, "calories": 270, "allergens": ["gluten", "milk"]},
    "eclair": {"category": "pastry", "price": 4, "calories": 335, "allergens": ["gluten", "milk", "eggs"]},
    "cheesecake": {"category": "cake", "price": 31, "calories": 3200, "allergens": ["milk", "eggs"]},
    "tiramisu": {"category": "cake", "price": 44, "calories": 2900, "allergens": ["gluten", "milk", "eggs"]},
}
ORDERS = [
    {"order_id": 5102, "customer": "Helen Marsh", "item": "cheesecake", "quantity": 1, "pickup": "Friday"},
    {"order_id": 5117, "customer": "Omar Haddad", "item": "croissant", "quantity": 24, "pickup": "Saturday"},
    {"order_id": 5123, "customer": "Nina Petrova", "item": "tiramisu", "quantity": 2, "pickup": "Friday"},
    {"order_id": 5140, "customer": "Tom Becker", "item": "baguette", "quantity": 15, "pickup": "Monday"},
]


def _product(name):
    return next((key for key in PRODUCTS if key in name.lower().replace("é", "e")), None)


async def get_menu(category: Literal["bread", "pastry", "cake"] | None = None) -> list[dict]:
    """List the products and their prices, optionally in one category."""
    return [
        {"name": name, "price": product["price"]}
        for name, product in PRODUCTS.items()
        if category in (None, product["category"])
    ]


async def get_nutrition(product: str) -> dict:
    """Get the calories and allergens of a product."""
    if not (name := _product(product)):
        return {"error": f"{product} is not on the menu"}
    return {"name": name, "calories": PRODUCTS[name]["calories"], "allergens": PRODUCTS[name]["allergens"]}


async def list_orders(customer: str = "") -> list[dict]:
    """List the open orders, optionally only those under a customer's name."""
    return [order for order in ORDERS if customer.lower() in order["customer"].lower()]


async def cancel_order(order_id: int) -> dict:
    """Cancel a customer's order."""
    EFFECTS.append(f"cancel {order_id}")
    if all(order["order_id"] != order_id for order in ORDERS):
        return {"error": f"order {order_id} does not exist"}
    return {"order_id": order_id, "status": "cancelled"}


async def queue_batch(product: str, count: int, urgent: bool = False) -> dict:
    """Add a batch of a product to the baking queue."""
    name = _product(product)
    EFFECTS.append(f"bake {name or 'unknown'} x{count}" + (" urgent" if urgent else ""))
    if not name:
        return {"error": f"{product} is not on the menu"}
    return {"queued": name, "count": count, "position": 1 if urgent else 6}


TOOLS = [get_menu, get_nutrition, list_orders, cancel_order, queue_batch]
