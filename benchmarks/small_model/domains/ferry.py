"""A ferry line: sailings, vessels and passenger bookings. Model-written, and used for tuning."""

EFFECTS = []
SAILINGS = {
    "S110": {"to": "Skarvik", "departs": "07:30", "vessel": "Petrel", "fare": 18, "seats_free": 42},
    "S114": {"to": "Skarvik", "departs": "12:15", "vessel": "Aurora", "fare": 24, "seats_free": 9},
    "S118": {"to": "Skarvik", "departs": "18:40", "vessel": "Petrel", "fare": 21, "seats_free": 77},
    "S205": {"to": "Lindholm", "departs": "09:05", "vessel": "Cormorant", "fare": 35, "seats_free": 58},
    "S209": {"to": "Lindholm", "departs": "16:50", "vessel": "Aurora", "fare": 39, "seats_free": 26},
    "S301": {"to": "Tern Island", "departs": "10:20", "vessel": "Cormorant", "fare": 14, "seats_free": 63},
}
VESSELS = [
    {"name": "Aurora", "built": 2016, "passengers": 320, "cars": 48, "cafe": True},
    {"name": "Cormorant", "built": 2004, "passengers": 280, "cars": 65, "cafe": True},
    {"name": "Petrel", "built": 2011, "passengers": 150, "cars": 22, "cafe": False},
]
BOOKINGS = {
    "BK-5021": {"passenger": "Hanna Eklund", "sailing_id": "S110", "seats": 2, "paid": 36},
    "BK-5034": {"passenger": "Marco Bellini", "sailing_id": "S205", "seats": 3, "paid": 105},
    "BK-5047": {"passenger": "Olga Zaitseva", "sailing_id": "S114", "seats": 1, "paid": 24},
    "BK-5052": {"passenger": "Samuel Adeyemi", "sailing_id": "S209", "seats": 2, "paid": 78},
    "BK-5068": {"passenger": "Ruth Connolly", "sailing_id": "S301", "seats": 4, "paid": 56},
}


async def sailings_search(destination: str) -> list[dict]:
    """Today's sailings from the mainland to a destination port. Fares are per seat, in euros."""
    text = destination.strip().lower()
    return [{"sailing_id": key, **each} for key, each in SAILINGS.items() if text in each["to"].lower()]


async def vessel_info(name: str) -> dict:
    """Year built, passenger and car capacity, and facilities of one of our vessels."""
    text = name.strip().lower()
    found = [each for each in VESSELS if text in each["name"].lower() or each["name"].lower() in text]
    if len(found) != 1:
        return {"error": f"'{name}' matches {len(found)} vessels"}
    return found[0]


async def bookings_search(query: str) -> list[dict]:
    """Bookings that match a passenger name or a booking reference."""
    words = query.lower().split()
    found = []
    for ref, booking in BOOKINGS.items():
        if all(word in f"{ref} {booking['passenger']}".lower() for word in words):
            sailing = SAILINGS[booking["sailing_id"]]
            found.append({"ref": ref, **booking, "to": sailing["to"], "departs": sailing["departs"]})
    return found


async def booking_transfer(ref: str, sailing_id: str) -> dict:
    """Transfer a booking to a different sailing.

    Args:
        ref: The booking reference.
        sailing_id: The sailing to put the passengers on.
    """
    ref, sailing_id = ref.strip().upper(), sailing_id.strip().upper()
    if ref not in BOOKINGS:
        return {"error": f"unknown booking {ref}"}
    if sailing_id not in SAILINGS:
        return {"error": f"unknown sailing {sailing_id}"}
    EFFECTS.append(f"transfer {ref} to {sailing_id}")
    return {"ref": ref, "status": "transferred", "departs": SAILINGS[sailing_id]["departs"]}


async def booking_cancel(ref: str, fee_percent: int = 10) -> dict:
    """Cancel a booking and refund it, less the cancellation fee.

    Args:
        ref: The booking reference.
        fee_percent: Share of the fare that we keep. The standard fee applies if omitted.
    """
    ref = ref.strip().upper()
    if ref not in BOOKINGS:
        return {"error": f"unknown booking {ref}"}
    if not 0 <= fee_percent <= 100:
        return {"error": "fee_percent must be between 0 and 100"}
    EFFECTS.append(f"cancel {ref} fee {fee_percent}%")
    return {"ref": ref, "status": "cancelled", "refund": BOOKINGS[ref]["paid"] * (100 - fee_percent) / 100}


TOOLS = [sailings_search, vessel_info, bookings_search, booking_transfer, booking_cancel]
