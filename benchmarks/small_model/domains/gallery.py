"""A museum: objects, galleries and guided tours. Model-written, and used for tuning."""

from typing import Literal, get_args

Location = Literal["East Wing", "West Wing", "Rotunda", "Storage"]

EFFECTS = []
OBJECTS = {
    "INV-104": {"title": "Bronze Helmet", "location": "East Wing", "weight_kg": 3, "donor": "Ada Whitlock"},
    "INV-127": {"title": "Marble Lion", "location": "Rotunda", "weight_kg": 310, "donor": "Pavel Gromov"},
    "INV-153": {"title": "Silk Fan", "location": "Storage", "weight_kg": 0.1, "donor": "Mei Tan"},
    "INV-188": {"title": "Ship's Bell", "location": "West Wing", "weight_kg": 64, "donor": "Hugo Brandt"},
    "INV-216": {"title": "Oak Chest", "location": "East Wing", "weight_kg": 47, "donor": "Ada Whitlock"},
    "INV-240": {"title": "Brass Telescope", "location": "Storage", "weight_kg": 12, "donor": "Ines Duarte"},
    "INV-279": {"title": "Clay Lamp", "location": "Storage", "weight_kg": 0.4, "donor": "Pavel Gromov"},
}
TOURS = {
    "T11": {"name": "Highlights", "day": "Friday", "guide": "Irene", "price": 14, "places_left": 9},
    "T12": {"name": "Life at Sea", "day": "Saturday", "guide": "Victor", "price": 17, "places_left": 12},
    "T13": {"name": "Ancient Crafts", "day": "Saturday", "guide": "Irene", "price": 11, "places_left": 6},
    "T14": {"name": "After Dark", "day": "Sunday", "guide": "Samir", "price": 26, "places_left": 15},
}


async def collection_search(text: str = "") -> dict:
    """Searches the collection by title, inventory number, location or donor.

    :param text: what to search for; an empty string returns every object
    """
    words = text.lower().split()
    found = [
        {"inventory_no": key, **each}
        for key, each in OBJECTS.items()
        if all(word in f"{key} {each['title']} {each['location']} {each['donor']}".lower() for word in words)
    ]
    return {"count": len(found), "objects": found}


async def collection_move(inventory_no: str, destination: Location) -> dict:
    """Has an object moved to another gallery or to storage.

    :param inventory_no: the object's inventory number
    :param destination: where it should go
    """
    key = inventory_no.strip().upper()
    if key not in OBJECTS:
        return {"error": f"No object has the inventory number {inventory_no}."}
    if destination not in get_args(Location):
        return {"error": f"The destination must be one of: {', '.join(get_args(Location))}."}
    EFFECTS.append(f"move {key} to {destination}")
    return {"moved": OBJECTS[key]["title"], "to": destination}


async def tour_schedule() -> dict:
    """Gets this week's guided tours, with the price per person and the places left."""
    return {"tours": [{"tour_id": key, **each} for key, each in TOURS.items()]}


async def tour_reserve(tour_id: str, visitors: int, wheelchair_access: bool = False) -> dict:
    """Reserves places on a guided tour.

    :param tour_id: the tour's id in the schedule
    :param visitors: the number of places
    :param wheelchair_access: whether the group needs the step-free route
    """
    key = tour_id.strip().upper()
    if key not in TOURS:
        return {"error": f"No tour has the id {tour_id}."}
    if not 1 <= visitors <= TOURS[key]["places_left"]:
        return {"error": f"Between 1 and {TOURS[key]['places_left']} places can be reserved."}
    EFFECTS.append(f"reserve {key} x{visitors}" + (" wheelchair" if wheelchair_access else ""))
    return {"reserved": TOURS[key]["name"], "visitors": visitors, "wheelchair_access": wheelchair_access}


async def tour_cancel(tour_id: str) -> dict:
    """Calls off a whole tour and notifies everyone who has a place on it.

    :param tour_id: the tour's id in the schedule
    """
    key = tour_id.strip().upper()
    if key not in TOURS:
        return {"error": f"No tour has the id {tour_id}."}
    EFFECTS.append(f"cancel {key}")
    return {"cancelled": TOURS[key]["name"]}


TOOLS = [collection_search, collection_move, tour_schedule, tour_reserve, tour_cancel]
