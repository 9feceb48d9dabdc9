"""A brewery: tanks, beers and orders. Model-written, and used for tuning."""

EFFECTS = []
BEERS = [
    {"name": "Foxglove", "style": "pale ale", "abv": 4.8, "keg_price": 115, "kegs_in_stock": 23},
    {"name": "Nightjar", "style": "stout", "abv": 6.1, "keg_price": 140, "kegs_in_stock": 9},
    {"name": "Millrace", "style": "lager", "abv": 4.4, "keg_price": 98, "kegs_in_stock": 37},
    {"name": "Tempest", "style": "IPA", "abv": 6.7, "keg_price": 155, "kegs_in_stock": 14},
]
TANKS = {
    "T1": {"litres": 2000, "beer": "Millrace", "temperature_c": 11},
    "T2": {"litres": 1200, "beer": None, "temperature_c": None},
    "T3": {"litres": 1500, "beer": "Nightjar", "temperature_c": 19},
    "T4": {"litres": 800, "beer": "Tempest", "temperature_c": 20},
    "T5": {"litres": 2500, "beer": None, "temperature_c": None},
}
ORDERS = {
    5012: {"customer": "The Anchor", "beer": "Foxglove", "kegs": 4},
    5027: {"customer": "Corner Tap", "beer": "Millrace", "kegs": 6},
    5033: {"customer": "The Anchor", "beer": "Nightjar", "kegs": 2},
    5048: {"customer": "Harbour Bistro", "beer": "Tempest", "kegs": 3},
}


async def search_beers(query: str = "") -> list[dict]:
    """Search the beers by name or style. Leave the query empty to get all of them."""
    return [beer for beer in BEERS if query.strip().lower() in f"{beer['name']} {beer['style']}".lower()]


async def list_tanks() -> list[dict]:
    """List the tanks with their size, contents and temperature. An empty tank has no beer."""
    return [{"tank_id": key, **tank} for key, tank in TANKS.items()]


async def list_orders(customer: str = "") -> list[dict]:
    """List the orders waiting to be shipped, optionally for one customer."""
    text = customer.strip().lower()
    return [{"order_id": key, **order} for key, order in ORDERS.items() if text in order["customer"].lower()]


async def set_tank_temperature(tank_id: str, celsius: float) -> dict:
    """Set the target temperature of a tank."""
    tank_id = tank_id.strip().upper()
    if tank_id not in TANKS:
        return {"error": f"Unknown tank {tank_id}"}
    EFFECTS.append(f"temperature {tank_id} {celsius:g}")
    return {"tank_id": tank_id, "target_c": celsius}


async def ship_order(order_id: int, refrigerated: bool = False) -> dict:
    """Send an order out for delivery, in the refrigerated van if requested."""
    if order_id not in ORDERS:
        return {"error": f"Unknown order {order_id}"}
    EFFECTS.append(f"ship {order_id}" + (" refrigerated" if refrigerated else ""))
    return {"order_id": order_id, "status": "shipped", "refrigerated": refrigerated}


async def cancel_order(order_id: int) -> dict:
    """Cancel an order that has not been shipped yet."""
    if order_id not in ORDERS:
        return {"error": f"Unknown order {order_id}"}
    EFFECTS.append(f"cancel {order_id}")
    return {"order_id": order_id, "status": "cancelled"}


TOOLS = [search_beers, list_tanks, list_orders, set_tank_temperature, ship_order, cancel_order]
