"""A hair salon: services, stylists and appointments. Model-written, and used for tuning."""

EFFECTS = []
SERVICES = {
    "haircut": {"price": 42, "minutes": 45},
    "blow-dry": {"price": 27, "minutes": 30},
    "highlights": {"price": 96, "minutes": 110},
    "balayage": {"price": 135, "minutes": 150},
    "keratin": {"price": 160, "minutes": 120},
}
SLOTS = {
    11: {"stylist": "Marta", "day": "Tuesday", "time": "10:00"},
    12: {"stylist": "Denis", "day": "Wednesday", "time": "14:30"},
    13: {"stylist": "Marta", "day": "Friday", "time": "16:00"},
    14: {"stylist": "Priya", "day": "Saturday", "time": "09:30"},
}
APPOINTMENTS = {
    "A-310": {"client": "Laura Benson", "stylist": "Priya", "service": "balayage", "day": "Monday"},
    "A-324": {"client": "Oleg Markov", "stylist": "Denis", "service": "haircut", "day": "Tuesday"},
    "A-337": {"client": "Nina Costa", "stylist": "Marta", "service": "keratin", "day": "Thursday"},
    "A-342": {"client": "Helen Ford", "stylist": "Priya", "service": "highlights", "day": "Friday"},
}


async def get_price_list() -> list[dict]:
    """Gets every service with its price and duration."""
    return [{"service": name, **details} for name, details in SERVICES.items()]


async def get_free_slots(stylist: str | None = None) -> list[dict]:
    """Gets this week's free slots.

    Args:
        stylist: Only show the slots of this stylist.
    """
    text = (stylist or "").strip().lower()
    return [{"slot_id": key, **slot} for key, slot in SLOTS.items() if text in slot["stylist"].lower()]


async def find_appointments(name: str = "") -> list[dict]:
    """Finds this week's booked appointments.

    Args:
        name: All or part of a client's or a stylist's name.
    """
    return [
        {"appointment_id": key, **each}
        for key, each in APPOINTMENTS.items()
        if name.strip().lower() in f"{each['client']} {each['stylist']}".lower()
    ]


async def book_slot(slot_id: int, client: str, sms_reminder: bool = False) -> dict:
    """Books a free slot for a client.

    Args:
        slot_id: The slot to book.
        client: The client's full name.
        sms_reminder: Whether to text the client the day before.
    """
    if slot_id not in SLOTS:
        return {"ok": False, "error": "No such free slot."}
    client = client.strip().title()
    EFFECTS.append(f"book {slot_id} {client}" + (" reminder" if sms_reminder else ""))
    return {"ok": True, "client": client, "sms_reminder": sms_reminder, **SLOTS[slot_id]}


async def cancel_appointment(appointment_id: str) -> dict:
    """Cancels a booked appointment.

    Args:
        appointment_id: The appointment's id, such as A-100.
    """
    key = appointment_id.strip().upper()
    if key not in APPOINTMENTS:
        return {"ok": False, "error": "No such appointment."}
    EFFECTS.append(f"cancel {key}")
    return {"ok": True, "cancelled": key}


TOOLS = [get_price_list, get_free_slots, find_appointments, book_slot, cancel_appointment]
