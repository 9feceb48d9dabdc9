"""A cinema: films, tonight's showings, seats and snacks. Model-written, and used for tuning."""

EFFECTS = []
FILMS = [
    ("Northbound", "thriller", 118, "Ines Carvalho"),
    ("Paper Moons", "animation", 92, "Kenji Mori"),
    ("Saltwater", "drama", 137, "Ada Whitlock"),
    ("The Last Orchard", "comedy", 104, "Pavel Novak"),
]
SHOWINGS = {
    311: ("Paper Moons", "17:00", 64),
    312: ("Northbound", "18:15", 41),
    313: ("Saltwater", "19:30", 23),
    314: ("The Last Orchard", "20:00", 58),
    315: ("Northbound", "21:45", 76),
}
BOOKINGS = {"KX72": ("Maya Brandt", 313, 2), "RD19": ("Tom Okafor", 312, 4), "LM54": ("Sofia Reyes", 314, 1)}
SNACKS = {"popcorn": 6, "nachos": 8, "pretzel": 5, "lemonade": 3}


async def whats_on() -> str:
    "Tonight's showings: number, film, start time and seats left."
    return "\n".join(
        f"#{number} {film} at {time}, {left} seats left" for number, (film, time, left) in SHOWINGS.items()
    )


async def film_info(title: str) -> str:
    "Genre, running time and director of a film."
    for name, genre, minutes, director in FILMS:
        if title.strip().lower() in name.lower():
            return f"{name}: {genre}, {minutes} min, directed by {director}"
    return f"We are not showing a film called {title!r}."


async def snack_menu() -> str:
    "What the snack bar sells, with prices."
    return ", ".join(f"{snack} £{price}" for snack, price in SNACKS.items())


async def bookings_for(name: str) -> str:
    "Bookings made under a guest's name."
    lines = [
        f"{code}: {guest}, {seats} seat(s) for showing #{showing} ({SHOWINGS[showing][0]})"
        for code, (guest, showing, seats) in BOOKINGS.items()
        if name.strip().lower() in guest.lower()
    ]
    return "\n".join(lines) or f"No bookings under {name!r}."


async def reserve(showing: int, seats: int, premium: bool = False) -> str:
    "Reserve seats for a showing, given its number. Seats are standard unless premium is set."
    if showing not in SHOWINGS:
        return f"There is no showing #{showing}."
    film, time, left = SHOWINGS[showing]
    if not 1 <= seats <= left:
        return f"You can reserve from 1 to {left} seats."
    kind = "premium" if premium else "standard"
    EFFECTS.append(f"reserve {showing} {seats} {kind}")
    return f"Reserved {seats} {kind} seat(s) for {film} at {time}. Booking code: WB83."


async def cancel_booking(code: str) -> str:
    "Cancel a booking by its four-character code."
    code = code.strip().upper()
    if code not in BOOKINGS:
        return f"Unknown booking code {code}."
    EFFECTS.append(f"cancel {code}")
    return f"Booking {code} is cancelled."


TOOLS = [whats_on, film_info, snack_menu, bookings_for, reserve, cancel_booking]
