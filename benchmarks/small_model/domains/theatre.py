"""A theatre box office: performances, casts and bookings. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
SHOWS = {
    "perf_k8": {"title": "Hamlet", "day": "Thursday", "starts": "19:00"},
    "perf_m3": {"title": "Cabaret", "day": "Friday", "starts": "20:00"},
    "perf_q5": {"title": "Medea", "day": "Saturday", "starts": "14:30"},
    "perf_t2": {"title": "Pygmalion", "day": "Saturday", "starts": "19:30"},
}
DETAILS = {
    "perf_k8": {"minutes": 185, "seats_left": 42, "cast": ["Leo Grant", "Ada Winter"]},
    "perf_m3": {"minutes": 150, "seats_left": 16, "cast": ["Rita Novak", "Sam Porter", "Yuki Mori"]},
    "perf_q5": {"minutes": 95, "seats_left": 73, "cast": ["Irene Costa", "Hugo Blake"]},
    "perf_t2": {"minutes": 140, "seats_left": 58, "cast": ["Clara Dunn", "Victor Hale"]},
}
BOOKINGS = [
    {"reference": "ZQ4HT", "name": "Alice Romero", "show": "Hamlet", "tickets": 2},
    {"reference": "PW7NX", "name": "David Chen", "show": "Medea", "tickets": 5},
    {"reference": "JD2RB", "name": "Alice Romero", "show": "Cabaret", "tickets": 4},
    {"reference": "VF9LC", "name": "Boris Klein", "show": "Pygmalion", "tickets": 3},
]


async def whats_on() -> list[dict]:
    """List this week's performances."""
    return [{"performance_id": key, **show} for key, show in SHOWS.items()]


async def performance_details(performance_id: str) -> dict:
    """Get the running time, remaining seats and cast of a performance."""
    if performance_id not in SHOWS:
        return {"error": f"unknown performance id {performance_id}"}
    return {"title": SHOWS[performance_id]["title"], **DETAILS[performance_id]}


async def reserve_seats(
    performance_id: str, seats: int, section: Literal["stalls", "balcony"] = "stalls"
) -> dict:
    """Reserve seats for a performance."""
    EFFECTS.append(f"reserve {performance_id} x{seats} {section}")
    if performance_id not in SHOWS:
        return {"error": f"unknown performance id {performance_id}"}
    return {"reference": "HS6MA", "show": SHOWS[performance_id]["title"], "seats": seats, "section": section}


async def find_bookings(name: str) -> dict:
    """Find the bookings made under a customer's name."""
    return {"bookings": [booking for booking in BOOKINGS if name.lower() in booking["name"].lower()]}


async def refund_booking(reference: str) -> dict:
    """Cancel a booking and refund its tickets."""
    reference = reference.strip().upper()
    EFFECTS.append(f"refund {reference}")
    if all(booking["reference"] != reference for booking in BOOKINGS):
        return {"error": f"no booking has the reference {reference}"}
    return {"reference": reference, "refunded": True}


TOOLS = [whats_on, performance_details, reserve_seats, find_bookings, refund_booking]
