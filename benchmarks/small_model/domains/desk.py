"""A team's desk: tools that act, lists, JSON results and Russian. Model-written, and used for tuning."""

EFFECTS = []
PEOPLE = {"mira": "m.holt@example.com", "oleg": "o.sokolov@example.com", "tom": "tom.k@example.com"}
PEOPLE |= {"мира": PEOPLE["mira"], "олег": PEOPLE["oleg"], "том": PEOPLE["tom"]}
TICKETS = {
    "T-11": {"title": "Printer jams", "owner": "Mira", "open": True, "hours": 3},
    "T-12": {"title": "VPN is slow", "owner": "Oleg", "open": True, "hours": 14},
    "T-13": {"title": "New laptop", "owner": "Oleg", "open": False, "hours": 5},
    "T-14": {"title": "Broken chair", "owner": "Tom", "open": True, "hours": 21},
}


async def find_person(name: str) -> dict:
    """Find a colleague's email address by their first name."""
    return (
        {"email": PEOPLE[name.lower()]} if name.lower() in PEOPLE else {"error": f"nobody is called {name}"}
    )


async def open_tickets() -> list:
    """List the open tickets, with their ids and titles."""
    return [{"id": id, "title": ticket["title"]} for id, ticket in TICKETS.items() if ticket["open"]]


async def get_ticket(ticket_id: str) -> dict:
    """Get a ticket's title, owner and hours spent."""
    return TICKETS.get(ticket_id, {"error": f"there is no ticket {ticket_id}"})


async def close_ticket(ticket_id: str) -> dict:
    """Close a ticket."""
    EFFECTS.append(f"close {ticket_id}")
    return {"closed": ticket_id}


async def send_email(email: str, text: str, copy_to: str | None = None) -> dict:
    """Send a message to an email address."""
    EFFECTS.append(f"mail {email}" + (f" and {copy_to}" if copy_to else ""))
    return {"sent": True}


TOOLS = [find_person, open_tickets, get_ticket, close_ticket, send_email]
