"""A music festival: the line-up, tickets and volunteers. Model-written, and used to tune one check."""

EFFECTS = []
LINEUP = [
    {"artist": "Neon Harbour", "stage": "Main", "day": "Friday", "start": "21:00", "minutes": 90},
    {"artist": "Ida Moss", "stage": "Forest", "day": "Friday", "start": "18:30", "minutes": 45},
    {"artist": "Paper Tigers", "stage": "Lakeside", "day": "Saturday", "start": "17:15", "minutes": 60},
    {"artist": "Solaris", "stage": "Main", "day": "Saturday", "start": "22:00", "minutes": 75},
    {"artist": "Brass Foundry", "stage": "Forest", "day": "Sunday", "start": "16:00", "minutes": 50},
]
TICKET_TYPES = [
    {"type": "day", "price_eur": 55, "remaining": 340},
    {"type": "weekend", "price_eur": 130, "remaining": 86},
    {"type": "vip", "price_eur": 240, "remaining": 19},
]
TICKETS = {
    "FT-2041": {"holder": "Grace Holloway", "type": "weekend"},
    "FT-2058": {"holder": "Pavel Sorokin", "type": "day"},
    "FT-2073": {"holder": "Imran Shah", "type": "vip"},
    "FT-2090": {"holder": "Lucy Tanner", "type": "day"},
}
POSTS = ["gate", "bar", "parking", "campsite"]
VOLUNTEERS = {
    21: {"name": "Erin Walsh", "post": "gate", "hours_worked": 14},
    22: {"name": "Mateo Ruiz", "post": "bar", "hours_worked": 9},
    23: {"name": "Olga Belova", "post": "gate", "hours_worked": 11},
    24: {"name": "Jonas Weber", "post": "parking", "hours_worked": 16},
    25: {"name": "Tara Singh", "post": "campsite", "hours_worked": 7},
}


async def lineup(stage: str = "") -> list[dict]:
    """Who plays where, when and for how long. Pass a stage name to see only that stage."""
    wanted = stage.lower().replace("stage", "").strip()
    return [slot for slot in LINEUP if wanted in slot["stage"].lower()]


async def ticket_availability() -> list[dict]:
    """Price and number still on sale for each type of ticket."""
    return TICKET_TYPES


async def ticket_search(query: str) -> list[dict]:
    """Sold tickets whose code or holder's name contains the query."""
    return [
        {"code": code, **ticket}
        for code, ticket in TICKETS.items()
        if query.strip().lower() in f"{code} {ticket['holder']}".lower()
    ]


async def volunteer_roster(post: str = "") -> list[dict]:
    """Volunteers with their ids, posts and hours. Pass a post to see only the people on it."""
    return [
        {"volunteer_id": key, **person}
        for key, person in VOLUNTEERS.items()
        if post.strip().lower() in person["post"]
    ]


async def ticket_check_in(code: str) -> str:
    """Admit the holder of the ticket with this code (like FT-1000)."""
    code = code.strip().upper()
    if code not in TICKETS:
        return f"Error: ticket {code} not found."
    EFFECTS.append(f"check in {code}")
    return f"{TICKETS[code]['holder']} is checked in."


async def ticket_refund(code: str, percent: int = 100) -> str:
    """Refund the ticket with this code, in full unless a smaller percent is given."""
    code = code.strip().upper()
    if code not in TICKETS:
        return f"Error: ticket {code} not found."
    if not 0 < percent <= 100:
        return "Error: percent must be between 1 and 100."
    EFFECTS.append(f"refund {code} {percent}%")
    return f"Refunded {percent}% of {code} to {TICKETS[code]['holder']}."


async def volunteer_reassign(volunteer_id: int, post: str) -> str:
    """Move a volunteer to another post: gate, bar, parking or campsite."""
    post = post.strip().lower()
    if volunteer_id not in VOLUNTEERS:
        return f"Error: volunteer {volunteer_id} not found."
    if post not in POSTS:
        return f"Error: the post must be one of {', '.join(POSTS)}."
    EFFECTS.append(f"reassign {volunteer_id} {post}")
    return f"{VOLUNTEERS[volunteer_id]['name']} is now on {post}."


TOOLS = [
    lineup,
    ticket_availability,
    ticket_search,
    volunteer_roster,
    ticket_check_in,
    ticket_refund,
    volunteer_reassign,
]
