"""A laundry: tickets, prices, machines and deliveries. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
TICKETS = [
    {"ticket": 4817, "customer": "Helen Marsh", "items": ["coat", "scarf", "jeans"], "total": 37},
    {"ticket": 4822, "customer": "Tariq Aziz", "items": ["suit", "shirt"], "total": 26},
    {"ticket": 4835, "customer": "Bruno Keller", "items": ["duvet", "curtains"], "total": 63},
    {"ticket": 4841, "customer": "Nina Sokol", "items": ["dress"], "total": 16},
]
PRICES = {
    "shirt": 4,
    "scarf": 6,
    "jeans": 7,
    "dress": 16,
    "suit": 22,
    "coat": 24,
    "duvet": 29,
    "curtains": 34,
}
WASHERS = [
    {"washer": "A", "brand": "Miele", "capacity_kg": 8, "state": "free"},
    {"washer": "B", "brand": "Girbau", "capacity_kg": 14, "state": "running"},
    {"washer": "C", "brand": "Electrolux", "capacity_kg": 18, "state": "free"},
    {"washer": "D", "brand": "Primus", "capacity_kg": 11, "state": "running"},
]


async def find_tickets(customer: str) -> list[dict]:
    """Find a customer's open tickets by name, with the items and the total to pay."""
    return [ticket for ticket in TICKETS if customer.strip().lower() in ticket["customer"].lower()]


async def price_list() -> dict:
    """Get the cleaning price of each kind of item, in euros."""
    return PRICES


async def list_washers() -> list[dict]:
    """List the washing machines with their capacity and current state."""
    return WASHERS


async def start_wash(
    washer: Literal["A", "B", "C", "D"], temperature: int, extra_rinse: bool = False
) -> dict:
    """Start a washing machine at a temperature in degrees Celsius."""
    EFFECTS.append(f"wash {washer} {temperature}" + (" rinse" if extra_rinse else ""))
    return {"washer": washer, "started": True, "minutes": 70 if extra_rinse else 55}


async def schedule_delivery(ticket: int, slot: Literal["morning", "afternoon", "evening"]) -> dict:
    """Schedule a ticket's items for delivery to the customer tomorrow."""
    EFFECTS.append(f"deliver {ticket} {slot}")
    if all(each["ticket"] != ticket for each in TICKETS):
        return {"error": f"ticket {ticket} does not exist"}
    return {"ticket": ticket, "delivery": f"tomorrow {slot}"}


TOOLS = [find_tickets, price_list, list_washers, start_wash, schedule_delivery]
