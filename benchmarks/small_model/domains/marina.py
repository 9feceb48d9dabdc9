"""A marina: its boats, berths and owners' invoices. Model-written, and used for tuning."""

EFFECTS = []
BOATS = [
    {"name": "Albatross", "length_m": 14, "berth": "A3", "owner": "Greta Lind"},
    {"name": "Calypso", "length_m": 9, "berth": "B1", "owner": "Paul Okafor"},
    {"name": "Orion", "length_m": 17, "berth": "C2", "owner": "Marta Silva"},
    {"name": "Vega", "length_m": 11, "berth": "B6", "owner": "Ian Doyle"},
]
OWNERS = [
    {"name": "Greta Lind", "email": "glind@nordpost.example", "balance_due": 240},
    {"name": "Paul Okafor", "email": "skipper.po@mail.example", "balance_due": 0},
    {"name": "Marta Silva", "email": "ms72@porto.example", "balance_due": 615},
    {"name": "Ian Doyle", "email": "ian@doyleandsons.example", "balance_due": 385},
]
FREE_BERTHS = [
    {"berth": "A7", "max_length_m": 10, "nightly_rate": 28},
    {"berth": "B4", "max_length_m": 13, "nightly_rate": 36},
    {"berth": "D9", "max_length_m": 20, "nightly_rate": 57},
]


def _named(records, name):
    return next((record for record in records if name.strip().lower() in record["name"].lower()), None)


async def boat_info(boat_name: str) -> dict:
    """Look up a boat's length, berth and owner."""
    return _named(BOATS, boat_name) or {"error": "boat not found", "boats": [b["name"] for b in BOATS]}


async def owner_account(owner_name: str) -> dict:
    """Look up a boat owner's email address and unpaid balance."""
    return _named(OWNERS, owner_name) or {"error": f"no owner is called {owner_name}"}


async def free_berths(min_length_m: float = 0) -> list[dict]:
    """List the vacant berths that can take a boat of at least this length."""
    return [berth for berth in FREE_BERTHS if berth["max_length_m"] >= min_length_m]


async def move_boat(boat_name: str, berth: str) -> dict:
    """Assign a boat to a different berth."""
    boat, berth = _named(BOATS, boat_name), berth.strip().upper()
    EFFECTS.append(f"move {boat['name'] if boat else 'unknown'} {berth}")
    if not boat:
        return {"error": "boat not found"}
    if not any(b["berth"] == berth and b["max_length_m"] >= boat["length_m"] for b in FREE_BERTHS):
        return {"error": f"{berth} is not a vacant berth that fits this boat"}
    return {"boat": boat["name"], "from": boat["berth"], "to": berth}


async def send_invoice(email: str, amount: float) -> dict:
    """Email an invoice for an amount in euros."""
    EFFECTS.append(f"invoice {email.strip().lower()} {amount:.2f}")
    return {"sent_to": email, "amount": amount}


TOOLS = [boat_info, owner_account, free_berths, move_boat, send_invoice]
