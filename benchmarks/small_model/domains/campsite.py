"""A campsite: pitches, bookings and firewood deliveries. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
PITCHES = {
    "Alder": {"kind": "tent", "price_per_night": 18, "area_m2": 65, "metres_to_lake": 240},
    "Birch": {"kind": "tent", "price_per_night": 23, "area_m2": 80, "metres_to_lake": 95},
    "Cedar": {"kind": "caravan", "price_per_night": 37, "area_m2": 120, "metres_to_lake": 310},
    "Maple": {"kind": "caravan", "price_per_night": 34, "area_m2": 105, "metres_to_lake": 150},
    "Willow": {"kind": "cabin", "price_per_night": 76, "area_m2": 45, "metres_to_lake": 30},
}
BOOKINGS = [
    {"booking_id": 4107, "guest": "Hannah Doyle", "pitch": "Cedar", "arrival": "2026-07-03", "nights": 6},
    {"booking_id": 4152, "guest": "Marco Bellini", "pitch": "Willow", "arrival": "2026-07-04", "nights": 9},
    {"booking_id": 4188, "guest": "Priya Nair", "pitch": "Birch", "arrival": "2026-07-11", "nights": 2},
    {"booking_id": 4230, "guest": "Tom Weller", "pitch": "Alder", "arrival": "2026-07-18", "nights": 4},
]


def _booking(booking_id):
    return next((booking for booking in BOOKINGS if booking["booking_id"] == booking_id), None)


async def list_pitches(kind: Literal["tent", "caravan", "cabin"] | None = None) -> list:
    """List the pitches by name, optionally only those of one kind."""
    return [{"name": name, "kind": p["kind"]} for name, p in PITCHES.items() if kind in (None, p["kind"])]


async def pitch_info(name: str) -> dict:
    """Get a pitch's nightly price, area and distance to the lake."""
    for known, pitch in PITCHES.items():
        if known.lower() in name.lower():
            return {"name": known, **pitch}
    return {"error": f"There is no pitch called {name}."}


async def find_bookings(guest_name: str) -> list:
    """Find bookings by the guest's full or partial name."""
    words = guest_name.lower().split()
    return [booking for booking in BOOKINGS if all(word in booking["guest"].lower() for word in words)]


async def cancel_booking(booking_id: int, refund_deposit: bool = False) -> dict:
    """Cancel a booking, keeping the deposit unless a refund is asked for."""
    EFFECTS.append(f"cancel {booking_id}" + (" refund" if refund_deposit else ""))
    if not _booking(booking_id):
        return {"error": f"There is no booking {booking_id}."}
    return {"booking_id": booking_id, "cancelled": True, "deposit_refunded": refund_deposit}


async def deliver_firewood(booking_id: int, bundles: int = 1) -> dict:
    """Have firewood brought to a booking's pitch and added to its bill."""
    EFFECTS.append(f"firewood {booking_id} x{bundles}")
    if not (booking := _booking(booking_id)):
        return {"error": f"There is no booking {booking_id}."}
    return {"pitch": booking["pitch"], "bundles": bundles, "charged": 7 * bundles}


TOOLS = [list_pitches, pitch_info, find_bookings, cancel_booking, deliver_firewood]
