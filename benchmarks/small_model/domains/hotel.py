"""A hotel's front desk: tools that act, lists, JSON results and Russian. Model-written, and used for tuning."""

EFFECTS = []
GUESTS = {
    "ines": {"booking_id": "B7301", "email": "ines.r@example.org"},
    "daniil": {"booking_id": "B7344", "email": "d.orlov@example.org"},
    "kofi": {"booking_id": "B7390", "email": "kofi@example.org"},
}
ROOMS = {
    "R12": {"view": "garden", "beds": 1, "floor": 1, "rate": 90},
    "R27": {"view": "sea", "beds": 3, "floor": 2, "rate": 165},
    "R43": {"view": "street", "beds": 2, "floor": 4, "rate": 75},
}


async def guest_record(first_name: str) -> dict:
    """Retrieve a guest's booking id and email address."""
    return GUESTS.get(first_name.lower(), {"error": "no guest has that name"})


async def vacant_rooms() -> list:
    """Rooms that are free tonight, each with its id and view."""
    return [{"room_id": id, "view": room["view"]} for id, room in ROOMS.items()]


async def get_room(room_id: str) -> dict:
    """Get a room's beds, floor and nightly rate."""
    return ROOMS.get(room_id, {"error": "there is no such room"})


async def assign_room(booking_id: str, room_id: str, discount_code: str | None = None) -> dict:
    """Assign a room to a booking."""
    EFFECTS.append(f"assign {booking_id} {room_id}" + (f" with {discount_code}" if discount_code else ""))
    return {"assigned": True}


async def write_to_guest(email: str, body: str) -> dict:
    """Send an email."""
    EFFECTS.append(f"mail {email}")
    return {"queued": True}


TOOLS = [guest_record, vacant_rooms, get_room, assign_room, write_to_guest]
