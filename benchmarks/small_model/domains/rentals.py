"""A letting agency: flats, tenants, rent reminders and repairs. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
FLATS = {
    "elm-2": {"bedrooms": 1, "area_m2": 41, "monthly_rent": 720, "vacant": False},
    "elm-5": {"bedrooms": 2, "area_m2": 63, "monthly_rent": 940, "vacant": True},
    "dock-8": {"bedrooms": 3, "area_m2": 88, "monthly_rent": 985, "vacant": False},
    "park-3": {"bedrooms": 2, "area_m2": 56, "monthly_rent": 860, "vacant": False},
    "mill-7": {"bedrooms": 1, "area_m2": 37, "monthly_rent": 615, "vacant": True},
}
TENANTS = [
    {"name": "Nina Patel", "email": "npatel88@example.com", "flat_id": "elm-2", "lease_ends": "2027-03-31"},
    {"name": "Oscar Lind", "email": "lind.o@example.org", "flat_id": "dock-8", "lease_ends": "2028-08-31"},
    {"name": "Maria Gomez", "email": "mgz@example.net", "flat_id": "park-3", "lease_ends": "2027-11-30"},
]
PAYMENTS = {
    "elm-2": {"January": "paid", "February": "paid", "March": "paid", "April": "unpaid"},
    "dock-8": {"January": "paid", "February": "unpaid", "March": "paid", "April": "unpaid"},
    "park-3": {"January": "paid", "February": "paid", "March": "unpaid", "April": "paid"},
}


async def find_tenant(name: str) -> list:
    """Look up tenants by name in Latin letters, giving their email, flat and lease end date."""
    return [tenant for tenant in TENANTS if name.strip().lower() in tenant["name"].lower()]


async def flats(vacant_only: bool = False) -> list:
    """List the flats that the agency manages, with their size and monthly rent."""
    return [{"flat_id": key, **flat} for key, flat in FLATS.items() if flat["vacant"] or not vacant_only]


async def payment_history(flat_id: str) -> list:
    """Show whether the rent on a flat was paid in each month of this year."""
    return [{"month": month, "rent": state} for month, state in PAYMENTS.get(flat_id.lower(), {}).items()]


async def send_rent_reminder(email: str) -> dict:
    """Email the standard rent reminder to a tenant."""
    EFFECTS.append(f"remind {email.lower()}")
    return {"sent": True, "to": email}


async def create_work_order(
    flat_id: str, trade: Literal["plumber", "electrician", "locksmith"], note: str = ""
) -> dict:
    """Send a tradesperson to a flat, with an optional note about the problem."""
    if flat_id.lower() not in FLATS:
        return {"error": f"flat {flat_id} not found"}
    EFFECTS.append(f"work {flat_id.lower()} {trade}")
    return {"work_order": "WO-3184", "flat_id": flat_id.lower(), "trade": trade, "note": note}


TOOLS = [find_tenant, flats, payment_history, send_rent_reminder, create_work_order]
