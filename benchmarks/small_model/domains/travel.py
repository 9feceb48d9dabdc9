"""Air travel: facts told in sentences, with no field names. Model-written, and used only for measuring."""

BOOKINGS = {
    "QXT4": ("Elif Demir", "NV210", 2),
    "LMB9": ("Jonas Berg", "NV558", 3),
    "ZRK2": ("Ana Costa", "NV731", 7),
}
FLIGHTS = {"NV210": ("KEF", "07:45", 284), "NV558": ("SPU", "13:20", 167), "NV731": ("TRD", "21:05", 319)}
AIRPORTS = {"KEF": ("Aurora", "bus"), "SPU": ("Marjan", "ferry"), "TRD": ("Fjord", "train")}
LOUNGES = {"aurora": "22:30", "marjan": "19:15", "fjord": "23:50"}


async def read_booking(reference: str) -> str:
    """Say who a booking is for, on which flight, and with how many bags."""
    if reference not in BOOKINGS:
        return f"There is no booking {reference}."
    return "The booking is for {} on flight {}, with {} bags.".format(*BOOKINGS[reference])


async def describe_flight(flight_number: str) -> str:
    """Say which airport a flight goes to, when it departs, and its fare."""
    if flight_number not in FLIGHTS:
        return f"There is no flight {flight_number}."
    return "It goes to airport {} and departs at {}. The fare is {} euros.".format(*FLIGHTS[flight_number])


async def airport_guide(code: str) -> str:
    """Say what an airport's lounge is called, and which transport goes into town."""
    if code not in AIRPORTS:
        return f"There is no airport with the code {code}."
    return "Its lounge is called {}. A {} goes into town.".format(*AIRPORTS[code])


async def lounge_hours(lounge: str) -> str:
    """Say when a lounge closes."""
    closes = LOUNGES.get(lounge.lower().removesuffix(" lounge"))
    return f"It closes at {closes}." if closes else f"There is no lounge called {lounge}."


async def euros_to_kroner(euros: int) -> str:
    """Convert an amount in euros to kroner."""
    return f"That is {euros * 11} kroner."


TOOLS = [read_booking, describe_flight, airport_guide, lounge_hours, euros_to_kroner]
