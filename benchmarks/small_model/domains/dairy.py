"""A dairy: cows, milk tanks and orders from shops. Model-written, and not used for tuning."""

EFFECTS = []
COWS = {
    412: {"name": "Bella", "breed": "Holstein", "group": "milking", "litres_per_day": 31},
    427: {"name": "Clover", "breed": "Jersey", "group": "milking", "litres_per_day": 22},
    433: {"name": "Maple", "breed": "Ayrshire", "group": "milking", "litres_per_day": 26},
    458: {"name": "Dora", "breed": "Holstein", "group": "dry", "litres_per_day": 0},
    466: {"name": "Poppy", "breed": "Jersey", "group": "dry", "litres_per_day": 0},
}
TANKS = {
    "T1": {"litres": 840, "capacity_litres": 1200, "temperature_c": 3.6},
    "T2": {"litres": 315, "capacity_litres": 800, "temperature_c": 4.1},
}
PRODUCTS = [
    {"product": "butter", "price_per_kg": 11.5, "stock_kg": 48},
    {"product": "cheddar", "price_per_kg": 16.0, "stock_kg": 125},
    {"product": "gouda", "price_per_kg": 18.5, "stock_kg": 64},
    {"product": "ricotta", "price_per_kg": 9.0, "stock_kg": 17},
]
ORDERS = {
    "D-701": {"customer": "Corner Deli", "product": "gouda", "kg": 6, "due": "Monday"},
    "D-702": {"customer": "Cafe Verona", "product": "ricotta", "kg": 4, "due": "Tuesday"},
    "D-703": {"customer": "Hilltop Grocers", "product": "cheddar", "kg": 15, "due": "Thursday"},
    "D-704": {"customer": "Corner Deli", "product": "butter", "kg": 8, "due": "Friday"},
}


async def list_cows(group: str | None = None) -> list[dict]:
    """List the cows in the herd, with ear tag, breed and average daily yield.

    Args:
        group: "milking" or "dry". Leave out for the whole herd.
    """
    wanted = (group or "").strip().lower()
    return [{"ear_tag": tag, **cow} for tag, cow in COWS.items() if wanted in cow["group"]]


async def read_tank(tank_id: str) -> dict:
    """Read the level and temperature of a bulk milk tank.

    Args:
        tank_id: The label on the tank, T1 or T2.
    """
    key = tank_id.strip().upper()
    if key not in TANKS:
        return {"error": f"Unknown tank {tank_id}."}
    return {"tank_id": key, **TANKS[key]}


async def list_products() -> list[dict]:
    """List the products we make, with their prices and stock."""
    return PRODUCTS


async def list_open_orders(customer: str | None = None) -> list[dict]:
    """List the orders that have not been dispatched yet.

    Args:
        customer: All or part of a customer's name.
    """
    wanted = (customer or "").strip().lower()
    return [
        {"order_id": key, **order} for key, order in ORDERS.items() if wanted in order["customer"].lower()
    ]


async def record_milking(ear_tag: int, litres: float) -> dict:
    """Record how much a cow gave at one milking.

    Args:
        ear_tag: The number on the cow's ear tag.
        litres: The amount of milk.
    """
    if ear_tag not in COWS:
        return {"error": f"No cow has ear tag {ear_tag}."}
    EFFECTS.append(f"milking {ear_tag} {litres:g}")
    return {"recorded": True, "cow": COWS[ear_tag]["name"], "litres": litres}


async def dispatch_order(order_id: str, express: bool = False) -> dict:
    """Send an open order out to the customer.

    Args:
        order_id: The order's id, for example D-100.
        express: Use the same-day courier instead of the regular van.
    """
    key = order_id.strip().upper()
    if key not in ORDERS:
        return {"error": f"No open order {order_id}."}
    EFFECTS.append(f"dispatch {key}" + (" express" if express else ""))
    return {"dispatched": key, "customer": ORDERS[key]["customer"], "express": express}


TOOLS = [list_cows, read_tank, list_products, list_open_orders, record_milking, dispatch_order]
