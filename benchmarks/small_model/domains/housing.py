"""A landlord's repairs desk: tenants, tickets and contractors. Model-written, and used for tuning."""

from typing import Literal, get_args

Trade = Literal["plumbing", "electrical", "heating", "locks"]

EFFECTS = []
TENANTS = [
    {"name": "Denise Archer", "unit": "2A", "phone": "555-0241"},
    {"name": "Karim Haddad", "unit": "3C", "phone": "555-0287"},
    {"name": "Elena Volkova", "unit": "4B", "phone": "555-0213"},
    {"name": "Patrick Doyle", "unit": "6E", "phone": "555-0265"},
    {"name": "Yuki Mori", "unit": "7D", "phone": "555-0239"},
]
TICKETS = {
    8104: {"unit": "3C", "trade": "plumbing", "problem": "Dripping kitchen tap", "days_open": 12},
    8117: {"unit": "4B", "trade": "heating", "problem": "Cold bedroom radiator", "days_open": 5},
    8123: {"unit": "3C", "trade": "electrical", "problem": "Dead hallway socket", "days_open": 3},
    8136: {"unit": "6E", "trade": "locks", "problem": "Balcony door will not lock", "days_open": 17},
    8149: {"unit": "2A", "trade": "electrical", "problem": "Bathroom light flickers", "days_open": 8},
}
CONTRACTORS = {
    31: {"name": "Aquafix", "trade": "plumbing", "callout_fee": 85},
    35: {"name": "Pipewise", "trade": "plumbing", "callout_fee": 70},
    42: {"name": "Brightwire", "trade": "electrical", "callout_fee": 95},
    46: {"name": "Voltline", "trade": "electrical", "callout_fee": 120},
    53: {"name": "Thermacare", "trade": "heating", "callout_fee": 110},
    67: {"name": "Keystone", "trade": "locks", "callout_fee": 60},
}


def _unit(text: str) -> str | None:
    code = text.upper().removeprefix("UNIT").removeprefix("FLAT").strip()
    return code if any(each["unit"] == code for each in TENANTS) else None


async def lookup_tenant_by_name(tenant_name: str) -> list[dict]:
    """Returns the unit and phone number of every tenant whose name contains the given text."""
    words = tenant_name.lower().split()
    return [each for each in TENANTS if all(word in each["name"].lower() for word in words)]


async def fetch_open_tickets_for_unit(unit: str) -> list[dict] | dict:
    """Returns the open repair tickets of one unit, and how many days each has been open."""
    if not (code := _unit(unit)):
        return {"error": f"Unit {unit} does not exist."}
    return [{"ticket_id": key, **each} for key, each in TICKETS.items() if each["unit"] == code]


async def fetch_approved_contractors() -> list[dict]:
    """Returns all approved contractors, with their trade and call-out fee."""
    return [{"contractor_id": key, **each} for key, each in CONTRACTORS.items()]


async def create_repair_ticket(unit: str, trade: Trade, emergency: bool = False) -> dict:
    """Opens a new repair ticket for a unit. An emergency ticket also pages the on-call manager."""
    if not (code := _unit(unit)):
        return {"error": f"Unit {unit} does not exist."}
    if trade not in get_args(Trade):
        return {"error": f"Trade must be one of: {', '.join(get_args(Trade))}."}
    EFFECTS.append(f"ticket {code} {trade} emergency={emergency}")
    return {"created": True, "unit": code, "trade": trade, "emergency": emergency}


async def assign_contractor_to_ticket(ticket_id: int, contractor_id: int) -> dict:
    """Gives an open ticket to a contractor and sends them the work order."""
    if ticket_id not in TICKETS:
        return {"error": f"Ticket {ticket_id} does not exist."}
    if contractor_id not in CONTRACTORS:
        return {"error": f"Contractor {contractor_id} does not exist."}
    EFFECTS.append(f"assign {ticket_id} to {contractor_id}")
    return {"ticket_id": ticket_id, "assigned_to": CONTRACTORS[contractor_id]["name"]}


async def close_repair_ticket(ticket_id: int) -> dict:
    """Closes a ticket once the repair is done or no longer needed."""
    if ticket_id not in TICKETS:
        return {"error": f"Ticket {ticket_id} does not exist."}
    EFFECTS.append(f"close {ticket_id}")
    return {"ticket_id": ticket_id, "status": "closed"}


TOOLS = [
    lookup_tenant_by_name,
    fetch_open_tickets_for_unit,
    fetch_approved_contractors,
    create_repair_ticket,
    assign_contractor_to_ticket,
    close_repair_ticket,
]
