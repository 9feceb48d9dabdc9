"""A dog boarding kennel: guests, runs, feeding and grooming. Model-written, and used for tuning."""

EFFECTS = []
DOGS = {
    412: {"name": "Biscuit", "breed": "Beagle", "owner": "Carla Mendes", "weight_kg": 13, "run": "A1"},
    437: {"name": "Juno", "breed": "Labrador", "owner": "Tom Whitaker", "weight_kg": 29, "run": "B2"},
    458: {"name": "Pepper", "breed": "Whippet", "owner": "Aisha Rahman", "weight_kg": 11, "run": "A3"},
    463: {"name": "Bruno", "breed": "Boxer", "owner": "Igor Sokolov", "weight_kg": 33, "run": "B4"},
    479: {"name": "Mochi", "breed": "Pug", "owner": "Carla Mendes", "weight_kg": 8, "run": "A2"},
    491: {"name": "Pepper", "breed": "Collie", "owner": "Owen Gallagher", "weight_kg": 19, "run": "C1"},
}
CARE = {
    412: {"food": "chicken kibble", "grams_per_day": 220, "medication": None, "nights_left": 2},
    437: {"food": "salmon kibble", "grams_per_day": 380, "medication": "Apoquel", "nights_left": 6},
    458: {"food": "turkey wet food", "grams_per_day": 260, "medication": None, "nights_left": 1},
    463: {"food": "lamb kibble", "grams_per_day": 450, "medication": "Vetmedin", "nights_left": 4},
    479: {"food": "duck kibble", "grams_per_day": 140, "medication": None, "nights_left": 9},
    491: {"food": "beef kibble", "grams_per_day": 310, "medication": "Metacam", "nights_left": 5},
}
FREE_RUNS = [
    {"run": "A5", "size": "small", "heated": True, "price_per_night": 28},
    {"run": "B6", "size": "large", "heated": False, "price_per_night": 36},
    {"run": "C3", "size": "medium", "heated": False, "price_per_night": 31},
    {"run": "C7", "size": "large", "heated": True, "price_per_night": 44},
]


async def search_dogs(query: str) -> list[dict]:
    """Search the dogs boarding with us by dog name or owner name."""
    words = query.lower().split()
    return [
        {"dog_id": dog_id, **dog}
        for dog_id, dog in DOGS.items()
        if all(word in f"{dog_id} {dog['name']} {dog['owner']}".lower() for word in words)
    ]


async def get_care_sheet(dog_id: int) -> dict:
    """Return a dog's care sheet: food, daily ration, medication and nights left in the stay."""
    if dog_id not in DOGS:
        return {"error": f"no dog with id {dog_id}"}
    return {"dog_id": dog_id, "name": DOGS[dog_id]["name"], **CARE[dog_id]}


async def list_free_runs() -> list[dict]:
    """List the runs that are empty right now, with size, heating and nightly price."""
    return FREE_RUNS


async def extend_stay(dog_id: int, extra_nights: int) -> dict:
    """Add nights to the end of a dog's current stay."""
    if dog_id not in DOGS:
        return {"error": f"no dog with id {dog_id}"}
    if extra_nights < 1:
        return {"error": "extra_nights must be at least 1"}
    EFFECTS.append(f"extend {dog_id} by {extra_nights}")
    return {"dog_id": dog_id, "extended": True, "nights_left": CARE[dog_id]["nights_left"] + extra_nights}


async def book_bath(dog_id: int, nail_trim: bool = False) -> dict:
    """Book a bath for a dog before it goes home. A nail trim can be added at extra cost."""
    if dog_id not in DOGS:
        return {"error": f"no dog with id {dog_id}"}
    EFFECTS.append(f"bath {dog_id} nail_trim={nail_trim}")
    return {"dog_id": dog_id, "booked": True, "nail_trim": nail_trim, "price": 32 if nail_trim else 24}


async def move_dog(dog_id: int, run: str) -> dict:
    """Move a dog to another run. The run has to be free."""
    code = run.upper().removeprefix("RUN").strip()
    if dog_id not in DOGS:
        return {"error": f"no dog with id {dog_id}"}
    if code not in [each["run"] for each in FREE_RUNS]:
        return {"error": f"run {run} is occupied or does not exist"}
    EFFECTS.append(f"move {dog_id} to {code}")
    return {"dog_id": dog_id, "moved_from": DOGS[dog_id]["run"], "moved_to": code}


TOOLS = [search_dogs, get_care_sheet, list_free_runs, extend_stay, book_bath, move_dog]
