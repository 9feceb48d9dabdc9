"""A riding stables: horses, stalls and lessons. Model-written, and not used for tuning."""

EFFECTS = []
HORSES = {
    "Apollo": {"breed": "Hanoverian", "age": 9, "height_cm": 171, "stall": 1, "owner": "Fiona Grant"},
    "Biscuit": {"breed": "Welsh pony", "age": 17, "height_cm": 128, "stall": 2, "owner": "the stables"},
    "Luna": {"breed": "Arabian", "age": 12, "height_cm": 152, "stall": 4, "owner": "Boris Orlov"},
    "Jasper": {"breed": "Irish Cob", "age": 14, "height_cm": 148, "stall": 5, "owner": "the stables"},
    "Willow": {"breed": "Connemara", "age": 7, "height_cm": 144, "stall": 7, "owner": "Megan Price"},
}
STALLS = range(1, 9)
LESSONS = {
    "L41": {"day": "Tuesday", "time": "16:00", "rider": "Emma Clarke", "horse": "Biscuit"},
    "L42": {"day": "Wednesday", "time": "17:30", "rider": "Daniel Roth", "horse": "Jasper"},
    "L43": {"day": "Saturday", "time": "10:00", "rider": "Sofia Marin", "horse": "Jasper"},
    "L44": {"day": "Saturday", "time": "11:30", "rider": "Noah Webb", "horse": "Biscuit"},
    "L45": {"day": "Sunday", "time": "09:00", "rider": "Daniel Roth", "horse": "Luna"},
}


async def horse_profile(name: str) -> dict:
    """Looks up a horse's breed, age, height, stall and owner.

    Parameters
    ----------
    name : str
        The horse's name.
    """
    name = name.strip().title()
    if name not in HORSES:
        return {"error": "unknown horse", "horses": list(HORSES)}
    return {"name": name, **HORSES[name]}


async def empty_stalls() -> list[int]:
    """Returns the numbers of the stalls with no horse in them."""
    taken = {horse["stall"] for horse in HORSES.values()}
    return [number for number in STALLS if number not in taken]


async def lesson_schedule(day: str | None = None) -> list[dict]:
    """Returns this week's riding lessons.

    Parameters
    ----------
    day : str, optional
        A weekday in English, such as Monday. The whole week by default.
    """
    wanted = (day or "").strip().lower()
    return [{"lesson_id": key, **each} for key, each in LESSONS.items() if wanted in each["day"].lower()]


async def move_horse(name: str, stall: int) -> dict:
    """Moves a horse to an empty stall.

    Parameters
    ----------
    name : str
        The horse's name.
    stall : int
        The number of the new stall.
    """
    name = name.strip().title()
    if name not in HORSES:
        return {"error": "unknown horse", "horses": list(HORSES)}
    if stall not in await empty_stalls():
        return {"error": f"stall {stall} is not available"}
    EFFECTS.append(f"move {name} to {stall}")
    return {"moved": name, "stall": stall}


async def cancel_lesson(lesson_id: str, waive_fee: bool = False) -> dict:
    """Cancels a riding lesson.

    Parameters
    ----------
    lesson_id : str
        The id from the schedule.
    waive_fee : bool, optional
        Do not charge the rider the usual cancellation fee.
    """
    key = lesson_id.strip().upper()
    if key not in LESSONS:
        return {"error": "unknown lesson"}
    EFFECTS.append(f"cancel {key}" + (" no fee" if waive_fee else ""))
    return {"cancelled": key, "rider": LESSONS[key]["rider"], "fee_waived": waive_fee}


TOOLS = [horse_profile, empty_stalls, lesson_schedule, move_horse, cancel_lesson]
