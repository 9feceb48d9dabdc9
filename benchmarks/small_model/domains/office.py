"""An office: things found by name, returned as JSON, with tools that raise. Model-written, and used for tuning."""

STAFF = {
    "mara lind": {"badge": 4417, "role": "designer", "team": "Atlas"},
    "omar reyes": {"badge": 2093, "role": "accountant", "team": "Ledger"},
    "june park": {"badge": 7758, "role": "chemist", "team": "Quartz"},
}
TEAMS = {
    "atlas": {"manager": "Petra Novak", "room": "R-12", "budget": 8400},
    "ledger": {"manager": "Sam Okafor", "room": "R-31", "budget": 5150},
    "quartz": {"manager": "Lena Fuchs", "room": "R-07", "budget": 9275},
}
ROOMS = {
    "r-12": {"building": "Maple House", "seats": 16},
    "r-31": {"building": "Granite Tower", "seats": 44},
    "r-07": {"building": "Old Mill", "seats": 28},
}
LEAVE = {4417: 19, 2093: 26, 7758: 11}


def _find(table, key, kind):
    if key not in table:
        raise LookupError(f"unknown {kind}: {key}")
    return table[key]


async def find_employee(name: str) -> dict:
    """Find an employee by full name. Returns their badge, role and team."""
    return _find(STAFF, name.lower(), "employee")


async def team_info(team: str) -> dict:
    """Returns a team's manager, room and budget."""
    return _find(TEAMS, team.lower().removeprefix("team "), "team")


async def room_info(room: str) -> dict:
    """Returns a room's building and number of seats."""
    return _find(ROOMS, room.lower(), "room")


async def leave_balance(badge: int) -> dict:
    """Returns the days of leave left for the employee with this badge."""
    return {"days_left": _find(LEAVE, badge, "badge")}


async def subtract(a: int, b: int) -> int:
    """Returns a minus b."""
    return a - b


TOOLS = [find_employee, team_info, room_info, leave_balance, subtract]
