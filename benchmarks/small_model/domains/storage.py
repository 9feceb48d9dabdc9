"""A self-storage site: units, renters and payments. Model-written, and used for tuning."""

EFFECTS = []
UNITS = {
    "A12": {"area_m2": 3, "monthly_rent": 45, "heated": False, "vacant": False},
    "A15": {"area_m2": 4, "monthly_rent": 58, "heated": False, "vacant": True},
    "B21": {"area_m2": 9, "monthly_rent": 112, "heated": True, "vacant": False},
    "B26": {"area_m2": 7, "monthly_rent": 94, "heated": True, "vacant": True},
    "C31": {"area_m2": 12, "monthly_rent": 105, "heated": False, "vacant": False},
    "C34": {"area_m2": 15, "monthly_rent": 130, "heated": False, "vacant": True},
    "C38": {"area_m2": 10, "monthly_rent": 89, "heated": False, "vacant": False},
}
CUSTOMERS = {
    701: {"name": "Grace Miller", "units": ["A12", "C38"], "owes": 134, "phone": "555-0172"},
    714: {"name": "Anton Belov", "units": ["B21"], "owes": 224, "phone": "555-0148"},
    726: {"name": "Samir Khan", "units": ["C31"], "owes": 105, "phone": "555-0193"},
    739: {"name": "Julia Novak", "units": [], "owes": 0, "phone": "555-0126"},
}


async def unit_info(unit: str) -> dict:
    """Area, monthly rent, heating and vacancy of one unit."""
    unit = unit.strip().upper()
    return {"unit": unit, **UNITS[unit]} if unit in UNITS else {"error": "unit not found"}


async def vacant_units() -> list[dict]:
    """All units that can be rented right now."""
    return [{"unit": code, **unit} for code, unit in UNITS.items() if unit["vacant"]]


async def customer_search(name: str) -> list[dict]:
    """Customers matching a name, with their units, debt and phone number."""
    text = name.strip().lower()
    return [{"customer_id": key, **each} for key, each in CUSTOMERS.items() if text in each["name"].lower()]


async def lease_start(unit: str, customer_id: int, insurance: bool = False) -> dict:
    """Rent a vacant unit to a customer. Contents insurance is an optional extra."""
    unit = unit.strip().upper()
    if unit not in UNITS or not UNITS[unit]["vacant"]:
        return {"error": "unit not found or not vacant"}
    if customer_id not in CUSTOMERS:
        return {"error": "customer not found"}
    EFFECTS.append(f"lease {unit} to {customer_id} insurance={insurance}")
    return {"unit": unit, "rented_to": CUSTOMERS[customer_id]["name"], "insurance": insurance}


async def payment_record(customer_id: int, amount: float) -> dict:
    """Record a payment received from a customer."""
    if customer_id not in CUSTOMERS:
        return {"error": "customer not found"}
    if amount <= 0:
        return {"error": "amount must be positive"}
    EFFECTS.append(f"payment {customer_id} {amount:g}")
    return {"paid": amount, "still_owes": CUSTOMERS[customer_id]["owes"] - amount}


async def door_code_reset(unit: str) -> dict:
    """Replace the door code of a rented unit and text the new one to its renter."""
    unit = unit.strip().upper()
    if unit not in UNITS or UNITS[unit]["vacant"]:
        return {"error": "unit not found or not rented"}
    EFFECTS.append(f"reset {unit}")
    return {"unit": unit, "new_code_sent": True}


TOOLS = [unit_info, vacant_units, customer_search, lease_start, payment_record, door_code_reset]
