"""An art museum: the collection, transfers and guided tours. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
OBJECTS = {
    "1962.14": {"title": "Harbour at Dawn", "artist": "Elin Berg", "room": 7, "height_cm": 92},
    "1978.203": {"title": "Winter Orchard", "artist": "Elin Berg", "room": 12, "height_cm": 64},
    "1985.61": {"title": "Blue Violin", "artist": "Marco Conti", "room": 9, "height_cm": 138},
    "2004.37": {"title": "Sleeping Fox", "artist": "Ada Novak", "room": 15, "height_cm": 45},
    "2011.9": {"title": "Red Bridge", "artist": "Elin Berg", "room": 4, "height_cm": 110},
}
TOURS = [
    {"id": "tour_k3", "topic": "Portraits", "starts": "10:30", "price_eur": 9, "places_left": 14},
    {"id": "tour_m8", "topic": "Sculpture", "starts": "13:00", "price_eur": 17, "places_left": 6},
    {"id": "tour_r5", "topic": "Ceramics", "starts": "15:45", "price_eur": 12, "places_left": 22},
]


async def search_collection(query: str) -> list:
    """Find artworks by English title or artist, giving each one's accession number."""
    words = set(query.lower().split()) - {"a", "at", "by", "the"}
    return [
        {"accession_number": number, "title": item["title"], "artist": item["artist"]}
        for number, item in OBJECTS.items()
        if words & set(f"{item['title']} {item['artist']}".lower().split())
    ]


async def artwork_info(accession_number: str) -> dict:
    """Get an artwork's title, artist, room and height."""
    return OBJECTS.get(accession_number, {"error": f"unknown accession number {accession_number}"})


async def transfer_artwork(accession_number: str, destination: Literal["storage", "conservation"]) -> dict:
    """Have an artwork taken off display and moved to storage or the conservation studio."""
    if accession_number not in OBJECTS:
        return {"error": f"unknown accession number {accession_number}"}
    EFFECTS.append(f"transfer {accession_number} {destination}")
    return {"accession_number": accession_number, "moving_to": destination}


async def todays_tours() -> list:
    """List today's guided tours with their ids, start times, prices and free places."""
    return TOURS


async def book_tour(tour_id: str, adults: int, children: int = 0) -> dict:
    """Book places on a guided tour."""
    if all(tour["id"] != tour_id for tour in TOURS):
        return {"error": f"unknown tour id {tour_id}"}
    EFFECTS.append(f"book {tour_id} adults={adults} children={children}")
    return {"status": "confirmed", "tour_id": tour_id, "places": adults + children}


TOOLS = [search_collection, artwork_info, transfer_artwork, todays_tours, book_tour]
