"""A hostel: beds, guests and bookings. Model-written, and used for tuning."""

EFFECTS = []
ROOMS = {
    "Harbour": {"kind": "mixed dorm", "price_per_night": 19, "free_beds": ["H2", "H5", "H6"]},
    "Garden": {"kind": "female dorm", "price_per_night": 24, "free_beds": ["G3"]},
    "Attic": {"kind": "mixed dorm", "price_per_night": 16, "free_beds": ["A1", "A4"]},
    "Lantern": {"kind": "private single", "price_per_night": 43, "free_beds": []},
}
BOOKINGS = {
    "BK-301": {"guest": "Lena Fischer", "country": "Germany", "room": "Garden", "bed": "G1", "nights": 4},
    "BK-314": {"guest": "Mateo Rojas", "country": "Chile", "room": "Harbour", "bed": "H1", "nights": 6},
    "BK-326": {"guest": "Anton Belov", "country": "Latvia", "room": "Attic", "bed": "A2", "nights": 9},
    "BK-338": {"guest": "Hana Sato", "country": "Japan", "room": "Lantern", "bed": "L1", "nights": 3},
    "BK-342": {"guest": "Oscar Lind", "country": "Sweden", "room": "Harbour", "bed": "H3", "nights": 2},
    "BK-359": {"guest": "Nina Costa", "country": "Brazil", "room": "Harbour", "bed": "H4", "nights": 5},
}


async def rooms() -> list[dict]:
    """All rooms, with the nightly price of a bed and the beds that are free."""
    return [{"room": name, **room} for name, room in ROOMS.items()]


async def bookings(search: str = "") -> list[dict]:
    """Current bookings. `search` narrows them by guest name, room or booking ref."""
    words = search.lower().split()
    return [
        {"ref": ref, **each}
        for ref, each in BOOKINGS.items()
        if all(word in f"{ref} {each['guest']} {each['room']} room".lower() for word in words)
    ]


async def book_bed(guest: str, bed: str, nights: int, breakfast: bool = False) -> dict:
    """Book a free bed for a guest, starting tonight."""
    bed = bed.strip().upper()
    if all(bed not in room["free_beds"] for room in ROOMS.values()):
        return {"ok": False, "reason": f"{bed} is not a free bed"}
    if nights < 1:
        return {"ok": False, "reason": "a stay is at least one night"}
    guest = guest.strip().title()
    EFFECTS.append(f"book {guest} {bed} nights={nights}" + (" breakfast" if breakfast else ""))
    return {"ok": True, "guest": guest, "bed": bed, "nights": nights, "breakfast": breakfast}


async def extend_stay(ref: str, extra_nights: int) -> dict:
    """Add nights to the booking with this ref."""
    ref = ref.strip().upper()
    if ref not in BOOKINGS:
        return {"ok": False, "reason": f"no booking with ref {ref}"}
    if extra_nights < 1:
        return {"ok": False, "reason": "add at least one night"}
    EFFECTS.append(f"extend {ref} +{extra_nights}")
    return {"ok": True, "ref": ref, "total_nights": BOOKINGS[ref]["nights"] + extra_nights}


async def check_out(ref: str) -> dict:
    """Check out the guest with this booking ref."""
    ref = ref.strip().upper()
    if ref not in BOOKINGS:
        return {"ok": False, "reason": f"no booking with ref {ref}"}
    EFFECTS.append(f"checkout {ref}")
    return {"ok": True, "checked_out": BOOKINGS[ref]["guest"]}


TOOLS = [rooms, bookings, book_bed, extend_stay, check_out]
