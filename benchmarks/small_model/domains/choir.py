"""A choir: singers, scores and rehearsals. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
SINGERS = {
    3: ("Clara Webb", "soprano", 2016),
    7: ("Vera Lomova", "soprano", 2021),
    12: ("Judith Amos", "alto", 2012),
    15: ("Mina Park", "alto", 2019),
    18: ("Rosa Quinn", "alto", 2023),
    21: ("Felix Hart", "tenor", 2018),
    26: ("Anton Berg", "bass", 2014),
    29: ("Leo Dunn", "bass", 2022),
}
SCORES = {
    "ave-verum": {"title": "Ave verum corpus", "composer": "Mozart", "minutes": 3, "copies": 42},
    "cantique": {"title": "Cantique de Jean Racine", "composer": "Faure", "minutes": 6, "copies": 28},
    "gloria": {"title": "Gloria", "composer": "Vivaldi", "minutes": 29, "copies": 35},
    "magnificat": {"title": "Magnificat", "composer": "Rutter", "minutes": 38, "copies": 19},
}
REHEARSALS = {
    "tuesday": "19:00 in the Parish Hall",
    "thursday": "18:30 in the Old Library",
    "saturday": "10:00 in the Cathedral",
}


async def roster(section: Literal["soprano", "alto", "tenor", "bass"] | None = None) -> list[str]:
    """Who sings in the choir, with member numbers. Give a section to see only that one."""
    return [
        f"no. {number}: {name} ({voice}, joined {year})"
        for number, (name, voice, year) in SINGERS.items()
        if section in (None, voice)
    ]


async def library() -> dict:
    """The scores we own, keyed by slug: title, composer, length and number of copies."""
    return SCORES


async def rehearsals() -> str:
    """When and where we rehearse this week."""
    return "; ".join(f"{day.title()} {where}" for day, where in REHEARSALS.items())


async def mark_absent(member_no: int, day: Literal["tuesday", "thursday", "saturday"]) -> str:
    """Note that a singer will miss one of this week's rehearsals."""
    if member_no not in SINGERS:
        return f"error: nobody has member number {member_no}"
    EFFECTS.append(f"absent {member_no} {day}")
    return f"{SINGERS[member_no][0]} is marked absent on {day.title()}"


async def lend_score(slug: str, member_no: int, weeks: int = 2) -> str:
    """Lend a singer one copy of a score from the library (for two weeks, unless told otherwise)."""
    slug = slug.strip().lower()
    if slug not in SCORES:
        return f"error: no score has the slug {slug!r}"
    if member_no not in SINGERS:
        return f"error: nobody has member number {member_no}"
    EFFECTS.append(f"lend {slug} {member_no} {weeks}w")
    return f"{SCORES[slug]['title']} is lent to {SINGERS[member_no][0]} for {weeks} week(s)"


TOOLS = [roster, library, rehearsals, mark_absent, lend_score]
